"""The ONNX Backend API."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import ngimport
from ngimport import onnx_backend
from tests.frontends.onnx.builders import floats, parse

MODEL = parse(
    "g (float[1] a, float[1] w, float[1] b) => (difference, product) { difference = Sub(a, b) product = Mul(a, w) }",
    initializers={"w": floats([10])},
)


@pytest.mark.parametrize("inputs", [[floats([5]), floats([2])], {"b": floats([2]), "a": floats([5])}])
def test_inputs_and_outputs_by_position_or_name(inputs):
    outputs = onnx_backend.prepare(MODEL).run(inputs)
    assert [output.tolist() for output in outputs] == [[3], [50]]
    assert outputs["product"] is outputs[1]


def test_an_initialiser_is_overridden_by_name():
    assert onnx_backend.run_model(MODEL, {"a": [5], "b": [2], "w": [2]})["product"].tolist() == [10]


def test_a_lone_array_and_an_output_listed_twice():
    outputs = onnx_backend.run_model(parse('g (float[2] x) => ("y:0", "y:0") { "y:0" = Neg(x) }'), floats([1, 2]))
    assert len(outputs) == 2
    assert outputs["y:0"].tolist() == [-1, -2]


def test_run_node_takes_an_opset():
    node, x = helper.make_node("Softmax", ["x"], ["y"]), np.zeros((1, 2, 2))
    assert onnx_backend.run_node(node, [x]).y.max() == 0.5
    assert onnx_backend.run_node(node, [x], opset_version=11).y.max() == 0.25


def test_run_node_gives_strings_as_objects():
    (y,) = onnx_backend.run_node(helper.make_node("StringConcat", ["a", "b"], ["y"]), [np.array(["x"])] * 2)
    np.testing.assert_array_equal(y, np.array(["xx"], object), strict=True)


def test_run_node_takes_sequences_and_absent_values():
    (y,) = onnx_backend.run_node(helper.make_node("SequenceErase", ["s"], ["y"]), [[np.array(["a"]), np.array(["b"])]])
    assert [(item.dtype, item.tolist()) for item in y] == [(object, ["a"])]
    assert not onnx_backend.run_node(helper.make_node("OptionalHasElement", ["o"], ["y"]), [None]).y


def test_devices_and_compatibility():
    assert onnx_backend.supports_device("CPU")
    assert not onnx_backend.supports_device("CUDA:0")
    assert onnx_backend.is_compatible(MODEL)
    assert not onnx_backend.is_compatible(MODEL, "CUDA")
    assert not onnx_backend.is_compatible(parse("g (float[1] x) => (y) { y = local.Mine(x) }"))


def test_too_few_inputs():
    with pytest.raises(ngimport.Error, match="it takes 2 inputs, 'a', 'b', and got 1"):
        onnx_backend.run_model(MODEL, [floats([1])])


def test_a_path_is_not_a_model():
    with pytest.raises(ngimport.Error, match=r"must be an onnx\.ModelProto"):
        onnx_backend.prepare("model.onnx")


def test_external_data_must_have_been_loaded():
    model = parse("g () => (y) { y = Neg(w) }")
    weight = model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    weight.external_data.add(key="location", value="w.bin")
    with pytest.raises(ngimport.Error, match="a model in memory has no folder"):
        onnx_backend.prepare(model)
