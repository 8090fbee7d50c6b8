"""Faults planted in CNTK models, to be found from what the real CNTK recorded of the models as they were."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import ngimport
from frontends.registry import FRONTENDS
from tests.planting import Planted, check_against

RECORDER = FRONTENDS["cntk"].reference.recorder
# For each model of plant_in_cntk.py, its faults and the layer that each is in.
CULPRITS = {
    "perceptron": {"first": "first", "second": "second"},
    "convolutional": {"conv": "conv", "epsilon": "norm", "var": "norm", "padding": "pad"},
    "idle_sequence_axis": {"first": "first"},
    "padded_block": {"padding": "conv"},
    "residual": {"branch": "branch", "epsilon": "norm"},
    "nested_blocks": {"low": "tower", "high": "tower", "head": "head"},
    "transposed_weight": {"w": "product"},
    "tagger": {"embed": "embed", "lstm": "lstm", "tags": "tags"},
    "bidirectional": {"forward": "forward", "backward": "backward"},
    "bare_cycle": {"w": "outside", "u": "state"},
    "chosen_steps": {"before": "before", "after": "after"},
    "version_1_convolutional": {"conv": "z.Args[0]", "epsilon": "norm"},
    "version_1_cycle": {"u": "state", "w": "z"},
}
FAULTS = [(model, fault) for model, faults in CULPRITS.items() for fault in faults]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, framework_python):
    folder, script = tmp_path_factory.mktemp("cntk"), Path(__file__).with_name("plant_in_cntk.py")
    subprocess.run([framework_python("cntk"), script, RECORDER, folder, *map(":".join, FAULTS)], check=True)
    return folder


@pytest.mark.parametrize(("model", "fault"), FAULTS)
def test_the_culprit_is_the_layer_with_the_fault(folder, model, fault):
    planted = Planted(folder / f"{model}.whole.model", folder / f"{model}.{fault}.model", CULPRITS[model][fault])
    report = check_against(planted, folder / f"{model}.npz")
    assert [layer.name for layer in report.layers if layer.skipped] == []


def test_a_block_and_a_recurrence_are_one_layer_each(folder):
    report = ngimport.compare(folder / "tagger.whole.model", against=folder / "tagger.npz", layers=True)
    layers = [(layer.name, layer.operator) for layer in report.layers if layer.operator != "NoOp"]
    assert layers == [("embed", "Embedding"), ("lstm", "Recurrence(LSTM)"), ("tags", "Dense")]


def test_a_ragged_tensor_is_recorded_without_padding(folder):
    with np.load(folder / "chosen_steps.npz") as recording:
        lengths = [[len(recording[f"tensor/{name}.[{i}]"]) for i in range(3)] for name in ("before", "after")]
    assert lengths == [[4, 1, 3], [2, 1, 2]]


def test_layers_match_where_the_input_shape_leaves_the_sequence_axis_out(folder):
    path, recording = folder / "idle_sequence_axis.whole.model", folder / "idle_sequence_axis.npz"
    report = ngimport.compare(path, against=recording, layers=True, input_shapes={"x": [None, 6]})
    assert [layer.name for layer in report.layers if layer.own and layer.own.passed] == ["first", "second"]
    assert all(layer.accumulated.passed for layer in report.layers)


def test_layers_are_cut_at_a_fed_and_a_fetched_tensor(framework_python, folder):
    path, python = folder / "nested_blocks.whole.model", framework_python("cntk")
    feeds = {"low": np.ones((2, 4), np.float32)}
    for options, layers in [
        ({"inputs": ["low"], "feeds": feeds}, ["tower", "head"]),
        ({"outputs": ["low"]}, ["tower"]),
    ]:
        report = ngimport.compare(path, python=python, layers=True, **options)
        assert [layer.name for layer in report.layers if layer.own and layer.own.passed] == layers
