"""Running an exported file in onnxruntime, and again in ngimport."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import ngimport

MODELS = Path(__file__).parents[3] / "models"
DIGITS = {
    "onnx": MODELS / "onnx/digits.onnx",
    "tensorflow": MODELS / "tensorflow/digits",
    "caffe2": MODELS / "caffe2/predict_net.pb",
    "cntk": MODELS / "cntk/digits.model",
}


def assert_gives(path, feeds, expected):
    """Both runtimes give the `expected` outputs, by name and in order."""
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    for results in (dict(zip(names, session.run(None, feeds), strict=True)), ngimport.load(path).run(feeds)):
        assert list(results) == list(expected)
        for name, wanted in expected.items():
            assert results[name].shape == np.shape(wanted)
            np.testing.assert_allclose(results[name], wanted, rtol=1e-4, atol=1e-5)


def declared_inputs(path):
    return {
        each.name: [axis.dim_param or axis.dim_value for axis in each.type.tensor_type.shape.dim]
        for each in onnx.load(path).graph.input
    }
