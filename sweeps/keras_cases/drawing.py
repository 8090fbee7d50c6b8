"""The random choices that make up one configuration, under whichever Keras this Python has."""

import importlib.util
import os
import sys
from pathlib import Path

import numpy as np
from dice import Dice

sys.path.insert(0, str(Path(__file__).parents[2] / "frontends" / "keras" / "recorder"))
recorder = importlib.import_module("keras_recorder")

if importlib.util.find_spec("tf_keras"):
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
keras = recorder.require("tf_keras", "keras", "tensorflow.keras")
VERSION = recorder.version_of(keras.__version__)
IS_MULTI_BACKEND = recorder.is_multi_backend(keras.__version__)
ACTIVATIONS = "linear relu tanh sigmoid hard_sigmoid softplus softsign softmax elu selu exponential"


class Draw(Dice):
    """A family calls layers on `input`s, and returns the outputs. Its weights are drawn afterwards."""

    def __init__(self, seed, hardship):
        super().__init__(seed)
        self.hardship = hardship
        self.batch = self.integer(1, 3)
        self.inputs, self.feeds, self.notes = [], {}, []
        # A family may rule some out.
        self.containers = {"h5", "json", "keras", "folder", "yaml"}
        # The layers whose weights stay as the family has set them.
        self.kept = []

    def integers(self, count, low, high):
        return tuple(self.integer(low, high) for _ in range(count))

    def normal(self, shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def activation(self):
        return self.choice(ACTIVATIONS)

    def data_format(self):
        return self.choice("channels_last channels_first")

    def fed(self, array, free=(), fixed_batch=False):
        """An input for this batch of items. The model may leave the axes in `free` open."""
        shape = [None if axis in free and self.chance() else n for axis, n in enumerate(array.shape)]
        shape[0] = shape[0] if fixed_batch or self.chance(0.1) else None
        # TensorFlow 1 takes another batch too, except in the few layers that build the stated one into their graph.
        if shape[0] is not None and VERSION < (2, 4):
            self.hardship.avoid("misfit")
        name, dtype = "x%d" % len(self.inputs), "string" if array.dtype.kind in "OSU" else array.dtype.name
        self.inputs.append(keras.layers.Input(batch_shape=tuple(shape), dtype=dtype, name=name))
        self.feeds[name] = array
        return self.inputs[-1]

    def input(self, *item, free=()):
        return self.fed(self.normal((self.batch, *item)), free)

    def image(self, rank, data_format, channels=None, sizes=None, is_fixed=False):
        sizes, channels = sizes or self.integers(rank, 3, 8 - rank), channels or self.integer(1, 4)
        if data_format == "channels_last":
            return self.input(*sizes, channels, free=() if is_fixed else range(1, rank + 1))
        return self.input(channels, *sizes, free=() if is_fixed else range(2, rank + 2))

    def layer(self, class_name, *arguments, **options):
        """Raises AttributeError or TypeError for what this Keras lacks, and the draw is then made anew."""
        plain = [repr(each) for each in arguments if isinstance(each, (int, float, str, tuple))]
        self.notes.append("%s(%s)" % (class_name, ", ".join(plain + ["%s=%r" % pair for pair in options.items()])))
        return getattr(keras.layers, class_name)(*arguments, **options)

    def some(self, **options):
        """Each of these options, as often as not."""
        return {name: value for name, value in sorted(options.items()) if self.chance()}
