"""One random Keras model in one of its containers, with the results of the Keras that built it."""

import zipfile
from importlib import import_module

import numpy as np
from drawing import IS_MULTI_BACKEND, VERSION, Draw, keras, recorder

FAILURES = (ValueError, TypeError, IndexError, NotImplementedError, RuntimeError, AssertionError)
if keras.backend.backend() == "tensorflow":
    FAILURES += (import_module("tensorflow").errors.OpError,)
# A layer or an option that this version lacks shows as an AttributeError or a TypeError.
REJECTIONS = (*FAILURES, AttributeError)
SECONDS = 120
OWN_CONTAINERS = {"h5", "json"} | (
    {"keras", "folder"} if VERSION >= (2, 13) else {"yaml"} if IS_MULTI_BACKEND else set()
)


def draw_weights(model, draw):
    kept = {id(weight) for layer in draw.kept for weight in layer.weights}
    pairs = []
    for weight in model.weights:
        old = np.asarray(weight.numpy() if VERSION >= (3,) else keras.backend.get_value(weight))
        if id(weight) not in kept and old.dtype.kind == "f":
            new = draw.normal(old.shape) / np.sqrt(max(np.prod(old.shape[:-1]), 2))
            is_spread = any(word in str(weight.name) for word in ("variance", "std"))
            pairs.append((weight, (np.abs(new) + 0.1 if is_spread else new).astype(old.dtype)))
    if VERSION < (3,):
        keras.backend.batch_set_value(pairs)
    for weight, new in pairs if VERSION >= (3,) else ():
        weight.assign(new)


def save(model, container, folder):
    """Returns the case's entries that say what to load."""
    if container in ("json", "yaml"):
        name, weights = "model." + container, "saved.weights.h5" if VERSION >= (3,) else "saved.h5"
        (folder / name).write_text(model.to_json() if container == "json" else model.to_yaml())
        model.save_weights(str(folder / weights))
        return {"model": name, "weights": weights}
    path = folder / ("model.h5" if container == "h5" else "model.keras")
    model.save(str(path))
    if container != "folder":
        return {"model": path.name}
    with zipfile.ZipFile(str(path)) as archive:
        archive.extractall(str(folder / "model"))
    path.unlink()
    return {"model": "model"}


def write_case(folder, family, seed, hardship):
    if keras.backend.backend() == "tensorflow":
        # Keras 3 would collect all garbage, which takes longer than a case does.
        keras.backend.clear_session(**{"free_memory": False} if VERSION >= (3,) else {})
    draw = Draw(seed, hardship)
    built = family(draw)
    model = built if hasattr(built, "layers") else keras.models.Model(draw.inputs, built, name="whole")
    draw_weights(model, draw)
    container = draw.choice(sorted(draw.containers & OWN_CONTAINERS))
    # Saved first, since a run may change its state.
    case = save(model, container, folder)
    inputs = [x._keras_history[0].name for x in model.inputs]
    # Early releases leave a Sequential's input layer out of the file, and name another when they load it.
    if isinstance(model, keras.models.Sequential) and '"%s"' % inputs[0] not in model.to_json():
        inputs = [model.layers[0].name + "_input"]
    outputs = recorder.output_names(model, recorder.named_tensors(keras, model, False))

    def compute(feeds):
        for layer in recorder.all_layers(model):
            if hasattr(layer, "states") and layer.stateful:
                layer.reset_states()
        return dict(zip(outputs, recorder.predict(keras, model, [feeds[name] for name in inputs])))

    feeds, results = hardship.run(compute, dict(zip(inputs, draw.feeds.values())), FAILURES)
    np.savez(str(folder / "inputs.npz"), **dict(recorder.entry(*pair) for pair in feeds.items()))
    np.savez(str(folder / "expected.npz"), **dict(recorder.entry(*pair) for pair in results.items()))
    return dict(case, covers=" ".join([family.__name__, container, *draw.notes]))
