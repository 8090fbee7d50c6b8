"""Train the digits CNN in Keras, and save it whole.

    PYTHON models/keras/train.py DIGITS.npz

It needs Keras 3, and writes digits.keras, samples.npz and accuracy.json beside itself.
"""

import json
import sys
from pathlib import Path

import keras
import numpy as np
from keras import layers

FOLDER = Path(__file__).parent
EPOCHS = 30
BATCH = 32


def build():
    return keras.Sequential(
        [
            keras.Input((8, 8, 1), name="image"),
            layers.Conv2D(16, 3, padding="same", use_bias=False, name="conv1"),
            layers.BatchNormalization(momentum=0.9, name="norm"),
            layers.ReLU(name="relu"),
            layers.MaxPooling2D(2, name="pool1"),
            layers.Conv2D(32, 3, padding="same", activation="relu", name="conv2"),
            layers.AveragePooling2D(2, name="pool2"),
            layers.Flatten(name="features"),
            layers.Dense(10, activation="softmax", name="probabilities"),
        ],
        name="digits",
    )


def main(digits_path):
    keras.utils.set_random_seed(1)
    digits = np.load(digits_path)
    train_images, test_images = digits["train_images"][..., None], digits["test_images"][..., None]
    network = build()
    network.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy", metrics=["accuracy"])
    network.fit(train_images, digits["train_labels"], batch_size=BATCH, epochs=EPOCHS, verbose=0)
    _, accuracy = network.evaluate(test_images, digits["test_labels"], verbose=0)

    # A fresh copy leaves the optimiser's state out of the file.
    classifier = build()
    classifier.set_weights(network.get_weights())
    classifier.save(FOLDER / "digits.keras")
    np.savez(FOLDER / "samples.npz", image=test_images[:16])
    report = {"framework": "Keras", "version": keras.__version__, "test_accuracy": accuracy}
    (FOLDER / "accuracy.json").write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
