"""TensorFlow's gradients for a case, by its inputs and its variables."""

import numpy as np
import tensorflow.compat.v1 as tf


def add_cost(y):
    """A plain sum would send the same number back through every element, and so hide any mix-up of them."""
    return tf.multiply(y, y + 1, name="cost") if y.dtype in (tf.float32, tf.float64) else None


def write_gradients(session, cost, feeds, folder):
    """Writes nothing where TensorFlow has no gradient, and leaves out those that are not finite."""
    floats = {x: array for x, array in feeds.items() if x.dtype.is_floating}
    if cost is None or not all(np.isfinite(array).all() for array in floats.values()):
        return
    variables = [*floats, *(x for x in tf.global_variables() if x.dtype.is_floating)]
    try:
        symbolic = zip(variables, tf.gradients(cost, variables))
        session.run(tf.global_variables_initializer())
        found = session.run({x.op.name: tf.convert_to_tensor(grad) for x, grad in symbolic if grad is not None}, feeds)
    except (tf.errors.OpError, LookupError, ValueError, TypeError, NotImplementedError):
        return
    finite = {name: grad for name, grad in found.items() if np.isfinite(grad).all()}
    if finite:
        np.savez(str(folder / "gradients.npz"), **finite)
