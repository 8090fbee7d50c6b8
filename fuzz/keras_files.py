"""Damaging Keras's containers. Most of a file's bytes are weights or padding, so most changes go elsewhere."""

import io
import json
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from random import Random

import h5py
import numpy as np

from frontends.keras.recognition import is_hdf5, is_zip
from tests.frontends.keras import builders

_JUNK = [None, True, 0, -1, 3, 2**31, 2**70, 0.5, "", "x", [], {}, [[]], [None], ["x", 0, 0], {"class_name": "Dense"}]
# Of HDF5's and zip's own structures. The last is an object's header.
_MARKS = rb"\x89HDF|TREE|HEAP|SNOD|GCOL|PK[\x01-\x07]|\x01\0.\0\x01\0\0\0"
_Change = Callable[[bytes], bytes]


def is_container(data: bytes) -> bool:
    return is_hdf5(memoryview(data)) or is_zip(memoryview(data))


def damaged(data: bytes, random: Random, change_text: _Change) -> bytes:
    if random.random() < (0.35 if is_hdf5(memoryview(data)) else 0.08):
        return _scribbled(data, random)
    return (_hdf5 if is_hdf5(memoryview(data)) else _archive)(data, random, change_text)


def _scribbled(data: bytes, random: Random) -> bytes:
    marks = [each.start() for each in re.finditer(_MARKS, data)]
    changed = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 4, 16])):
        at = min(random.choice(marks) + random.randrange(random.choice([32, 256])), len(data) - 1)
        changed[at] = random.choice([0, 1, 255, random.randrange(256), changed[at] ^ 1 << random.randrange(8)])
    return bytes(changed)


def _config(text: bytes, random: Random, change_text: _Change) -> bytes:
    """A token is changed, or a value is dropped or replaced by one of any type."""
    if random.random() < 0.5:
        return change_text(text)
    places = [(config := [json.loads(text)], 0)]
    for holder, key in places:
        if isinstance(item := holder[key], dict | list) and not str(key).endswith("izer"):
            places += [(item, each) for each in (item if isinstance(item, dict) else range(len(item)))]
    (holder, key), (other, other_key) = random.choice(places[1:]), random.choice(places)
    if random.random() < 0.25:
        del holder[key]
    else:
        holder[key] = random.choice([*_JUNK, *[json.loads(json.dumps(other[other_key]))] * 8])
    return json.dumps(config[0]).encode()


def _hdf5(data: bytes, random: Random, change_text: _Change) -> bytes:
    with h5py.File(buffer := io.BytesIO(data), "r+") as file:
        names: list[str] = []
        file.visit(names.append)
        if "model_config" in file.attrs and random.random() < 0.75:
            text = file.attrs["model_config"]
            text = text if isinstance(text, bytes) else text.encode()
            file.attrs["model_config"] = _config(text, random, change_text).decode()
        elif isinstance(member := file[name := random.choice(names or ["/"])], h5py.Group):
            key = random.choice([*member.attrs, "layer_names", "weight_names", "keras_version"])
            member.attrs[key] = random.choice(["", "1.0", 7, names[:2], [name] * 3, np.zeros((2, 2))])
        else:
            shapes = [member.shape, member.shape[::-1], member.shape[1:], (*member.shape, 1), (0,), (1,), (2**20,) * 2]
            del file[name]
            file.create_dataset(name, random.choice(shapes), random.choice(["f4", "f4", "f8", "i1", "S3", "c8", "?"]))
    return buffer.getvalue()


def _archive(data: bytes, random: Random, change_text: _Change) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = random.choice([*members, "config.json", "config.json", "config.json"])
    if random.random() < 0.03:
        del members[name]
    elif name.endswith(".json"):
        members[name] = _config(members[name], random, change_text)
    else:
        members[name] = (
            damaged(members[name], random, change_text) if name.endswith(".h5") else change_text(members[name])
        )
    return builders.write_zip(
        io.BytesIO(), members, random.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
    ).getvalue()


def write(path: Path, container: str) -> None:
    """A small model for the input "x" of 3 features."""
    gru = builders.layer("GRU", "gru", np.ones((1, 6)), np.ones((2, 6)), np.ones(6), units=2)
    layers = [builders.input_layer(3), builders.layer("Reshape", "steps", target_shape=[3, 1]), gru]
    if container == "archive":
        builders.write_zip(
            path, builders.archive_members(builders.sequential(*layers), {"layers/gru/cell": gru.weights})
        )
    else:
        builders.write_h5(path, *layers, **({"compression": "gzip"} if container == "compressed" else {}))
