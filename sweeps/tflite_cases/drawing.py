"""Random choices, and a model built from them with TensorFlow's own classes for the schema."""

import flatbuffers
import numpy as np
from dice import Dice
from tensorflow.lite.python import schema_py_generated as schema

CODES = ("int8", "uint8", "int16")
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)


class Tensor:
    def __init__(self, index, table):
        self.index, self.table = index, table
        self.shape = table.shape

    @property
    def encoding(self):
        """As `Draw.tensor` takes it."""
        quantization = self.table.quantization
        return quantization and (quantization.scale, quantization.zeroPoint)

    @property
    def scale(self):
        return np.float32(self.table.quantization.scale) if self.table.quantization else np.float32([1])


def table(kind, **fields):
    made = getattr(schema, kind + "T")()
    for name, value in fields.items():
        assert hasattr(made, name), f"{kind} has no {name}"
        setattr(made, name, value)
    return made


class Draw(Dice):
    def __init__(self, seed, hardship):
        super().__init__(seed)
        self.hardship = hardship
        self.feeds, self.notes = {}, []
        self.graph = table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.model = table("Model", version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[table("Buffer")])

    def shape(self, rank=None, longest=5):
        return [self.integer(1, longest) for _ in range(self.integer(1, 4) if rank is None else rank)]

    def kind(self, *others):
        """A dtype, as often float32 as any other."""
        self.notes.append(kind := self.pick("float32", *(others or CODES)))
        return kind

    def activation(self):
        # A kernel with a fused activation holds an infinity to the largest float, unless XNNPACK runs it.
        self.hardship.avoid("infinity")
        return self.pick(NONE, NONE, RELU, RELU_N1_TO_1, RELU6)

    def encoding(self, kind, reach=4.0):
        """For values of up to about `reach`."""
        if kind not in CODES:
            return None
        limits = np.iinfo(kind)
        zero = 0 if kind == "int16" else self.integer(limits.min, limits.max)
        return [2 * reach * self.random.uniform(0.3, 2) / (limits.max - limits.min)], [zero]

    def values(self, shape, kind, spread=1.0):
        if kind == "bool":
            return self.random.random_sample(shape) < 0.5
        if kind in CODES:
            return np.asarray(self.random.randint(np.iinfo(kind).min, np.iinfo(kind).max + 1, shape), kind)
        return np.asarray(self.random.standard_normal(shape) * spread * (1 if "float" in kind else 9)).astype(kind)

    def tensor(self, kind, shape=(), encoding=None, axis=0, **fields):
        made = table("Tensor", name=f"t{len(self.graph.tensors)}", shape=list(shape), **fields)
        made.type = getattr(schema.TensorType, str(kind).upper())
        if encoding:
            scale, zero = list(map(float, encoding[0])), list(encoding[1])
            made.quantization = table("QuantizationParameters", scale=scale, zeroPoint=zero, quantizedDimension=axis)
        self.graph.tensors.append(made)
        return Tensor(len(self.graph.tensors) - 1, made)

    def feed(self, array, encoding=None):
        array = np.asarray(array)
        x = self.tensor(array.dtype, array.shape, encoding)
        if self.hardship.changes_shapes:
            x.table.shapeSignature = [-1] * array.ndim
        self.graph.inputs.append(x.index)
        self.feeds[x.table.name] = array
        return x

    def input(self, shape, kind="float32", reach=4.0):
        return self.feed(self.values(shape, kind), self.encoding(kind, reach))

    def indices(self, numbers):
        x = self.feed(np.asarray(numbers, np.int32))
        self.hardship.mark_indices(x.table.name)
        return x

    def constant(self, array, encoding=None, axis=0, kind=None, shape=None):
        array = np.asarray(array, np.int32 if isinstance(array, (int, list)) else None)
        self.model.buffers.append(table("Buffer", data=np.frombuffer(array.tobytes(), np.uint8)))
        buffer = len(self.model.buffers) - 1
        return self.tensor(kind or array.dtype, array.shape if shape is None else shape, encoding, axis, buffer=buffer)

    def weights(self, shape, kind="float32", axis=None):
        """Of about unit gain. With an `axis`, int8 weights have a scale for each of its cells."""
        spread = (np.prod(shape) / shape[axis or 0]) ** -0.5
        if kind == "float32":
            return self.constant(self.values(shape, kind, spread))
        scales = spread / 64 * self.random.uniform(0.5, 1.5, 1 if axis is None or kind == "uint8" else shape[axis])
        zeros = [self.integer(100, 150)] if kind == "uint8" else [0] * len(scales)
        return self.constant(np.maximum(self.values(shape, kind), np.iinfo(kind).min + 1), (scales, zeros), axis or 0)

    def bias(self, count, x=None, w=None, kind="float32"):
        """For the product of `x` and `w`, where `x` is of that `kind`."""
        if kind == "float32":
            return self.constant(self.values([count], kind))
        scales = x.scale * w.scale
        steps = (self.random.standard_normal(count) / scales).astype("int64" if kind == "int16" else "int32")
        return self.constant(steps, (scales, [0] * len(scales)))

    def result(self, kind, reach=4.0):
        return self.tensor(kind, (), self.encoding(kind, reach))

    def like(self, x):
        made = self.tensor("float32", (), x.encoding)
        made.table.type = x.table.type
        return made

    def operator(self, op, inputs, outputs, options=None, custom=None, intermediates=(), **fields):
        """Returns `outputs`, a tensor or a list. `options` names the table that holds the `fields`."""
        number = schema.BuiltinOperator.CUSTOM if custom is not None else getattr(schema.BuiltinOperator, op)
        code = table("OperatorCode", builtinCode=number, deprecatedBuiltinCode=min(number, 127))
        made = table("Operator", opcodeIndex=len(self.model.operatorCodes))
        made.inputs = [-1 if x is None else x.index for x in inputs]
        made.outputs = [y.index for y in (outputs if isinstance(outputs, list) else [outputs])]
        made.intermediates = [x.index for x in intermediates]
        if custom is not None:
            code.customCode, made.customOptions = op, np.frombuffer(custom, np.uint8)
        if options:
            made.builtinOptionsType = getattr(schema.BuiltinOptions, options + "Options")
            made.builtinOptions = table(options + "Options", **fields)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(made)
        self.notes.append(op + (str(fields) if fields else ""))
        return outputs

    def serialised(self, outputs):
        self.graph.outputs = [y.index for y in (outputs if isinstance(outputs, list) else [outputs])]
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
