"""cuDNN's recurrent operators."""

import subprocess

import numpy as np
import pytest

import ngimport
from tests.frontends.tensorflow.builders import const, f32, i32, load_graph, node, placeholder

# TensorFlow 1.15 on a CPU runs ordinary cells that share a checkpoint with the cuDNN layer, whose graph it only writes.
TWINS = """
import sys
import numpy as np
import tensorflow as tf
from tensorflow.contrib import cudnn_rnn

for kind in ("LSTM", "GRU"):
    prefix, feed = sys.argv[1] + "/" + kind, np.random.RandomState(0).randn(4, 2, 5).astype("f")
    with tf.Graph().as_default(), tf.Session() as session:
        x, cell = tf.constant(feed), getattr(cudnn_rnn, "CudnnCompatible%sCell" % kind)
        with tf.variable_scope("cudnn_" + kind.lower()):
            cells = [[cell(3), cell(3)] for direction in range(2)]
            y = tf.contrib.rnn.stack_bidirectional_dynamic_rnn(*cells, x, dtype=tf.float32, time_major=True)[0]
        for seed, variable in enumerate(tf.global_variables()):
            variable.load(np.random.RandomState(seed).normal(0, 0.5, variable.shape))
        np.savez(prefix, x=feed, y=session.run(y))
        tf.train.Saver().save(session, prefix, write_meta_graph=False)
    with tf.Graph().as_default():
        layer = getattr(cudnn_rnn, "Cudnn" + kind)(2, 3, direction="bidirectional")
        tf.identity(layer(tf.placeholder(tf.float32, [None, None, 5], "x"), training=False)[0], "y")
        tf.train.Saver().export_meta_graph(prefix + ".meta")
"""


def test_a_checkpoint_of_a_cudnn_layer(tmp_path, framework_python):
    subprocess.run([framework_python("tensorflow1"), "-c", TWINS, tmp_path], check=True, capture_output=True)
    for kind in ("LSTM", "GRU"):
        twin = np.load(tmp_path / f"{kind}.npz")
        y = ngimport.load(tmp_path / f"{kind}.meta").run({"x": twin["x"]})["y"]
        np.testing.assert_allclose(y, twin["y"], atol=1e-6)


def sums(folder, h, **attributes):
    """A ReLU cell of one unit whose two weights are 1, so that it adds its inputs up."""
    operands = (
        placeholder("x") + const("h", f32(h)) + const("params", f32([1, 1, 0, 0])) + const("lengths", i32([3, 1]))
    )
    layer = node("y", "CudnnRNNV3", "x", "h", "h", "params", "lengths", rnn_mode="rnn_relu", **attributes)
    return load_graph(folder, operands + layer, outputs=["y", "y:1"])


def test_a_short_sequence_keeps_its_state_and_gives_zeros(tmp_path):
    x = f32([[1, 2, 3], [4, 5, 6]])[..., None]
    y, last = sums(tmp_path, [[[10]], [[20]]], time_major=False).run({"x": x}).values()
    assert (y[..., 0].tolist(), last.tolist()) == ([[11, 13, 16], [24, 0, 0]], [[[16]], [[24]]])
    y, last = sums(tmp_path, [[[10], [20]]]).run({"x": x.swapaxes(0, 1)}).values()
    assert (y[..., 0].T.tolist(), last.tolist()) == ([[11, 13, 16], [24, 0, 0]], [[[16], [24]]])


def test_dropout_between_layers_is_refused_in_training(tmp_path):
    with pytest.raises(ngimport.Error, match="saved for training"):
        sums(tmp_path, np.zeros([2, 2, 1]), dropout=0.5).run({"x": np.zeros([3, 2, 1], "f")})
