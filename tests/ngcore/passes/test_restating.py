"""The passes that give nodes another form, another dtype or a later stage."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ml_dtypes import bfloat16

import ngcore as ng
from ngcore import ops, positional
from ngcore.runtime.executable import plan_of, timed_run
from tests.ngcore.building import graph_of, laid_out, layouts, native_steps, normal
from tests.ngcore.runtime.harness import check_series

LAST = ops.Layout.channels_last(3)
# The taps in each phase, the stride, and the padding at both ends.
phases = st.tuples(st.integers(1, 3), st.integers(1, 3), st.integers(0, 2), st.integers(0, 2))


@settings(max_examples=40)
@given(st.lists(phases, min_size=1, max_size=2), st.data())
def test_a_transposed_convolution_by_phases(axes, data):
    sizes, strides, pads = zip(*((taps * stride, stride, pads) for taps, stride, *pads in axes), strict=True)
    window, layout, filter = ops.window(sizes, strides, 1, pads), *(data.draw(layouts(len(axes))) for _ in range(2))
    w = ops.constant(laid_out(normal(3, *sizes, 2), filter))
    calls = [[laid_out(normal(2, *[n + i for i in range(len(axes))], 3), layout)] for n in (5, 1, 2)]
    graph = graph_of(lambda x: ops.convolution_transpose(x, w, window, layout, filter), *calls[0], free=True)
    check_series(graph, calls, same_messages=False)
    is_restated = all(sum(pair) <= size for pair, size in zip(pads, sizes, strict=True))
    assert is_restated != any(task.operation == "overlap_add" for task in plan_of(ng.compile(graph), calls[0]).tasks)


@pytest.mark.parametrize("extreme", [ops.max, ops.min])
@pytest.mark.parametrize(("axes", "keepdims"), [(None, False), ([1, 2], True), ([2, 1], False), ([0, 2], True)])
def test_an_extreme_over_several_axes(extreme, axes, keepdims):
    calls = [[normal(*shape, 20)] for shape in [(2, 3), (3, 1), (2, 0), (0, 2), (4, 5)]]
    calls[-1][0][1, 2, 3] = np.nan
    x = positional.placeholder([None, None, 20], np.float32)
    check_series(ng.Graph([x], [extreme(-x, axes, keepdims=keepdims)]), calls)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_halves_are_computed_in_kernels(dtype):
    """Small whole numbers keep every sum exact, in whatever precision NumPy adds."""
    x, w, window = np.rint(normal(2, 9, 4)).astype(dtype), np.rint(normal(3, 2, 4)).astype(dtype), ops.window([2])

    def build(x):
        products = [ops.matmul(x, ops.constant(w[:, 0].T)), ops.matmul(x, ops.swapaxes(x, 1, 2))]
        pools = [pool(x, window, [1]) for pool in (ops.max_pool, ops.sum_pool, ops.average_pool)]
        reductions = [reduce(x, 2) for reduce in (ops.sum, ops.mean, ops.max, ops.min)]
        return [ops.convolution(x, ops.constant(w), window, LAST, LAST), *products, *pools, *reductions]

    native, reference = (ng.compile(graph_of(build, x), backend) for backend in ("native", "numpy"))
    for got, want in zip(native(x), reference(x), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
    tasks = plan_of(native, [x]).tasks
    assert all(task.native for task in tasks)
    assert f"inner=4, {np.dtype(dtype)}" in [task.detail for task in tasks]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_a_maximum_of_codes_in_a_window_of_padding_is_the_lowest(dtype):
    x = (normal(2, 9, 4) * 40).astype(np.int8).view(dtype)
    assert "max_pool(size=2, pad=3)" in native_steps(lambda x: ops.max_pool(x, ops.window([2], padding=3), [1]), x)


def filtered_layers(x, stages):
    outputs = [x * 2]
    for stage in range(stages):
        x = ops.compress(x, x[:, 0] > -1, 0)
        x = (
            ops.tanh(ops.matmul(x, ops.constant(normal(4, 4, seed=stage))))
            + ops.cast(ops.length(x, 0), np.float32) / 99
        )
    return [*outputs, x, x, ops.transpose(x), ops.shape_of(x)]


@pytest.mark.parametrize("stages", [1, 2, 10])
def test_work_behind_a_length_that_depends_on_data(stages):
    x = positional.placeholder([None, 4], np.float32)
    calls = [[normal(n, 4)] for n in (9, 30, 1, 0, 9)] + [[np.full((9, 4), fill, np.float32)] for fill in (-2, 1)]
    check_series(ng.Graph([x], filtered_layers(x, stages)), calls)


def test_later_stages_are_native_and_are_lowered_once():
    x = positional.placeholder([None, 4], np.float32)
    graph, calls = ng.Graph([x], filtered_layers(x, 2)), [[normal(n, 4)] for n in (9, 30, 17, 100)]
    assert check_series(graph, calls) == 3
    _, tasks, seconds = timed_run(ng.compile(graph), calls[0])
    assert [task.operation for task in tasks].count("dense") == 2
    assert len(seconds) == len(tasks)


def test_a_later_stage_reports_what_does_not_fit():
    def build(x, y, indices):
        return ops.take(ops.matmul(ops.compress(x, x[:, 0] > 0, 0), ops.constant(normal(2, 3))) + y, indices)

    rows = np.float32([[1, 2], [3, 4], [5, 6]])
    calls = [[rows - cut, normal(3, 3), np.array([index])] for cut, index in [(0, 2), (2, 0), (4, 1), (0, 3), (0, -3)]]
    check_series(graph_of(build, *calls[0]), calls)
