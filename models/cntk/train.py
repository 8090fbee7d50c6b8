"""Train the digits network in CNTK, and write it beside this file: `python train.py DIGITS.npz`."""

import json
import os
import sys

import cntk as C
import numpy as np
from cntk import layers

HERE = os.path.dirname(os.path.abspath(__file__))
EPOCHS, BATCH_SIZE, CLASSES = 30, 32, 10


def network():
    return layers.Sequential(
        [
            layers.Convolution2D((3, 3), 16, pad=True, bias=False, name="conv1"),
            layers.BatchNormalization(map_rank=1, normalization_time_constant=512, name="norm1"),
            layers.Activation(C.relu, name="relu1"),
            layers.MaxPooling((2, 2), strides=2, name="pool1"),
            layers.Convolution2D((3, 3), 32, activation=C.relu, pad=True, name="conv2"),
            layers.AveragePooling((2, 2), strides=2, name="pool2"),
            layers.Dense(CLASSES, name="logits"),
        ]
    )


def main(digits_path):
    digits = np.load(digits_path)
    train_images, test_images = digits["train_images"][:, None], digits["test_images"][:, None]
    one_hot_labels = np.eye(CLASSES, dtype=np.float32)[digits["train_labels"]]

    C.cntk_py.set_fixed_random_seed(1)
    image, label = C.input_variable((1, 8, 8), name="image"), C.input_variable(CLASSES, name="label")
    logits = network()(image)
    rate = C.learning_parameter_schedule(0.04)
    learner = C.adam(logits.parameters, rate, C.momentum_schedule(0.9), variance_momentum=C.momentum_schedule(0.999))
    trainer = C.Trainer(logits, C.cross_entropy_with_softmax(logits, label), [learner])
    shuffler = np.random.RandomState(0)
    for _ in range(EPOCHS):
        order = shuffler.permutation(len(train_images))
        for batch in np.array_split(order, len(order) // BATCH_SIZE):
            trainer.train_minibatch({image: train_images[batch], label: one_hot_labels[batch]})

    model = C.softmax(logits, name="probabilities")
    model.save(os.path.join(HERE, "digits.model"))
    np.savez_compressed(os.path.join(HERE, "samples.npz"), image=test_images[:16])
    accuracy = float(np.mean(model.eval({image: test_images}).argmax(1) == digits["test_labels"]))
    with open(os.path.join(HERE, "accuracy.json"), "w") as file:
        json.dump({"framework": "CNTK", "version": C.__version__, "test_accuracy": accuracy}, file, indent=2)
        file.write("\n")


if __name__ == "__main__":
    main(sys.argv[1])
