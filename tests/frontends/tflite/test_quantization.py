"""Integer layers against arithmetic written out in Python's integers, and against the interpreter's recordings."""

import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import onnx
import pytest

import ngimport
from tests.frontends.tflite.builders import Model

MODELS = Path(__file__).parents[3] / "models" / "tflite"
VALID, NONE = np.int8(1), np.int8(0)
HALF = Fraction(1, 2)


def away(x):
    return int(math.copysign(math.floor(abs(x) + HALF), x))


def twice_rounded(total, multiplier):
    fraction, exponent = math.frexp(multiplier)
    return away(Fraction(math.floor(Fraction(total * round(fraction * 2**31), 2**31) + HALF), 2**-exponent))


def rounded_in_15_bits(total, multiplier):
    fraction, exponent = math.frexp(multiplier)
    return math.floor(Fraction(total * round(fraction * 2**15), 2 ** (15 - exponent)) + HALF)


def layer(op, dtype, w, w_scale, y_scale):
    model = Model()
    graph, zero = model.main, 0 if dtype == "int16" else 3
    shape, options = ((1, 1), (VALID, 1, 1)) if op == "CONV_2D" else ((), (NONE,))
    x = graph.input("x", dtype, [-1, *shape, w.shape[1]], 0.5, zero)
    weights = graph.constant(w.reshape(len(w), *shape, -1), "w", scale=w_scale)
    graph.operator(op, [x, weights], graph.output("y", dtype, (), y_scale, -zero), *options)
    return model


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize(
    ("op", "dtype", "w_scale", "rounded"),
    [
        ("CONV_2D", "int8", [0.3, 0.11], twice_rounded),
        ("FULLY_CONNECTED", "int8", 0.3, twice_rounded),
        ("FULLY_CONNECTED", "int8", [0.3, 0.11], lambda total, multiplier: away(total * multiplier)),
        ("CONV_2D", "int16", [0.3, 0.11], rounded_in_15_bits),
    ],
)
def test_each_kernels_rounding(tmp_path, backend, op, dtype, w_scale, rounded):
    limits, w, zero = np.iinfo(dtype), np.int8([[1, -2, 3], [-7, 0, 5]]), 0 if dtype == "int16" else 3
    x = np.random.default_rng(0).integers(limits.min, limits.max, (200, 3), dtype)
    multipliers = np.broadcast_to(np.float32(w_scale), 2).astype(float) * 0.5 / 2
    steps = [list(map(rounded, row, multipliers)) for row in ((x.astype(int) - zero) @ w.T).tolist()]
    model = layer(op, dtype, w, w_scale, 2).loaded(tmp_path, backend=backend)
    found = model.run({"x": x[:, None, None] if op == "CONV_2D" else x})["y"].reshape(200, 2)
    np.testing.assert_array_equal(found, np.clip(np.array(steps) - zero, limits.min, limits.max))


def test_sums_of_int16_codes_may_pass_32_bits(tmp_path):
    model = layer("FULLY_CONNECTED", "int16", np.full((1, 1024), 127, np.int8), 1, 2**17).loaded(tmp_path)
    assert model.run({"x": np.full((1, 1024), -32768, np.int16)})["y"].tolist() == [[-127 * 128]]


def test_quantising_takes_halves_away_from_zero(tmp_path):
    model = Model()
    model.main.operator("QUANTIZE", [model.main.input("x", shape=[5])], model.main.output("y", "int8", (), 2, 1))
    assert model.loaded(tmp_path).run({"x": np.float32([1, -1, 5, 0.99999994, 1e9])})["y"].tolist() == [2, 0, 4, 1, 127]


def test_dynamic_range_rounds_each_row_to_its_own_scale(tmp_path):
    model = Model()
    graph = model.main
    operands = [graph.input("x", shape=[3, 2]), graph.constant(np.int8([[0, 100]]), scale=0.01)]
    graph.operator("FULLY_CONNECTED", [*operands, graph.constant(np.float32([2]))], graph.output("y"), NONE)
    found = model.loaded(tmp_path).run({"x": np.float32([[127, 1.4], [-12.7, 1.44], [0, 0]])})["y"]
    np.testing.assert_allclose(found, [[3], [3.4], [2]], 1e-6)
    with pytest.raises(ngimport.Error, match="no derivative"):
        model.loaded(tmp_path).gradients({"x": np.ones((3, 2), np.float32)})
    assert ngimport.convert(model.saved(tmp_path), tmp_path / "model.onnx").passed


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_the_bundled_models_match_their_recordings(backend):
    assert ngimport.compare(MODELS / "digits.tflite", against=MODELS / "recording.npz", backend=backend).passed
    exactly = {"rtol": 0, "atol": 0, "backend": backend}
    assert ngimport.compare(MODELS / "digits_int8.tflite", against=MODELS / "recording_int8.npz", **exactly).passed


# The integer model runs in TensorFlow's interpreter, whose SOFTMAX would overwrite the logits.
@pytest.mark.parametrize(("name", "count"), [("digits.tflite", 7), ("digits_int8.tflite", 9)])
def test_a_live_comparison_of_each_layer(framework_python, name, count):
    report = ngimport.compare(MODELS / name, layers=True, python=framework_python("tflite"))
    assert report.passed
    assert sum(bool(each.own) for each in report.layers) == count


def operators_in(path):
    return {node.op_type for node in onnx.load(path).graph.node}


@pytest.mark.parametrize(
    ("options", "operator", "note"),
    [
        ({}, "QuantizeLinear", "'y' is not exact"),
        ({"rounding": "onnx", "feeds": True}, "QuantizeLinear", "'y' is not exact"),
        ({"feeds": True}, "MatMulInteger", "spells out the source's integer arithmetic"),
        ({"rounding": "source"}, "MatMulInteger", ", verified"),
    ],
)
def test_convert_says_how_the_file_rounds(tmp_path, options, operator, note):
    pytest.importorskip("onnxruntime")
    w = np.random.default_rng(0).integers(-2, 3, (40, 3), np.int8)
    feeds = {"x": np.arange(-45, 45, dtype=np.int8).reshape(30, 3)} if options.get("feeds") else None
    path = layer("FULLY_CONNECTED", "int8", w, 1.3, 2).saved(tmp_path)
    conversion = ngimport.convert(path, tmp_path / "model.onnx", **options | {"feeds": feeds})
    assert conversion.verified
    assert operator in operators_in(tmp_path / "model.onnx")
    assert note in str(conversion)
    assert str(conversion).endswith("but for its rounding") == (operator == "QuantizeLinear")


def test_onnxruntimes_optimisations_leave_a_dynamic_range_layer_exact(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    model = Model()
    graph = model.main
    operands = [graph.input("x", shape=[-1, 2]), graph.constant(np.int8([[0, 1]]), scale=1)]
    graph.operator("FULLY_CONNECTED", operands, graph.output("y"), NONE, np.int8(0), np.bool_(False), np.bool_(True))
    # Each second value is halfway between two steps, but for its last bits.
    highest = np.linspace(1, 2, 200, dtype=np.float32)
    scale = np.float32(highest.astype(float) / 255)
    x = np.stack([highest, scale * np.float32(100.5)], 1)
    codes = [away(Fraction(float(each))) for each in x[:, 1] * (1 / scale)]
    model.loaded(tmp_path).export_onnx(tmp_path / "model.onnx")
    (found,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": x})
    np.testing.assert_array_equal(found[:, 0], np.float32(codes) * scale)
