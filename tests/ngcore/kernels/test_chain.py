"""A chain against its own stages run one by one, which the other files check against plain sums."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ngcore.kernels import MAX_STAGES, Constant, Convolution, Epilogue, Geometry, Pooling, Program, Region, pack_filter
from tests.ngcore.kernels.harness import Bench, every_instruction_set, examples, seeds


def random_stage(bench, isa, batch, image, channels):
    """A stage that reads such images, and its channels."""
    random = bench.random
    size, stride, dilation, before = (
        tuple(random.integers(*ends, 2).tolist()) for ends in [(1, 4), (1, 3), (1, 3), (-1, 4)]
    )
    target = tuple(max(n // step + int(random.integers(-2, 5)), 1) for n, step in zip(image, stride, strict=True))
    geometry, kind = Geometry(batch, image, target, size, stride, dilation, before), random.integers(4)
    if kind < 2:
        return Pooling(geometry, channels, np.abs(bench.values(*target)) + 1 if kind else None), channels
    groups, outputs = (channels, channels) if kind == 2 else (1, int(random.choice([3, 24, 150])))
    filter = pack_filter(bench.values(outputs, *size, channels // groups), groups, isa)
    residual = Region(Constant(bench.values(batch, *target, outputs))) if random.integers(2) else None
    return Convolution(geometry, filter, Epilogue(bench.values(outputs), residual, -9, 20)), outputs


@every_instruction_set
@examples
@given(st.integers(2, MAX_STAGES), st.integers(1, 2), st.integers(1, 50), st.sampled_from([1, 9, 120]), seeds)
def test_a_chain_gives_the_bits_of_its_stages(isa, count, batch, height, width, seed):
    bench = Bench(isa, seed)
    x = expected = bench.values(batch, height, width, int(bench.random.choice([3, 40])))
    stages = []
    for _ in range(count):
        stage, channels = random_stage(bench, isa, batch, expected.shape[1:3], expected.shape[3])
        stages.append(stage)
        alone = Program(isa, 1)
        alone.windows(Region(0), Region(1), stage)
        alone.run([expected, expected := np.empty((batch, *stage.geometry.target, channels), np.float32)])
    bench.program.windows(bench.source(x), bench.target(*expected.shape), *stages)
    np.testing.assert_array_equal(bench.result(), expected)
