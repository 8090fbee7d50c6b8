"""In a comparison and its recording, one long text does not set the size of all the others."""

from pathlib import Path

import numpy as np
import pytest

import ngimport
from ngimport.feeds.array_files import write_arrays
from tests.frontends.caffe2 import builders as caffe2
from tests.frontends.onnx.builders import parse, save
from tests.frontends.tensorflow import builders as tf

SAMPLE = Path(__file__).parents[1] / "samples/recording_format_2_text.npz"
# At one width these would take 120 MB.
TEXTS = np.array([["déjà vu"]] * 2000 + [["word " * 3000]], object)


def onnx_model(folder):
    return save(folder, parse("g (string[N, 1] x) => (y) { y = Identity(x) }"))


def tensorflow_model(folder):
    text = tf.Raw("type: DT_STRING")
    graph = tf.placeholder("x", [None, 1], text) + tf.node("y", "Identity", "x", T=text)
    return tf.write(folder / "model.pbtxt", graph)


def caffe2_model(folder):
    return caffe2.write(folder, "net.pb", caffe2.net(caffe2.op("Copy", "x", "y"), outputs="y"))


@pytest.mark.parametrize(
    ("model", "environment"),
    [
        (onnx_model, None),
        (tensorflow_model, "tensorflow"),
        (tensorflow_model, "tensorflow1-py27"),
        (caffe2_model, "caffe2"),
    ],
)
def test_it_passes_through_each_recorder_at_its_own_size(tmp_path, framework_python, model, environment):
    path, kept, python = model(tmp_path), tmp_path / "kept.npz", environment and framework_python(environment)
    assert ngimport.compare(path, {"x": TEXTS}, python=python, record=kept).passed
    with np.load(kept) as archive:
        assert sum(array.nbytes for array in archive.values()) < 200_000
    assert ngimport.compare(path, against=kept).passed


AWKWARD = [[b"\xff\x00"], [b"a\x00b"], [b"\x00\x00"], ["é".encode()[:1]]]


@pytest.mark.parametrize(
    ("model", "environment"),
    [(tensorflow_model, "tensorflow"), (tensorflow_model, "tensorflow1-py27"), (caffe2_model, "caffe2")],
)
def test_any_bytes_pass_through_a_recorder(tmp_path, framework_python, model, environment):
    path, kept = model(tmp_path), tmp_path / "kept.npz"
    assert ngimport.compare(path, {"x": AWKWARD}, python=framework_python(environment), record=kept).passed
    assert ngimport.read_feeds(path, kept)["x"].tolist() == AWKWARD


@pytest.mark.parametrize("texts", [AWKWARD, [["ends in\0"], ["é"]]])
def test_any_bytes_pass_through_a_run_and_its_file(tmp_path, texts):
    path = tensorflow_model(tmp_path)
    (result,) = ngimport.load(path).run({"x": texts}).values()
    assert result.tolist() == texts
    write_arrays(tmp_path / "x.npz", {"x": result})
    (again,) = ngimport.load(path).run(ngimport.read_feeds(path, tmp_path / "x.npz")).values()
    assert again.tolist() == texts


def test_a_stored_recording_keeps_its_text(tmp_path):
    assert ngimport.read_feeds(onnx_model(tmp_path), SAMPLE)["x"].tolist() == [["ends in\0"], ["é"]]
    assert ngimport.compare(onnx_model(tmp_path), against=SAMPLE).passed
    other = save(tmp_path, parse('g (string[N, 1] x) => (y) <string s = {"!"}> { y = StringConcat(x, s) }', 20))
    assert not ngimport.compare(other, against=SAMPLE).passed


@pytest.mark.parametrize("stored", [b"[1, 2]", b'[["a"], ["b", "c"]]', b'["a"', b"\xff", b"[" * 100_000], ids=len)
def test_damaged_text_is_an_error(tmp_path, stored):
    np.savez(tmp_path / "x.npz", **{"ngimport/text/x": np.frombuffer(stored, np.uint8)})
    with pytest.raises(ngimport.Error, match=r"x\.npz"):
        ngimport.read_feeds(onnx_model(tmp_path), tmp_path / "x.npz")
