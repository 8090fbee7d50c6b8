import numpy as np
import onnx
import pytest


@pytest.fixture
def classifier(tmp_path):
    """scores = relu(x @ w), kept with its loss as saved models often are. `w` may be fed."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 13]>
        classifier (float[N, 2] x, float[N, 3] labels, float[2, 3] w) => (float[N, 3] scores, float loss)
        <float[2, 3] w = {1, 0, -1, 0, 2, 1}>
        {
            hidden = MatMul(x, w)
            scores = Relu(hidden)
            errors = Sub(scores, labels)
            loss = ReduceSumSquare<keepdims = 0>(errors)
        }
    """)
    onnx.save(model, tmp_path / "classifier.onnx")
    return tmp_path / "classifier.onnx"


@pytest.fixture
def feeds():
    return {"x": np.float32([[3, 1]]), "labels": np.float32([[1, 1, 1]])}


@pytest.fixture
def expected():
    return {"scores": np.float32([[3, 2, 0]]), "loss": np.float32(6)}
