"""Seeded networks, each with one fault, against what onnxruntime recorded of the network without it."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.planting import Planted, check_planted

FAULTS = ["weight", "padding", "epsilon"]
SIDE, CHANNELS = 8, 4


class Network:
    """Built twice from one seed, it differs only in the setting that `fault` names: (layer, kind)."""

    def __init__(self, seed, fault=None):
        self.random, self.fault = np.random.default_rng(seed), fault
        self.nodes, self.weights = [], []
        self.sites = {kind: [] for kind in FAULTS}
        x = "image"
        for block in range(self.random.integers(2, 4)):
            y = self.add(self.random.choice(["Relu", "Tanh", "Elu"]), f"activation{block}", self.block(block, x))
            x = self.add("Add", f"residual{block}", x, y) if self.random.random() < 0.5 else y
        flat = self.add("Flatten", "flatten", x)
        # As exporters write a dense layer: the weight reaches it through a node that only moves it.
        matrix = self.add("Transpose", "transpose", self.weight("dense", [5, CHANNELS * SIDE * SIDE]))
        self.output = self.add("Softmax", "softmax", self.add("MatMul", "dense", flat, matrix))

    def block(self, number, x):
        conv, pool, norm = (f"{name}{number}" for name in ("conv", "pool", "norm"))
        x = self.add("Conv", conv, x, self.weight(conv, [CHANNELS, CHANNELS, 3, 3]), pads=self.pads(conv))
        x = self.add(self.random.choice(["MaxPool", "AveragePool"]), pool, x, kernel_shape=[3, 3], pads=self.pads(pool))
        op, count = [("BatchNormalization", 4), ("InstanceNormalization", 2)][self.random.integers(2)]
        statistics = [self.store(self.random.uniform(0.5, 1.5, CHANNELS)) for _ in range(count)]
        return self.add(op, norm, x, *statistics, epsilon=1e-3 if self.is_faulty(norm, "epsilon") else 1e-5)

    def is_faulty(self, layer, kind):
        self.sites[kind].append(layer)
        return self.fault == (layer, kind)

    def pads(self, layer):
        """One wrong padding shifts the result. The other shrinks it, so that later layers cannot run."""
        wrong = [[0, 0, 2, 2], [0, 0, 0, 0]][self.random.integers(2)]
        return wrong if self.is_faulty(layer, "padding") else [1, 1, 1, 1]

    def weight(self, layer, shape):
        array = self.random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        array.flat[self.random.integers(array.size)] += 0.25 * self.is_faulty(layer, "weight")
        return self.store(array)

    def store(self, array):
        self.weights.append(numpy_helper.from_array(np.float32(array), f"weight{len(self.weights)}"))
        return self.weights[-1].name

    def add(self, op, name, *inputs, **attributes):
        self.nodes.append(helper.make_node(str(op), inputs, [f"{name}_output"], name, **attributes))
        return f"{name}_output"

    def save(self, path):
        image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["N", CHANNELS, SIDE, SIDE])
        output = helper.make_tensor_value_info(self.output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "network", [image], [output], self.weights)
        onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
        return path


@pytest.mark.parametrize("seed", range(12))
def test_the_faulty_layer_is_the_only_culprit(seed, framework_python, tmp_path):
    good, kind = Network(seed), FAULTS[seed % len(FAULTS)]
    culprit = str(good.random.choice(good.sites[kind]))
    bad = Network(seed, (culprit, kind))
    planted = Planted(good.save(tmp_path / "good.onnx"), bad.save(tmp_path / "bad.onnx"), culprit)
    check_planted(planted, framework_python("onnx"), tmp_path)
