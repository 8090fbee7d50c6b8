"""Comparing with the real Keras, in the environment that suits the file."""

import numpy as np
import pytest

import ngimport
from frontends import registry
from tests.frontends.keras.builders import (
    Layer,
    archive_members,
    dense,
    input_layer,
    layer,
    sequential,
    write_h5,
    write_zip,
)
from tests.frontends.keras.test_models import summing


def test_each_release_has_its_environment(tmp_path):
    def best(version):
        return registry.read(
            write_h5(tmp_path / "m.h5", input_layer(1), dense("d", [[1]]), version=version)
        ).environments[0]

    expected = {"2.1.6": "tensorflow1", "2.2.4-tf": "keras2", "2.15.0": "keras2", "3.4.1": "tensorflow"}
    assert {version: best(version) for version in expected} == expected


def test_the_layers_of_a_nested_model_and_later_calls_are_compared(tmp_path, framework_python):
    framework_python("tensorflow1")
    first = dense("d", [[2]], batch_input_shape=[1, 3, 1])
    inner = Layer("Sequential", sequential(first, layer("ReLU", "r"), name="inner")["config"], first.weights)
    layers = [input_layer(3, 1, batch=1), inner, summing("sum", stateful=True)]
    path = write_h5(tmp_path / "m.h5", *layers, version="2.2.4")
    report = ngimport.compare(path, {"x": np.float32([[[1], [-2], [3]]])}, layers=True, record=tmp_path / "r.npz")
    assert report.passed
    assert [each.name for each in report.layers if each.own] == ["inner/d", "inner/r", "sum"]
    assert np.load(tmp_path / "r.npz")["output2/sum"].item() == 16


def test_what_early_releases_of_keras_3_wrote_is_still_loaded(tmp_path, framework_python):
    framework_python("tensorflow")
    module = "keras.src.initializers.constant_initializers"
    zeros = {"module": module, "class_name": "Zeros", "config": {}, "registered_name": "Zeros"}
    layers = [
        Layer("InputLayer", {"name": "x", "batch_shape": [None, 2, 2, 1]}, []),
        layer("RandomRotation", "turn", factor=0.1, value_range=[0, 255]),
        layer("Dense", "d", [[2.0]], units=1, use_bias=False, kernel_initializer=zeros),
    ]
    built = {"build_config": {"input_shape": [None, 2, 2, 1]}}
    config = sequential(*layers) | built | {"module": "keras"}
    for entry in config["config"]["layers"]:
        entry.update(built, module="keras.layers")
    members = archive_members(config, {"layers/dense": layers[-1].weights}, "3.0.0")
    assert ngimport.compare(write_zip(tmp_path / "m.keras", members)).passed


@pytest.mark.parametrize("group", ["layers/dense", "layers\\dense"])
def test_keras_2_loads_what_it_wrote_on_either_system(tmp_path, framework_python, group):
    framework_python("keras2")
    only = layer("Dense", "d", [[2.0]], units=1, use_bias=False, batch_input_shape=[None, 1])
    config = sequential(only) | {"module": "keras", "build_config": {"input_shape": [None, 1]}}
    config["config"]["layers"][0]["module"] = "keras.layers"
    path = write_zip(tmp_path / "m.keras", archive_members(config, {"": [], group: only.weights}, "2.22.0"))
    assert ngimport.compare(path).passed
