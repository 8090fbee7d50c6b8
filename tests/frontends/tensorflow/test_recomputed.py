"""`tf.recompute_grad` saves a gradient function that is made of TensorFlow's own derivatives."""

import subprocess

import numpy as np

import ngimport

SCRIPT = """
import sys, numpy as np, tensorflow as tf
random = np.random.default_rng(0)
w, b, x = (tf.constant(4 * random.standard_normal(shape), tf.float32) for shape in ((4, 4), (4,), (3, 4)))
functions = tf.tanh, tf.sigmoid, tf.nn.relu, tf.nn.relu6, tf.nn.leaky_relu, tf.nn.elu, tf.nn.softplus

def block(x):
    h = tf.nn.bias_add(x @ w / 4, tf.reduce_mean(x, 0)) + b
    return sum(f(h) for f in functions) * tf.sqrt(tf.reduce_sum(x * x, 1, keepdims=True)) * tf.math.rsqrt(x * x + 1)

model = tf.Module()
model.f = tf.function(lambda x: tf.recompute_grad(block)(x), [tf.TensorSpec([None, 4], name="x")])
tf.saved_model.save(model, sys.argv[1], model.f)
with tf.GradientTape() as tape:
    tape.watch(x)
    y = model.f(x)
np.savez(sys.argv[1] + ".npz", x=x, gradient=tape.gradient(y, x))
"""


def test_its_gradient_is_tensorflows(tmp_path, framework_python, backend):
    subprocess.run([framework_python("tensorflow"), "-c", SCRIPT, tmp_path / "model"], check=True)
    saved, model = np.load(tmp_path / "model.npz"), ngimport.load(tmp_path / "model", backend=backend)
    np.testing.assert_allclose(model.gradients({"x": saved["x"]})["x"], saved["gradient"], rtol=1e-4, atol=1e-4)
