"""Keras's files, written with h5py alone."""

import io
import json
import zipfile
from typing import NamedTuple

import h5py
import numpy as np


class Layer(NamedTuple):
    class_name: str
    config: dict
    weights: list

    def entry(self, **around) -> dict:
        return {"class_name": self.class_name, "config": self.config, **around}


def layer(class_name: str, name: str, *weights, **config) -> Layer:
    return Layer(class_name, {"name": name, "trainable": True, **config}, [np.float32(each) for each in weights])


def dense(name: str, kernel, bias=None, **config) -> Layer:
    weights = [kernel] if bias is None else [kernel, bias]
    return layer("Dense", name, *weights, units=np.shape(kernel)[1], use_bias=bias is not None, **config)


def input_layer(*item, name="x", batch=None, dtype="float32") -> Layer:
    return Layer("InputLayer", {"name": name, "batch_input_shape": [batch, *item], "dtype": dtype}, [])


def sequential(*layers: Layer, name="model") -> dict:
    return {"class_name": "Sequential", "config": {"name": name, "layers": [each.entry() for each in layers]}}


def functional(calls: list[tuple[Layer, list[list[str]]]], inputs: list[str], outputs: list[list]) -> dict:
    """Each layer with its calls, and each call with the layers whose first result it takes."""
    entries = [
        each.entry(name=each.config["name"], inbound_nodes=[[[name, 0, 0, {}] for name in call] for call in own])
        for each, own in calls
    ]
    config = {"layers": entries, "input_layers": [[name, 0, 0] for name in inputs], "output_layers": outputs}
    return {"class_name": "Functional", "config": config}


def listed_weights(group: h5py.Group, layers, suffix=":0", **storage) -> None:
    group.attrs["layer_names"] = [each.config["name"].encode() for each in layers]
    for each in layers:
        own, names = group.create_group(each.config["name"]), [f"w{i}{suffix}" for i in range(len(each.weights))]
        own.attrs["weight_names"] = [name.encode() for name in names]
        for name, array in zip(names, each.weights, strict=True):
            own.create_dataset(name, data=array, **storage)


def write_h5(path, *layers: Layer, config=None, version="2.15.0", backend="tensorflow", **storage):
    with h5py.File(path, "w") as file:
        stated = {"model_config": json.dumps(config or sequential(*layers)), "keras_version": version}
        stated |= {"backend": backend} if version >= "2" else {}
        # The releases that run under TensorFlow 1 write bytes, and read nothing else.
        is_early = version.startswith(("1.", "2.0.", "2.1.", "2.2.", "2.3."))
        file.attrs.update({key: text.encode() if is_early else text for key, text in stated.items()})
        listed_weights(file.create_group("model_weights"), layers, ":0" * (backend == "tensorflow"), **storage)
    return path


def archive_members(config: dict, groups: dict[str, list], version="3.16.0") -> dict[str, bytes]:
    with h5py.File(weights := io.BytesIO(), "w") as file:
        for group, arrays in groups.items():
            file.create_group(f"{group}/vars").update({str(index): array for index, array in enumerate(arrays)})
    texts = {"metadata.json": {"keras_version": version}, "config.json": config}
    return {name: json.dumps(text).encode() for name, text in texts.items()} | {"model.weights.h5": weights.getvalue()}


def write_zip(path, members: dict[str, bytes], compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, compression)
    return path
