"""The random choices that make up one configuration."""

import numpy as np
import tensorflow.compat.v1 as tf
from dice import Dice

IS_VERSION_2 = tf.__version__.startswith("2")
EDGE_VALUES = [
    0.0,
    -0.0,
    0.5,
    -0.5,
    1.0,
    -1.0,
    1.5,
    2.5,
    -2.5,
    6.0,
    30.0,
    -30.0,
    100.0,
    -100.0,
    np.inf,
    -np.inf,
    np.nan,
]


class Draw(Dice):
    def __init__(self, seed, graph, hardship):
        super().__init__(seed)
        self.hardship = hardship
        self.graph = graph
        self.has_checkpoint = False
        self.needs_resources = False
        # Where the model will be saved.
        self.folder = None
        self.feeds = {}
        self.notes = []
        # By output name: a tensor to take the expected value from, where a CPU cannot run the output itself.
        self.references = {}
        # The variables, and the constants outside any function or loop that stand for them.
        self.weights = []
        # Where TensorFlow's gradient is not the derivative: the numbers of the only outputs to take it of,
        # and the names of the tensors not to take it by.
        self.differentiated, self.held = None, set()

    def integers(self, count, low, high):
        return [self.integer(low, high) for _ in range(count)]

    def shape(self, lowest_rank=0, highest_rank=4, longest=5):
        return self.integers(self.integer(lowest_rank, highest_rank), 1, longest)

    def axis(self, rank):
        return self.integer(-rank, rank - 1)

    def axes(self, rank):
        chosen = self.random.permutation(rank)[: self.integer(0, rank)]
        return [int(axis) - rank * self.chance() for axis in chosen]

    def broadcastable(self, shape):
        return [1 if self.chance(0.3) else length for length in shape[self.integer(0, len(shape)) :]]

    def array(self, shape, dtype="float32", edges=False):
        if dtype == "bool":
            return np.asarray(self.random.rand(*shape) < 0.5)
        if "int" in dtype:
            return np.asarray(self.random.randint(0 if dtype.startswith("u") else -9, 10, shape), dtype)
        array = self.random.standard_normal(shape)
        if edges:
            array = np.where(self.random.rand(*shape) < 0.5, self.random.choice(EDGE_VALUES, shape), 3 * array)
        return np.asarray(array, dtype)

    def fed(self, array, damaged=None):
        """A placeholder whose lengths are all stated, or some, or not even its rank. Bytes go as objects."""
        array = np.asarray(array)
        free = 1 if self.hardship.changes_shapes else self.choice([0, 0, 0.4, 1])
        shape = None if self.chance(0.1) else [None if self.chance(free) else length for length in array.shape]
        with self.graph.as_default():
            placeholder = tf.placeholder(
                tf.string if array.dtype.kind in "UO" else array.dtype, shape, name="x%d" % len(self.feeds)
            )
        self.feeds[placeholder] = array
        if damaged is not None:
            self.hardship.offer_damaged(placeholder, damaged)
        self.notes.append("%s%s" % (array.dtype, list(array.shape)))
        return placeholder

    def ranked(self, array):
        """A placeholder of known rank, for TensorFlow's Python functions that need one."""
        placeholder = self.fed(array)
        return tf.ensure_shape(placeholder, [None] * (array.ndim - 1) + [*array.shape[-1:]])

    def input(self, shape, dtype="float32", edges=False):
        return self.fed(self.array(shape, dtype, edges))

    def weight(self, shape, dtype="float32"):
        array = self.array(shape, dtype)
        if self.has_checkpoint:
            with self.graph.as_default():
                weight = tf.Variable(array, use_resource=self.needs_resources or self.chance())
        else:
            weight = tf.constant(array)
        if weight.graph is self.graph and weight.op._get_control_flow_context() is None:
            self.weights.append(weight)
        return weight

    def setting(self, numbers, dtype=None):
        """Sizes, axes or indices: mostly constant, at times fed."""
        array = np.asarray(numbers, dtype or self.choice("int32 int32 int64"))
        self.notes.append(str(array.tolist()))
        if not (self.chance(0.25) or self.hardship.changes_indices):
            return tf.constant(array)
        placeholder = self.fed(array)
        self.hardship.mark_setting(placeholder)
        return placeholder

    def op(self, operator, **arguments):
        settings = {k: v for k, v in arguments.items() if isinstance(v, (int, float, str, tuple))}
        self.notes.append("%s%s" % (operator, settings or ""))
        return getattr(tf.raw_ops, operator)(**arguments)
