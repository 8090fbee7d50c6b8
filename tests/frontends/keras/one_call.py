"""A .keras file whose model is one call of a layer or a function."""

import io
import json
import zipfile

import h5py
import numpy as np

import ngimport
from frontends.keras.config.layers import snake_case


def _input(name, array):
    dtype = "string" if array.dtype.kind in "OU" else array.dtype.name
    config = {"name": name, "batch_shape": [None, *array.shape[1:]], "dtype": dtype}
    return {"class_name": "InputLayer", "name": name, "config": config, "inbound_nodes": []}


def load(folder, kind, config, arguments, keywords=None, version="3.16.0", weights=None, vocabulary=None, results=1):
    """The model and its feeds. The arrays among the arguments are its inputs; `weights` is by dataset's path."""
    feeds = {}

    def written(given):
        if isinstance(given, np.ndarray):
            feeds[name := f"x{len(feeds)}"] = given
            return {"class_name": "__keras_tensor__", "config": {"keras_history": [name, 0, 0]}}
        if isinstance(given, dict):
            return {key: written(item) for key, item in given.items()}
        return [written(item) for item in given] if isinstance(given, list) else given

    if kind.startswith("tf."):
        kind, config = "TFOpLambda", {"function": kind[3:], "dtype": "float32"}
    module, kind = ("keras.src.ops.numpy", kind[4:]) if kind.startswith("ops.") else ("keras.layers", kind)
    layer = {"module": module, "class_name": kind, "name": "y", "config": config}
    layer["inbound_nodes"] = [written({"args": arguments, "kwargs": keywords or {}})]
    model = {
        "layers": [*(_input(*pair) for pair in feeds.items()), layer],
        "input_layers": [[name, 0, 0] for name in feeds],
        "output_layers": [["y", 0, index] for index in range(results)],
    }
    group, stored = f"layers/{snake_case(kind)}", io.BytesIO()
    with h5py.File(stored, "w") as file:
        file.create_group("vars")
        for path, array in (weights or {}).items():
            file[f"{group}/{path}"] = array
    with zipfile.ZipFile(folder / "model.keras", "w") as archive:
        archive.writestr("metadata.json", json.dumps({"keras_version": version}))
        archive.writestr("config.json", json.dumps({"class_name": "Functional", "config": model}))
        archive.writestr("model.weights.h5", stored.getvalue())
        if vocabulary is not None:
            archive.writestr(f"assets/{group}/vocabulary.txt", "\n".join(vocabulary))
    return ngimport.load(folder / "model.keras"), feeds


def run(*arguments, **options):
    model, feeds = load(*arguments, **options)
    results = list(model.run(feeds).values())
    return results if len(results) > 1 else results[0]
