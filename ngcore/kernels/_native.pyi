from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ngcore.ir.lengths import Length
from ngcore.kernels.filters import PackedFilter
from ngcore.kernels.footprints import CheckedEpilogue, Footprint
from ngcore.kernels.integer_layers import IntegerFilter
from ngcore.kernels.narrow_weights import NarrowWeights
from ngcore.kernels.operands import Geometry, Lengths, Strided
from ngcore.kernels.permutations import Transposition
from ngcore.kernels.program import AttentionSizes, Scoring

_Floats: TypeAlias = NDArray[np.float32]

ELEMENTS: dict[str, int]
STACK_AXES: int
MAX_INDICES: int
MAX_STAGES: int
LINKS: tuple[str, ...]

def vector_widths() -> dict[str, tuple[int, int]]: ...
def has_fused_dots(instruction_set: str) -> bool: ...
def element_of(dtype: np.dtype[Any] | None) -> int: ...
def evaluate_lengths(code: NDArray[np.int64], given: NDArray[np.int64]) -> NDArray[np.int64] | None: ...

class Step: ...

def convolution(
    x: Footprint,
    y: Footprint,
    geometry: Geometry,
    filter: PackedFilter,
    panels: Footprint,
    epilogue: CheckedEpilogue,
    alarm: Footprint | None,
) -> Step: ...
def integer_layer(
    x: Footprint,
    y: Footprint,
    geometry: Geometry,
    filter: IntegerFilter,
    panels: Footprint,
    x_zero: Footprint,
    bias: NDArray[np.int32],
    rounding: int,
    scale: Strided | None,
    multipliers: NDArray[Any] | None,
    y_zero: int,
    epilogue: CheckedEpilogue,
) -> Step: ...
def narrow_product(
    x: Footprint, y: Footprint, weights: NarrowWeights, panels: Footprint, epilogue: CheckedEpilogue
) -> Step: ...
def matmul(
    a: Strided, b: Strided, y: Strided, stack: Lengths, rows: Length, inner: Length, columns: Length
) -> Step: ...
def attention(
    queries: Strided,
    keys: Strided,
    values: Strided,
    mask: Strided | None,
    y: Strided,
    stack: Lengths,
    sizes: AttentionSizes,
    scoring: Scoring,
) -> Step: ...
def take(
    x: Footprint,
    indices: Sequence[Footprint],
    y: Footprint,
    alarm: Footprint,
    layers: Length,
    choices: Sequence[Length],
    rows: Length,
    cell: Length,
) -> Step: ...
def pool(
    x: Footprint, y: Footprint, geometry: Geometry, divisors: _Floats | None, divisor: Length, floor: float | None
) -> Step: ...
def transpose(x: Footprint, y: Footprint, transposition: Transposition) -> Step: ...
def formula(
    shape: Lengths, operands: Sequence[Strided], instructions: NDArray[np.int32], temporaries: int, of_integers: bool
) -> Step: ...
def chain(stages: list[Step]) -> Step: ...
def filter_gradient(x: Footprint, gradient: Footprint, y: Footprint, geometry: Geometry, groups: int) -> Step: ...
def spread(x: Footprint, y: Footprint, geometry: Geometry, cell_pitch: Length, image: Footprint | None) -> Step: ...
def packing(
    source: Footprint | _Floats, byte_strides: Lengths, panels: Footprint, filter: PackedFilter, scale: _Floats | None
) -> Step: ...
def peak(flops: int) -> Step: ...

class Steps:
    def __init__(self, instruction_set: str, threads: int, index_of: Callable[[Length], int] | None = None) -> None: ...
    def append(self, made: Step, uses: Iterable[tuple[int, int, bool, Length]] = ()) -> None: ...
    def run(
        self, buffers: tuple[NDArray[Any], ...], lengths: NDArray[np.int64] | None = None, timed: bool = False
    ) -> list[float]: ...

class Ending(IntEnum):
    FINISHED = 0
    PAUSED = 1
    CRAMPED = 2
    UNFIT = 3
    FAULTY = 4

class Trips:
    def __init__(
        self,
        steps: Steps,
        code: NDArray[np.int64],
        free_count: int,
        buffer_count: int,
        updates: Sequence[tuple[int, int]],
        swaps: Sequence[tuple[int, int]],
        fills: Sequence[tuple[int, int, int, int]],
        going: int,
        sound: int,
        alarm: int,
    ) -> None: ...
    def run(
        self, buffers: list[NDArray[Any]], moves: list[int], free: NDArray[np.int64], most: int
    ) -> tuple[int, Ending]: ...

class ForestWalk:
    def __init__(
        self,
        trees: NDArray[np.int32],
        nodes: NDArray[np.int32],
        votes: NDArray[np.int32],
        base: NDArray[Any],
        aggregate: int,
        width: int,
        threads: int,
    ) -> None: ...
    def __call__(self, features: NDArray[Any]) -> NDArray[Any]: ...

class ClassScores:
    def __init__(self, link: str, total: float | None) -> None: ...
    def __call__(self, scores: _Floats) -> _Floats: ...

class BestLabel:
    def __init__(self, labels: NDArray[Any], dtype: np.dtype[Any], threshold: float) -> None: ...
    def __call__(self, scores: NDArray[Any]) -> NDArray[Any]: ...
