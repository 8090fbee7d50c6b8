"""cuDNN's recurrent operators."""

import subprocess

import numpy as np
import pytest

import ngimport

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


def test_a_checkpoint_of_a_cudnn_layer(tmp_path):
    if not (python := ngimport.environments.available()["tensorflow1"].python):
        pytest.skip("TensorFlow 1.15 is not installed")
    subprocess.run([python, "-c", TWINS, tmp_path], check=True, capture_output=True)
    for kind in ("LSTM", "GRU"):
        twin = np.load(tmp_path / f"{kind}.npz")
        y = ngimport.load(tmp_path / f"{kind}.meta").run({"x": twin["x"]})["y"]
        np.testing.assert_allclose(y, twin["y"], atol=1e-6)
