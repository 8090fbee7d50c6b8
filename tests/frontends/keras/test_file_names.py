"""A configuration and the weights beside it."""

import json

import pytest

import ngimport
from tests.frontends.keras.builders import sequential
from tests.frontends.keras.test_files import LAYERS, YAML, answer, write_weights


def write_config(path):
    path.write_text(json.dumps(sequential(*LAYERS)))
    return path


@pytest.mark.parametrize(
    ("config", "weights"),
    [
        ("model.json", "MODEL.H5"),
        ("model.json", "weights.h5"),
        ("config.json", "model.weights.h5"),
        ("cats_architecture.json", "cats_weights.hdf5"),
    ],
)
def test_weights_are_found_by_their_name(tmp_path, config, weights):
    write_weights(tmp_path / weights)
    (tmp_path / "dogs_weights.h5").write_text("another model's")
    assert answer(write_config(tmp_path / config)) == [[10]]


@pytest.mark.parametrize("names", [["weights_2.h5"], ["dogs.h5"], ["weights.h5", "weights.hdf5"]])
def test_weights_that_may_be_another_models_are_not_taken(tmp_path, names):
    for name in names:
        write_weights(tmp_path / name)
    with pytest.raises(ngimport.Error, match="its weights are missing"):
        ngimport.load(write_config(tmp_path / "model.json"))


def test_an_lfs_pointer_beside_it_is_named(tmp_path):
    (tmp_path / "model.h5").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(ngimport.Error, match=r"model\.h5: this is a Git LFS pointer"):
        ngimport.load(write_config(tmp_path / "model.json"))


def test_weights_of_another_format(tmp_path):
    (other := tmp_path / "net.caffemodel").write_bytes(b"\n\x03net\xa2\x06")
    for weights in (other, tmp_path):
        with pytest.raises(ngimport.Error, match="it holds no Keras weights"):
            ngimport.load(write_config(tmp_path / "model.json"), weights=weights)


@pytest.mark.parametrize("text", [f"# Trained on Tuesday\n\n{YAML}", YAML.replace("\n", "  # checked\n")])
def test_yaml_may_have_comments(tmp_path, text):
    (path := tmp_path / "model.yaml").write_text(text)
    assert answer(path, weights=write_weights(tmp_path / "other.h5")) == [[10]]


def test_tensorflow_js_is_told_from_keras(tmp_path):
    text = json.dumps({"format": "layers-model", "modelTopology": {"model_config": sequential(*LAYERS)}})
    (path := tmp_path / "model.json").write_text(text)
    with pytest.raises(ngimport.Error, match=r"this is a TensorFlow\.js model"):
        ngimport.load(path)
