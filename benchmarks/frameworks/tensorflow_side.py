"""Keras models, timed through the signature of the SavedModel that ngimport loads."""

import os

import harness
import keras
import tensorflow as tf


def served(build, x):
    def start(folder, threads):
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(1)
        keras.utils.set_random_seed(0)
        path = os.path.join(folder, "saved_model")
        build(keras.Input(x.shape[1:], name="x")).export(path, verbose=False)
        harness.hand_over(folder, {"x": x}, "saved_model")
        signature = tf.saved_model.load(path).signatures["serving_default"]
        return lambda: next(iter(signature(x=tf.constant(x)).values())).numpy()

    return start


def resnet50(x):
    return keras.applications.ResNet50(weights=None, input_tensor=x, classifier_activation=None)


def lstm(x):
    return keras.Model(x, keras.layers.LSTM(harness.UNITS, return_sequences=True)(x))


harness.main(
    "framework",
    resnet50=served(resnet50, harness.values(1, harness.SIDE, harness.SIDE, 3)),
    lstm=served(lstm, harness.values(1, harness.STEPS, harness.FEATURES)),
)
