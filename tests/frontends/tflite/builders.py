"""Small TensorFlow Lite files, written field by field with the numbers of the published schema."""

import struct

import flatbuffers
import numpy as np
from flatbuffers import flexbuffers

import ngimport

TYPES = {"float32": 0, "float16": 1, "int32": 2, "uint8": 3, "int64": 4, "string": 5, "bool": 6, "int16": 7, "int8": 9}
TYPES |= {"resource": 13, "int4": 17}
# Each operator's number, and that of its options.
OPERATORS = {
    "ADD": (0, 11),
    "AVERAGE_POOL_2D": (1, 5),
    "CONV_2D": (3, 1),
    "DEPTHWISE_CONV_2D": (4, 2),
    "DEQUANTIZE": (6, 0),
    "FULLY_CONNECTED": (9, 8),
    "LOGISTIC": (14, 0),
    "MUL": (18, 21),
    "SOFTMAX": (25, 9),
    "MEAN": (40, 27),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (44, 71),
    "LESS": (58, 0),
    "SIN": (66, 0),
    "QUANTIZE": (114, 0),
    "IF": (118, 92),
    "WHILE": (119, 93),
    "DENSIFY": (124, 0),
    "CALL_ONCE": (129, 103),
    "HASHTABLE": (136, 107),
    "HASHTABLE_FIND": (137, 0),
    "HASHTABLE_IMPORT": (138, 0),
    "VAR_HANDLE": (142, 111),
    "READ_VARIABLE": (143, 0),
    "ASSIGN_VARIABLE": (144, 0),
}
_CUSTOM = 32


def _written(builder, value):
    """A dict by slot is a table, a list a vector of tables, and an array a vector of numbers."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        builder.Prep(16, value.nbytes)
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        items = [_written(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()
    inner = {slot: _written(builder, x) for slot, x in value.items() if not isinstance(x, int | np.generic)}
    builder.StartObject(max(value, default=0) + 1)
    for slot, x in value.items():
        if slot in inner:
            builder.PrependUOffsetTRelativeSlot(slot, inner[slot], 0)
        else:
            kind = "Int32" if isinstance(x, int) else x.dtype.name.title()
            getattr(builder, f"Prepend{kind}Slot")(slot, x.item() if isinstance(x, np.generic) else x, None)
    return builder.EndObject()


def _bytes(data):
    return np.frombuffer(data, np.uint8)


class Subgraph:
    def __init__(self, model):
        self.model, self.index = model, len(model.subgraphs)
        self.tensors, self.inputs, self.outputs, self.operators = [], [], [], []
        model.subgraphs.append(self)

    def tensor(self, name="", dtype="float32", shape=(), scale=None, zero=0, fields=()):
        table = {0: np.int32(list(map(abs, shape))), 1: np.int8(TYPES[dtype]), 3: name, 7: np.int32(list(shape))}
        if scale is not None:
            table[4] = {2: np.atleast_1d(np.float32(scale)), 3: np.full(np.size(scale), zero, np.int64)}
        self.tensors.append(table | dict(fields))
        return len(self.tensors) - 1

    def input(self, *arguments, **options):
        self.inputs.append(self.tensor(*arguments, **options))
        return self.inputs[-1]

    def output(self, *arguments, **options):
        self.outputs.append(self.tensor(*arguments, **options))
        return self.outputs[-1]

    def stored(self, name, data, dtype, shape, fields=(), **options):
        self.model.buffers.append({0: _bytes(data)})
        return self.tensor(name, dtype, shape, fields={2: len(self.model.buffers) - 1} | dict(fields), **options)

    def constant(self, array, name="", **options):
        return self.stored(name, array.tobytes(), array.dtype.name, array.shape, **options)

    def strings(self, *texts):
        ends = np.cumsum([4 * (len(texts) + 2), *map(len, texts)])
        return self.stored(
            "", struct.pack(f"<{len(ends) + 1}i", len(texts), *ends) + b"".join(texts), "string", [len(texts)]
        )

    def operator(self, op, inputs, outputs=(), *options, custom=None):
        """Returns its outputs, or its only one. The `options` are in the schema's order."""
        number, kind = OPERATORS.get(op, (_CUSTOM, 0))
        self.model.codes.append({0: np.int8(min(number, 127)), 1: op, 3: number})
        table = {0: len(self.model.codes) - 1, 1: np.int32(list(inputs)), 2: np.atleast_1d(np.int32(outputs))}
        table |= {3: np.uint8(kind), 4: dict(enumerate(options))} if options else {}
        if custom is not None:
            table[5] = _bytes(custom if isinstance(custom, bytes) else bytes(flexbuffers.Dumps(custom)))
        self.operators.append(table)
        return outputs


class Model:
    def __init__(self):
        self.subgraphs, self.codes, self.buffers, self.signatures = [], [], [{}], []
        self.main = Subgraph(self)

    def sign(self, key, subgraph, inputs, outputs):
        sides = ([{0: name, 1: tensor} for name, tensor in side.items()] for side in (inputs, outputs))
        self.signatures.append({**dict(enumerate(sides)), 2: key, 4: subgraph.index})

    def __bytes__(self):
        graphs = [{0: x.tensors, 1: np.int32(x.inputs), 2: np.int32(x.outputs), 3: x.operators} for x in self.subgraphs]
        builder = flatbuffers.Builder()
        builder.Finish(
            _written(builder, {0: 3, 1: self.codes, 2: graphs, 4: self.buffers, 7: self.signatures}), b"TFL3"
        )
        return bytes(builder.Output())

    def saved(self, folder):
        (folder / "model.tflite").write_bytes(bytes(self))
        return folder / "model.tflite"

    def loaded(self, folder, **options):
        return ngimport.load(self.saved(folder), **options)


def counter():
    """Doubles a variable, which starts at 1, until it reaches 10. It gives `x` times that, and then takes 13 off."""
    model = Model()
    main, start, test, step = model.main, Subgraph(model), Subgraph(model), Subgraph(model)

    def handle(graph):
        return graph.operator("VAR_HANDLE", [], graph.tensor("", "resource"), "", "total")

    start.operator("ASSIGN_VARIABLE", [handle(start), start.constant(np.float32(1))])
    variable, _ = test.input("", "resource"), test.input("x", shape=[-1, 3])
    total = test.operator("READ_VARIABLE", [variable], test.tensor())
    test.operator("LESS", [total, test.constant(np.float32(10))], test.output("", "bool"))
    step.outputs = variable, _ = [step.input("", "resource"), step.input("x", shape=[-1, 3])]
    total = step.operator("READ_VARIABLE", [variable], step.tensor())
    doubled = step.operator("ADD", [total, total], step.tensor())
    step.operator("ASSIGN_VARIABLE", [variable, doubled])
    x = main.input("x", shape=[-1, 3])
    main.operator("CALL_ONCE", [], [], start.index)
    variable, x = main.operator(
        "WHILE", [handle(main), x], [main.tensor("", "resource"), main.tensor()], test.index, step.index
    )
    total = main.operator("READ_VARIABLE", [variable], main.tensor())
    main.operator(
        "ASSIGN_VARIABLE", [variable, main.operator("ADD", [total, main.constant(np.float32(-13))], main.tensor())]
    )
    main.operator("MUL", [x, total], main.output("y"))
    return model
