"""Init nets that hold a whole sample of an input, which is then that input's default."""

import numpy as np
import onnxruntime
import pytest

import ngimport
from tests.frontends.caffe2.builders import fill, load, net, op, write

DENSE = (fill("w", [[1, 2]]), fill("b", [10]))


@pytest.mark.parametrize(
    ("operators", "inputs"),
    [
        ([op("FC", "x w b", "y")], ["x"]),
        ([op("Sub", "x other", "h"), op("Scale", "h", "h", scale=2.0), op("FC", "h w b", "y")], ["x"]),
        ([op("Scale", "x", "x", scale=2.0), op("FC", "x w b", "y")], ["x"]),
        ([op("FC", "x w b", "h"), op("FC", "other w b", "g"), op("Mul", "h g", "y")], ["x", "other"]),
        ([op("FC", "x w b", "h"), op("FC", "other w b", "y"), op("Add", "other x", "other")], ["x"]),
        ([op("Relu", "x", "h"), op("Mul", "h other", "y")], ["x"]),
        ([op("FC", "fed w b", "h"), op("FC", "x w b", "g"), op("Mul", "h g", "y")], ["fed"]),
    ],
    ids=["direct", "less a mean", "in place", "two towers", "beside state", "no layer", "a learned constant"],
)
def test_samples_are_told_from_weights(tmp_path, operators, inputs):
    model = load(tmp_path, net(*operators, outputs="y"), net(fill("x", [[3, 4]]), fill("other", [[1, 1]]), *DENSE))
    assert list(model.inputs) == inputs
    assert model.weights.keys().isdisjoint(inputs)


@pytest.fixture
def sampled(tmp_path):
    write(tmp_path, "init_net.pb", net(fill("x", [[3, 4]]), *DENSE))
    return write(tmp_path, "predict_net.pb", net(op("FC", "x w b", "y")))


def test_a_sample_is_its_inputs_default(sampled):
    model = ngimport.load(sampled)
    assert (model.run()["y"].tolist(), model([[1.0, 1.0], [0.0, 0.0]]).tolist()) == ([[21]], [[13], [10]])
    assert "the file's sample is its default" in str(ngimport.inspect(sampled))


@pytest.mark.parametrize("export", [ngimport.convert, lambda path, out: ngimport.load(path).export_onnx(out)])
def test_an_exported_file_keeps_the_input_and_its_default(sampled, tmp_path, export):
    export(sampled, tmp_path / "net.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    assert session.run(None, {"x": np.float32([[1, 1], [0, 0]])})[0].tolist() == [[13], [10]]
    assert session.run(None, {})[0].tolist() == [[21]]


def test_a_recording_without_the_input_was_made_from_its_default(sampled, tmp_path):
    about = np.array('{"format": 1, "framework": "Caffe2", "version": "1.10.2"}')
    np.savez(tmp_path / "old.npz", recording=about, **{"output/y": np.float32([[21]])})
    assert ngimport.compare(sampled, against=tmp_path / "old.npz").passed


def test_exported_boxes_are_clipped_to_the_image_that_is_fed(tmp_path):
    write(tmp_path, "init_net.pb", net(fill("im_info", [[5, 5, 1]])))
    path = write(tmp_path, "predict_net.pb", net(op("BBoxTransform", "rois deltas im_info", "boxes")))
    feeds = {"rois": np.float32([[0, 0, 0, 19, 19]]), "deltas": np.zeros((1, 4), np.float32)}
    assert ngimport.convert(path, tmp_path / "net.onnx", feeds).verified
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    assert session.run(None, feeds)[0].tolist() == [[0, 0, 4, 4]]
    assert session.run(None, feeds | {"im_info": np.float32([[10, 30, 1]])})[0].tolist() == [[0, 0, 19, 9]]
