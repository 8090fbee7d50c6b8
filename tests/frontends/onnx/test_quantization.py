"""Quantised operators and narrow types. The expected codes are worked out on paper, or are onnxruntime's."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

import ngimport
from tests.frontends.onnx.builders import floats, run

ONE, HALF = np.float32(1), np.float32(0.5)
CODES = np.uint8([[[0, 1, 2, 3, 255]]])


def test_quantising_rounds_halves_to_even_before_the_zero_point_and_saturates():
    y = run("QuantizeLinear", floats([0.25, 0.75, -90, 90]), HALF, np.int8(1))
    assert (y.dtype, y.tolist()) == (np.int8, [1, 3, -128, 127])


def test_blocks_of_four_bit_codes():
    codes = run("QuantizeLinear", floats([[1, 9, 30]]), floats([[1, 10]]), block_size=2, output_dtype=TensorProto.INT4)
    assert (codes.dtype, codes.tolist()) == (ml_dtypes.int4, [[1, 7, 3]])
    assert run("DequantizeLinear", codes, floats([[1, 10]]), block_size=2).tolist() == [[1, 7, 30]]


def test_dynamic_quantisation_spans_zero():
    assert [y.tolist() for y in run("DynamicQuantizeLinear", floats([-510, -4]), outputs=3)] == [[0, 253], 2, 255]


@pytest.mark.parametrize(("saturate", "expected"), [(1, [18, -448]), (0, [18, np.nan])])
def test_casting_to_eight_bit_floats(saturate, expected):
    y = run("Cast", floats([17.5, -1000]), to=TensorProto.FLOAT8E4M3FN, saturate=saturate)
    np.testing.assert_array_equal(y.astype(float), expected)


def test_casting_to_four_bit_integers_rounds_as_onnxruntime_does():
    assert run("Cast", floats([0.5, 2.5, -1.5, 0.7, -8.4]), to=TensorProto.INT4).tolist() == [1, 3, -2, 1, -8]


def test_a_convolution_pads_with_the_zero_point_and_scales_each_map():
    x, w = (np.uint8([[[12, 14]]]), ONE, np.uint8(10)), (np.int8([[[1, 1]], [[2, 0]]]), floats([1, 0.5]), np.int8(0))
    y = run("QLinearConv", *x, *w, ONE, np.uint8(100), np.int32([1, -8]), pads=[1, 0])
    assert y.tolist() == [[[103, 107], [96, 98]]]


def test_a_product_has_parameters_for_each_row_and_column():
    a, b = (
        (np.uint8([[3], [3]]), floats([1, 2]), np.uint8([1, 2])),
        (np.int8([[5, 5]]), floats([1, 3]), np.int8([0, 1])),
    )
    assert run("QLinearMatMul", *a, *b, ONE, np.uint8(0)).tolist() == [[10, 24], [10, 24]]


@pytest.mark.parametrize(
    ("op", "operands", "options", "expected"),
    [
        # These two add the zero point before they round.
        ("QLinearAdd", [HALF, None, np.uint8([0]), ONE, None, ONE, np.uint8(1)], {}, [1, 2, 2, 2, 128]),
        ("QLinearMul", [HALF, None, np.uint8([1]), ONE, None, ONE, np.uint8(1)], {}, [1, 2, 2, 2, 128]),
        ("QLinearSigmoid", [ONE, np.uint8(1), np.float32(0.01)], {}, [27, 50, 73, 88, 100]),
        ("QLinearLeakyRelu", [ONE, np.uint8(2), HALF, np.uint8(9)], {"alpha": 0.5}, [7, 8, 9, 11, 255]),
        ("QLinearSoftmax", [ONE, None, np.float32(1 / 256), np.uint8(0)], {"opset_": 13}, [0, 0, 0, 0, 255]),
        ("QLinearGlobalAveragePool", [ONE, np.uint8(1), HALF, np.uint8(3)], {}, [105]),
        ("QLinearAveragePool", [ONE, None, ONE, np.uint8(1)], {"kernel_shape": [2]}, [2, 2, 4, 130]),
    ],
)
def test_the_operators_of_onnxruntimes_quantiser(op, operands, options, expected):
    y = run(op, CODES, *operands, domain="com.microsoft", **options)
    assert (y.dtype, y.ravel().tolist()) == (np.uint8, expected)


def test_qgemm_gives_floats_without_an_output_scale():
    operands = np.uint8([[2, 3]]), HALF, np.uint8(1), np.int8([[4, 5]]), ONE, np.int8(0), np.int32([1])
    assert run("QGemm", *operands, transB=1, domain="com.microsoft").tolist() == [[7.5]]


def test_packed_weights_have_their_low_bits_first():
    packed, options = np.uint8([[[0xA9, 0x07, 0, 0, 0, 0, 0, 0]]]), {"K": 3, "N": 1, "block_size": 16}
    assert run("MatMulNBits", floats([1, 10, 100]), packed, floats([2]), domain="com.microsoft", **options) == -158


@pytest.mark.parametrize(
    ("operands", "options", "complaint"),
    [
        ([floats([1, 2, 3])], {"axis": 0}, "cannot broadcast"),
        ([ONE, np.uint8(0)], {"output_dtype": TensorProto.INT8}, "cannot have a zero point of uint8"),
    ],
)
def test_parameters_that_do_not_fit(operands, options, complaint):
    with pytest.raises(ngimport.Error, match=rf"\(QuantizeLinear\).*{complaint}"):
        run("QuantizeLinear", floats([1, 2]), *operands, **options)


def test_a_quantised_vector_meets_scales_for_each_column_or_row():
    vector, matrix, zero = np.uint8([1, 2]), np.uint8([[[2, 4], [6, 8]]]), np.uint8(0)
    by_columns = run("QLinearMatMul", vector, ONE, zero, matrix, floats([[[0.5, 2]]]), zero, ONE, zero)
    assert by_columns.tolist() == [[7, 40]]
    by_rows = run("QLinearMatMul", matrix[0], floats([0.5, 2]), zero, vector, ONE, zero, floats([1]), zero)
    assert by_rows.tolist() == [5, 44]
