"""examples/rest_predict.py, through Flask's test client."""

import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest

pytest.importorskip("flask")
ROOT = Path(__file__).parents[3]
URL = "/v1/models/m:predict"


def client_for(path):
    return runpy.run_path(str(ROOT / "examples/rest_predict.py"))["create_app"](path, "m").test_client()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    text = """<ir_version: 8, opset_import: ["": 17]>
        g (float[N] x, string[N] s) => (float[N] y, string[N] s_bytes) { y = Neg(x) s_bytes = Identity(s) }"""
    onnx.save(onnx.parser.parse_model(text), path := tmp_path_factory.mktemp("rest") / "m.onnx")
    return client_for(path)


def test_one_input_and_one_output_need_no_names():
    folder = ROOT / "models/tensorflow"
    client, images = client_for(folder / "digits"), np.load(folder / "samples.npz")["image"].tolist()
    recorded = np.load(folder / "recording.npz")["output/probabilities"]
    for asked, answered in (("instances", "predictions"), ("inputs", "outputs")):
        np.testing.assert_allclose(client.post(URL, json={asked: images}).json[answered], recorded, atol=1e-5)


def test_rows_and_columns_with_binary_values(client):
    rows = [{"x": 1, "s": "a"}, {"x": 2, "s": {"b64": "/w=="}}]
    assert client.post(URL, json={"instances": rows}).json == {
        "predictions": [{"y": -1, "s_bytes": {"b64": "YQ=="}}, {"y": -2, "s_bytes": {"b64": "/w=="}}]
    }
    assert client.post(URL, json={"inputs": {"x": [3], "s": ["a"]}}).json == {
        "outputs": {"y": [-3], "s_bytes": [{"b64": "YQ=="}]}
    }


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("{", "Expecting"),
        ("{}", "either"),
        ('{"instances": []}', "one or more"),
        ('{"instances": [1]}', "name the inputs"),
        ('{"instances": [{"x": 1}, {"s": "a"}]}', "same inputs"),
        ('{"inputs": {"x": [1]}}', "'s' was not fed"),
        ('{"inputs": {}, "signature_name": "other"}', "default signature"),
    ],
)
def test_a_bad_request(client, body, complaint):
    response = client.post(URL, data=body)
    assert response.status_code == 400 and complaint in response.json["error"]


def test_another_models_name(client):
    assert client.post("/v1/models/other:predict", json={}).status_code == 404
