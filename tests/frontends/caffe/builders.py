"""Small Caffe files, written by hand."""

import numpy as np

import ngimport
from tests.frontends.caffe2.builders import field, fields, varint


def inputs(**shapes):
    return "".join(f'input: "{name}" input_shape {{ dim: {list(shape)} }}\n' for name, shape in shapes.items())


def layer(name, type, bottoms, settings="", tops=None):
    wires = [f'bottom: "{blob}"' for blob in bottoms.split()] + [f'top: "{blob}"' for blob in (tops or name).split()]
    return f'layer {{ name: "{name}" type: "{type}" {" ".join(wires)} {settings} }}\n'


def blob(values):
    array = np.asarray(values, "<f4")
    return field(7, field(1, b"".join(map(varint, array.shape)))) + field(5, array.tobytes())


def old_blob(values):
    array = np.asarray(values, "<f4")
    return b"".join(map(field, range(1, 5), (1, 1, 1, 1, *array.shape)[-4:])) + field(5, array.tobytes())


def saved_layer(name, type, bottoms="", tops="", blobs=(), settings=b""):
    wires = fields(3, bottoms.split()) + fields(4, tops.split())
    return field(100, field(1, name) + field(2, type) + wires + fields(7, blobs) + settings)


def caffemodel(**weights):
    return b"".join(saved_layer(name, "Layer", blobs=map(blob, arrays)) for name, arrays in weights.items())


def write(folder, name, data):
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder / name


def load(folder, text, weights=None, **options):
    stored = weights and write(folder, "weights.caffemodel", caffemodel(**weights))
    return ngimport.load(write(folder, "deploy.prototxt", text), weights=stored, **options)


def run_layer(folder, type, arrays, settings="", blobs=(), tops="y", **options):
    feeds = {f"x{place}": np.float32(array) for place, array in enumerate(arrays)}
    text = inputs(**{name: x.shape for name, x in feeds.items()}) + layer("y", type, " ".join(feeds), settings, tops)
    return list(load(folder, text, {"y": blobs} if blobs else None, **options).run(feeds).values())
