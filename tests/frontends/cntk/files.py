"""Writing CNTK model files byte by byte, without CNTK and without the schema under test.

Shapes are given in NumPy's order. Axes and lists are as the file stores them: axis 0 is NumPy's last.
"""

import itertools
import struct
from dataclasses import dataclass

import numpy as np

import ngimport
from frontends.cntk.op_codes import OP_NAMES

OP_CODES = {name: code for code, name in OP_NAMES.items()}
FREE, INFERRED = -3, -1


@dataclass(frozen=True)
class Axis:
    index: int
    name: str = "static"
    ordered: bool = True


@dataclass(frozen=True)
class _Hollow:
    """An array that is stored without its values."""

    array: np.ndarray


class Signed(int):
    """An attribute that CNTK stores as an int, not as a size."""


BATCH = Axis(2**31 - 1, "defaultBatchAxis", ordered=False)
SEQUENCE = Axis(2**31 - 1, "defaultDynamicAxis")
STEPS, OTHER_STEPS = (SEQUENCE, BATCH), (Axis(2**31 - 1, "other"), BATCH)
ALL_STATIC_AXES = Axis(2**31 - 2, "AllStaticAxes", ordered=False)
ALL_AXES = Axis(2**31 - 5, "AllAxes", ordered=False)
_DATA_TYPES = {None: 0, "float32": 1, "float64": 2, "float16": 4, "int8": 5}


def _varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number // 128)


def _field(number, content):
    if isinstance(content, bytes):
        return _varint(number * 8 + 2) + _varint(len(content)) + content
    return _varint(number * 8) + _varint(content)


def _shape(lengths):
    return _field(1, b"".join(map(_varint, reversed(lengths))))


def _array_head(array):
    return _field(1, _DATA_TYPES[array.dtype.name]) + _field(3, _shape(array.shape))


def _array(array):
    number, stored = (5, "<f8") if array.dtype == np.float64 else (4, "<f4")
    return _array_head(array) + _field(number, _field(1, array.astype(stored).tobytes()))


def _value(item):
    match item:
        case float():
            return _field(1, 2) + _field(2, 5) + _varint(7 * 8 + 1) + struct.pack("<d", item)
        case bool():
            kind, content = 1, item
        case Signed():
            kind, content = 2, item
        case int():
            kind, content = 3, item
        case str():
            kind, content = 6, item.encode()
        case tuple():
            kind, content = 7, _shape(item)
        case Axis():
            kind, content = 8, _field(1, item.index) + _field(2, item.name.encode()) + _field(3, item.ordered)
        case list():
            kind, content = 9, b"".join(_field(1, _value(each)) for each in item)
        case dict():
            kind, content = 10, encode(item)
        case np.ndarray():
            kind, content = 11, _array(item)
        case _Hollow():
            kind, content = 11, _array_head(item.array)
    return _field(1, 2) + _field(2, kind) + _field(kind + 2, content)


def encode(dictionary):
    entries = (_field(2, _field(1, key.encode()) + _field(2, _value(item))) for key, item in dictionary.items())
    return _field(1, 2) + b"".join(entries)


class Network:
    """A model under construction. Variables are passed around as their uids."""

    def __init__(self, path):
        self.path, self.variables, self.functions = path, [], []
        self._numbers = itertools.count()

    def input(self, shape, name="x", dynamic=(BATCH,), dtype="float32", sparse=False):
        return self._variable("Input", 0, name, shape, dynamic, dtype, is_sparse=sparse)

    def placeholder(self, shape=(-2,), name="", dynamic=(BATCH,)):
        return self._variable("Placeholder", 4, name, shape, dynamic, None)

    def constant(self, values, name="", dtype="float32"):
        array = np.asarray(values, dtype)
        return self._variable("Constant", 3, name, array.shape, (), dtype, value=array)

    def op(self, op, *inputs, name="", **attributes):
        """The uid of the new function's first output."""
        return self._function(op, name, inputs, attributes=attributes) + "_Output_0"

    def block(self, body, arguments, name=""):
        """Wrap the function behind `body`, whose placeholders are the keys of `arguments`."""
        uid = self._function(
            "Block",
            name,
            arguments.values(),
            attributes={},
            block_function_op_name="Layer",
            block_function_composite=self._composite(body),
            block_function_composite_arguments_map_keys=list(arguments),
            block_function_composite_arguments_map_values=list(arguments.values()),
        )
        return uid + "_Output_0"

    def close(self, placeholder, output):
        """Make a cycle: the placeholder takes the uid of the output that it stands for."""
        next(variable for variable in self.variables if variable["uid"] == placeholder)["uid"] = output
        for function in self.functions:
            function["inputs"] = [output if uid == placeholder else uid for uid in function["inputs"]]
        return output

    def save_large(self, *outputs):
        """In the layout for files over 2 GB."""
        arrays = [variable["value"] for variable in self.variables if "value" in variable]
        self.variables = [
            each | {"value": _Hollow(each["value"])} if "value" in each else each for each in self.variables
        ]
        head = self.save(*outputs).read_bytes()
        self.path.write_bytes(b"ktnc" + struct.pack("<I", len(head)) + head + b"".join(map(np.ndarray.tobytes, arrays)))
        return self.path

    def save(self, *outputs):
        root = self._composite(self.op("Combine", *outputs))
        self.path.write_bytes(encode(root | {"inputs": self.variables, "primitive_functions": self.functions}))
        return self.path

    def load(self, *outputs, **options):
        return ngimport.load(self.save(*outputs), **options)

    def apply(self, op, *operands, **attributes):
        """Run one primitive. Arrays and lists are fed, with their first axis for the batch; uids pass as they are."""
        feeds = {f"x{i}": np.float32(each) for i, each in enumerate(operands) if not isinstance(each, str)}
        inputs = {name: self.input(array.shape[1:], name) for name, array in feeds.items()}
        y = self.op(op, *(inputs.get(f"x{i}", each) for i, each in enumerate(operands)), name="y", **attributes)
        return self.load(y).run(feeds)["y"]

    def _composite(self, output):
        root = output.rpartition("_Output_")[0]
        return {"version": 3, "type": "CompositeFunction", "uid": f"Composite{next(self._numbers)}", "root": root}

    def _variable(self, prefix, kind, name, shape, dynamic, dtype, **rest):
        uid = f"{prefix}{next(self._numbers)}"
        stated = {"kind": kind, "data_type": _DATA_TYPES[dtype], "shape": tuple(shape), "dynamic_axis": list(dynamic)}
        flags = {"is_sparse": False, "needs_gradient": False}
        self.variables.append({"version": 1, "type": "Variable", "uid": uid, "name": name} | stated | flags | rest)
        return uid

    def _function(self, op, name, inputs, **rest):
        uid = f"{op}{next(self._numbers)}"
        stated = {"uid": uid, "name": name, "op": OP_CODES[op], "inputs": list(inputs)}
        self.functions.append({"version": 24, "type": "PrimitiveFunction"} | stated | rest)
        return uid


def columns(*sequences):
    """A batch of sequences whose steps have the shape (1,)."""
    return [np.float32(sequence).reshape(-1, 1) for sequence in sequences]


def plain(sequences):
    """The way back from `columns`."""
    return [sequence.ravel().tolist() for sequence in sequences]


def counting(*shape):
    """1, 2, 3 and so on, in that shape."""
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)
