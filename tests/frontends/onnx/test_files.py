"""Recognising and parsing files, whole and damaged."""

import random
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import ngimport
from frontends.onnx.recognition import recognises
from tests.frontends.onnx.builders import floats, load, parse, save

SCALE = "g (float[N] x) => (float[N] y) { y = Mul(x, w) }"


def scaling_model():
    return parse(SCALE, initializers={"w": floats([3])})


@pytest.mark.parametrize("form", ["protobuf", "textproto", "json", "onnxtxt"])
@pytest.mark.filterwarnings("ignore:The onnxtxt format is experimental")
def test_every_form_loads_under_any_name(tmp_path, form):
    onnx.save(scaling_model(), tmp_path / "net.bin", format=form)
    assert ngimport.load(tmp_path / "net.bin")([1, 2]).tolist() == [3, 6]


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"\x08\x01\x12\x06\x0a\x04\x22\x02hi", id="SavedModel"),
        pytest.param(b"\x08\x01\x12\x10\x0a\x07version\x12\x05\x08\x01\x10\x03\x28", id="CNTK"),
        pytest.param(b"\x0a\x03net\x12\x06\x22\x04Relu\x3a\x04data", id="Caffe2"),
        pytest.param(b'name: "net"\nlayer { type: "ReLU" }', id="Caffe"),
        pytest.param(b"the ir_version: of this is unknown", id="prose"),
        pytest.param(b"", id="folder"),
    ],
)
def test_other_files_are_not_claimed(data):
    assert not recognises(Path("model.onnx"), memoryview(data))


def test_random_bytes_are_not_claimed():
    rng = random.Random(0)
    assert not any(recognises(Path("model.onnx"), memoryview(rng.randbytes(200))) for _ in range(5000))


def test_the_oldest_header_is_claimed():
    assert recognises(Path("model"), memoryview(b"\x08\x01\x12\x07pytorch\x1a\x030.3"))


def test_a_file_cut_anywhere_is_called_truncated(tmp_path):
    model = scaling_model()
    model.producer_name = "test"
    del model.opset_import[1:]
    data = model.SerializeToString()
    for length in range(6, len(data)):
        (tmp_path / "cut.onnx").write_bytes(data[:length])
        with pytest.raises(ngimport.Error, match="truncated"):
            ngimport.load(tmp_path / "cut.onnx")


def test_a_name_that_is_not_text_is_damage(tmp_path):
    data = parse("g (float[1] abc) => (float[1] y) { y = Neg(abc) }").SerializeToString()
    (tmp_path / "model.onnx").write_bytes(data.replace(b"abc", b"a\xffc"))
    with pytest.raises(ngimport.Error, match="is not text"):
        ngimport.load(tmp_path / "model.onnx")


@pytest.mark.parametrize("text", ["ir_version: 8 graph {", '{"irVersion": "8", "graph": [', "<ir_version: 8> g ("])
def test_broken_text_is_an_error(tmp_path, text):
    (tmp_path / "model").write_text(text)
    with pytest.raises(ngimport.Error, match="not a whole ONNX model"):
        ngimport.load(tmp_path / "model")


def test_a_test_input_is_not_taken_for_the_model(tmp_path):
    with pytest.raises(ngimport.Error, match="one ONNX tensor"):
        ngimport.load(save(tmp_path, numpy_helper.from_array(floats([[1, 2]])), "input_0.pb"))


def test_external_data_is_not_taken_for_the_model(tmp_path):
    floats([1, 2]).tofile(tmp_path / "net.onnx.data")
    with pytest.raises(ngimport.Error, match=r"Pass the model, 'net\.onnx'"):
        ngimport.load(tmp_path / "net.onnx.data")


def test_options_of_other_formats_are_refused(tmp_path):
    path = save(tmp_path, scaling_model())
    with pytest.raises(ngimport.Error, match="takes no weights file"):
        ngimport.load(path, weights=path)
    with pytest.raises(ngimport.Error, match="has no signatures"):
        ngimport.load(path, signature="serving_default")


@pytest.mark.parametrize("opset", [0, onnx.defs.onnx_opset_version() + 1])
def test_opsets_out_of_range_are_refused(tmp_path, opset):
    with pytest.raises(ngimport.Error, match=f"it (uses|states) opset {opset}"):
        load(tmp_path, SCALE, opset, {"w": np.float32(3)})
