"""The places where TensorFlow's operators differ from NumPy's, worked out on paper."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ngimport
from tests.frontends.tensorflow.builders import f32, i32

GRID = f32([[1, 2, 3], [4, 5, 6]])
LOWEST = np.finfo(np.float32).min


def case(op, *operands, gives, **attributes):
    return pytest.param(op, operands, attributes, gives, id=op)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "expected"),
    [
        case("Div", i32([-7, 7]), 2, gives=i32([-3, 3])),
        case("FloorDiv", i32([-7, 7]), 2, gives=i32([-4, 3])),
        case("FloorDiv", f32([1]), 0.1, gives=f32([10])),
        case("TruncateDiv", f32([-7, 7]), 2.0, gives=f32([-3, 3])),
        case("Mod", i32([-7]), 2, gives=i32([-1])),
        case("FloorMod", i32([-7]), 2, gives=i32([1])),
        case("DivNoNan", f32([1, 1]), f32([0, 2]), gives=f32([0, 0.5])),
        case("Xlogy", f32([0]), f32([0]), gives=f32([0])),
        case("RightShift", i32([-8, 8]), i32([99, -1]), gives=i32([-1, 8])),
        case("Round", f32([0.5, 1.5, -2.5]), gives=f32([0, 2, -2])),
        case("Cast", f32([-1.7, 1.7]), DstT=np.dtype("int32"), gives=i32([-1, 1])),
        case("LeakyRelu", f32([-5]), gives=f32([-1])),
        case("Select", np.array([True, False]), GRID, -GRID, gives=f32([[1, 2, 3], [-4, -5, -6]])),
        case("Bucketize", f32([0, 1, 5]), boundaries=[1.0, 2.0], gives=i32([0, 1, 2])),
        case("Mean", i32([-3, -4]), [0], gives=i32(-3)),
        case("Sum", GRID, i32([]), gives=GRID),
        case("Max", GRID, [1, -1], keep_dims=True, gives=f32([[3], [6]])),
        case("ArgMax", GRID, 0, gives=np.int64([1, 1, 1])),
        case("Cumsum", f32([1, 2, 3]), 0, exclusive=True, reverse=True, gives=f32([5, 3, 0])),
        case("InTopKV2", f32([[1, 1, 0], [3, 2, 1]]), i32([1, 1]), 1, gives=np.array([True, False])),
        case("BiasAdd", GRID[None], [10.0, 20.0], data_format="NCHW", gives=f32([[[11, 12, 13], [24, 25, 26]]])),
        case("MatMul", GRID, GRID, transpose_b=True, gives=f32([[14, 32], [32, 77]])),
        case("MatrixBandPart", GRID, -1, 0, gives=f32([[1, 0, 0], [4, 5, 0]])),
        case("MatrixSetDiagV3", GRID, f32([8, 9]), 0, gives=f32([[8, 2, 3], [4, 9, 6]])),
        case("MatrixDiagPart", GRID, gives=f32([1, 5])),
        case("Shape", GRID, gives=i32([2, 3])),
        case("Concat", 1, GRID[:, :1], GRID[:, 2:], gives=f32([[1, 3], [4, 6]])),
        case("Slice", GRID, i32([1, 1]), i32([1, -1]), gives=f32([[5, 6]])),
        case("StridedSlice", GRID, [-1], [0], [1], shrink_axis_mask=1, gives=f32([4, 5, 6])),
        # [None, ..., ::-2]
        case(
            "StridedSlice",
            *(GRID, i32([0, 0, 0]), [0, 0, 0], [1, 1, -2]),
            new_axis_mask=1,
            ellipsis_mask=2,
            begin_mask=4,
            end_mask=4,
            gives=f32([[[3, 1], [6, 4]]]),
        ),
        case("MirrorPad", GRID[0], [[2, 1]], mode="SYMMETRIC", gives=f32([2, 1, 1, 2, 3, 3])),
        case("Roll", GRID[0], [-4], [0], gives=f32([2, 3, 1])),
        case("ReverseSequence", GRID, i32([2, 3]), seq_dim=1, gives=f32([[2, 1, 3], [6, 5, 4]])),
        case("GatherV2", GRID, i32([2, 0]), 1, batch_dims=1, gives=f32([3, 4])),
        case("OneHot", i32([1, -1]), 2, 5.0, 0.0, axis=0, gives=f32([[0, 0], [5, 0]])),
        case("ScatterNd", i32([[1], [1]]), f32([2, 3]), [3], gives=f32([0, 5, 0])),
        case("SegmentMax", f32([-1, -2]), i32([0, 2]), gives=f32([-1, 0, -2])),
        case("UnsortedSegmentMax", f32([-1, 9]), i32([1, -1]), 2, gives=f32([LOWEST, -1])),
        case("SparseSegmentMean", GRID, i32([0, 1]), i32([0, 0]), gives=f32([[2.5, 3.5, 4.5]])),
        case("DynamicStitch", i32([2, 0]), i32([1, 0]), f32([1, 2]), f32([3, 4]), gives=f32([4, 3, 1])),
        case("DepthToSpace", f32(range(8)).reshape(1, 1, 1, 8), block_size=2, gives=f32(range(8)).reshape(1, 2, 2, 2)),
        case("RFFT", f32([1, 2, 0, 0, 9]), [4], gives=np.complex64([3, 1 - 2j, -1])),
    ],
)
def test_result(apply, op, operands, attributes, expected):
    assert_array_equal(apply(op, *operands, **attributes), expected, strict=True)


def test_several_results(apply):
    def lists(*arguments, **attributes):
        return [result.tolist() for result in apply(*arguments, results=2, **attributes)]

    assert lists("SplitV", GRID[0], i32([-1, 1]), 0, num_split=2) == [[1, 2], [3]]
    assert lists("Unpack", GRID, num=2) == GRID.tolist()
    assert lists("TopKV2", f32([1, 7, 7]), 2) == [[7, 7], [1, 2]]
    assert lists("Unique", i32([5, 2, 5, 1])) == [[5, 2, 1], [0, 1, 0, 2]]
    assert lists("DynamicPartition", GRID[0], i32([1, 0, 1]), num_partitions=2) == [[2], [1, 3]]


def test_cross_entropy_and_its_gradient(apply):
    loss, gradient = apply("SparseSoftmaxCrossEntropyWithLogits", np.log(f32([[1, 3]])), i32([0]), results=2)
    assert_allclose([*loss, *gradient[0]], [np.log(4), -0.75, 0.75], rtol=1e-6)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "complaint"),
    [
        case("GatherV2", GRID, i32([-1]), 0, gives="an index is -1"),
        case("GatherV2", GRID, [-1], 0, gives="an index is -1"),
        case("GatherV2", GRID, i32([2]), 0, gives="index 2 is out of range"),
        case("GatherNd", GRID, i32([[0]]), bad_indices_policy="IGNORE", gives="'bad_indices_policy' is 'IGNORE'"),
        case("Slice", GRID, [0, 1], [1, 3], gives="ends at 4, beyond an axis of length 3"),
        case("Pad", GRID[0], [[-1, 0]], gives="pad or crop by is -1"),
        case("DynamicPartition", GRID, i32([0]), num_partitions=2, gives="there are 2 rows and 1 indices"),
        case("LRN", GRID, gives="must have rank 4"),
        case("FusedBatchNormV3", GRID, *[GRID[0]] * 4, gives="must have rank 4 or 5"),
        case("MirrorPad", [1.0, 2.0], [[2, 0]], mode="REFLECT", gives="too short for reflect padding of 2"),
        case("MatMul", GRID[None], GRID.T, gives="multiplies matrices"),
        case("EnsureShape", GRID, shape=(None, 4), gives="length 4, not 3"),
        case("Cast", GRID, DstT=np.dtype("int32"), Truncate=True, gives="'Truncate' is True"),
        case("MatrixDiagPartV3", GRID, 3, 0.0, gives="has no diagonal 3"),
        case("DynamicPartition", GRID, i32([0, 2]), num_partitions=2, gives="require 3 partitions"),
    ],
)
def test_refusal(apply, op, operands, attributes, complaint):
    with pytest.raises(ngimport.Error, match=rf"node 'y' \({op}\): .*{complaint}"):
        apply(op, *operands, **attributes)
