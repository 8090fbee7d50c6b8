"""Build models in the real CNTK, each whole and with each of its faults, and record the whole ones.

python plant_in_cntk.py RECORDER FOLDER MODEL:FAULT...
"""

import multiprocessing
import os
import runpy
import sys

import cntk as C
import numpy as np
from cntk import layers as L


class Parts:
    """The seeded weights, inputs and settings of one model, of which the one that `fault` names is wrong."""

    def __init__(self, fault):
        self.fault, self.random, self.feeds = fault, np.random.RandomState(5), {}
        self.epsilon = 1e-2 if fault == "epsilon" else 1e-5
        self.head, self.foot = (2, 0) if fault == "padding" else (1, 1)

    def batch(self, *shape):
        self.feeds["x"] = self.random.randn(3, *shape).astype("f")
        return C.input_variable(shape, name="x")

    def sequences(self, width, sparse=False):
        for index, steps in enumerate([4, 1, 3]):
            steps = np.eye(width)[np.arange(steps) % width] if sparse else self.random.randn(steps, width)
            self.feeds[f"x[{index}]"] = steps.astype("f")
        return C.sequence.input_variable(width, is_sparse=sparse, name="x")

    def weight(self, name, *shape):
        values = self.random.uniform(0.2, 1, shape) * (1 if name == "var" else self.random.choice([-1, 1], shape))
        values.flat[0] += 0.25 * (name == self.fault)
        return values.astype("f")

    def parameter(self, name, *shape):
        return C.parameter(init=self.weight(name, *shape))

    def dense(self, name, outputs):
        return L.Dense(outputs, C.tanh, C.glorot_uniform(seed=1), init_bias=self.weight(name, outputs), name=name)

    def cell(self, kind, name, hidden):
        return kind(hidden, init=C.glorot_uniform(seed=2 if name == self.fault else 1), name=name)

    def convolved(self, x, name):
        return C.convolution(self.parameter("conv", 4, 2, 3, 3), x, auto_padding=[False, True, True], name=name)

    def normalised(self, x, channels):
        statistics = [C.constant(self.weight(name, channels)) for name in ("scale", "bias", "mean", "var")]
        count = C.constant(1.0)
        return C.batch_normalization(x, *statistics, True, epsilon=self.epsilon, running_count=count, name="norm")


def perceptron(parts):
    return parts.dense("second", 3)(parts.dense("first", 5)(parts.batch(6)))


def idle_sequence_axis(parts):
    x = C.sequence.input_variable(parts.batch(6).shape, name="x")
    return parts.dense("second", 3)(parts.dense("first", 5)(x))


def convolutional(parts):
    x = parts.convolved(parts.batch(2, 6, 6), "conv")
    x = C.pad(C.relu(parts.normalised(x, 4)), [(0, 0), (parts.head, parts.foot), (0, 0)], name="pad")
    return L.MaxPooling((2, 2), strides=2)(x)


def padded_block(parts):
    convolution = L.Convolution((3, 3), 2, init=C.glorot_uniform(seed=1), pad=parts.fault != "padding", name="conv")
    return C.reduce_mean(C.tanh(convolution(parts.batch(2, 6, 6))), axis=[1, 2])


def residual(parts):
    x = parts.dense("stem", 4)(parts.batch(4))
    return L.LayerNormalization(epsilon=parts.epsilon, name="norm")(x + parts.dense("branch", 4)(x))


def nested_blocks(parts):
    inner = C.placeholder()
    body = parts.dense("high", 4)(parts.dense("low", 4)(inner))
    return parts.dense("head", 2)(C.as_block(body, [(inner, parts.batch(4))], "Tower", "tower"))


def transposed_weight(parts):
    return C.tanh(C.times(parts.batch(4), C.swapaxes(parts.parameter("w", 3, 4)), name="product"))


def tagger(parts):
    x = L.Embedding(weights=parts.weight("embed", 6, 4), name="embed")(parts.sequences(6, sparse=True))
    return parts.dense("tags", 2)(L.Recurrence(parts.cell(L.LSTM, "lstm", 3))(x))


def bidirectional(parts):
    x = parts.sequences(3)
    forward = L.Recurrence(parts.cell(L.GRU, "forward", 2))(x)
    backward = L.Recurrence(parts.cell(L.GRU, "backward", 2), go_backwards=True)(x)
    return parts.dense("head", 2)(C.sequence.last(C.splice(forward, backward)))


def bare_cycle(parts):
    x, state = parts.sequences(3), C.placeholder(2, C.Axis.default_input_variable_dynamic_axes())
    outside = C.times(x, parts.parameter("w", 3, 2), name="outside")
    new = C.tanh(outside + C.times(C.sequence.past_value(state), parts.parameter("u", 2, 2)), name="state")
    return C.sequence.reduce_sum(new.replace_placeholders({state: new.output}))


def chosen_steps(parts):
    x = parts.dense("before", 3)(parts.sequences(3))
    ends = C.sequence.gather(x, C.element_max(C.sequence.is_first(x), C.sequence.is_last(x)))
    return parts.dense("after", 2)(ends)


def version_1_convolutional(parts):
    x = parts.convolved(parts.batch(2, 6, 6), "z.Args[0]")
    return C.relu(parts.normalised(x, 4), name="z")


def version_1_cycle(parts):
    x, state = parts.sequences(3), C.placeholder(3, C.Axis.default_input_variable_dynamic_axes())
    new = C.tanh(x + C.times(C.sequence.past_value(state), parts.parameter("u", 3, 3)), name="state")
    return C.times(new.replace_placeholders({state: new.output}), parts.parameter("w", 3, 2), name="z")


def build(recorder, folder, name, fault):
    parts, stem = Parts(fault), os.path.join(folder, name)
    model, path = globals()[name](parts), f"{stem}.{fault}.model"
    if name.startswith("version_1"):
        C.debugging.save_as_legacy_model(model, path)
    else:
        model.save(path)
    if fault == "whole":
        np.savez(stem + ".inputs.npz", **parts.feeds)
        sys.argv[1:] = [path, "--inputs", stem + ".inputs.npz", "--output", stem + ".npz", "--layers"]
        runpy.run_path(recorder, run_name="__main__")


def main(recorder, folder, *cases):
    wanted = {tuple(case.split(":")) for case in cases}
    for name, fault in sorted(wanted | {(name, "whole") for name, _ in wanted}):
        # CNTK numbers its uids through a process, and a model's unnamed layers go by them.
        child = multiprocessing.Process(target=build, args=(recorder, folder, name, fault))
        child.start()
        child.join()
        if child.exitcode:
            sys.exit(f"{name} failed with the fault {fault}")


if __name__ == "__main__":
    main(*sys.argv[1:])
