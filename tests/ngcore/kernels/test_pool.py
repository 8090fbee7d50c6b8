import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from ngcore.kernels import Geometry, Pooling
from tests.ngcore.kernels.harness import (
    Bench,
    channel_counts,
    every_instruction_set,
    examples,
    geometries,
    same_padding,
    seeds,
    window_cells,
)


def whole_image(*source):
    ones = (1,) * len(source)
    return Geometry(1, source, ones, source, ones, ones, (0,) * len(source))


def pooled(bench, x, geometry, divisors, floor=None):
    y = bench.target(geometry.batch, *geometry.target, x.shape[-1])
    bench.program.windows(bench.source(x), y, Pooling(geometry, x.shape[-1], divisors, floor))
    return bench.result()


@every_instruction_set
@examples
@given(geometries(), channel_counts, seeds, st.booleans())
@example(same_padding((55, 55), 3, stride=2, batch=2), 70, 1, True)
def test_maximum(isa, geometry, channels, seed, special):
    bench = Bench(isa, seed)
    x = bench.values(geometry.batch, *geometry.source, channels, special=special)
    expected = np.max([values for _, values in window_cells(x, geometry, padding=-np.inf)], axis=0)
    np.testing.assert_array_equal(pooled(bench, x, geometry, None), expected)


@every_instruction_set
@examples
@given(geometries(), channel_counts, seeds, st.sampled_from([-np.inf, -2.0]))
@example(same_padding((8, 8), 2, stride=2), 70, 1, -2.0)
def test_a_maximum_with_a_floor_passes_nan_over(isa, geometry, channels, seed, floor):
    bench = Bench(isa, seed)
    x = bench.values(geometry.batch, *geometry.source, channels, special=True)
    expected = np.fmax.reduce([values for _, values in window_cells(x, geometry, padding=floor)], initial=floor)
    np.testing.assert_array_equal(pooled(bench, x, geometry, None, floor), expected)


@every_instruction_set
@examples
@given(geometries(), channel_counts, seeds, st.booleans())
@example(same_padding((55, 55), 3, stride=2, batch=2), 70, 1, True)
@example(whole_image(13, 13), 1001, 1, False)
@example(whole_image(700), 37, 2, False)
def test_average(isa, geometry, channels, seed, special):
    bench = Bench(isa, seed)
    x = bench.values(geometry.batch, *geometry.source, channels, special=special)
    divisors = bench.random.integers(1, 50, geometry.target).astype(np.float32)
    with np.errstate(invalid="ignore"):
        sums = sum(values for _, values in window_cells(x, geometry, padding=0))
    expected = sums.astype(np.float32) / divisors[..., None]
    np.testing.assert_array_equal(pooled(bench, x, geometry, divisors), expected)


@every_instruction_set
def test_a_long_average_keeps_its_accuracy(isa):
    x = np.full((1, 200_000, 1), 0.1, np.float32)
    np.testing.assert_allclose(pooled(Bench(isa), x, whole_image(200_000), np.float32([200_000])), 0.1, rtol=2e-5)
