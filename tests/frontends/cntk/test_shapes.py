"""Reshaping, slicing, joining and indexing, against the same in NumPy."""

import numpy as np
import pytest

import ngimport
from tests.frontends.cntk.files import FREE, INFERRED, Axis, Signed, counting

X = counting(2, 3, 1, 4)


def signed(*numbers):
    return [Signed(number) for number in numbers]


@pytest.mark.parametrize(
    ("op", "attributes", "expected"),
    [
        ("Reshape", {"newShape": (INFERRED, 2)}, X.reshape(2, 6, 2)),
        ("Reshape", {"newShape": (2, 2), "beginAxis": Axis(0), "endAxis": Axis(2)}, X.reshape(2, 3, 2, 2)),
        ("Reshape", {"newShape": (1,), "beginAxis": Axis(3), "endAxis": Axis(3)}, X[:, None]),
        ("Squeeze", {}, X[:, :, 0]),
        ("Squeeze", {"axisVec": [Axis(-2)]}, X[:, :, 0]),
        ("TransposeAxes", {"axisVec": [Axis(2), Axis(0), Axis(1)]}, X.transpose(0, 2, 3, 1)),
        ("TransposeAxes", {"axis1": Axis(0), "axis2": Axis(3)}, X[:, None].swapaxes(1, 4)),
        ("Slice", {"axis": Axis(0), "beginIndex": Signed(-3), "endIndex": Signed(0)}, X[..., 1:]),
        (
            "Slice",
            {
                "axisVec": [Axis(2), Axis(0)],
                "beginIndexVec": signed(0, 1),
                "endIndexVec": signed(-1, 4),
                "sliceStridesVec": signed(1, -2),
            },
            X[:, :2, :, 3:0:-2],
        ),
        (
            "Pad",
            {"paddingHead": [2, 0, 0], "paddingFoot": [0, 0, 1], "paddingMode": 1, "paddingConstantValue": 0.0},
            np.pad(X, [(0, 0), (0, 1), (0, 0), (2, 0)], "reflect"),
        ),
        ("ConstantOp", {"fillValue": 7.0}, np.full_like(X, 7)),
        ("Cast", {"newDataType": Signed(2)}, X.astype(np.float64)),
    ],
)
def test_one_operand(net, op, attributes, expected):
    np.testing.assert_array_equal(net.apply(op, X, **attributes), expected, strict=True)


def test_a_reshape_never_borrows_from_the_batch(net):
    model = net.load(net.op("Reshape", net.input([FREE]), newShape=(INFERRED, 2)))
    assert model(counting(2, 4)).shape == (2, 2, 2)
    with pytest.raises(ngimport.Error, match="cannot reshape"):
        model(counting(2, 3))


def test_squeeze_leaves_a_batch_of_one(net):
    model = net.load(net.op("Squeeze", net.input([1, 2])), input_shapes={"x": [1, 1, 2]})
    assert model([[[1, 2]]]).tolist() == [[1, 2]]


def test_squeezing_one_axis_twice_is_refused(net):
    with pytest.raises(ngimport.Error, match="one axis twice"):
        net.apply("Squeeze", X, axisVec=[Axis(1), Axis(-2)])


def test_padding_wider_than_one_reflection_is_refused(net):
    with pytest.raises(ngimport.Error, match="length 2 is too short for reflect padding of 2"):
        net.apply("Pad", counting(1, 2), paddingHead=[0], paddingFoot=[2], paddingMode=1)


@pytest.mark.parametrize(("begin", "end"), [(0, 3), (-3, 0), (2, 1)])
def test_a_slice_must_fit_its_axis(net, begin, end):
    with pytest.raises(ngimport.Error, match=f"the slice {begin}:{end} does not fit"):
        net.apply("Slice", counting(1, 2), axis=Axis(0), beginIndex=Signed(begin), endIndex=Signed(end))


def test_splice_broadcasts_along_the_other_axes(net):
    result = net.apply("Splice", counting(2, 2, 1), net.constant([7, 8]), axis=Axis(0))
    assert result.tolist() == [[[1, 7, 8], [2, 7, 8]], [[3, 7, 8], [4, 7, 8]]]


def test_splice_beyond_the_rank_adds_axes(net):
    assert net.apply("Splice", [[1, 2]], [[3, 4]], axis=Axis(2)).tolist() == [[[[1, 2]], [[3, 4]]]]


def test_crop_takes_its_offset_as_column_and_row(net):
    result = net.apply("Crop", counting(1, 1, 3, 4), counting(1, 1, 1, 2), offset=[2, 1])
    assert result.tolist() == [[[[7, 8]]]]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [({"offset": [3, 0]}, "needs 2 elements, but has only 1 left"), ({}, "no common ancestor")],
)
def test_impossible_crops_are_refused(net, attributes, message):
    with pytest.raises(ngimport.Error, match=message):
        net.apply("Crop", counting(1, 1, 3, 4), counting(1, 1, 1, 2), **attributes)


@pytest.mark.parametrize("attributes", [{}, {"axis": Axis(-1)}])
def test_gather_truncates_its_indices(net, attributes):
    assert net.apply("Gather", [[1.7, 0]], net.constant(counting(3, 2)), **attributes).tolist() == [[[3, 4], [1, 2]]]


@pytest.mark.parametrize(("index", "message"), [(-1, "1 of its indices are negative"), (3, "index 3 is out of range")])
def test_gather_refuses_an_index_outside_the_table(net, index, message):
    with pytest.raises(ngimport.Error, match=message):
        net.apply("Gather", [[index, 0]], net.constant(counting(3, 2)))


def test_one_hot_gives_zeros_for_an_index_outside_the_classes(net):
    result = net.apply("OneHot", [[-0.5, 1.7, 2]], numClass=2, onehotAxis=Axis(1), oneHotOutputSparse=False)
    assert result.tolist() == [[[0, 0, 0], [0, 1, 0]]]


def test_eye_like_counts_the_batch_as_an_axis(net):
    assert net.apply("EyeLikeOp", counting(2, 3), OutputSparse=False).tolist() == [[1, 0, 0], [0, 1, 0]]
