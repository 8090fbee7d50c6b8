"""One random model of one operator or a few, and the dice that it is drawn with."""

import numpy as np
from onnx import ValueInfoProto, defs, helper, numpy_helper, parser

OPSETS = range(7, 25)
IR_VERSION = 10


class Redraw(Exception):
    """The configuration is invalid, or one for which onnxruntime departs from the specification."""


def require(condition):
    if not condition:
        raise Redraw


class Case:
    def __init__(self, rng, hardship):
        self.rng, self.hardship = rng, hardship
        self.numbers = np.random.default_rng(rng.getrandbits(64))
        self.opset = rng.choice(OPSETS)
        self.ml_opset = 3
        self.feeds = {}
        self.feeds_settings = True
        self.description = ""
        self._inputs, self._initializers, self._nodes = [], [], []

    def pick(self, *choices):
        return self.rng.choice(choices)

    def flag(self):
        return self.pick(0, 1)

    def maybe(self, value, since=0):
        """`value` half of the time, in the opsets that have it."""
        return value if self.opset >= since and self.flag() else None

    def between(self, low, high):
        return self.rng.randint(low, high)

    def integers(self, count, low, high):
        return [self.between(low, high) for _ in range(count)]

    def shape(self, lowest_rank=1, highest_rank=4):
        return self.integers(self.between(lowest_rank, highest_rank), 1, 5)

    def narrowed(self, shape):
        """A shape that broadcasts to `shape`."""
        return [self.pick(1, size, size) for size in shape[self.between(0, len(shape)) :]]

    def axes(self, rank, count):
        """Distinct axes in any order, some counted from the back where the opset allows that."""
        return [axis - rank * (self.opset >= 11 and self.flag()) for axis in self.rng.sample(range(rank), count)]

    def axis(self, rank):
        return self.axes(rank, 1)[0]

    def values(self, shape, dtype="float32"):
        if np.dtype(dtype).kind == "f":
            return np.asarray(self.numbers.standard_normal(shape), dtype)
        return np.asarray(self.numbers.integers(0 if dtype in ("uint8", "bool") else -4, 5, shape)).astype(dtype)

    def feed(self, array):
        """An input, with some of its lengths left free."""
        name = self._new_name()
        self.feeds[name] = array = np.asarray(array)
        fixed = 0 if self.hardship.changes_shapes else 2
        shape = [self.pick(*[size] * fixed, None, f"{name}_{axis}") for axis, size in enumerate(array.shape)]
        self._inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape))
        return name

    def data(self, shape, dtype="float32"):
        return self.feed(self.values(shape, dtype))

    def setting(self, values, dtype="int64"):
        """An operand that is mostly stored and sometimes fed. None leaves it out."""
        if values is None:
            return ""
        is_wanted = self.hardship.changes_indices and np.dtype(dtype).kind == "i"
        if self.feeds_settings and (self.between(0, 3) == 0 or is_wanted):
            name = self.feed(np.asarray(values, dtype))
            self.hardship.mark_setting(name)
            return name
        self._initializers.append(numpy_helper.from_array(np.asarray(values, dtype), self._new_name()))
        return self._initializers[-1].name

    def weight(self, shape):
        return self.setting(self.values(shape), "float32")

    def optional_weight(self, shape):
        return self.weight(shape) if self.flag() else ""

    def node(self, op, *inputs, outputs=1, **attributes):
        """Attributes that are None are left out."""
        domain, _, op = op.rpartition(".")
        require(domain or defs.has(op, self.opset))
        inputs = list(inputs)
        while inputs and not inputs[-1]:
            inputs.pop()
        stated = {name: value for name, value in attributes.items() if value is not None and value != []}
        names = [f"y{index}" for index in range(outputs)]
        self._nodes = [helper.make_node(op, inputs, names, domain=domain or None, **stated)]
        operands = ", ".join(_brief(self._arrays()[name]) if name else "-" for name in inputs)
        self.description = f"opset {self.opset}: {op}({operands}) {stated}"

    def program(self, text):
        """Nodes in ONNX's text form. The results of the last are the model's."""
        self._nodes = parser.parse_graph(f"g () => () {{ {text} }}").node
        operands = ", ".join(f"{name} = {_brief(array)}" for name, array in self._arrays().items())
        self.description = f"opset {self.opset}: {' '.join(text.split())} where {operands}"

    def model(self):
        outputs = [ValueInfoProto(name=name) for name in self._nodes[-1].output]
        graph = helper.make_graph(self._nodes, "sweep", self._inputs, outputs, self._initializers)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        opsets.append(helper.make_opsetid("ai.onnx.ml", self.ml_opset))
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    def _arrays(self):
        return self.feeds | {tensor.name: numpy_helper.to_array(tensor) for tensor in self._initializers}

    def _new_name(self):
        return f"x{len(self._inputs) + len(self._initializers)}"


def _brief(array):
    return str(array.tolist()) if array.ndim < 2 and array.size <= 8 else f"{array.dtype}{list(array.shape)}"
