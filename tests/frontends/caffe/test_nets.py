"""How layers are wired: phases, in-place writes, shared weights, data layers and sizes."""

from pathlib import Path

import numpy as np
import pytest

import ngimport
from tests.frontends.caffe.builders import inputs, layer, load, write

DIGITS = Path(__file__).parents[3] / "models" / "caffe"
ONE_UNIT = "inner_product_param { num_output: 1 bias_term: false }"
TRAINING = (
    layer("train", "Data", "", "include { phase: TRAIN } transform_param { crop_size: 1 }", "data label")
    + layer("scores", "InnerProduct", "data", "inner_product_param { num_output: 2 }")
    + layer("accuracy", "Accuracy", "scores label", "include { phase: TEST }")
    + layer("loss", "SoftmaxWithLoss", "scores label")
    + layer("other", "CenterLoss", "scores label")
    + layer("own", "Python", "scores label", "loss_weight: 1")
)


def shifted(shift, rules):
    return layer(f"plus{shift}", "Power", "x", f"power_param {{ shift: {shift} }} {rules}", "x")


def test_only_the_test_phase_runs(tmp_path):
    rules = [
        "include { phase: TRAIN }",
        "exclude { phase: TRAIN }",
        'include { stage: "a" }',
        "include { min_level: 1 }",
    ]
    text = 'state { stage: "a" }' + inputs(x=[1]) + "".join(map(shifted, [1, 2, 4, 8], rules))
    assert load(tmp_path, text)([0]).tolist() == [6]


def test_a_training_net_is_cut_at_its_data_layer(tmp_path):
    model, data = load(tmp_path, TRAINING, {"scores": [[[1], [2]], [0, 0]]}), np.full((2, 1, 1, 1), np.log(3))
    assert list(model.run({"data": data})) == ["scores"]
    results = model.run({"data": data, "label": [1, 0]})
    assert results["accuracy"] == 0.5
    assert results["loss"] == pytest.approx(-np.log(3 / 4 * 1 / 4) / 2)


def test_shared_weights_are_one_weight(tmp_path):
    settings = f'param {{ name: "w" }} {ONE_UNIT}'
    text = inputs(x=[1, 1]) + layer("a", "InnerProduct", "x", settings) + layer("b", "InnerProduct", "a", settings)
    model = load(tmp_path, text, {"a": [[[3]]]})
    assert list(model.weights) == ["a/0"]
    assert model([[2]]).item() == 18
    assert model.gradients({"x": [[2]]}, "b", ["a/0"])["a/0"].item() == 12


def test_a_feed_may_have_another_size_unless_one_was_stated(tmp_path):
    text = inputs(x=[10, 1, 2, 2]) + layer("y", "Pooling", "x", "pooling_param { kernel_size: 2 stride: 2 }")
    model, wide = load(tmp_path, text), np.float32([[[[1, 2, 3], [6, 5, 4]]]])
    assert model.inputs["x"].shape == (None, 1, 2, 2)
    assert model(wide).tolist() == [[[[6, 4]]]]
    assert model(wide[..., :2]).tolist() == [[[[6]]]]
    assert ngimport.convert(tmp_path / "deploy.prototxt", tmp_path / "wide.onnx", {"x": wide}).passed
    with pytest.raises(ngimport.Error, match="axis 3 differs"):
        load(tmp_path, text, input_shapes={"x": [1, 1, 2, 2]})(wide)


def test_dummy_data_is_an_input_with_a_default(tmp_path):
    dummy = layer("c", "DummyData", "", "dummy_data_param { shape { dim: 1 } data_filler { value: 5 } }")
    model = load(tmp_path, inputs(x=[1]) + dummy + layer("y", "Eltwise", "x c"))
    assert [model.run(feeds)["y"].item() for feeds in ({"x": [1]}, {"x": [1], "c": [2]})] == [6, 3]


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        (layer("y", "ReLU", "z"), "'z', which no earlier layer makes"),
        (layer("y", "ReLU", "x") * 2, "made by another layer too"),
        (layer("sum", "Eltwise", "x x", tops="x"), "works in place"),
        (layer("f", "Flatten", "x") + layer("r", "ReLU", "f", tops="f") + layer("y", "TanH", "x"), "shares its memory"),
    ],
)
def test_refusal(tmp_path, layers, message):
    with pytest.raises(ngimport.Error, match=message):
        load(tmp_path, inputs(x=[1, 2]) + layers)


@pytest.mark.parametrize("name", ["deploy.prototxt", "digits.caffemodel"])
def test_the_bundled_model(name, backend):
    assert ngimport.compare(DIGITS / name, against=DIGITS / "recording.npz", backend=backend)


def test_the_bundled_snapshot_alone_predicts_its_scores(tmp_path):
    path, recorded = (
        write(tmp_path, "alone", (DIGITS / "digits.caffemodel").read_bytes()),
        np.load(DIGITS / "recording.npz"),
    )
    powers = np.exp(ngimport.load(path).run({"image": recorded["input/image"]})["logits"])
    np.testing.assert_allclose(powers / powers.sum(1, keepdims=True), recorded["output/probabilities"], atol=1e-5)


def test_a_live_comparison_takes_each_layer_from_caffe_or_else_from_opencv(tmp_path, framework_python):
    text = inputs(x=[2, 4, 3, 3]) + shifted(1, "") + layer("relu", "ReLU", "x", tops="x")
    text += layer("mixed", "ShuffleChannel", "x", "shuffle_channel_param { group: 2 }") + layer("y", "TanH", "mixed")
    path, record = write(tmp_path, "net.prototxt", text), tmp_path / "recording.npz"
    report = ngimport.compare(path, python=framework_python("caffe"), layers=True, record=record)
    assert report.passed
    assert "with OpenCV" in report.framework
    assert ngimport.compare(path, against=record, layers=True, operators={"ReLU": lambda x: x}).culprits == ["relu"]
