"""Train the digits CNN in Keras, and convert it to TensorFlow Lite, in floats and in int8.

    PYTHON models/tflite/train.py DIGITS.npz

It needs TensorFlow 2.15, and writes digits.tflite, digits_int8.tflite, samples.npz and accuracy.json beside itself.
"""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

FOLDER = Path(__file__).parent
EPOCHS = 30
BATCH = 32
CALIBRATION_IMAGES = 200


def build():
    layers = tf.keras.layers
    return tf.keras.Sequential(
        [
            tf.keras.Input((8, 8, 1)),
            layers.Conv2D(16, 3, padding="same", use_bias=False),
            layers.BatchNormalization(momentum=0.9),
            layers.ReLU(),
            layers.MaxPooling2D(2),
            layers.Conv2D(32, 3, padding="same", activation="relu"),
            layers.AveragePooling2D(2),
            layers.Flatten(),
            layers.Dense(10, activation="softmax"),
        ]
    )


def converted(network, calibration=None):
    """From a bare function, whose input keeps its plain name."""
    function = tf.function(network).get_concrete_function(tf.TensorSpec((None, 8, 8, 1), name="image"))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
    if calibration is not None:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([image[None]] for image in calibration)
    return converter.convert()


def accuracy(model, images, labels):
    interpreter = tf.lite.Interpreter(model_content=model)
    (image,), (probabilities,) = interpreter.get_input_details(), interpreter.get_output_details()
    interpreter.resize_tensor_input(image["index"], images.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(image["index"], images)
    interpreter.invoke()
    return float(np.mean(interpreter.get_tensor(probabilities["index"]).argmax(1) == labels))


def main(digits_path):
    tf.keras.utils.set_random_seed(0)
    digits = np.load(digits_path)
    train_images, test_images = digits["train_images"][..., None], digits["test_images"][..., None]
    network = build()
    network.compile(tf.keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy")
    network.fit(train_images, digits["train_labels"], batch_size=BATCH, epochs=EPOCHS, verbose=0)

    report = {"framework": "TensorFlow Lite", "version": tf.__version__}
    for suffix, calibration in (("", None), ("_int8", train_images[:CALIBRATION_IMAGES])):
        model = converted(network, calibration)
        (FOLDER / f"digits{suffix}.tflite").write_bytes(model)
        report[f"test_accuracy{suffix}"] = accuracy(model, test_images, digits["test_labels"])
    np.savez(FOLDER / "samples.npz", image=test_images[:16])
    (FOLDER / "accuracy.json").write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
