"""`compare SOURCE --against OTHER_MODEL`."""

import json
import sys

import numpy as np
import pytest

import ngimport
from tests.frontends.caffe2 import builders as caffe2
from tests.frontends.onnx.builders import floats, parse, save
from tests.frontends.tensorflow import builders as tf
from tests.ngimport.export.running import DIGITS

GAINS = floats([1, 2, 3])


@pytest.fixture
def channels_last(tmp_path):
    graph = tf.placeholder("image", [-1, 3, 3, 3]) + tf.const("gains", GAINS) + tf.node("y", "Mul", "image", "gains")
    return tf.write(tmp_path / "graph.pbtxt", graph)


@pytest.fixture
def channels_first(tmp_path):
    """As a converter might write it, with TensorFlow's spelling of the names and a batch of one."""
    model = parse("g (float[1, 3, 3, 3] x) => (y) { y = Mul(x, gains) }", initializers={"gains": GAINS[:, None, None]})
    model.graph.input[0].name = model.graph.node[0].input[0] = "image:0"
    return save(tmp_path, model)


@pytest.fixture
def difference(tmp_path):
    return save(
        tmp_path, parse("g (float[N, 3] a, float[N, 3] b) => (d) { s = Sub(a, b)\nd = Mul(s, g) }", 17, {"g": GAINS})
    )


@pytest.fixture
def port(tmp_path):
    """The same in Caffe2 under other names, and the flags that load it."""
    predict = caffe2.net(caffe2.op("Sub", "p q", "inner"), caffe2.op("Mul", "inner g", "r", broadcast=1), outputs="r")
    weights = caffe2.write(tmp_path, "gains.bin", caffe2.net(caffe2.fill("g", GAINS)))
    return "--against", caffe2.write(tmp_path, "port.pb", predict), "--other-weights", weights


def test_a_change_of_layout_must_be_declared_where_the_shapes_hide_it(command, channels_last, channels_first):
    line = ("compare", channels_last, "--against", channels_first)
    assert command(*line)[0] == 1
    assert command(*line, "--other-layout", "image=NHWC:NCHW")[0] == 1
    assert command(*line, "--other-layout", "NHWC:NCHW")[0] == 0
    assert ngimport.compare(channels_first, against=channels_last, layouts={"image:0": "NCHW:NHWC", "y": "nchw:nhwc"})


def test_names_are_mapped_and_never_guessed_by_order(command, difference, port):
    status, text = command("compare", difference, *port)
    assert (status, "the other model takes 'p', 'q'" in text, "--map" in text) == (2, True, True)
    assert command("compare", difference, *port, "--map", "a=q", "--map", "b=p")[0] == 1
    status, text = command("compare", difference, *port, "--map", "a=p", "--trials", 2)
    assert (status, "input 'b' was paired with 'q'" in text) == (0, True)


def test_inner_tensors_can_be_paired(command, difference, port):
    status, text = command("compare", difference, *port, "--fetch", "s", "--map", "s=inner", "--map", "a=p")
    assert (status, "\n  s  " in text) == (0, True)


def test_the_report_says_what_ran_each_side(command, difference, port, tmp_path):
    files = ("--json", tmp_path / "report.json", "--record", tmp_path / "kept.npz")
    status, text = command("compare", difference, *port, "--map", "a=p", "--python", sys.executable, *files)
    assert status == 0
    assert text.startswith(f"{difference}, run by onnxruntime ")
    assert f"against {port[1]}, run by ngimport " in text
    stated = json.loads((tmp_path / "report.json").read_text())["provenance"]
    assert [file["role"] for file in stated["files"]] == ["model", "other model", "other weights"]
    assert stated["interpreter"] == sys.executable
    assert ngimport.compare(difference, against=tmp_path / "kept.npz")


def test_without_python_no_framework_is_claimed(channels_last):
    report = ngimport.compare(channels_last, against=channels_last)
    assert (report.framework.split()[0], report.provenance.interpreter) == ("ngimport", None)


def test_models_trained_apart_differ():
    images = np.load(DIGITS["cntk"].with_name("samples.npz"))["image"]
    report = ngimport.compare(DIGITS["cntk"], {"image": images}, against=DIGITS["tensorflow"], layouts="NCHW:NHWC")
    assert (report.passed, report.outputs["probabilities"].shape) == (False, (16, 10))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"record": "unused.npz"}, "a live run, so it needs --python"),
        ({"names": {"imag": "image:0"}}, "no input or output 'imag'"),
        ({"names": {"image": "x"}}, "the other model has no 'x'"),
        ({"layouts": "NHWC"}, "two orders of the same letters"),
        ({"layouts": "NTC:TNC"}, "no input or output has the rank"),
        ({"layouts": {"y": "NTC:TNC"}}, "'y' has the shape"),
        ({"against": None, "names": {"y": "y"}}, "need another model"),
    ],
)
def test_bad_arguments(channels_last, channels_first, options, message):
    with pytest.raises(ngimport.Error, match=message):
        ngimport.compare(channels_last, **{"against": channels_first} | options)


def test_a_shape_that_does_not_fit_points_to_the_layouts(channels_last):
    with pytest.raises(ngimport.Error, match="That is after"):
        ngimport.compare(DIGITS["cntk"], against=DIGITS["tensorflow"], layouts="NHWC:NCHW")
    with pytest.raises(ngimport.Error, match="say so: --other-layout"):
        ngimport.compare(channels_last, against=DIGITS["tensorflow"])
