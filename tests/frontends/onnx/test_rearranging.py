"""Operators that move elements, in each of the forms that they have had."""

import numpy as np
import pytest
from onnx import helper

import ngimport
from ngimport import onnx_backend
from tests.frontends.onnx.builders import counting, floats, run


def test_zero_in_a_shape_copies_a_length_unless_it_is_allowed():
    assert run("Reshape", counting(2, 3, 4), [0, -1]).shape == (2, 12)
    assert run("Reshape", np.zeros((3, 0), np.float32), [0, 5], allowzero=1).shape == (0, 5)


@pytest.mark.parametrize(
    ("op", "shape", "expected"), [("Reshape", [0, 1, -1], (3, 1, 1)), ("Expand", [2, 1, 4], (2, 3, 4))]
)
def test_a_fed_shape_keeps_its_markers(op, shape, expected):
    (y,) = onnx_backend.run_node(helper.make_node(op, ["x", "shape"], ["y"]), [counting(3, 1), np.array(shape)])
    assert y.shape == expected


def test_axes_as_attribute_or_input():
    assert run("Squeeze", counting(1, 2, 1), opset=11, axes=[-1]).shape == (1, 2)
    assert run("Squeeze", counting(1, 2, 1)).shape == (2,)
    assert run("Unsqueeze", counting(2), [2, 0]).shape == (1, 2, 1)


def test_slices():
    assert run("Slice", counting(5), opset=9, starts=[1], ends=[-1]).tolist() == [2, 3, 4]
    assert run("Slice", counting(5), [99], [-99], [0], [-2]).tolist() == [5, 3, 1]
    assert run("Slice", counting(5), [-99], [-99], [0], [-1]).tolist() == [1]


@pytest.mark.parametrize(
    ("length", "operands", "options", "expected"),
    [
        (6, (), {"opset": 11}, [2, 2, 2]),
        (6, (), {"opset": 11, "split": [1, 0, 5]}, [1, 0, 5]),
        (6, ([3, 2, 1],), {}, [3, 2, 1]),
        (7, (), {"num_outputs": 3}, [3, 3, 1]),
    ],
)
def test_split(length, operands, options, expected):
    assert [len(part) for part in run("Split", counting(length), *operands, outputs=3, **options)] == expected


def test_pads():
    assert run("Pad", counting(2), opset=10, pads=[1, 0], value=9.0).tolist() == [9, 1, 2]
    assert run("Pad", counting(3), [2, 0], mode="reflect").tolist() == [3, 2, 1, 2, 3]
    assert run("Pad", counting(1, 3), [-1, 1], floats(7), [-1]).tolist() == [[2, 3, 7]]


@pytest.mark.parametrize(("mode", "expected"), [("DCR", [1, 3, 5, 7]), ("CRD", [1, 2, 3, 4])])
def test_depth_to_space(mode, expected):
    assert run("DepthToSpace", counting(1, 8, 1, 1), blocksize=2, mode=mode)[0, 0].ravel().tolist() == expected


def test_gathers():
    assert run("Gather", counting(2, 3), -1, axis=1).tolist() == [3, 6]
    assert run("GatherElements", counting(2, 3), [[2], [0]], axis=1).tolist() == [[3], [4]]
    assert run("GatherND", counting(2, 3), [[2], [0]], batch_dims=1).tolist() == [3, 4]


@pytest.mark.parametrize(("reduction", "expected"), [("add", 9), ("mul", 15), ("max", 5), ("min", 1), ("mean", 3)])
def test_scatter_counts_repeated_indices(reduction, expected):
    y = run("ScatterND", counting(2), [[0], [-2]], floats([3, 5]), opset=29, reduction=reduction)
    assert y.tolist() == [expected, 2]


def test_the_mean_of_integers_is_exact_and_rounds_down():
    x = np.array([2**63 - 1, -1])
    assert run("ScatterElements", x, [0, 1], [2**63 - 3, -2], opset=29, reduction="mean").tolist() == [2**63 - 2, -2]


def test_a_circular_cache_wraps():
    y = run("TensorScatter", np.zeros((1, 3), np.float32), counting(1, 2), [2], opset=24, axis=1, mode="circular")
    assert y.tolist() == [[2, 0, 1]]


def test_one_hot_counts_from_the_back():
    assert run("OneHot", [-1], floats([3]), floats([5, 8])).tolist() == [[5, 5, 8]]


def test_selections():
    assert run("Compress", counting(2, 2), [False, True, True]).tolist() == [2, 3]
    assert run("NonZero", floats([[0, 1], [2, 0]])).tolist() == [[0, 1], [1, 0]]
    assert run("Trilu", counting(2, 2), -1, upper=0).tolist() == [[0, 0], [3, 0]]
    assert run("ReverseSequence", counting(2, 3), [2, 3], batch_axis=0, time_axis=1).tolist() == [[2, 1, 3], [6, 5, 4]]


def test_unique_in_order_of_appearance():
    results = run("Unique", floats([2, 1, 1, 3, 2, 1]), outputs=4, sorted=0)
    assert [each.tolist() for each in results] == [[2, 1, 3], [0, 1, 3], [0, 1, 1, 2, 0, 1], [2, 3, 1]]


@pytest.mark.parametrize(
    ("op", "operands", "options", "complaint"),
    [
        ("Reshape", ([4, -1],), {}, "cannot reshape"),
        ("Expand", ([2],), {}, "cannot broadcast"),
        ("Gather", (5,), {}, "index 5 is out of range"),
        ("Split", ([2, 2],), {"outputs": 2}, "add up to 4"),
        ("Split", ([2, 3],), {"outputs": 3}, "2 parts, and has 3 outputs"),
        ("Split", (), {"outputs": 4, "num_outputs": 4}, "cannot have length -1"),
        ("Pad", ([1, 1],), {"mode": "mirror"}, "'mode' is 'mirror'"),
    ],
)
def test_bad_operands(op, operands, options, complaint):
    with pytest.raises(ngimport.Error, match=complaint):
        run(op, counting(5), *operands, **options)
