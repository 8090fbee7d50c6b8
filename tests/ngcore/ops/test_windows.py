"""NumPy's windows against loops written out plainly."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ngcore as ng
from ngcore import ops
from ngcore.ir.lengths import Symbol
from tests.ngcore.building import assert_close, laid_out, layouts, normal, run, windows


def window_cells(window, lengths):
    """For each place of the window: its (cell of the window, cell of the image) pairs, padding left out."""
    counts = []
    for n, size, stride, dilation, (before, after) in zip(
        lengths, window.size, window.stride, window.dilation, window.padding, strict=True
    ):
        counts.append(len(range(0, n + before + after - (size - 1) * dilation, stride)))
    places = {}
    for place in itertools.product(*map(range, counts)):
        places[place] = []
        for cell in itertools.product(*map(range, window.size)):
            source = tuple(
                place[i] * window.stride[i] + cell[i] * window.dilation[i] - window.padding[i][0]
                for i in range(len(cell))
            )
            if all(0 <= index < n for index, n in zip(source, lengths, strict=True)):
                places[place].append((cell, source))
    return counts, places


@given(windows(), st.integers(1, 3), st.integers(1, 2), st.integers(1, 2), st.booleans(), st.data())
def test_convolution_and_its_transpose(drawn, groups, per_group, maps_per_group, free, data):
    window, lengths = drawn
    layout, filter = data.draw(layouts(window.rank)), data.draw(layouts(window.rank))
    counts, places = window_cells(window, lengths)
    x, w = normal(2, *lengths, groups * per_group), normal(groups * maps_per_group, *window.size, per_group)
    back = normal(2, *counts, len(w), seed=1)
    forward, backward = np.zeros(back.shape), np.zeros(x.shape)
    for place, pairs in places.items():
        for (cell, source), map, c in itertools.product(pairs, range(len(w)), range(per_group)):
            channel = map // maps_per_group * per_group + c
            forward[:, *place, map] += x[:, *source, channel] * w[map, *cell, c]
            backward[:, *source, channel] += back[:, *place, map] * w[map, *cell, c]

    def build(x, back, w):
        return [
            ops.convolution(x, w, window, layout, filter, groups),
            ops.convolution_transpose(back, w, window, layout, filter, groups, lengths),
        ]

    got = run(build, laid_out(x, layout), laid_out(back, layout), laid_out(w, filter), free=free)
    assert_close(got[0], laid_out(forward, layout))
    assert_close(got[1], laid_out(backward, layout))


@given(windows(), st.data())
def test_pooling(drawn, data):
    window, lengths = drawn
    layout = data.draw(layouts(window.rank))
    counts, places = window_cells(window, lengths)
    x = normal(2, *lengths, 3)
    want = np.zeros((4, 2, *counts, 3))
    for place, pairs in places.items():
        cells = np.array([x[:, *source] for _, source in pairs]).reshape(-1, 2, 3)
        want[0, :, *place] = cells.max(0, initial=-np.inf)
        want[1, :, *place] = cells.sum(0) / len(cells) if pairs else np.nan
        want[2, :, *place] = cells.sum(0) / np.prod(window.size)
        want[3, :, *place] = (np.abs(cells) ** 3).sum(0) ** (1 / 3)

    def build(x):
        axes = layout.spatial
        averages = [ops.average_pool(x, window, axes, counted) for counted in ("input", "window")]
        return [ops.max_pool(x, window, axes), *averages, ops.lp_pool(x, window, axes, 3)]

    for got, expected in zip(run(build, laid_out(x, layout)), want, strict=True):
        assert_close(got, laid_out(expected, layout))


def test_an_average_can_count_the_stated_padding_but_not_the_overhang(backend):
    # Cells: pad 1 2 3 4 pad overhang. The last window is (4, pad, overhang).
    window = ops.window([3], 2, padding=ops.RoundUp(1, 1))
    x = np.float32([1, 2, 3, 4]).reshape(1, 1, 4)
    got = run(lambda x: ops.average_pool(x, window, [2], counted=((1, 1),)), x, backend=backend)
    assert got.ravel().tolist() == [1, 3, 2]


@pytest.mark.parametrize(
    ("rule", "length", "extent", "stride", "pads"),
    [
        (ops.Same(), 6, 3, 2, (0, 1)),
        (ops.Same(odd_cell_first=True), 6, 3, 2, (1, 0)),
        (ops.Same(), 7, 3, 2, (1, 1)),
        (ops.Same(), 8, 1, 4, (0, 0)),
        (ops.RoundUp(), 6, 3, 2, (0, 1)),
        (ops.RoundUp(1, 1), 5, 2, 2, (1, 0)),  # a fourth window would start in the padding
    ],
)
def test_padding_rules(rule, length, extent, stride, pads):
    assert rule(length, extent, stride) == pads


def test_max_pool_indices_skip_padding_and_take_the_first_of_equals():
    x = np.float32([[-np.inf, -np.inf, 5, 5], [1, 2, np.nan, 0]])
    got = run(lambda x: ops.max_pool_indices(x, ops.window([3], 2, padding=1), [1]), x)
    assert got.tolist() == [[0, 2], [5, 6]]


def test_a_window_that_does_not_fit_is_an_error_once_lengths_are_known(backend):
    with pytest.raises(ng.Error, match="spans 5 elements does not fit 3 elements"):
        run(lambda x: ops.max_pool(x, ops.window([5]), [1]), normal(1, 3, 2), backend=backend, free=True)


def test_channel_mismatch_names_both_counts(backend):
    first = ops.Layout.channels_first(4)
    w = ops.constant(normal(4, 16, 1, 1))
    with pytest.raises(ng.Error, match="the input has 3 channels and the filter expects 16"):
        run(
            lambda x: ops.convolution(x, w, ops.window([1, 1]), first, first),
            normal(1, 3, 2, 2),
            backend=backend,
            free=True,
        )


@pytest.mark.parametrize(
    ("stride", "padding", "is_kept"),
    [(1, ops.Same(), True), (1, [(2, 0)], True), (1, [(1, 0)], False), (2, ops.Same(), False), (2, [(1, 1)], False)],
)
def test_a_free_length_stays_the_same_symbol_only_if_it_cannot_change(stride, padding, is_kept):
    length = Symbol()
    assert (ops.window([3], stride, 1, padding).counts([length]) == [length]) == is_kept
