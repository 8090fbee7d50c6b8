"""Opsets 1 to 6, most of which onnxruntime does not run, against figures worked out by hand."""

import numpy as np
import pytest

import ngimport
from tests.frontends.onnx.builders import assert_close, counting, floats, parse, run, save

SQUARE = counting(2, 2)


@pytest.mark.parametrize(
    ("op", "opset", "stored", "attributes", "expected"),
    [
        ("Add", 6, [floats([10, 20])], {"broadcast": 1, "axis": 0}, [[11, 12], [23, 24]]),
        ("Add", 6, [floats([10, 20])], {"broadcast": 1}, [[11, 22], [13, 24]]),
        ("Mul", 1, [floats([10, 20])], {"broadcast": 1, "axis": 0, "consumed_inputs": [0, 0]}, [[10, 20], [60, 80]]),
        ("Pow", 1, [floats([1, 2])], {"broadcast": 1, "axis": 0}, [[1, 2], [9, 16]]),
        ("Gemm", 6, [np.eye(2, dtype="f"), floats([1, 2])], {"broadcast": 1}, [[2, 4], [4, 6]]),
        ("Concat", 1, [SQUARE], {}, [[1, 2, 1, 2], [3, 4, 3, 4]]),
        ("Tile", 1, [np.int64(2), np.int64(0)], {}, [[1, 2], [3, 4], [1, 2], [3, 4]]),
        ("Reshape", 1, [], {"shape": [4]}, [1, 2, 3, 4]),
        ("Pad", 1, [], {"paddings": [1, 0, 0, 0]}, [[0, 0], [1, 2], [3, 4]]),
        ("Dropout", 6, [], {"ratio": 0.9}, SQUARE),
        ("Dropout", 6, [], {"ratio": 0.9, "is_test": 1}, SQUARE),
        ("BatchNormalization", 6, floats([[1, 2], [0, 1], [1, 1], [4, 1]]), {"epsilon": 0.0}, [[0, 3], [1, 7]]),
        ("ConstantFill", 6, [], {"value": 7.0, "extra_shape": [1]}, np.full([2, 2, 1], 7)),
        ("Affine", 7, [], {"alpha": 2.0, "beta": 1.0}, [[3, 5], [7, 9]]),
    ],
)
def test_on_a_matrix(op, opset, stored, attributes, expected):
    assert_close(run(op, SQUARE, *stored, opset=opset, **attributes), expected)


def test_slopes_are_by_channel_until_opset_7():
    x, slopes = -np.ones([1, 2, 2], "f"), floats([1, 2])
    assert_close(run("PRelu", x, slopes, opset=6), [[[-1, -1], [-2, -2]]])
    assert_close(run("PRelu", x, slopes, opset=7), [[[-1, -2], [-1, -2]]])


def test_images():
    assert_close(run("Upsample", SQUARE[None, None], opset=1, height_scale=1.0, width_scale=2.0)[0, 0, 0], [1, 1, 2, 2])
    assert_close(run("Crop", counting(1, 1, 3, 3), opset=7, border=[1, 0, 0, 2]), [[[[2, 3]]]])
    assert_close(run("ImageScaler", counting(1, 2, 1, 1), opset=8, scale=2.0, bias=[1.0, -1.0]).ravel(), [3, 3])


def test_a_cast_names_its_type_in_words():
    assert run("Cast", SQUARE, opset=1, to="INT32").dtype == np.int32


def test_paddings_that_opset_1_reads_in_two_ways_are_refused():
    with pytest.raises(ngimport.Error, match="ambiguous"):
        run("Pad", SQUARE, opset=1, paddings=[0, 0, 2, 0])


def test_a_file_from_before_opsets_were_named(tmp_path):
    model = parse("g (float[2, 2] x) => (y) { y = Concat(x, x) }")
    model.ir_version = 2
    del model.opset_import[:]
    assert ngimport.load(save(tmp_path, model))(SQUARE).shape == (2, 4)
