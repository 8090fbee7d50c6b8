"""The recorders, given a training graph and no names: `compare` checks the prediction that `load` chooses."""

import subprocess

import numpy as np
import pytest

import ngimport
from frontends.registry import FRONTENDS
from tests.frontends.caffe2.builders import net, write
from tests.frontends.caffe2.test_training import BACKWARD, FORWARD, INIT

TENSORFLOW = """
import sys, tensorflow as tf
x, y = tf.placeholder(tf.float32, [None, 2], "x"), tf.placeholder(tf.float32, [None, 3])
p = tf.nn.softmax(tf.layers.dense(x, 3), name="p")
tf.train.AdamOptimizer().minimize(-tf.reduce_sum(y * tf.log(tf.clip_by_value(p, 1e-9, 1))))
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    tf.train.Saver().save(session, sys.argv[1][: -len(".meta")])
"""
CNTK = """
import sys, cntk
x, y = cntk.input_variable(2, name="x"), cntk.input_variable(3)
p = cntk.softmax(cntk.layers.Dense(3)(x), name="p")
cntk.negate(cntk.reduce_sum(y * cntk.log(p)), name="loss").save(sys.argv[1])
"""
KERAS_3 = """
import sys, keras, tensorflow as tf
tf.saved_model.save(keras.Sequential([keras.Input((2,)), keras.layers.Dense(3)]), sys.argv[1])
"""


def compared(python, framework, path, *flags):
    inputs, recording = path.with_name("inputs.npz"), path.with_name("recording.npz")
    np.savez(inputs, x=np.float32([[1, 2], [0, -1]]))
    subprocess.run(
        [python, FRONTENDS[framework].reference.recorder, path, "--inputs", inputs, "--output", recording, *flags],
        check=True,
    )
    return ngimport.compare(path, against=recording)


@pytest.mark.parametrize(("environment", "script"), [("tensorflow1", TENSORFLOW), ("cntk", CNTK)], ids=["tf", "cntk"])
def test_a_spelt_out_cross_entropy(tmp_path, framework_python, environment, script):
    python, path = framework_python(environment), tmp_path / "net.meta"
    subprocess.run([python, "-c", script, path], check=True)
    report = compared(python, environment.removesuffix("1"), path)
    assert (report.passed, "p" in report.outputs) == (True, True)


def test_a_caffe2_net_with_its_backward_pass(tmp_path, framework_python):
    path, init = write(tmp_path, "predict_net.pb", net(*FORWARD, *BACKWARD)), write(tmp_path, "init_net.pb", INIT)
    report = compared(framework_python("caffe2"), "caffe2", path, "--weights", init)
    assert (report.passed, list(report.outputs)) == (True, ["p"])


def test_keras_3_as_saved_model_save_writes_it(tmp_path, framework_python):
    subprocess.run([framework_python("tensorflow"), "-c", KERAS_3, tmp_path / "model"], check=True)
    assert ngimport.compare(tmp_path / "model", python="tensorflow").passed
