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


def client_for_graph(text):
    header = '<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 3]>'
    return client_for(onnx.parser.parse_model(f"{header} {text}").SerializeToString())


@pytest.fixture(scope="module")
def client():
    return client_for_graph(
        "g (float[N] x, string[N] s) => (float[N] y, string[N] s_bytes) { y = Neg(x) s_bytes = Identity(s) }"
    )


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


@pytest.mark.parametrize("url", ["other:predict", "m:classify", "m/versions/2:predict"])
def test_what_is_not_served_is_an_error_in_json(client, url):
    response = client.post(f"/v1/models/{url}", json={})
    assert response.status_code == 404 and list(response.json) == ["error"]


@pytest.mark.parametrize("keeps", [0, 1])
def test_outputs_without_rows_need_the_columnar_format(keeps):
    client = client_for_graph(f"g (float[N] x) => (y, z) {{ y = Neg(x) z = ReduceSum<keepdims = {keeps}>(x) }}")
    assert "send 'inputs'" in client.post(URL, json={"instances": [1, 2]}).json["error"]
    assert client.post(URL, json={"inputs": [1, 2]}).json == {"outputs": {"y": [-1, -2], "z": [3] if keeps else 3}}


def test_lists_and_maps():
    client = client_for_graph("""g (float[N, 2] x) => (seq(map(int64, float)) y, z) {
        y = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 8]>(x) z = SplitToSequence<keepdims = 0>(x) }""")
    assert client.post(URL, json={"instances": [[1, 2]]}).json == {
        "predictions": [{"y": {"7": 1, "8": 2}, "z": [1, 2]}]
    }
