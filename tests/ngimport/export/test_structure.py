import numpy as np
import pytest

from ngcore import ops
from ngcore.ops import detection, lists
from ngcore.ops.detection.suppression import Suppression
from ngcore.support.dtypes import FLOAT32, INT64
from ngcore.support.errors import Unsupported
from tests.ngimport.export.agreeing import agree, exported, noise, session, traced


def test_slices_follow_python_for_any_bounds():
    bounds = [-9, -5, -1, 0, 2, 9, ops.END, ops.BEFORE_START]
    feeds = [[noise(5), [start], [stop], [step]] for start in bounds for stop in bounds for step in (-2, -1, 1, 3)]
    agree(ops.strided_slice, *feeds)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@pytest.mark.parametrize("widths", [(1, 2), (7, 0), (-1, 3)])
def test_padding(mode, widths):
    before, after = ([width] for width in widths)
    agree(lambda x: ops.pad(x, before, after, mode, axes=[1]), [noise(2, 4)])
    agree(lambda x: ops.pad(x, before, after, mode, axes=[1]), [noise(2, 8)], [noise(2, 9)])
    agree(lambda x, a, b: ops.pad(x, a, b, mode, axes=[1]), [noise(2, 4), before, after])


@pytest.mark.parametrize("opset", [13, 17])
def test_a_zero_in_a_shape_means_empty(opset):
    agree(ops.reshape, [noise(2, 6), [3, 2, -1]], [noise(3, 0), [0, 5, 2]], [noise(0, 4), [2, 0, 0]], opset=opset)


def test_reshapes_that_keep_the_batch_need_no_shape():
    def function(x):
        return ops.split_axis(ops.as_matrix(x, 1), 1, [2, 6])

    assert agree(function, [noise(2, 3, 4)], [noise(0, 3, 4)]) == {"Reshape": 1}


def test_branches_run_only_when_chosen():
    def function(index, x):
        return ops.switch(index, [lambda: [x], lambda: [ops.concatenate([x, -x])], lambda: [ops.reshape(x, [7])]])

    agree(function, [0, noise(3)], [1, noise(3)])
    runtime = session(exported(traced(function, [np.array(0), noise(3)])))
    for index in (2, 3):
        with pytest.raises(Exception, match="out of data bounds"):
            runtime.run(None, {"x0": np.array(index), "x1": noise(3)})


def test_a_loop_may_grow_its_values_or_never_run():
    def function(x, limit):
        return ops.while_loop(lambda y: ops.length(y, 0) < limit, lambda y: [ops.concatenate([y, x * 2])], [x])

    assert agree(function, [noise(2), 7], [noise(2), 0])["Loop"] == 1


@pytest.mark.parametrize("reverse", [False, True])
def test_scan(reverse):
    def function(x, state, steps):
        def step(total, row):
            return [total + row, total * row]

        return [*ops.scan(step, [state], [x], reverse), *ops.scan(step, [state], [x[:steps]], reverse)]

    agree(function, [noise(4, 2), noise(2), 3], [noise(2, 3), noise(3), 0])
    assert agree(function, [noise(4, 2), noise(2), 0], [noise(5, 2), noise(2), 5])["Scan"] == 1


def test_a_map_over_fed_rows_takes_none():
    agree(lambda x: ops.scan(lambda row: [-row], [], [x]), [noise(4, 2)], [noise(0, 2)])


def test_a_scan_inside_a_branch_may_be_empty():
    def function(x, steps):
        cut = x[:steps]
        return ops.cond(steps < 9, lambda: ops.scan(lambda row: [-row], [], [cut]), lambda: [cut])

    agree(function, [noise(4, 2), 3], [noise(4, 2), 0])


def test_nothing_is_scattered_to_an_empty_tensor():
    feeds = [[noise(n, 2), np.arange(-n, 0), noise(n, 2) + 1] for n in (3, 0)]
    agree(lambda x, places, rows: ops.scatter(x, [places], rows), *feeds)


def test_a_list_that_a_loop_fills_in_order_is_an_output_of_the_loop():
    def function(x, steps):
        rows, empty = ops.list_unstack(x), ops.new_list(FLOAT32, ops.length(x, 0), ops.lengths(x)[1:])

        def body(i, written):
            return [i + 1, ops.list_write(written, i, ops.tanh(ops.list_read(rows, i)))]

        _, filled = ops.while_loop(lambda i, _: i < steps, body, [ops.constant(0), empty])
        return ops.list_gather(filled, ops.arange(0, ops.list_length(filled)))

    found = agree(function, [noise(4, 2), 4], [noise(3, 5), 2], [noise(3, 5), 0])
    assert found["Loop"] == 1
    assert not any("Sequence" in operator for operator in found)


def test_unwritten_elements_read_as_zeros(tmp_path):
    def function(x, index):
        items = ops.list_write(ops.list_resize(ops.new_list(FLOAT32, 2), 3), index, x, grow=True)
        everything = ops.arange(0, ops.list_length(items))
        doubled = lists.ADD(lists.CLEAR(ops.list_scatter(items, ops.constant([0]), x[None]), index), items)
        stacks = [ops.list_gather(each, everything) for each in (items, doubled)]
        return [*stacks, ops.list_read(items, 0), ops.list_concatenate(items), ops.list_element_lengths(items)]

    agree(function, [noise(2, 3), -1], [noise(1, 4), 5], loaded_from=tmp_path / "model.onnx")


@pytest.mark.parametrize("shapes", [[(), ()], [(2,), (0,)], [(0, 3), (2, 0)]])
def test_a_list_that_is_filled_backwards_loads_again(shapes, tmp_path):
    def function(x, count):
        def body(i, written):
            return [i - 2, ops.list_write(written, i, x * ops.cast(i, FLOAT32))]

        _, filled = ops.while_loop(lambda i, _: i >= 0, body, [count - 1, ops.new_list(FLOAT32, count)])
        rows = ops.list_unstack(ops.list_gather(filled, ops.arange(0, count)))
        return ops.list_gather(ops.list_insert(rows, x, 0), ops.arange(0, count + 1))

    feeds = ([np.ones(shape, np.float32), count] for shape, count in zip(shapes, (4, 5), strict=True))
    agree(function, *feeds, loaded_from=tmp_path / "model.onnx")


def test_a_list_with_unwritten_elements_is_no_output():
    with pytest.raises(Unsupported, match="unwritten elements"):
        agree(lambda x: ops.list_write(ops.new_list(FLOAT32, 2), 1, x), [noise(2)])


@pytest.mark.parametrize("dtype", [FLOAT32, np.uint8])
def test_lists_are_split_and_edited(dtype):
    def function(x, sizes):
        parts = ops.list_erase(ops.list_insert(ops.list_split(x, sizes), x[:1], 1), 0)
        return [ops.list_concatenate(parts), ops.list_concatenate(ops.list_erase(ops.list_unstack(x)))]

    agree(function, [np.arange(10, dtype=dtype).reshape(5, 2), np.array([2, 0, 3], INT64)])


@pytest.mark.parametrize(
    "rule", [Suppression(), Suppression("gaussian"), Suppression("linear", any_corners=False, plus_one=True)]
)
def test_suppression_by_group(rule):
    def function(corners, scores, groups):
        boxes = ops.concatenate([corners, corners + 2], 1)
        return list(detection.non_max_suppression(boxes, scores, 0.3, -0.5, 3, rule, groups))

    found = agree(function, *([noise(n, 2), noise(n), np.arange(n) % 3] for n in (30, 0)))
    assert ("NonMaxSuppression" in found) == (rule == Suppression())


@pytest.mark.parametrize("opset", [13, 17])
def test_aligned_regions_at_any_opset(opset):
    def function(x, boxes, images):
        return detection.roi_align(x, boxes, images, [2, 3], ops.Layout.parse("NCHW"), samples=2, aligned=True)

    boxes = np.array([[0.5, 1, 4, 3.5], [2, 0, 5, 4]], np.float32)
    assert ("RoiAlign" in agree(function, [noise(2, 3, 5, 6), boxes, np.array([1, 0])], opset=opset)) == (opset >= 16)


def test_a_loop_that_never_runs_keeps_the_free_lengths_of_its_rows():
    def function(x, limit):
        def body(i, written):
            return [i + 1, ops.list_write(written, i, x * ops.cast(i, FLOAT32), grow=True)]

        _, filled = ops.while_loop(lambda i, _: i * i < limit, body, [ops.constant(0), ops.new_list(FLOAT32)])
        return ops.list_gather(filled, ops.arange(0, ops.list_length(filled)))

    runtime = session(exported(traced(function, [noise(2), np.array(0)], [noise(3), np.array(0)])))
    assert [runtime.run(None, {"x0": noise(5), "x1": np.array(n)})[0].shape for n in (0, 5)] == [(0, 5), (3, 5)]


@pytest.mark.parametrize("held", [0, 1])
def test_what_a_loop_appends_to_an_empty_list_is_its_output(held):
    def function(x, limit):
        def body(y, items):
            return [y * 2, ops.list_insert(items, y)]

        first = ops.list_insert(ops.new_list(FLOAT32), -x) if held else ops.new_list(FLOAT32, 0, [2])
        _, items = ops.while_loop(lambda y, _: ops.sum(y) < limit, body, [x, first])
        return ops.list_gather(items, ops.arange(0, ops.list_length(items)))

    found = agree(function, *([np.ones(2, np.float32), np.float32(limit)] for limit in (20, 0)))
    assert any("Sequence" in operator for operator in found) == bool(held)
