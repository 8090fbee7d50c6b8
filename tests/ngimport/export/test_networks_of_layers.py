"""Networks built from layers reach ONNX as its own operators."""

import onnx
import onnxruntime
import pytest

import ngcore as ng
import ngimport
from ngcore import nn
from tests.ngcore.building import assert_close, normal
from tests.ngcore.nn.trying import C, N, T


@pytest.mark.parametrize(
    ("make", "operator"),
    [
        (lambda: nn.BatchNorm(), "BatchNormalization"),
        (lambda: nn.Convolution(2, 3), "Conv"),
        (lambda: nn.Deconvolution(2, 3), "ConvTranspose"),
        (lambda: nn.LSTM(2, direction="both"), "LSTM"),
        (lambda: nn.Recurrent(2), "RNN"),
        (lambda: nn.Recurrent(2, activation=nn.LeakyReLU(0.3)), "RNN"),
        (lambda: nn.Recurrent(2, activation=nn.GELU()), "Erf"),
    ],
)
def test_a_layer_exports_as_its_operator(make, operator, tmp_path):
    x, array, path = ng.placeholder([N, C, T.resized(5)]), normal(2, 4, 5), tmp_path / "layer.onnx"
    nn.seed(0)
    y = make()(x)
    ngimport.export_onnx(path, {"x": x}, {"y": y})
    assert f'op_type: "{operator}"' in str(onnx.load(path).graph)
    (exported,) = onnxruntime.InferenceSession(path).run(None, {"x": array})
    assert_close(exported, ng.function([x], y)(array))
