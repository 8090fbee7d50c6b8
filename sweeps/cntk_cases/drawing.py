"""The random choices that one case is built from."""

import cntk as C
import numpy as np


class Draw:
    """Makes inputs and parameters, and remembers what to feed and how to describe the case."""

    def __init__(self, seed, hardship):
        self.random, self.hardship = np.random.RandomState(seed), hardship
        hardship.empty_only_first_axes()  # CNTK takes no other axis without cells.
        self.dtype = np.float64 if self.chance(0.1) else np.float32
        self.batch, self.steps = self.between(1, 4), self.between(1, 3)
        # How many dynamic axes an input has unless a family says otherwise.
        self.dynamic = self.choice([1, 1, 1, 1, 2, 2, 0])
        self.feeds, self.notes = {}, []
        # The sequences' lengths by axis. They are ragged only where a family asks for sequences.
        self.lengths = {}
        # What CNTK runs in the model's place, where it has no CPU code for the model itself.
        self.stand_in = None
        # Replacements in the saved bytes, for what files can hold and Python cannot build.
        self.edits = []
        # False where CNTK's gradient is not the derivative, or is zeros where there is no derivative.
        self.differentiable = True

    def chance(self, probability):
        return bool(self.random.rand() < probability)

    def between(self, low, high):
        return int(self.random.randint(low, high + 1))

    def choice(self, options):
        return options[self.between(0, len(options) - 1)]

    def several(self, count, low, high):
        return tuple(self.between(low, high) for _ in range(count))

    def flags(self, count, probability=0.5):
        return [self.chance(probability) for _ in range(count)]

    def shape(self, least_rank=1, most_rank=4):
        return self.several(self.between(least_rank, most_rank), 1, 5)

    def axis(self, rank):
        return self.between(-rank, rank - 1)

    def broadcastable(self, shape):
        tail = shape[self.between(0, len(shape)) :]
        return tuple(1 if self.chance(0.3) else length for length in tail)

    def normal(self, shape):
        return self.random.standard_normal(shape)

    def uniform(self, low, high):
        return lambda shape: self.random.uniform(low, high, shape)

    def among(self, values):
        return lambda shape: self.random.choice(values, shape)

    def input(self, shape, values=None, dynamic=None, free=()):
        """An input whose axes `free` are declared without a length."""
        dynamic = self.dynamic if dynamic is None else dynamic
        name = "x%d" % len(self.feeds)
        declared = tuple(C.FreeDimension if axis in free else length for axis, length in enumerate(shape))
        axes = [C.Axis.default_batch_axis(), C.Axis.default_dynamic_axis()][:dynamic]
        whole = (self.batch, self.steps)[:dynamic] + tuple(shape)
        self.feeds[name] = np.asarray((values or self.normal)(whole), self.dtype)
        self.notes.append("%s=%s%s" % (name, "NT"[:dynamic], list(declared)))
        return C.input_variable(declared, self.dtype, dynamic_axes=axes, name=name)

    def sequences(self, shape, values=None, axis="steps", shortest=1, free=False):
        """An input on a named sequence axis. Its sequences mostly differ in length, and are then fed as a list."""
        if axis not in self.lengths:
            drawn = self.several(self.batch, shortest, shortest + 5)
            self.hardship.avoid("empty")  # CNTK has no empty sequence, and lets their batch differ from an empty one.
            self.lengths[axis] = drawn if self.chance(0.75) else drawn[:1] * self.batch
        name, lengths = "x%d" % len(self.feeds), self.lengths[axis]
        rows = [np.asarray((values or self.normal)((length, *shape)), self.dtype) for length in lengths]
        self.feeds[name] = rows if len(set(lengths)) > 1 else np.stack(rows)
        declared = (C.FreeDimension, *shape[1:]) if free else tuple(shape)
        self.notes.append("%s=%s%s%s" % (name, axis, list(lengths), list(declared)))
        return C.sequence.input_variable(declared, self.dtype, sequence_axis=C.Axis(axis), name=name)

    def indices(self, x):
        """`x`, an input whose floats are indices, counts or lengths."""
        self.hardship.mark_indices(x.name)
        return x

    def parameter(self, shape, values=None):
        self.notes.append("parameter=%s" % list(shape))
        return C.parameter(init=np.asarray((values or self.normal)(shape), self.dtype), dtype=self.dtype)

    def constant(self, shape, values=None):
        return C.constant(np.asarray((values or self.normal)(shape), self.dtype))

    def operand(self, shape, values=None):
        """A parameter, or an input with up to the case's dynamic axes."""
        if self.chance(0.4):
            return self.parameter(shape, values)
        return self.input(shape, values, dynamic=self.between(min(self.dynamic, 1), self.dynamic))

    def call(self, function, *operands, **options):
        self.notes.append("%s(%s)" % (function.__name__, ", ".join("%s=%s" % pair for pair in sorted(options.items()))))
        return function(*operands, **options)

    def change_op(self, old, new):
        """Turn the one function with op code `old` into another primitive."""
        self.notes.append("as op %d" % new)
        self.edits.append((rb"(\n\x02op\x12.{1,5}\x28)\x%02x" % old, lambda found: found.group(1) + bytes([new])))

    def set_shape_attribute(self, name, lengths):
        """Fill in an attribute that was saved as that many zeros."""
        self.notes.append("%s=%s" % (name, list(lengths)))
        pattern = rb"(%s\x12.{1,8}\n\x%02x)\0{%d}" % (name.encode(), len(lengths), len(lengths))
        self.edits.append((pattern, lambda found: found.group(1) + bytes(lengths[::-1])))

    def drop_flag(self, name):
        """Remove a boolean attribute, by moving its entry to a field that a Dictionary does not have."""
        self.notes.append("without " + name)
        self.edits.append((rb"\x12(.\n.%s)" % name.encode(), lambda found: b"\x7a" + found.group(1)))
