"""Save the models of `keras.applications` with seeded weights. It runs under Keras's Python, for `run.py`.

It prints a line of JSON for each model, and waits for a line on its input before it makes the next.
"""

import argparse
import importlib
import importlib.util
import inspect
import json
import re
import sys
from pathlib import Path

import numpy as np

keras = importlib.import_module("tf_keras" if importlib.util.find_spec("tf_keras") else "keras")

SMALLEST = {"InceptionResNetV2": 75, "InceptionV3": 75, "Xception": 71}
FILES = ("model.h5", "model.keras")


def drawn(random, weight):
    """A kernel keeps the size of its input, and any other weight lies near its neutral value."""
    shape = tuple(weight.shape)
    spread = (random.random(shape, np.float32) - np.float32(0.5)) * np.float32(12**0.5)
    if len(shape) > 1:
        return spread / np.float32(np.prod(shape[:-1]) ** 0.5)
    is_factor = not re.search("bias|beta|mean", weight.name.rpartition("/")[2])
    return is_factor + 0.1 * spread


def size_of(x):
    return np.sqrt(np.mean(np.square(x)))


def seed_and_run(model, images, random):
    """Each kernel is scaled to the input that it meets, so that no depth lets the activations fade or grow."""

    # Stochastic depth marks EfficientNet's residual branches. At full strength they make its deeper models so chaotic
    # that Keras's own result moves by 1e-4 when the last bit of the input does.
    branch_ends = [layer.input._keras_history[0] for layer in model.layers if getattr(layer, "noise_shape", None)]

    def seeding(layer, call):
        def seeded(x, *arguments, **keywords):
            for weight in (each for each in layer.weights if "float" in str(each.dtype)):
                values = drawn(random, weight) * (0.25 if layer in branch_ends and "gamma" in weight.name else 1)
                if values.ndim > 1 and layer.activation is keras.activations.linear:
                    weight.assign(values)
                    values /= size_of(call(x))
                elif values.ndim > 1:
                    values /= size_of(x)
                weight.assign(values)
            getattr(layer, "finalize_state", lambda: None)()
            return call(x, *arguments, **keywords)

        return seeded

    layers = [layer for layer in model._flatten_layers() if layer.weights and not hasattr(layer, "layers")]
    for layer in layers:
        layer.call = seeding(layer, layer.call)
    probabilities = np.asarray(model(images, training=False))
    for layer in layers:
        del layer.call
    return probabilities


def failure(action, *arguments, **keywords):
    try:
        action(*arguments, **keywords)
    except Exception as error:
        return " ".join(str(error).split())[:120]
    return None


def write(name, folder, reloads):
    keras.backend.clear_session()
    side, random = SMALLEST.get(name, 32), np.random.default_rng(0)
    model = getattr(keras.applications, name)(weights=None, input_shape=(side, side, 3), classes=10)
    # One is dark and one bright, since noise alone would pool to the same features.
    images = random.uniform(0, 127, (2, side, side, 3)).astype(np.float32) + np.float32([0, 128]).reshape(2, 1, 1, 1)
    np.savez(folder / "arrays.npz", images=images, probabilities=seed_and_run(model, images, random))
    notes = {}
    for file in FILES:
        if error := failure(model.save, str(folder / file)):
            notes[file] = f"Keras cannot save it: {error}"
        elif reloads and (error := failure(keras.models.load_model, str(folder / file), compile=False)):
            notes[file] = f"Keras cannot load it: {error}"
    return {"name": name, "files": {file: notes.get(file) for file in FILES}}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--reload", action="store_true")
    args = parser.parse_args()
    # Every kernel is drawn here anyway, and Keras's own draws would take a good part of the time.
    keras.initializers.VarianceScaling.__call__ = lambda self, shape, dtype=None, **_: np.ones(shape, np.float32)
    for name in args.names or dict(inspect.getmembers(keras.applications, inspect.isfunction)):
        print(json.dumps(write(name, args.folder, args.reload)), flush=True)
        sys.stdin.readline()


if __name__ == "__main__":
    main()
