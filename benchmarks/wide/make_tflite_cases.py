"""Add MobileNetV2 to the wide benchmark as two TensorFlow Lite files, in float32 and in int8.

Usage: PYTHON make_tflite_cases.py DIR

PYTHON is the interpreter of `ngimport env create tflite`. The weights are seeded, and the expected values are those of
LiteRT's reference kernels.
"""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType

PICTURES = np.random.default_rng(0).normal(size=(8, 224, 224, 3)).astype(np.float32)


def network() -> tf.keras.Model:
    tf.keras.utils.set_random_seed(0)
    pixels = tf.keras.Input(PICTURES.shape[1:], batch_size=1, name="pixels")
    model = tf.keras.applications.MobileNetV2(weights=None, input_tensor=pixels)
    # With the initial statistics, the activations would fade to nothing.
    for layer in model.layers:
        if isinstance(layer, tf.keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(PICTURES[:1], training=True)
    return model


def converted(model: tf.keras.Model, in_integers: bool) -> bytes:
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if in_integers:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([picture[None]] for picture in PICTURES)
    return converter.convert()


def write(folder: Path, contents: bytes) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.tflite").write_bytes(contents)
    interpreter = Interpreter(model_content=contents, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    np.savez(folder / "inputs.npz", pixels=PICTURES[:1])
    (result,), (details,) = (
        interpreter.get_signature_runner()(pixels=PICTURES[:1]).values(),
        interpreter.get_output_details(),
    )
    np.savez(folder / "expected.npz", **{details["name"]: result})
    (folder / "case.json").write_text(json.dumps({"model": "model.tflite", "tier": "full"}) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    mobilenet = network()
    for name, in_integers in (("mobilenet_v2", False), ("mobilenet_v2_int8", True)):
        write(Path(sys.argv[1], "tflite", name), converted(mobilenet, in_integers))
