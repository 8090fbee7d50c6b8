"""Keras models converted to TensorFlow Lite, timed in LiteRT with its default delegate, XNNPACK."""

import os

import harness
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter


def interpreted(build, x):
    def start(folder, threads):
        path = os.path.join(folder, "model.tflite")
        if not os.path.exists(path):
            tf.keras.utils.set_random_seed(0)
            network = build(tf.keras.Input(x.shape[1:], batch_size=len(x)))
            with open(path, "wb") as file:
                file.write(tf.lite.TFLiteConverter.from_keras_model(network).convert())
        interpreter = Interpreter(path, num_threads=threads)
        interpreter.allocate_tensors()
        (given,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
        harness.hand_over(folder, {given["name"]: x}, "model.tflite")

        def run():
            interpreter.set_tensor(given["index"], x)
            interpreter.invoke()
            return interpreter.get_tensor(result["index"])

        return run

    return start


def resnet50(x):
    return tf.keras.applications.ResNet50(weights=None, input_tensor=x, classifier_activation=None)


def lstm(x):
    """Both sides carry its state from call to call, and their first calls are compared."""
    return tf.keras.Model(x, tf.keras.layers.LSTM(harness.UNITS, return_sequences=True)(x))


harness.main(
    "framework",
    resnet50=interpreted(resnet50, harness.values(1, harness.SIDE, harness.SIDE, 3)),
    lstm=interpreted(lstm, harness.values(1, harness.STEPS, harness.FEATURES)),
)
