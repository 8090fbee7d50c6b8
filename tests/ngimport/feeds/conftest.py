import onnx
import pytest


@pytest.fixture
def onnx_model(tmp_path):
    """Saves a graph in ONNX's text syntax, from its inputs, its body and any weights. Its output is `y`."""

    def save(inputs, body="y = Identity(x)", weights=()):
        model = onnx.parser.parse_model(
            f'<ir_version: 8, opset_import: ["": 17]> model ({inputs}) => (float[] y) {{ {body} }}'
        )
        model.graph.output[0].ClearField("type")
        model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in dict(weights).items())
        onnx.save(model, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return save


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save
