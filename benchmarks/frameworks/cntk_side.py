"""CNTK models from its layers library, timed through `eval`."""

import os

import cntk as C
import harness
from cntk import layers


def evaluated(build, x):
    def start(folder, threads):
        C.cntk_py.set_max_num_cputhreads(threads)
        C.cntk_py.set_fixed_random_seed(1)
        model = build()
        model.save(os.path.join(folder, "saved.model"))
        harness.hand_over(folder, {"x": x}, "saved.model")
        return lambda: model.eval({model.arguments[0]: x})

    return start


def resnet50():
    def convolve(x, inputs, outputs, size, stride, relu):
        x = layers.Convolution2D((size, size), outputs, strides=stride, pad=size > 1, bias=False)(x)
        # Untrained, the layer's own running variance is 0.
        scale, bias, mean, variance = (C.constant(value, outputs) for value in (1, 0, 0, 1))
        x = C.batch_normalization(x, scale, bias, mean, variance, spatial=True, running_count=C.constant(1))
        return C.relu(x) if relu else x

    return harness.resnet50(
        C.input_variable((3, harness.SIDE, harness.SIDE), name="x"),
        convolve,
        lambda x, y: C.relu(x + y),
        layers.MaxPooling((3, 3), strides=2, pad=True),
        lambda x, inputs: layers.Dense(harness.CLASSES)(layers.GlobalAveragePooling()(x)),
    )


def lstm():
    return layers.Recurrence(layers.LSTM(harness.UNITS))(C.sequence.input_variable(harness.FEATURES, name="x"))


harness.main(
    "framework",
    resnet50=evaluated(resnet50, harness.values(1, 3, harness.SIDE, harness.SIDE)),
    lstm=evaluated(lstm, harness.values(1, harness.STEPS, harness.FEATURES)),
)
