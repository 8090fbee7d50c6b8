"""TensorFlow's gradients for a case, by its inputs and its weights."""

import numpy as np
import tensorflow.compat.v1 as tf


def add_cost(outputs, draw):
    """A plain sum would send the same number back through every element, and so hide any mix-up of them."""
    chosen = outputs if draw.differentiated is None else [outputs[i] for i in draw.differentiated]
    terms = [tf.reduce_sum(tf.cast(y * (y + 1), tf.float64)) for y in chosen if y.dtype in (tf.float32, tf.float64)]
    return tf.add_n(terms, name="cost") if terms and not draw.references else None


def write_gradients(session, cost, draw, folder):
    """Writes nothing where TensorFlow has no gradient, and leaves out those that are not finite."""
    floats = {x: array for x, array in draw.feeds.items() if x.dtype.is_floating}
    if cost is None or not all(np.isfinite(array).all() for array in floats.values()):
        return
    variables = [x for x in [*floats, *draw.weights] if x.dtype.is_floating and x.op.name not in draw.held]
    try:
        symbolic = zip(variables, tf.gradients(cost, variables))
        session.run(tf.global_variables_initializer())
        wanted = {x.op.name: tf.convert_to_tensor(grad) for x, grad in symbolic if grad is not None}
        found = session.run(wanted, draw.feeds)
    except (tf.errors.OpError, LookupError, ValueError, TypeError, NotImplementedError):
        return
    finite = {name: grad for name, grad in found.items() if np.isfinite(grad).all()}
    if finite:
        np.savez(str(folder / "gradients.npz"), **finite)
