"""Faults planted in Caffe2 nets, to be found from what the real Caffe2 recorded of the nets as they were."""

import subprocess

import numpy as np
import pytest

import ngimport
from frontends.registry import FRONTENDS
from tests.frontends.caffe2.builders import field, fill, net, op, write
from tests.planting import Planted, check_against

RECORDER = FRONTENDS["caffe2"].reference.recorder
# Caffe2 takes seconds to import, so one process makes all the recordings.
RECORD_EACH = """
import runpy, sys
recorder = runpy.run_path(sys.argv[1])
for folder in sys.argv[2:]:
    files = [folder + name for name in ("/predict_net.pb", "/init_net.pb", "/inputs.npz", "/recording.npz")]
    sys.argv[1:] = [files[0], "--weights", files[1], "--inputs", files[2], "--output", files[3], "--layers"]
    recorder["workspace"].ResetWorkspace()
    recorder["main"]()
"""
GRID = {"Y_scale": 0.05, "Y_zero_point": 128}


class Parts:
    """The seeded weights, inputs and settings of one model, of which the one that `fault` names is wrong."""

    def __init__(self, fault=None):
        self.fault, self.random, self.init, self.feeds = fault, np.random.default_rng(5), [], {}

    def feed(self, name, *shape):
        self.feeds[name] = self.random.standard_normal(shape, np.float32)

    def values(self, name, *shape):
        values = self.random.uniform(0.2, 1, shape) * (1 if name == "var" else self.random.choice([-1, 1], shape))
        values.flat[0] += 0.25 * (name == self.fault)
        return values

    def weights(self, **shapes):
        self.init += [fill(name, self.values(name, *shape)) for name, shape in shapes.items()]

    @property
    def pads(self):
        return [2, 2, 0, 0] if self.fault == "padding" else [1, 1, 1, 1]

    @property
    def epsilon(self):
        return 1e-2 if self.fault == "epsilon" else 1e-5

    def write(self, folder, model):
        folder.mkdir()
        predict = write(folder, "predict_net.pb", net(*model(self), outputs="y"))
        write(folder, "init_net.pb", net(*self.init))
        np.savez(folder / "inputs.npz", **self.feeds)
        return predict


MODELS, FAULTS = [], []


def faults(**culprits):
    def register(model):
        MODELS.append(model)
        FAULTS.extend(pytest.param(model, *pair, id=f"{model.__name__}-{pair[0]}") for pair in culprits.items())
        return model

    return register


@faults(w1="h", b2="logits")
def perceptron(parts):
    parts.feed("x", 4, 6)
    parts.weights(w1=(5, 6), b1=(5,), w2=(3, 5), b2=(3,))
    return op("FC", "x w1 b1", "h"), op("Tanh", "h", "h"), op("FC", "h w2 b2", "logits"), op("Softmax", "logits", "y")


@faults(w="x", epsilon="y", padding="x#4")
def overwritten_input(parts):
    parts.feed("x", 2, 3, 6, 6)
    parts.weights(w=(3,), b=(3,), scale=(3,), bias=(3,), mean=(3,), var=(3,), kernels=(3, 3, 3, 3))
    return (
        op("AffineChannel", "x w b", "x"),
        op("Relu", "x", "x"),
        op("SpatialBN", "x scale bias mean var", "y", is_test=1, epsilon=parts.epsilon),
        op("Dropout", "y", "x mask", is_test=1),
        op("Relu", "x", "y"),
        op("Conv", "y kernels", "x", kernel=3, pads=parts.pads),
        op("Tanh", "x", "y"),
    )


@faults(w1="a", epsilon="b", padding="a#3", w2="a#3")
def residual_in_two_blobs(parts):
    parts.feed("x", 2, 3, 6, 6)
    parts.weights(w1=(4, 3, 3, 3), scale=(4,), bias=(4,), mean=(4,), var=(4,), w2=(4, 4, 3, 3))
    return (
        op("Conv", "x w1", "a", kernel=3, pad=1),
        op("Relu", "a", "a"),
        op("SpatialBN", "a scale bias mean var", "b", is_test=1, epsilon=parts.epsilon),
        op("Conv", "b w2", "a", kernel=3, pads=parts.pads),
        op("Sum", "a b", "a"),
        op("AveragePool", "a", "y", global_pooling=1),
    )


@faults(padding="pooled", w="conv")
def channels_last(parts):
    parts.feed("x", 2, 7, 7, 3)
    parts.weights(w=(4, 3, 3, 3))
    return (
        op("Conv", "x w", "conv", kernel=3, order="NHWC"),
        op("MaxPool", "conv", "pooled", kernel=3, pads=parts.pads, order="NHWC"),
        op("Sigmoid", "pooled", "y"),
    )


@faults(w="up", epsilon="norm", scale="norm#2")
def named_operators(parts):
    parts.feed("x", 1, 2, 4, 4)
    parts.weights(w=(2, 3, 2, 2), ones=(3,), bias=(3,), scale=(3,))
    return (
        op("ConvTranspose", "x w", "a", kernel=2, stride=2) + field(3, "up"),
        op("InstanceNorm", "a ones bias", "b", epsilon=parts.epsilon) + field(3, "norm"),
        op("InstanceNorm", "b scale bias", "y") + field(3, "norm"),
    )


@faults(stored="h", spelt="y", epsilon="normal")
def weights_that_operators_make(parts):
    parts.feed("x", 3, 4)
    parts.weights(stored=(4, 5))
    parts.init += [op("Transpose", "stored", "w"), op("Scale", "w", "w", scale=0.5)]
    return (
        op("MatMul", "x w", "h", trans_b=1),
        op("LayerNorm", "h", "normal mean deviation", epsilon=parts.epsilon),
        fill("spelt", parts.values("spelt", 5, 2)),
        op("MatMul", "normal spelt", "y"),
    )


@faults(table="bag", w="y")
def embedding(parts):
    parts.feeds = {"ids": np.int64([0, 3, 1, 0, 2]), "lengths": np.int32([2, 3])}
    parts.weights(table=(4, 3), w=(2, 3), b=(2,))
    return op("SparseLengthsSum", "table ids lengths", "bag"), op("FC", "bag w b", "y")


@faults(codes="conv", padding="conv")
def int8(parts):
    parts.feed("x", 1, 5, 5, 2)
    codes = np.uint8(128 + 20 * parts.values("codes", 3, 3, 3, 2))
    parts.init += [
        op("Int8GivenTensorFill", "", "w", shape=list(codes.shape), values=codes.tobytes(), **GRID),
        op("Int8GivenIntTensorFill", "", "b", shape=[3], values=[40, -7, 0], Y_scale=0.0025),
    ]
    return (
        op("Int8Quantize", "x", "q", **GRID),
        op("Int8Conv", "q w b", "conv", kernel=3, pads=parts.pads, order="NHWC", **GRID),
        op("Int8Relu", "conv", "conv", **GRID),
        op("Int8Dequantize", "conv", "y"),
    )


@faults(w1="h", taken="h#2", w2="y")
def branches(parts):
    parts.feed("x", 2, 3)
    parts.feeds["flag"] = np.array(True)
    parts.weights(w1=(3, 3), taken=(3, 3), w2=(3, 2))
    then = net(op("MatMul", "h taken", "only_then"), op("Tanh", "only_then", "h"))
    otherwise = net(op("Negative", "h", "only_else"), op("Copy", "only_else", "h"))
    return (
        op("MatMul", "x w1", "h"),
        op("If", "flag h", "h", then_net=then, else_net=otherwise),
        op("Add", "only_then h", "both"),
        op("MatMul", "both w2", "y"),
    )


@faults(w1="h", step="h#2", w2="y")
def loop(parts):
    parts.feed("x", 2, 3)
    parts.weights(w1=(3, 3), step=(3, 3), w2=(3, 2))
    body = net(op("MatMul", "h step", "next"), op("Tanh", "next", "h"), op("Add", "count one", "count"))
    parts.init += [fill("one", [1]), fill("three", [3])]
    return (
        op("ConstantFill", "", "count", shape=[1], value=0.0),
        op("LT", "count three", "go"),
        op("MatMul", "x w1", "h"),
        op("While", "go h", "h", loop_net=body, cond_net=net(op("LT", "count three", "go"))),
        op("MatMul", "h w2", "y"),
    )


@faults(inner="h", w="y")
def scope(parts):
    parts.feed("x", 2, 3)
    parts.weights(inner=(3, 3), w=(3, 2))
    body = net(op("MatMul", "a k", "x"), op("Tanh", "x", "b"))
    return (
        op("CreateScope", "", "scope"),
        op("Do", "x inner scope", "h scope", net=body, inner_blobs=["a", "k", "b"], outer_blobs_idx=[0, 1, 2]),
        op("Add", "h x", "h"),
        op("MatMul", "h w", "y"),
    )


@faults(w="rows", u="all")
def recurrence(parts):
    parts.feed("x", 4, 2, 3)
    parts.feed("h", 1, 2, 3)
    parts.weights(w=(3, 3), u=(3, 3), b=(3,))
    step = [op("FC", "old u b", "mixed", axis=2), op("Add", "mixed row", "mixed"), op("Tanh", "mixed", "new")]
    wiring = {
        "step_net": net(*step, inputs="old row u b"),
        "recurrent_states": ["states"],
        "initial_recurrent_state_ids": [1],
        "link_internal": ["old", "new", "row"],
        "link_external": ["states", "states", "rows"],
        "link_offset": [0, 1, 0],
        "alias_src": ["states", "states"],
        "alias_dst": ["all", "last"],
        "alias_offset": [1, -1],
    }
    return (
        op("FC", "x w b", "rows", axis=2),
        op("RecurrentNetwork", "rows h u b", "all last workspaces", **wiring),
        op("Add", "all last", "y"),
    )


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, framework_python):
    root = tmp_path_factory.mktemp("caffe2")
    folders = [Parts().write(root / model.__name__, model).parent for model in MODELS]
    subprocess.run([framework_python("caffe2"), "-c", RECORD_EACH, RECORDER, *folders], check=True)
    return root


@pytest.mark.parametrize(("model", "fault", "culprit"), FAULTS)
def test_the_culprit_is_the_layer_with_the_fault(recorded, tmp_path, model, fault, culprit):
    good, bad = recorded / model.__name__, Parts(fault).write(tmp_path / "bad", model)
    options, bad_options = ({"weights": folder / "init_net.pb"} for folder in (good, bad.parent))
    planted = Planted(good / "predict_net.pb", bad, culprit, options=options, bad_options=bad_options)
    report = check_against(planted, good / "recording.npz")
    assert [layer.name for layer in report.layers if layer.skipped] == []


def test_each_write_to_a_blob_is_recorded(recorded):
    with np.load(recorded / "residual_in_two_blobs" / "recording.npz") as recording:
        tensors = {key.removeprefix("tensor/"): recording[key] for key in recording if key.startswith("tensor/")}
    assert list(tensors) == ["a#1", "a#2", "b#1", "a#3", "a#4", "y#1"]
    assert tensors["a#1"].min() < 0
    np.testing.assert_array_equal(tensors["a#2"], np.maximum(tensors["a#1"], 0))
    np.testing.assert_array_equal(tensors["a#4"], tensors["a#3"] + tensors["b#1"])


def test_a_blob_of_the_branch_that_did_not_run_is_left_out(recorded):
    with np.load(recorded / "branches" / "recording.npz") as recording:
        assert "tensor/only_then#1" in recording
        assert "tensor/only_else#1" not in recording


def test_layers_before_a_fed_blob_are_left_out(recorded, framework_python):
    feeds = {"b": np.ones((1, 4, 3, 3), np.float32)}
    path = recorded / "residual_in_two_blobs" / "predict_net.pb"
    report = ngimport.compare(path, feeds, python=framework_python("caffe2"), layers=True, inputs=["b"])
    assert [layer.name for layer in report.layers if layer.own and layer.own.passed] == ["a#3", "a#4", "y"]
