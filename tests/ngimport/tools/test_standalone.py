"""The recorders, carried to a machine without ngimport and to Python 2.7."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ngimport

# A frozen graph and a SavedModel, with a name that Python 2 could only take for bytes.
OLD_MODELS = r"""
import numpy as np, tensorflow.compat.v1 as tf
x = tf.placeholder(tf.float32, [None, 2], name="x")
hidden = tf.matmul(x, tf.Variable(np.float32([[1, 0, -1], [0, 2, 1]])), name="hidden")
y = tf.nn.relu(hidden, name="y")
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    tf.io.write_graph(frozen, ".", "frozen.pb", as_text=False)
    tf.saved_model.simple_save(session, "saved", {"x": x}, {u"r\xe9sultat": y})
"""


@pytest.fixture(scope="module")
def old_machine(framework_python, tmp_path_factory):
    python, folder = framework_python("tensorflow1-py27"), tmp_path_factory.mktemp("old")
    subprocess.run([python, "-c", OLD_MODELS], cwd=folder, check=True)
    np.savez(folder / "inputs.npz", x=np.float32([[3, 1]]))
    ngimport.write_recorder("tensorflow", folder)
    return python, folder


@pytest.mark.parametrize(
    ("model", "output", "flags"), [("frozen.pb", "y", ["--layers"]), ("saved", "résultat", ["--fetch", "résultat"])]
)
def test_the_tensorflow_recorder_under_python_2(old_machine, model, output, flags):
    python, folder = old_machine
    arguments = [model, "--inputs", "inputs.npz", "--output", "recording.npz", *flags]
    subprocess.run([python, "tensorflow_recorder.py", *arguments], cwd=folder, check=True)
    assert np.load(folder / "recording.npz")[f"output/{output}"].tolist() == [[3, 2, 0]]
    report = ngimport.compare(folder / model, against=folder / "recording.npz", layers="--layers" in flags)
    assert (report.passed, report.framework) == (True, "TensorFlow 1.15.0")
    if "--layers" in flags:
        assert [layer.name for layer in report.layers if layer.own] == ["hidden", "y"]


@pytest.mark.parametrize("framework", ["onnx", "caffe2", "caffe", "cntk"])
def test_python_2_compiles_the_others(framework_python, tmp_path, framework):
    python, recorder = framework_python("tensorflow1-py27"), ngimport.write_recorder(framework, tmp_path)
    check = "import py_compile, sys; assert sys.version_info[:2] == (2, 7); py_compile.compile(sys.argv[1], doraise=1)"
    subprocess.run([python, "-c", check, recorder], check=True)


def test_the_instructions_work_as_printed(command, classifier, feeds, monkeypatch):
    monkeypatch.chdir(classifier.parent)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    np.savez("inputs.npz", **feeds)
    status, text = command("recorder onnx -o 'my recorder.py'")
    record, compare = re.findall(r"^ +((?:python|ngimport) .*)", text.replace("MODEL", classifier.name), re.MULTILINE)
    subprocess.run(record, shell=True, check=True)
    assert (status, command(compare.removeprefix("ngimport"))[0]) == (0, 0)


def test_no_other_file_is_overwritten(classifier):
    before = classifier.read_bytes()
    with pytest.raises(ngimport.Error, match="exists and is not this recorder"):
        ngimport.write_recorder("onnx", classifier)
    assert classifier.read_bytes() == before
    assert ngimport.write_recorder("cntk", classifier.parent) == ngimport.write_recorder("cntk", classifier.parent)


def test_an_unknown_framework(tmp_path):
    with pytest.raises(ngimport.Error, match="did you mean 'tensorflow'"):
        ngimport.write_recorder("tensorflow1", tmp_path)
