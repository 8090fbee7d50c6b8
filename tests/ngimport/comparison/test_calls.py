"""A model with state is compared over several calls."""

from pathlib import Path

import numpy as np
import pytest

import ngimport
from tests.frontends.caffe2.builders import net, op, write
from tests.frontends.tensorflow.builders import FLOAT, f32, node, placeholder, write_checkpoint
from tests.ngimport.test_state import START, TOTAL, TYPES, X

SAMPLE = Path(__file__).parents[1] / "samples/recording_format_2.npz"
FORGETFUL = net(op("Add", "x h", "sum"), op("Scale", "sum", "y", scale=2.0), outputs="y")


@pytest.fixture
def nets(tmp_path):
    write(tmp_path, "init_net.pb", START)
    return write(tmp_path, "total.pb", TOTAL), write(tmp_path, "forgetful.pb", FORGETFUL), tmp_path / "init_net.pb"


def test_a_port_that_forgets_the_state_fails_on_the_second_call(nets):
    total, forgetful, weights = nets
    assert np.load(SAMPLE)["output3/y"].tolist() == [6, 32]
    assert ngimport.compare(total, against=SAMPLE, weights=weights).passed
    for report in (
        ngimport.compare(forgetful, against=SAMPLE, weights=weights),
        ngimport.compare(total, {"x": X}, against=forgetful, weights=weights, other_weights=weights),
        ngimport.compare(forgetful, {"x": X}, against=total, weights=weights, other_weights=weights),
    ):
        assert report.outputs["y"].problem == "2 of 2 values differ on call 2"


def test_a_converted_file_is_fed_its_own_state(nets, tmp_path):
    total, _, weights = nets
    conversion = ngimport.convert(total, out := tmp_path / "out.onnx", against=SAMPLE, weights=weights, **TYPES)
    assert conversion.verified
    assert any("3 successive calls" in note for note in conversion.report.notes)
    assert ngimport.compare(out, against=SAMPLE).passed
    assert ngimport.compare(total, against=out, weights=weights, **TYPES).passed


def test_made_up_inputs_differ_from_call_to_call(tmp_path):
    """On equal inputs, both changes would be zero after the first call."""
    weights = write(tmp_path, "init_net.pb", START)
    a, b = (
        write(tmp_path, name, net(op("Sub", "x h", "d"), op(last, "d", "y"), op("Copy", "x", "h"), outputs="y"))
        for name, last in (("a.pb", "Abs"), ("b.pb", "Relu"))
    )
    options = {"weights": weights, "other_weights": weights, "ranges": {"x": (100, 200)}, **TYPES}
    assert ngimport.compare(a, against=a, **options).passed
    assert "on call" in ngimport.compare(a, against=b, **options).outputs["y"].problem


def test_caffe2_is_called_again_and_again(nets, tmp_path, framework_python):
    total, _, weights = nets
    record = tmp_path / "r.npz"
    assert ngimport.compare(total, {"x": X}, None, framework_python("caffe2"), True, weights=weights, record=record)
    assert [np.load(record)[f"output{call}/y"].tolist() for call in ("", 2, 3)] == [[2, 24], [4, 28], [6, 32]]
    assert ngimport.compare(total, python=framework_python("caffe2"), weights=weights, record=record, **TYPES)
    assert not np.array_equal(np.load(record)["input/x"], np.load(record)["input8/x"])
    assert ngimport.compare(total, against=record, weights=weights).passed
    assert ngimport.convert(total, tmp_path / "out.onnx", against=record, weights=weights, **TYPES).verified


@pytest.mark.parametrize("environment", ["tensorflow", "tensorflow1-py27"])
def test_tensorflow_is_called_again_and_again(tmp_path, framework_python, environment):
    graph = placeholder("x", [1]) + node("v", "VariableV2", dtype=FLOAT, shape=(1,))
    (path := tmp_path / "graph.pbtxt").write_text(graph + node("y", "AssignAdd", "v", "x", T=FLOAT))
    options = {"weights": write_checkpoint(tmp_path / "net", {"v": f32([10])}), "outputs": ["y"]}
    assert ngimport.compare(
        path, {"x": [1]}, python=framework_python(environment), record=tmp_path / "r.npz", **options
    )
    assert [np.load(tmp_path / "r.npz")[f"output{call}/y"].item() for call in ("", 2, 3)] == [11, 12, 13]
    assert ngimport.compare(path, python=framework_python(environment), record=tmp_path / "r.npz", **options)
    assert np.load(tmp_path / "r.npz")["input/x"] != np.load(tmp_path / "r.npz")["input8/x"]
