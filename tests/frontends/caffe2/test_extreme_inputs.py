"""Empty tensors, NaN, overflow, and indices or shapes that are wrong.

The results are Caffe2's. Where we refuse, it raises too, or touches stray memory (OneHot and PadImage).
"""

import numpy as np
import pytest
from numpy import float32 as f32
from numpy import int32 as i32
from numpy import int64 as i64
from numpy import nan

from tests.frontends.caffe2.builders import case, check_refusal, check_results, ramp

LOWEST = np.finfo(f32).min
GRID = f32([[1, 2, 3], [4, 5, 6]])
SPOILT = f32([1, nan, nan, nan]).reshape(1, 1, 4, 1)
PAIRS = {"kernel_h": 1, "kernel_w": 2, "stride": 2, "order": "NHWC"}


@pytest.mark.parametrize(
    ("kind", "inputs", "arguments", "expected"),
    [
        case("ReduceMean", GRID[:0], axes=[0], keepdims=0, gives=[f32([0, 0, 0])]),
        case("ReduceBackMean", GRID[:, :0], gives=[f32([0, 0])]),
        case("ReduceMax", GRID[:, :0], axes=[1], keepdims=0, gives=[f32([LOWEST] * 2)]),
        case("ReduceFrontMax", GRID[:0], gives=[f32([0, 0, 0])]),
        case("Moments", GRID[:, :0], axes=[1], keepdims=0, gives=[f32([0, 0])] * 2),
        case("SumElements", GRID[:0], average=1, gives=[f32(0)]),
        case("AveragedLoss", GRID[0, :0], gives=[f32(0)]),
        case("ReduceBackSum", GRID, i32([0, 2]), gives=[f32([1, 9])]),
        case("TopK", f32([[1, 2]]), k=3, gives=[f32([[2, 1, 0]]), i64([[1, 0, -1]])]),
        case("Gather", GRID, i32([-1]), gives=[GRID[1:]]),
        case("Gather", GRID, i32([-1]), axis=1, wrap_indices=1, gives=[GRID[:, 2:]]),
        case("WeightedSum", GRID, f32([1]), GRID.T.copy(), f32([0]), gives=[GRID]),
        case("ArgMax", f32([[1, nan, 3], [nan, 2, 1]]), keepdims=0, gives=[i64([2, 0])]),
        case("MaxPool", SPOILT, **PAIRS, gives=[f32([1, LOWEST]).reshape(1, 1, 2, 1)]),
        case("MaxPool", SPOILT, order="NHWC", global_pooling=1, gives=[SPOILT[:, :, :1]]),
        case("SortedSegmentRangeMax", f32([nan, 1, nan]), i32([0, 0, 0]), gives=[f32([1])]),
        case("SumRelu", f32([nan, 1]), f32([1, 1]), gives=[f32([0, 2])]),
    ],
)
def test_result(tmp_path, kind, inputs, arguments, expected):
    check_results(tmp_path, kind, inputs, arguments, expected)


@pytest.mark.parametrize(
    ("kind", "inputs", "arguments", "message"),
    [
        case("BatchGather", GRID, i32([-1]), gives="index -1 is out of range"),
        case("Gather", GRID, i32([-1]), axis=1, gives="index -1 is out of range"),
        case("Gather", GRID, i32([-1]), wrap_indices=0, gives="index -1 is out of range"),
        case("LabelCrossEntropy", GRID, i32([0, -1]), gives="index -1 is out of range"),
        case("LabelCrossEntropy", GRID, i32([0]), gives="1 labels for 2 samples"),
        case("Accuracy", GRID, i32([0]), gives="1 labels for 2 samples"),
        case("OneHot", i64([3]), i64(3), gives="1 of its indices are out of range"),
        case("BooleanMask", GRID, np.array([True]), gives="the mask is for 1 rows"),
        case("SortedSegmentSum", GRID, i32([1, 0]), gives="must be sorted"),
        case("SortedSegmentSum", GRID, i32([0, 2]), gives="leave no gaps"),
        case("SegmentIdsToLengths", i32([1, 0]), gives="must be sorted"),
        case("LengthsGather", GRID, i32([1]), i32([0]), gives="the lengths add up to 1"),
        case("GatherRanges", GRID[0], i32([[[2, 2]]]), outputs=2, gives="ends beyond the elements"),
        case("Sum", GRID, GRID[:1], gives="must have one shape"),
        case("CrossEntropy", GRID, GRID[:1], gives="must have one shape"),
        case("SigmoidCrossEntropyWithLogits", GRID, GRID[:1], gives="must have one shape"),
        case("Where", np.array([True]), GRID, GRID, broadcast_on_rows=1, gives="1 conditions for 2 rows"),
        case("PRelu", GRID[:, :1], f32([1, 2]), gives="2 slopes and the input has 1 channels"),
        case("BatchMatMul", ramp(1, 2, 2), ramp(3, 2, 2), gives="it has no 'broadcast'"),
        case("Slice", GRID, starts=[0, 2], ends=[-1, 1], gives="has no slice from 2 to 1"),
        case("PadImage", ramp(1, 1, 2, 2), pad=2, mode="reflect", gives="too short for reflect padding"),
        case("LpNorm", GRID[:0], average=1, gives="no elements to average"),
    ],
)
def test_refusal(tmp_path, kind, inputs, arguments, message):
    check_refusal(tmp_path, kind, inputs, arguments, message)


@pytest.mark.parametrize(
    ("labels", "arguments", "message"),
    [(i32([0, -1]), {}, "index -1 is out of range"), (GRID, {"label_prob": 1}, "do not add up to 1")],
)
def test_softmax_with_loss_checks_its_labels(tmp_path, labels, arguments, message):
    check_refusal(tmp_path, "SoftmaxWithLoss", [GRID, labels], arguments | {"outputs": 2}, message)
