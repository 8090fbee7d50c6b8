"""Train the digits CNN in Keras, and export it as a SavedModel.

    PYTHON models/tensorflow/train.py DIGITS.npz

It needs TensorFlow 2 with Keras 3, and writes digits/, samples.npz and accuracy.json beside itself.
"""

import json
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers

FOLDER = Path(__file__).parent
EPOCHS = 30
BATCH = 32


def build():
    return keras.Sequential(
        [
            keras.Input((8, 8, 1), name="image"),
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


def export(network):
    archive = keras.export.ExportArchive()
    archive.track(network)
    archive.add_endpoint(
        "serving_default",
        lambda image: {"probabilities": network(image, training=False)},
        input_signature=[tf.TensorSpec((None, 8, 8, 1), tf.float32, name="image")],
    )
    archive.write_out(str(FOLDER / "digits"), verbose=False)


def main(digits_path):
    keras.utils.set_random_seed(0)
    digits = np.load(digits_path)
    train_images, test_images = digits["train_images"][..., None], digits["test_images"][..., None]
    network = build()
    network.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy", metrics=["accuracy"])
    network.fit(train_images, digits["train_labels"], batch_size=BATCH, epochs=EPOCHS, verbose=0)
    _, accuracy = network.evaluate(test_images, digits["test_labels"], verbose=0)

    # A fresh copy leaves the optimiser's state out of the files.
    classifier = build()
    classifier.set_weights(network.get_weights())
    export(classifier)
    np.savez(FOLDER / "samples.npz", image=test_images[:16])
    report = {"framework": "TensorFlow", "version": tf.__version__, "test_accuracy": accuracy}
    (FOLDER / "accuracy.json").write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
