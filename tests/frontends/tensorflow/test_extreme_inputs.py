"""Empty tensors, NaN, overflow, and indices or shapes that are wrong. The results and errors are TensorFlow 2.22's."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_array_equal

import ngimport
from tests.frontends.tensorflow.builders import const, f32, i32, load_graph, node, placeholder
from tests.frontends.tensorflow.test_operators import GRID, LOWEST, case

NO_ROWS = GRID[:0]
IMAGE = GRID.reshape(1, 2, 3, 1)
SPOILT = f32([1, nan, nan, nan]).reshape(1, 1, 4, 1)
PAIRS = {"ksize": [1, 1, 2, 1], "strides": [1, 1, 2, 1], "padding": "VALID"}
ROW, UNPADDED = f32(range(8)).reshape(1, 1, 8, 1), ([[0, 0]] * 4, [[[[1.0]]]])
TWO_DEEP = [1, 1, 1, 2]
LONG_STEPS = {"strides": [1, 1, 4, 1], "mode": "REFLECT"}
STEPS = {"strides": [1, 1, 1, 1], "padding": "VALID"}


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "expected"),
    [
        case("Reshape", NO_ROWS, [0, -1], gives=NO_ROWS),
        case("Reshape", NO_ROWS[:, None], i32([-1, 0]), gives=NO_ROWS.T),
        case("Mean", NO_ROWS, [0], gives=f32([nan] * 3)),
        case("MaxPool", IMAGE[:, :0], **PAIRS | {"padding": "SAME"}, gives=IMAGE[:, :0, :2]),
        case("ArgMax", f32([[1, nan, 3], [nan, 2, 1], [nan, nan, nan]]), 1, gives=np.int64([2, 1, 0])),
        case("ArgMin", f32([nan, 2, 1]), 0, gives=np.int64(2)),
        case("MaxPool", SPOILT, **PAIRS, gives=f32([1, LOWEST]).reshape(1, 1, 2, 1)),
        case("Dilation2D", SPOILT[:, :, :2], [[[0.0]] * 2], rates=[1] * 4, **STEPS, gives=IMAGE[:, :1, :1]),
        case("ResizeBilinear", SPOILT[:, :, :2], [1, 4], gives=SPOILT),
        case("UnsortedSegmentMax", f32([-inf]), i32([0]), 1, gives=f32([LOWEST])),
        case(
            "Cast", f32([-3, 256.5, 300, 254.9] * 16), DstT=np.dtype("uint8"), gives=np.uint8([0, 255, 255, 254] * 16)
        ),
        case("FusedPadConv2D", ROW, *UNPADDED, **LONG_STEPS, padding="SAME", gives=ROW[:, :, 1::4]),
        case("FusedPadConv2D", ROW, *UNPADDED, **LONG_STEPS, padding="VALID", gives=ROW[:, :, 1::4]),
        case("LinSpace", f32(1e30), 1.0, 2, gives=f32([1e30, 1])),
    ],
)
def test_result(apply, op, operands, attributes, expected):
    assert_array_equal(apply(op, *operands, **attributes), expected, strict=True)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "complaint"),
    [
        case("AddN", GRID, GRID[:1], gives="must have one shape"),
        case("ApproximateEqual", GRID, GRID[:1], gives="must have one shape"),
        case("ClipByValue", GRID, GRID[:1], GRID, gives="must have one shape"),
        case("Select", GRID > 2, GRID, GRID[:1], gives="must have one shape"),
        case("Select", np.array([True]), GRID, GRID, gives="1 conditions for 2 rows"),
        case("Pow", i32([2]), i32([-1]), gives="the exponent of an integer is -1"),
        case("Range", i32(3), 1, 1, gives="leads away from its limit"),
        case("Range", f32(0), 1.0, f32(-1), gives="does not lead from 0"),
        case("LinSpace", 0.0, 1.0, i32(0), gives="asked for 0 numbers"),
        case("OneHot", i32([0]), i32(-1), 1.0, 0.0, gives="the depth is -1"),
        case("GatherV2", GRID, i32([[0]]), 1, batch_dims=1, gives="indices for a batch of 1, and it has 2"),
        case("SparseToDense", i32([2, 1]), [3], 1.0, 0.0, gives="out of order, or repeat"),
        case("SparseToDense", i32([1, 2]), [3], f32([1]), 0.0, gives="1 values for 2 indices"),
        case("InvertPermutation", i32([0, 0]), gives="is not a permutation"),
        case("BroadcastArgs", i32([2]), i32([3]), gives="do not broadcast"),
        case("Slice", GRID, i32([3, 0]), [-1, -1], gives="has no element 3 to start from"),
        case("Slice", GRID, [0, 0], i32([-2, 1]), gives="cannot have size -2"),
        case("StridedSlice", GRID, [1], [0], [-1], shrink_axis_mask=1, gives="cannot have the stride -1"),
        case("MirrorPad", GRID[0], [[4, 0]], mode="SYMMETRIC", gives="too short for symmetric padding of 4"),
        case("BatchMatMul", GRID[None], np.stack([GRID.T] * 2), gives="batch dimensions differ: 1 and 2"),
        case("MatrixBandPart", GRID, i32(3), 0, gives="has no diagonal 3"),
        case("MatrixSetDiag", np.stack([GRID] * 2), f32([[8, 9]]), gives="1 diagonals for 2 matrices"),
        case("SegmentSum", f32([1, 2]), i32([1, 0]), gives="must be sorted"),
        case("SparseSegmentSum", GRID, i32([0, 1]), i32([1, 0]), gives="must be sorted"),
        case("DynamicStitch", i32([0, 1]), f32([5]), gives="1 rows and 2 indices"),
        case("InTopKV2", GRID, i32([0]), 1, gives="1 targets for 2 rows"),
        case("SparseSoftmaxCrossEntropyWithLogits", GRID, i32([0]), gives="1 labels for 2 samples"),
        case(
            "Conv2DBackpropInput", [2, 2, 3, 1], [[[[1.0]]]], IMAGE, **STEPS, gives="a batch of 1, and the result of 2"
        ),
        case("ResizeBilinear", IMAGE, i32([0, 2]), gives="must be positive"),
        case("MaxPool", GRID[None, None], ksize=TWO_DEEP, strides=TWO_DEEP, padding="SAME", gives="windows cover 2"),
        case("ResizeArea", IMAGE, i32([2, 0]), gives="must be positive"),
        case("RFFT", f32([1, 2]), [4], gives="2 numbers to transform, and needs 4"),
    ],
)
def test_refusal(apply, op, operands, attributes, complaint):
    with pytest.raises(ngimport.Error, match=rf"node 'y' \({op}\): .*{complaint}"):
        apply(op, *operands, **attributes)


def test_a_greedy_decoder_passes_a_later_nan_over(apply):
    _, labels, _, costs = apply("CTCGreedyDecoder", f32([[[1, nan, 2, 0]]]), i32([1]), results=4)
    assert (labels.tolist(), costs.tolist()) == ([2], [[-2]])


def test_the_gradient_of_a_cross_entropy_checks_its_labels_too(tmp_path):
    graph = const("x", GRID) + placeholder("labels", [2], np.dtype("int32"))
    graph += node("y", "SparseSoftmaxCrossEntropyWithLogits", "x", "labels")
    with pytest.raises(ngimport.Error, match="a label is out of range for the number of classes"):
        load_graph(tmp_path, graph, outputs=["y:1"])([0, 3])
