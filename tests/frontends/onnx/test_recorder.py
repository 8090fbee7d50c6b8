"""The recorder, run as a program of its own in onnxruntime."""

import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

from frontends.registry import FRONTENDS
from tests.frontends.onnx.builders import floats, parse, save

RECORDER = FRONTENDS["onnx"].reference.recorder
CHAIN = "g (float[N] x, float[N] z) => (float[N] y) { a = Mul(x, w) b = Neg(a) y = Add(b, z) }"

pytest.importorskip("onnxruntime")


def start(path, inputs, *options, **environment):
    np.savez(path.parent / "in.npz", **inputs)
    files = ["--inputs", path.parent / "in.npz", "--output", path.parent / "out.npz"]
    command = [sys.executable, RECORDER, path, *files, *options]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def record(path, inputs, *options):
    finished = start(path, inputs, *options)
    assert finished.returncode == 0, finished.stderr
    with np.load(path.parent / "out.npz") as archive:
        return {name: archive[name].tolist() for name in archive.files}


@pytest.fixture
def path(tmp_path):
    model = parse(CHAIN, initializers={"w": floats([3])})
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    return tmp_path / "model.onnx"


def test_inputs_outputs_and_version(path):
    recording = record(path, {"x": floats([1]), "z": floats([10])})
    assert json.loads(recording.pop("recording"))["framework"] == "onnxruntime"
    assert recording == {"input/x": [1], "input/z": [10], "output/y": [7]}


def test_an_inner_tensor_needs_only_the_inputs_before_it(path):
    assert record(path, {"x": floats([1])}, "--fetch", "b")["output/b"] == [-3]


def test_feeding_an_inner_tensor_cuts_the_graph(path):
    assert record(path, {"a": floats([4]), "z": floats([10])})["output/y"] == [6]


def test_strings_and_a_model_in_text(tmp_path):
    onnx.save(parse("g (string[1] x) => (string[1] y) { y = StringConcat(x, x) }", 20), tmp_path / "model.json")
    assert record(tmp_path / "model.json", {"x": np.array(["é"])})["output/y"] == ["éé"]


@pytest.mark.parametrize("fetch", [[], ["--fetch", "t", "--fetch", "has", "--fetch", "n"]])
def test_sequences_go_element_by_element_and_optional_inputs_may_be_absent(tmp_path, fetch):
    model = parse("""g (seq(float[N]) s, optional(float[1]) o) => (seq(float[N]) t, bool has) {
        n = SequenceLength(s) t = SequenceErase(s) has = OptionalHasElement(o) }""")
    recording = record(save(tmp_path, model), {"s[0]": floats([1, 2]), "s[1]": floats([3])}, *fetch)
    assert (recording["input/s[1]"], recording["output/t[0]"], recording["output/has"]) == ([3], [1, 2], False)
    assert "output/t[1]" not in recording


def test_the_error_of_onnxruntime_is_shown(tmp_path):
    finished = start(save(tmp_path, parse("g (float[1] x) => (float[1] y) { y = local.Mine(x) }")), {"x": floats([1])})
    assert finished.returncode == 1
    assert "Mine" in finished.stderr


def test_a_missing_framework_has_its_own_status(path):
    (path.parent / "onnxruntime.py").write_text("raise ImportError('not here')")
    assert start(path, {}, PYTHONPATH=str(path.parent)).returncode == 3


@pytest.mark.parametrize("layers", [[], ["--layers"]])
def test_an_opset_without_kernels_is_converted_and_the_recording_says_so(tmp_path, layers):
    model = parse("g (float[2] x, float[1] z) => (float[2] y) { a = Div<broadcast = 1>(x, z) y = Neg(a) }", 6)
    recording = record(save(tmp_path, model), {"x": floats([2, 6]), "z": floats([2])}, *layers)
    assert recording["output/y"] == [-1, -3]
    assert json.loads(recording["recording"])["version"].endswith("converted to opset 7")
