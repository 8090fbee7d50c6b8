"""Convolutions and pools, on rows short enough to work out on paper."""

import numpy as np
import pytest

import ngimport
from tests.frontends.onnx.builders import assert_close, counting, floats, noise, run

# Each digit of a result shows which cell met that weight.
DIGITS = floats([[[10, 1]]])


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({}, [12, 23, 34]),
        ({"auto_pad": "SAME_UPPER"}, [12, 23, 34, 40]),
        ({"auto_pad": "SAME_LOWER"}, [1, 12, 23, 34]),
        ({"auto_pad": "SAME_UPPER", "dilations": [2]}, [2, 13, 24, 30]),
        ({"auto_pad": "VALID", "pads": [0, 0]}, [12, 23, 34]),
        ({"pads": [1, 0], "strides": [2]}, [1, 23]),
    ],
)
def test_conv(attributes, expected):
    assert_close(run("Conv", counting(1, 1, 4), DIGITS, **attributes), [[expected]])


def test_conv_lists_all_beginnings_before_all_ends():
    y = run("Conv", counting(1, 2, 1, 1), counting(2, 1, 1, 1), floats([0, 10]), group=2, pads=[1, 0, 0, 2])
    assert_close(y, [[[[0, 0, 0], [1, 0, 0]], [[10, 10, 10], [14, 10, 10]]]])


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({}, [1, 2, 5, 4, 6]),
        ({"pads": [1, 0], "output_padding": [1]}, [2, 5, 4, 6, 0]),
        ({"auto_pad": "SAME_UPPER"}, [1, 2, 5, 4]),
        ({"auto_pad": "SAME_LOWER"}, [2, 5, 4, 6]),
        ({"output_shape": [4]}, [2, 5, 4, 6]),
        ({"output_shape": [1, 1, 6]}, [1, 2, 5, 4, 6, 0]),
    ],
)
def test_conv_transpose(attributes, expected):
    assert_close(run("ConvTranspose", counting(1, 1, 2), counting(1, 1, 3), strides=[2], **attributes), [[expected]])


@pytest.mark.parametrize(
    ("op", "attributes", "expected"),
    [
        ("MaxPool", {"strides": [2]}, [3, 5]),
        ("MaxPool", {"strides": [2], "ceil_mode": 1}, [3, 5, 6]),
        ("MaxPool", {"strides": [2], "ceil_mode": 1, "auto_pad": "VALID"}, [3, 5, 6]),
        ("MaxPool", {"strides": [4], "ceil_mode": 1, "pads": [0, 2]}, [3, 6]),
        ("MaxPool", {"dilations": [2]}, [5, 6]),
        ("AveragePool", {"strides": [2], "pads": [1, 1], "ceil_mode": 1}, [1.5, 3, 5, 6]),
        ("AveragePool", {"strides": [2], "pads": [1, 1], "ceil_mode": 1, "count_include_pad": 1}, [1, 3, 5, 3]),
        ("AveragePool", {"strides": [2], "auto_pad": "SAME_UPPER", "count_include_pad": 1}, [2, 4, 11 / 3]),
        ("LpPool", {"strides": [3], "p": 1}, [6, 15]),
    ],
)
def test_pools(op, attributes, expected):
    assert_close(run(op, counting(1, 1, 6), kernel_shape=[3], **attributes), [[expected]])


def test_a_pool_crops_both_ends_where_same_needs_negative_padding():
    # As onnxruntime 1.32 does.
    assert_close(run("LpPool", counting(1, 1, 6), kernel_shape=[1], strides=[3], auto_pad="SAME_UPPER"), [[[2, 5]]])


@pytest.mark.parametrize(("storage_order", "expected"), [(0, [1, 5, 7, 11]), (1, [2, 5, 8, 11])])
def test_max_pool_indices_count_over_the_whole_tensor(storage_order, expected):
    x = floats([[[[0, 5, 0], [0, 0, 9]]] * 2])
    _, indices = run("MaxPool", x, outputs=2, kernel_shape=[2, 2], storage_order=storage_order)
    assert indices.ravel().tolist() == expected


def test_max_unpool():
    assert_close(run("MaxUnpool", counting(1, 1, 2), [[[1, 2]]], kernel_shape=[2], strides=[2]), [[[0, 1, 2, 0]]])


def test_col2im_sums_dilated_blocks():
    assert_close(run("Col2Im", counting(1, 2, 3), [5], [2], dilations=[2]), [[[1, 2, 3 + 4, 5, 6]]])


def test_deform_conv_reads_between_cells():
    offsets, mask = floats([[[0.5, 0.5], [0, 0.5]]]), floats([[[1, 1], [1, 2]]])
    assert_close(run("DeformConv", counting(1, 1, 3), DIGITS, offsets, None, mask), [[[15 + 2, 25 + 2 * 1.5]]])


@pytest.mark.parametrize(
    ("op", "attributes", "complaint"),
    [
        ("MaxPool", {"pads": [1]}, "'pads' has 1 entries"),
        ("MaxPool", {"pads": [-1, 0]}, "cannot be negative"),
        ("MaxPool", {"pads": [1, 1], "auto_pad": "SAME_UPPER"}, "both pads"),
        ("MaxPool", {"auto_pad": "SAME"}, "'auto_pad' is 'SAME'"),
        ("MaxPool", {"strides": [0]}, "must be positive"),
        ("AveragePool", {"strides": [2], "dilations": [2], "ceil_mode": 1, "count_include_pad": 1}, "overhangs"),
    ],
)
def test_bad_windows(op, attributes, complaint):
    with pytest.raises(ngimport.Error, match=complaint):
        run(op, noise(1, 1, 6), kernel_shape=[2], **attributes)


def test_wrong_channels():
    with pytest.raises(ngimport.Error, match="3 channels and the filter expects 1"):
        run("Conv", np.zeros((1, 3, 4), np.float32), DIGITS)
