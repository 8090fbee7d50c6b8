"""Prints the speed of the native kernels on representative layers.

python benchmarks/kernels.py [--threads N] [--instruction-set NAME] [WORD]
"""

import argparse
import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngcore.kernels import (
    DIRECT,
    Convolution,
    Epilogue,
    Geometry,
    Operation,
    Pooling,
    Program,
    Region,
    Strided,
    default_threads,
    instruction_sets,
    pack_filter,
)

X, Y, ALARM = Region(0), Region(1), Region(2)
SECONDS_PER_LAYER = 0.15
# Side, inputs and outputs. Winograd's rate counts the operations of the direct way.
WIDE_LAYERS = [
    (224, 64, 64),
    (56, 16, 64),
    (56, 64, 64),
    (56, 256, 256),
    (28, 128, 128),
    (28, 512, 512),
    (14, 64, 256),
    (14, 256, 256),
    (7, 512, 512),
]


class Cost(NamedTuple):
    operations: int
    buffer_sizes: tuple[int, ...]
    weights: int = 0


def random(*shape: int) -> NDArray[np.float32]:
    """Values that start on a cache line, as the places in a plan's arena do."""
    memory = np.random.default_rng(0).random(math.prod(shape) + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)


def square(side: int, size: int, stride: int) -> Geometry:
    target = -(-side // stride)
    return Geometry(1, (side, side), (target, target), (size, size), (stride, stride), (1, 1), ((size - 1) // 2,) * 2)


def convolution(
    geometry: Geometry, inputs: int, outputs: int, program: Program, isa: str, groups: int = 1, tile: int = DIRECT
) -> Cost:
    weights = random(outputs, *geometry.size, inputs // groups)
    stage = Convolution(geometry, pack_filter(weights, groups, isa, tile=tile), Epilogue(random(outputs), low=0))
    program.windows(X, Y, stage, alarm=ALARM)
    pixels = math.prod(geometry.target)
    return Cost(2 * pixels * weights.size, (math.prod(geometry.source) * inputs, pixels * outputs, 1), weights.size)


def dense(rows: int, inputs: int, outputs: int, program: Program, isa: str) -> Cost:
    return convolution(Geometry(1, (rows,), (rows,), (1,), (1,), (1,), (0,)), inputs, outputs, program, isa)


def matmul(batch: int, rows: int, inner: int, columns: int, program: Program, isa: str) -> Cost:
    a, y, b = (
        Strided(i, 0, (m * n, n, 1)) for i, (m, n) in enumerate([(rows, inner), (rows, columns), (inner, columns)])
    )
    program.matmul(a, b, y, (batch,), rows, inner, columns)
    sizes = (batch * rows * inner, batch * rows * columns, batch * inner * columns)
    return Cost(2 * batch * rows * inner * columns, sizes)


def pool(geometry: Geometry, channels: int, program: Program, isa: str, average: bool = False) -> Cost:
    program.windows(X, Y, Pooling(geometry, channels, np.ones(geometry.target, np.float32) if average else None))
    outputs = math.prod(geometry.target) * channels
    return Cost(outputs * math.prod(geometry.size), (math.prod(geometry.source) * channels, outputs))


def transpose(rows: int, columns: int, program: Program, isa: str) -> Cost:
    program.transpose(X, Y, (rows, columns), (1, 0))
    return Cost(0, (rows * columns,) * 2)


def formula(rows: int, columns: int, names: str, program: Program, isa: str) -> Cost:
    """Each operation reads the one before, and if it has two operands the input too."""
    x, y = (Strided(buffer, 0, (columns, 1)) for buffer in (0, 1))
    operations = [Operation(name.rstrip("*"), (i, 0)[: 1 + name.endswith("*")]) for i, name in enumerate(names.split())]
    program.formula((rows, columns), [x], operations, {len(operations): y})
    return Cost(len(operations) * rows * columns, (rows * columns,) * 2)


LAYERS: dict[str, Callable[[Program, str], Cost]] = {
    "first 7x7/2 224 3>64": partial(convolution, square(224, 7, 2), 3, 64),
    "first 3x3/2 224 3>32": partial(convolution, square(224, 3, 2), 3, 32),
    "first 3x3 224 3>64": partial(convolution, square(224, 3, 1), 3, 64),
    **{
        f"3x3 {side} {inputs}>{outputs} {name}": partial(convolution, square(side, 3, 1), inputs, outputs, tile=tile)
        for side, inputs, outputs in WIDE_LAYERS
        for name, tile in {"direct": DIRECT, "F(2)": 2, "F(4)": 4}.items()
    },
    "1x1 112 16>96": partial(convolution, square(112, 1, 1), 16, 96),
    "1x1 56 144>24": partial(convolution, square(56, 1, 1), 144, 24),
    "1x1 56 64>256": partial(convolution, square(56, 1, 1), 64, 256),
    "1x1 28 512>128": partial(convolution, square(28, 1, 1), 512, 128),
    "1x1 14 1024>256": partial(convolution, square(14, 1, 1), 1024, 256),
    "1x1 14 256>1024": partial(convolution, square(14, 1, 1), 256, 1024),
    "1x1 7 2048>512": partial(convolution, square(7, 1, 1), 2048, 512),
    "dense 128 384>1536": partial(dense, 128, 384, 1536),
    "dense 128 1536>384": partial(dense, 128, 1536, 384),
    "1x1 14 96>576": partial(convolution, square(14, 1, 1), 96, 576),
    "grouped 3x3 28 256/32": partial(convolution, square(28, 3, 1), 256, 256, groups=32),
    "depthwise 3x3 112 32": partial(convolution, square(112, 3, 1), 32, 32, groups=32),
    "depthwise 3x3/2 112 96": partial(convolution, square(112, 3, 2), 96, 96, groups=96),
    "depthwise 3x3 14 576": partial(convolution, square(14, 3, 1), 576, 576, groups=576),
    "depthwise 3x3 56 32>64": partial(convolution, square(56, 3, 1), 32, 64, groups=32),
    "dense 1 4096>4096": partial(dense, 1, 4096, 4096),
    "dense 128 768>3072": partial(dense, 128, 768, 3072),
    "matmul 12 128x64x128": partial(matmul, 12, 128, 64, 128),
    "matmul 1024x1024x1024": partial(matmul, 1, 1024, 1024, 1024),
    "max pool 3x3/2 112 64": partial(pool, square(112, 3, 2), 64),
    "global pool 7 2048": partial(pool, square(7, 7, 7)._replace(before=(0, 0)), 2048, average=True),
    "transpose 3x50176": partial(transpose, 3, 50176),
    "transpose 50176x3": partial(transpose, 50176, 3),
    "transpose 256x3136": partial(transpose, 256, 3136),
    "add 802816": partial(formula, 1, 802816, "add*"),
    "erf 128x1536": partial(formula, 128, 1536, "erf"),
    "softmax-like 1536x128": partial(formula, 1536, 128, "row_max subtract* exp row_sum divide*"),
}


def median_seconds(program: Program, buffers: list[NDArray[np.float32]]) -> float:
    times: list[float] = []
    deadline = time.perf_counter() + SECONDS_PER_LAYER
    while len(times) < 5 or time.perf_counter() < deadline:
        times += program.run(buffers, timed=True)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the native kernels.")
    parser.add_argument("word", nargs="?", default="", help="only the layers whose name contains this")
    parser.add_argument("--threads", type=int, default=default_threads())
    parser.add_argument("--instruction-set", choices=instruction_sets(), default=instruction_sets()[0])
    options = parser.parse_args()

    print(f"{options.instruction_set}, threads: {options.threads}")
    print(f"{'layer':<24}{'ms':>9}{'GFLOP/s':>9}{'GB/s':>7}")
    for name, build in LAYERS.items():
        if options.word not in name:
            continue
        program = Program(options.instruction_set, options.threads)
        cost = build(program, options.instruction_set)
        seconds = median_seconds(program, [random(size) for size in cost.buffer_sizes])
        moved = 4 * (sum(cost.buffer_sizes) + cost.weights)
        print(f"{name:<24}{seconds * 1e3:9.3f}{cost.operations / seconds / 1e9:9.1f}{moved / seconds / 1e9:7.1f}")


if __name__ == "__main__":
    main()
