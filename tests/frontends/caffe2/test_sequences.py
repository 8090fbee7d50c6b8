"""Segments, tables and recurrent units. The expected values are those of the Caffe2 in PyTorch 1.10.2."""

import pytest
from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint8 as u8

from tests.frontends.caffe2.builders import case, check_refusal, check_results, ramp

SEQUENCES = [
    case(
        "LSTMUnit",
        ramp(1, 2, 1),
        ramp(1, 2, 1) + 1,
        ramp(1, 2, 4),
        i32([2, 1]),
        i32([1]),
        forget_bias=0.5,
        gives=[f32([[[-0.66163], [1]]]), f32([[[-0.81757], [2]]])],
    ),
    case(
        "LSTMUnit",
        ramp(1, 2, 1),
        ramp(1, 2, 1) + 1,
        ramp(1, 2, 4),
        i32([1]),
        sequence_lengths=0,
        gives=[f32([[[-0.61249], [-0.3198]]]), f32([[[-0.73106], [-0.38042]]])],
    ),
    case(
        "GRUUnit", ramp(1, 2, 1), ramp(1, 2, 3), i32([2, 1]), i32([1]), drop_states=1, gives=[f32([[[-1.19336], [0]]])]
    ),
    case("ReversePackedSegs", ramp(3, 2, 1), i32([2, 3]), gives=[f32([[[4], [-1]], [[-2], [0]], [[3], [1]]])]),
    case("ReduceBackMean", ramp(2, 3), i32([1, 2]), gives=[f32([-2, 1.5])]),
    case("ReduceFrontMax", ramp(3, 2), i32([1, 3]), gives=[f32([-2, 1])]),
    case(
        "SparseUnsortedSegmentWeightedSum",
        ramp(3, 2),
        f32([2, 3]),
        i32([2, 0]),
        i32([2, 0]),
        gives=[f32([[-6, 3], [0, 0], [6, -2]])],
    ),
    case("SortedSegmentRangeLogMeanExp", ramp(3), i32([0, 0, 1]), gives=[f32([0.35544, 4])]),
    case(
        "SparseLengthsPositionalWeightedSum",
        ramp(3),
        f32([10, 100]),
        i32([2, 0, 1]),
        i32([2, 1]),
        gives=[f32([-160, 10])],
    ),
    case("SegmentIdsToRanges", i32([1, 2, 2]), ramp(4), gives=[i32([[0, 0], [0, 1], [1, 2], [0, 0]])]),
    case("GatherRanges", ramp(5), i32([[[3, 2], [0, 1]], [[1, 0], [2, 1]]]), gives=[f32([0, 3, -2, 4]), i32([3, 1])]),
    case("UnpackSegments", i32([1, 3]), ramp(2, 2), max_length=2, gives=[f32([-2, 4, 0])]),
    case("SequenceMask", ramp(2, 3), i32([1, 2]), mode="sequence", fill_val=9.0, gives=[f32([[-2, 9, 9], [0, 3, 9]])]),
    case(
        "SequenceMask",
        ramp(2, 2, 2),
        mode="upper",
        batch=0,
        axis=2,
        fill_val=9.0,
        gives=[f32([[[-2, 9], [4, 0]], [[3, 9], [2, -2]]])],
    ),
    case(
        "FloatToFused8BitRowwiseQuantized", ramp(1, 4), gives=[u8([[0, 128, 255, 85, 193, 192, 192, 60, 0, 0, 0, 192]])]
    ),
    case(
        "SparseLengthsSumFused8BitRowwise",
        u8([[0, 10, 0, 0, 0, 63, 0, 0, 128, 63]]),
        i32([0, 0]),
        i32([0, 2]),
        gives=[f32([[0, 0], [2, 12]])],
    ),
    case("Fused4BitRowwiseQuantizedToFloat", u8([[0x21, 0xF0, 0, 0x38, 0, 0x3C]]), gives=[f32([[1.5, 2, 1, 8.5]])]),
    case(
        "SparseLengthsWeightedMean8BitsRowwise",
        u8([[1], [2]]),
        f32([3, 5]),
        i32([1, 0]),
        i32([2]),
        ramp(2, 2),
        gives=[f32([[9.5]])],
    ),
]

REFUSED = [
    case("SparseLengthsSum", ramp(3), i32([3]), i32([1]), gives="index 3 is out of range"),
    case("SparseLengthsSum", ramp(3), i32([-1]), i32([1]), gives="index -1 is out of range"),
    case("SparseLengthsSum", ramp(3), f32([1.5]), i32([1]), gives="must be integers"),
    case("LengthsSum", ramp(1), i32([2, -1]), gives="a length cannot be -1"),
    case("LengthsWeightedSum", ramp(2), ramp(1), i32([2]), gives="1 weights for 2 rows"),
    case("UnsortedSegmentSum", ramp(2), i32([0, -2]), gives="index -2 is out of range"),
    case("UnsortedSegmentSum", ramp(2), i32([0, 2]), num_segments=2, gives="id 2 is out of range"),
    case("ReversePackedSegs", ramp(2, 1, 1), i32([3]), gives="length of 3 does not fit"),
    case("GRUUnit", ramp(1, 2, 1), ramp(1, 2, 3), i32([1]), i32([0]), gives="1 lengths for 2 sequences"),
    case("GRUUnit", ramp(1, 2, 1), ramp(1, 2, 3), i32([0]), gives="the lengths and the timestep"),
    case("Fused8BitRowwiseQuantizedToFloat", ramp(1, 9), gives="rows of uint8"),
    case("Fused8BitRowwiseQuantizedToFloat", u8([[1, 2, 3, 4]]), gives="a row has 4 bytes"),
]


@pytest.mark.parametrize(("kind", "inputs", "arguments", "expected"), SEQUENCES)
def test_results_are_caffe2s(tmp_path, kind, inputs, arguments, expected):
    check_results(tmp_path, kind, inputs, arguments, expected)


@pytest.mark.parametrize(("kind", "inputs", "arguments", "message"), REFUSED)
def test_bad_input_names_the_node(tmp_path, kind, inputs, arguments, message):
    check_refusal(tmp_path, kind, inputs, arguments, message)
