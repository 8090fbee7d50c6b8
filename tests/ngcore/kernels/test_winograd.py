import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ngcore.kernels import WINOGRAD_TILES, Convolution, Geometry, Program, Region, pack_filter
from tests.ngcore.kernels.harness import (
    Bench,
    channel_counts,
    convolved,
    every_instruction_set,
    examples,
    same_padding,
    seeds,
)

each_tile = pytest.mark.parametrize("tile", WINOGRAD_TILES)
images = st.tuples(st.integers(1, 14), st.integers(1, 14))
paddings = st.tuples(st.integers(-2, 4), st.integers(-2, 4))


def run(isa, tile, threads, x, weights):
    program, y = Program(isa, threads), np.empty((*x.shape[:-1], len(weights)), np.float32)
    stage = Convolution(same_padding(x.shape[1:3], 3, batch=len(x)), pack_filter(weights, 1, isa, tile=tile))
    program.windows(Region(0), Region(1), stage, alarm=Region(2))
    program.run([x, y, alarm := np.zeros(1, np.float32)])
    return y, bool(alarm[0])


@every_instruction_set
@each_tile
@examples
@given(st.integers(1, 3), images, images, paddings, channel_counts, channel_counts, seeds)
@example(2, (61, 47), (61, 47), (1, 1), 17, 70, 1)
@example(1, (7, 7), (7, 7), (1, 1), 300, 330, 2)
def test_it_equals_direct_convolution(isa, tile, batch, source, target, before, inputs, outputs, seed):
    bench, geometry = Bench(isa, seed), Geometry(batch, source, target, (3, 3), (1, 1), (1, 1), before)
    x, weights, scale = bench.values(batch, *source, inputs), bench.values(outputs, 3, 3, inputs), bench.values(outputs)
    y = bench.target(batch, *target, outputs)
    epilogue, finish = bench.epilogue(y)
    stage = Convolution(geometry, pack_filter(weights, 1, isa, scale=scale, tile=tile, threads=2), epilogue)
    bench.buffers.append(alarm := np.zeros(1, np.float32))
    alarm_region = Region(len(bench.buffers) - 1)
    bench.program.windows(bench.source(x), y, stage, alarm=alarm_region)
    # The true results are whole numbers, so any fault but rounding is off by 1 at least.
    np.testing.assert_allclose(bench.result(), finish(convolved(x, weights, geometry, 1) * scale), atol=0.05, rtol=0)
    assert not alarm[0]


@every_instruction_set
@each_tile
def test_rounding_is_small_and_the_same_for_any_thread_count(isa, tile):
    random = np.random.default_rng(0)
    x, weights = (
        random.standard_normal((1, 19, 17, 256), np.float32),
        random.standard_normal((130, 3, 3, 256), np.float32),
    )
    (first, _), *others = (run(isa, tile, threads, x, weights) for threads in (1, 2, 5, 40))
    for result, _ in others:
        np.testing.assert_array_equal(result, first)
    expected = convolved(x, weights, same_padding((19, 17), 3), 1)
    assert np.abs(first - expected).max() < 5e-6 * np.abs(expected).max()


@every_instruction_set
@each_tile
@pytest.mark.parametrize("bad", [np.nan, np.inf, 3e38])
def test_the_alarm_goes_off_wherever_a_value_is_not_finite_or_overflows(isa, tile, bad):
    for place in np.ndindex(5, 5):
        x = np.ones((1, 5, 5, 3), np.float32)
        x[0, *place, 1] = bad
        assert run(isa, tile, 1, x, np.full((9, 3, 3, 3), 4, np.float32))[1]


def error_by_pixel(isa, tile, x, weights, threads=1):
    """The largest error among each pixel's channels, over the size that its own window gives their sums."""
    geometry = same_padding(x.shape[1:3], 3)
    y, alarm = run(isa, tile, threads, x, weights)
    assert not alarm
    x, weights = x.astype(np.float64), weights.astype(np.float64)
    size = np.sqrt(convolved(x**2, weights**2, geometry, 1).max(-1))
    return np.abs(y - convolved(x, weights, geometry, 1)).max(-1) / np.maximum(size, 1e-300)


@every_instruction_set
@each_tile
@pytest.mark.parametrize("large", [-300, -9999, 1e15])
def test_a_large_value_leaves_the_other_windows_alone_wherever_it_lies(isa, tile, large):
    random = np.random.default_rng(0)
    weights = random.standard_normal((20, 3, 3, 19), np.float32)
    for place in np.ndindex(7, 7):
        x = random.standard_normal((1, 7, 7, 19), np.float32)
        x[0, *place] = large
        assert error_by_pixel(isa, tile, x, weights).max() < 2e-5


@every_instruction_set
@each_tile
def test_areas_of_many_sizes_and_of_zeros_keep_apart_for_any_thread_count(isa, tile):
    random = np.random.default_rng(1)
    sizes = random.choice([0, 1e-12, 1e-6, 1, 1e6, 1e12], (1, 10, 9, 1)).repeat(3, 1).repeat(3, 2)
    x = (random.standard_normal((1, 30, 27, 24)) * sizes).astype(np.float32)
    weights = random.standard_normal((130, 3, 3, 24), np.float32)
    assert error_by_pixel(isa, tile, x, weights).max() < 2e-5
    np.testing.assert_array_equal(*(run(isa, tile, threads, x, weights)[0] for threads in (1, 40)))


@every_instruction_set
@each_tile
def test_a_channel_of_large_numbers_with_small_weights_hides_no_outlier(isa, tile):
    random = np.random.default_rng(2)
    x, weights = random.standard_normal((1, 8, 8, 16), np.float32), random.standard_normal((70, 3, 3, 16), np.float32)
    x[..., 0] *= 1e6
    weights[..., 0] /= 1e6
    x[0, 2, 2, 9] = -9999
    assert error_by_pixel(isa, tile, x, weights).max() < 2e-5
