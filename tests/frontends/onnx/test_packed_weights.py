"""DequantizePacked on random bytes, against the onnx package's own decoder."""

import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

import ngimport
from ngcore.ops.quantization.ggml import FORMATS
from tests.frontends.onnx.builders import run


@pytest.mark.parametrize(
    ("name", "elements", "size"), [*((name, *each[:2]) for name, each in FORMATS.items()), ("iq2_s", 256, 82)]
)
def test_every_layout(name, elements, size):
    x = np.random.default_rng(0).integers(0, 256, 200 * size, np.uint8)
    stated = {"format": f"gguf:{name}", "shape": [100, 2 * elements]}
    with np.errstate(all="ignore"):
        (expected,) = ReferenceEvaluator(helper.make_node("DequantizePacked", ["x"], ["y"], **stated)).run(
            None, {"x": x}
        )
    np.testing.assert_array_equal(run("DequantizePacked", x, opset=29, **stated), expected, strict=True)


def test_the_bytes_must_fit_the_shape():
    with pytest.raises(ngimport.Error, match="17 bytes, and its shape needs 18"):
        run("DequantizePacked", np.zeros(17, np.uint8), opset=29, format="gguf:q4_0", shape=[32])
