"""The kernels that training needs, against the expansions that the NumPy backend runs."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ngcore import ops
from ngcore.ops.convolutions import FILTER_GRADIENT
from ngcore.ops.pooling import SPREAD_EVENLY, SPREAD_TO_MAXIMUM
from tests.ngcore.building import normal, windows
from tests.ngcore.runtime.harness import channels, check, each_instruction_set, threads


@each_instruction_set
@given(windows(), st.integers(1, 3), channels, channels, threads)
def test_filter_gradient(instruction_set, drawn, groups, inputs, outputs, threads):
    window, lengths = drawn
    arrays = [normal(3, *lengths, groups * inputs), normal(3, *window.counts(lengths), groups * outputs)]
    kernels = check(lambda x, g: FILTER_GRADIENT(x, g, window=window, groups=groups), arrays, threads, instruction_set)
    assert set(kernels) - {"copy"} == {"filter_gradient"}


@each_instruction_set
@given(windows(), channels, threads, st.booleans())
def test_spreading(instruction_set, drawn, channels, threads, special):
    window, lengths = drawn
    values, x = normal(2, *window.counts(lengths), channels), np.rint(normal(2, *lengths, channels))  # with ties
    if special:
        x.flat[::5], x.flat[::7] = -np.inf, np.nan

    def build(values, x):
        return SPREAD_TO_MAXIMUM(values, x, window=window), SPREAD_EVENLY(
            values, ops.int_vector(lengths), window=window
        )

    assert check(build, [values, x], threads, instruction_set) == ["spread_to_maximum", "spread_evenly"]


@each_instruction_set
@given(windows(), st.sampled_from([(1, 5, 20), (3, 2, 6), (9, 1, 9), (1, 40, 70)]), threads, st.booleans())
def test_a_filter_that_is_fed_is_packed_on_each_run(instruction_set, drawn, sizes, threads, first):
    (window, lengths), (groups, inputs, outputs) = drawn, sizes
    last = ops.Layout.channels_last(window.rank + 2)
    filter = ops.Layout.channels_first(window.rank + 2) if first else last
    w = normal(outputs, inputs, *window.size) if first else normal(outputs, *window.size, inputs)
    arrays = [normal(2, *lengths, groups * inputs), w]
    kernels = check(lambda x, w: ops.convolution(x, w, window, last, filter, groups), arrays, threads, instruction_set)
    assert kernels == ["pack", "convolution"]


@each_instruction_set
def test_a_large_layer_in_training(instruction_set):
    window, last = ops.window([3, 3], padding=1), ops.Layout.channels_last(4)

    def build(x, w):
        y = ops.convolution(x, w, window, last, last)
        return y, FILTER_GRADIENT(x, y, window=window, groups=1), ops.sum(y, [0, 1, 2])

    kernels = check(build, [normal(30, 14, 14, 48), normal(64, 3, 3, 48) / 20], 2, instruction_set)
    assert set(kernels) == {"pack", "convolution", "copy", "filter_gradient", "sum_pool"}


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(-6, 3), st.integers(-6, 3)), min_size=1, max_size=4))
def test_padding_and_cropping(axes):
    shape, before, after = zip(*((n, front, max(back, 1 - n - front)) for n, front, back in axes), strict=True)
    assert set(check(lambda x: ops.pad(x, before, after, fill=7), [normal(*shape)], 1, None)) == {"copy"}
