"""Keras models, timed in `predict_on_batch` after loading the .keras file that ngimport loads."""

import os

import harness
import keras
import tensorflow as tf


def saved(build, x):
    def start(folder, threads):
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(1)
        keras.utils.set_random_seed(0)
        path = os.path.join(folder, "model.keras")
        build(keras.Input(x.shape[1:], name="x")).save(path)
        harness.hand_over(folder, {"x": x}, "model.keras")
        model = keras.models.load_model(path)
        return lambda: model.predict_on_batch(x)

    return start


def resnet50(x):
    return keras.applications.ResNet50(weights=None, input_tensor=x, classifier_activation=None)


def lstm(x):
    return keras.Model(x, keras.layers.LSTM(harness.UNITS, return_sequences=True)(x))


harness.main(
    "framework",
    resnet50=saved(resnet50, harness.values(1, harness.SIDE, harness.SIDE, 3)),
    lstm=saved(lstm, harness.values(1, harness.STEPS, harness.FEATURES)),
)
