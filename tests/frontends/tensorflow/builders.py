"""TensorFlow's files, written in protobuf's text form and in bytes."""

import struct

import cramjam
import google_crc32c
import numpy as np

import ngimport
from frontends.tensorflow.schema import SCHEMA

TYPES = {"float32": "DT_FLOAT", "float64": "DT_DOUBLE", "int32": "DT_INT32", "int64": "DT_INT64", "bool": "DT_BOOL"}
TYPES["uint8"] = "DT_QUINT8"
FLOAT = np.dtype("float32")


class Raw(str):
    """An attribute's value, already in text form."""


def f32(values):
    return np.array(values, np.float32)


def i32(values):
    return np.array(values, np.int32)


def dims(shape):
    return " ".join(f"dim {{ size: {-1 if length is None else length} }}" for length in shape)


def tensor(array):
    if array.dtype.kind == "U":
        contents = "dtype: DT_STRING " + " ".join(f'string_val: "{text}"' for text in array.flat)
    else:
        octal = "".join(f"\\{byte:03o}" for byte in array.tobytes())
        contents = f'dtype: {TYPES[array.dtype.name]} tensor_content: "{octal}"'
    return f"{contents} tensor_shape {{ {dims(array.shape)} }}"


def attribute(value):
    match value:
        case Raw():
            return value
        case str():
            return f's: "{value}"'
        case bool():
            return f"b: {str(value).lower()}"
        case int() | float():
            return f"{type(value).__name__[0]}: {value}"
        case np.dtype():
            return f"type: {TYPES[value.name]}"
        case tuple():
            return f"shape {{ {dims(value)} }}"
        case list():
            return f"list {{ {' '.join(map(attribute, value))} }}"
    return f"tensor {{ {tensor(value)} }}"


def node(name, op, *inputs, **attributes):
    fields = [f'name: "{name}" op: "{op}"', *(f'input: "{each}"' for each in inputs)]
    fields += [f'attr {{ key: "{key}" value {{ {attribute(value)} }} }}' for key, value in attributes.items()]
    return f"node {{ {' '.join(fields)} }}\n"


def const(name, value):
    return node(name, "Const", value=np.asarray(value))


def placeholder(name, shape=None, dtype=FLOAT):
    return node(name, "Placeholder", dtype=dtype, **({} if shape is None else {"shape": tuple(shape)}))


def variable(name, shape, op="VariableV2"):
    return node(name, op, dtype=FLOAT, shape=tuple(shape))


def call(name, callee, *inputs):
    return node(name, "StatefulPartitionedCall", *inputs, f=reference(callee))


def function(name, arguments, body, **results):
    signature = [f'input_arg {{ name: "{each}" }}' for each in arguments]
    signature += [f'output_arg {{ name: "{each}" }}' for each in results]
    returns = " ".join(f'ret {{ key: "{key}" value: "{value}" }}' for key, value in results.items())
    nodes = body.replace("node {", "node_def {")
    return f'function {{ signature {{ name: "{name}" {" ".join(signature)} }} {nodes} {returns} }}'


def library(*functions):
    return f"library {{ {' '.join(functions)} }}"


def saver(keys, pieces=None):
    """The restoring half of a TensorFlow 1 saver, for a map from variables to keys."""
    nodes = const("save/Const", "model") + const("save/keys", list(keys.values()))
    nodes += const("save/pieces", pieces or [""] * len(keys))
    nodes += node("save/RestoreV2", "RestoreV2", "save/Const", "save/keys", "save/pieces")
    nodes += "".join(node(f"save/Assign_{i}", "Assign", name, f"save/RestoreV2:{i}") for i, name in enumerate(keys))
    return nodes + node("save/restore_all", "NoOp", *(f"^save/Assign_{i}" for i in range(len(keys))))


def meta_graph(graph, rest="", restore="save/restore_all", tags=("serve",)):
    info = " ".join(f'tags: "{tag}"' for tag in tags)
    return f'meta_info_def {{ {info} }} graph_def {{ {graph} }} saver_def {{ restore_op_name: "{restore}" }} {rest}'


def signature(name, inputs, outputs, rest=""):
    entries = [
        f'{side} {{ key: "{key}" value {{ name: "{tensor}" dtype: DT_FLOAT }} }}'
        for side, names in (("inputs", inputs), ("outputs", outputs))
        for key, tensor in names.items()
    ]
    return f'signature_def {{ key: "{name}" value {{ {" ".join(entries)} {rest} }} }}'


def binary(message, text):
    return SCHEMA.parse_text(message, text.encode()).SerializeToString()


def write(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def write_saved_model(folder, *meta_graphs, **variables):
    text = "saved_model_schema_version: 1 " + " ".join(f"meta_graphs {{ {each} }}" for each in meta_graphs)
    write(folder / "saved_model.pb", binary("SavedModel", text))
    if variables:
        write_checkpoint(folder / "variables" / "variables", variables)
    return folder


def masked_crc(data):
    return masked(google_crc32c.value(data))


def masked(crc):
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) % 2**32


def varints(*numbers):
    encoded = bytearray()
    for number in numbers:
        while number > 127:
            encoded.append(number & 127 | 128)
            number >>= 7
        encoded.append(number)
    return bytes(encoded)


def table(entries, snappy):
    data = bytearray()

    def add_block(items):
        block = b"".join(varints(0, len(key), len(value)) + key + value for key, value in items) + struct.pack(
            "<2I", 0, 1
        )
        stored = bytes(cramjam.snappy.compress_raw(block)) + b"\1" if snappy else block + b"\0"
        handle = varints(len(data), len(stored) - 1)
        data.extend(stored + struct.pack("<I", masked_crc(stored)))
        return handle

    index = [(key, add_block([(key, value)])) for key, value in sorted(entries.items())]
    footer = add_block([]) + add_block(index)
    return bytes(data) + footer.ljust(40, b"\0") + bytes.fromhex("57fb808b247547db")


def write_checkpoint(prefix, arrays, shards=1, snappy=False):
    entries, contents = {b"": binary("BundleHeaderProto", f"num_shards: {shards}")}, [b""] * shards
    for i, (key, array) in enumerate(arrays.items()):
        shard, data = i % shards, array.tobytes()
        place = f"shard_id: {shard} offset: {len(contents[shard])} size: {len(data)} crc32c: {masked_crc(data)}"
        entry = f"dtype: {TYPES[array.dtype.name]} shape {{ {dims(array.shape)} }} {place}"
        entries[key.encode()] = binary("BundleEntryProto", entry)
        contents[shard] += data
    write(prefix.with_name(f"{prefix.name}.index"), table(entries, snappy))
    for shard, data in enumerate(contents):
        write(prefix.with_name(f"{prefix.name}.data-{shard:05d}-of-{shards:05d}"), data)
    return prefix


def load_graph(folder, graph, **options):
    return ngimport.load(write(folder / "graph.pbtxt", graph), **options)


def reference(name):
    return Raw(f'func {{ name: "{name}" }}')


def cond(name, flag, x, then, otherwise):
    """`tf.cond` in TensorFlow 1. The branches are nodes that read NAME/Switch and end in NAME/then and NAME/else."""
    merge = node(f"{name}/Merge", "Merge", f"{name}/else", f"{name}/then")
    return node(f"{name}/Switch", "Switch", x, flag) + then + otherwise + merge


def enter(name, loop, x):
    return node(name, "Enter", x, frame_name=loop, is_constant=True)


def loop(name, condition, **carried):
    """`tf.while_loop` in TensorFlow 1, from each value's first and next tensors.

    The condition reads NAME/VALUE/Merge, the body NAME/VALUE, and what follows NAME/VALUE/Exit.
    """
    graph = node(f"{name}/LoopCond", "LoopCond", condition)
    for value, (first, *later) in carried.items():
        at = f"{name}/{value}"
        graph += node(f"{at}/Enter", "Enter", first, frame_name=name) + node(f"{at}/Next", "NextIteration", *later)
        graph += node(f"{at}/Merge", "Merge", f"{at}/Enter", f"{at}/Next")
        graph += node(f"{at}/Switch", "Switch", f"{at}/Merge", f"{name}/LoopCond")
        graph += node(at, "Identity", f"{at}/Switch:1") + node(f"{at}/Exit", "Exit", f"{at}/Switch")
    return graph


def counted_loop(name, count, *waits_for, **carried):
    """A loop whose value `i` counts from 0 to `count`, each step waiting for the nodes in `waits_for`."""
    graph = node(f"{name}/zero", "ZerosLike", count) + enter(f"{name}/count", name, count)
    graph += node(f"{name}/less", "Less", f"{name}/i/Merge", f"{name}/count")
    graph += node(f"{name}/one", "OnesLike", f"{name}/i") + node(f"{name}/add", "Add", f"{name}/i", f"{name}/one")
    return graph + loop(name, f"{name}/less", i=(f"{name}/zero", f"{name}/add", *waits_for), **carried)
