"""Caffe2's files, written byte by byte so that no test rests on the schema that it checks."""

import struct

import numpy as np
import pytest

import ngimport


def varint(number):
    number, data = number % 2**64, b""
    while number >= 0x80:
        number, data = number >> 7, data + bytes([number & 0x7F | 0x80])
    return data + bytes([number])


def field(number, value):
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def fields(number, values):
    return b"".join(field(number, value) for value in values)


class Net(bytes):
    pass


def argument(name, value):
    if isinstance(value, list):
        body = b"".join(field({float: 5, int: 6, str: 7, bytes: 7}[type(item)], item) for item in value)
    else:
        body = field({float: 2, int: 3, str: 4, bytes: 4, Net: 8}[type(value)], value)
    return field(1, name) + body


def op(kind, inputs, outputs, engine="", **arguments):
    """Blob names are given apart by spaces."""
    listed = fields(5, (argument(name, value) for name, value in arguments.items()))
    return fields(1, inputs.split()) + fields(2, outputs.split()) + field(4, kind) + listed + field(7, engine)


def fill(name, values):
    array = np.asarray(values, np.float32)
    return op("GivenTensorFill", "", name, shape=list(array.shape), values=array.ravel().tolist())


def net(*operators, inputs="", outputs=""):
    return Net(field(1, "net") + fields(2, operators) + fields(7, inputs.split()) + fields(8, outputs.split()))


def record(key, value):
    return struct.pack("<ii", len(key), len(value)) + key.encode() + value


def tensor_record(name, dims, data_type, data, chunk=0, segment=None):
    """`data` is the TensorProto's field of elements, already encoded."""
    tensor = fields(1, dims) + field(2, data_type) + data
    if segment:
        tensor += field(11, field(1, segment[0]) + field(2, segment[1]))
    return record(f"{name}#%{chunk}", field(1, name) + field(2, "Tensor") + field(3, tensor))


def packed_floats(values):
    return field(3, np.asarray(values, "<f4").tobytes())


def predictor_record(predict, inputs, outputs, parameters):
    lists = {"INPUTS_BLOB_TYPE": inputs, "OUTPUTS_BLOB_TYPE": outputs, "PARAMETERS_BLOB_TYPE": parameters}
    nets = {
        "PREDICT_NET_TYPE": predict,
        "GLOBAL_INIT_NET_TYPE": net(op("Load", "!!PREDICTOR_DBREADER", parameters)),
        "PREDICT_INIT_NET_TYPE": net(*(op("ConstantFill", "", blob, shape=[4, 2]) for blob in (inputs, outputs))),
    }
    meta = fields(1, (field(1, key) + fields(2, names.split()) for key, names in lists.items()))
    meta += fields(2, (field(1, key) + field(2, value) for key, value in nets.items()))
    return record("!!META_NET_DEF", field(1, "!!META_NET_DEF") + field(2, "std::string") + field(4, meta))


def write(folder, name, data):
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder / name


def load(folder, predict, init=None, **options):
    weights = init and write(folder, "init_net.pb", init)
    return ngimport.load(write(folder, "predict_net.pb", predict), weights=weights, **options)


def ramp(*shape):
    """-2, 1, 4, 0, 3, -1, 2, and round again."""
    return (np.arange(np.prod(shape), dtype=np.float32) * 3 % 7 - 2).reshape(shape)


def case(kind, *inputs, gives, **arguments):
    return pytest.param(kind, inputs, arguments, gives, id=kind)


def run_operator(folder, kind, *arrays, outputs=1, **arguments):
    """The results of one operator on fed arrays."""
    feeds = {f"x{i}": np.asarray(array) for i, array in enumerate(arrays)}
    names = " ".join(f"y{i}" for i in range(outputs))
    results = load(folder, net(op(kind, " ".join(feeds), names, **arguments), outputs=names)).run(feeds)
    return list(results.values())


def check_results(folder, kind, inputs, arguments, expected, atol=1e-5):
    results = run_operator(folder, kind, *inputs, outputs=len(expected), **arguments)
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-5, atol=atol, strict=True)


def check_refusal(folder, kind, inputs, arguments, message):
    with pytest.raises(ngimport.Error, match=rf"node 'y0' \({kind}\): .*{message}"):
        run_operator(folder, kind, *inputs, **arguments)
