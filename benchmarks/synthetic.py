"""Graphs of any size, written in four formats by the tests' own writers, with NumPy's answer."""

import itertools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.frontends.caffe2 import builders as caffe2
from tests.frontends.cntk import files as cntk
from tests.frontends.tensorflow import builders as tensorflow

WIDTH = 8
X = np.random.default_rng(1).normal(size=(2, WIDTH)).astype(np.float32)


class Operator(NamedTuple):
    numpy: Callable[..., np.ndarray]
    onnx: str
    tensorflow: str
    caffe2: str
    cntk: str


TANH = Operator(np.tanh, "Tanh", "Tanh", "Tanh", "Tanh")
# The native backend leaves this one to NumPy, so its kernels' results must be handed over and back.
SINE = Operator(np.sin, "Sin", "Sin", "Sin", "Sin")
ADD = Operator(np.add, "Add", "Add", "Add", "Plus")
PRODUCT = Operator(np.matmul, "MatMul", "MatMul", "MatMul", "Times")
JOIN = Operator(lambda *parts: np.concatenate(parts, 1), "Concat", "ConcatV2", "Concat", "Splice")


class Network:
    """From the input "x" to the result of the last operator. Its weights count as nodes."""

    def __init__(self) -> None:
        self.weights: dict[str, np.ndarray] = {}
        self.steps: dict[str, tuple[Operator, tuple[str, ...]]] = {}
        self._random = np.random.default_rng(0)

    def __len__(self) -> int:
        return len(self.weights) + len(self.steps)

    @property
    def output(self) -> str:
        return next(reversed(self.steps))

    def apply(self, operator: Operator, *operands: str) -> str:
        self.steps[name := f"t{len(self)}"] = operator, operands
        return name

    def weight(self, *shape: int) -> str:
        # Small enough that a long chain forgets its rounding errors.
        self.weights[name := f"w{len(self)}"] = self._random.normal(0, 0.2, shape).astype(np.float32)
        return name

    def dense(self, x: str, outputs: int = WIDTH) -> str:
        return self.apply(ADD, self.apply(PRODUCT, x, self.weight(WIDTH, outputs)), self.weight(outputs))

    def answer(self) -> np.ndarray:
        values = {"x": X.astype(np.float64), **self.weights}
        for name, (operator, operands) in self.steps.items():
            values[name] = operator.numpy(*(values[each] for each in operands))
        return values[self.output]


def chain(nodes: int) -> Network:
    net, x = Network(), "x"
    for activation in _until(net, nodes, TANH, TANH, SINE):
        x = net.apply(activation, net.dense(x))
    return net


def wide(nodes: int) -> Network:
    """Branches of several widths, which one operator joins."""
    net = Network()
    net.apply(JOIN, *[net.apply(TANH, net.dense("x", width)) for width in _until(net, nodes, 4, 8, 20)])
    return net


def ladder(nodes: int) -> Network:
    """A way down, and a way back that reads every step of it, so that all of those are alive at once."""
    net, down = Network(), ["x"]
    for _ in _until(net, nodes * 5 // 8, None):
        down.append(net.apply(TANH, net.dense(down[-1])))
    x = down.pop()
    # Every other one first, which leaves the working memory full of gaps.
    for skipped in down[::2] + down[1::2]:
        x = net.apply(ADD, net.apply(PRODUCT, x, net.weight(WIDTH, WIDTH)), skipped)
    return net


def _until(net: Network, nodes: int, *choices: object) -> Iterator:
    return itertools.takewhile(lambda _: len(net) < nodes, itertools.cycle(choices))


def write_onnx(net: Network, folder: Path) -> Path:
    nodes = [
        onnx.helper.make_node(operator.onnx, operands, [name], **({"axis": 1} if operator is JOIN else {}))
        for name, (operator, operands) in net.steps.items()
    ]
    weights = [onnx.numpy_helper.from_array(array, name) for name, array in net.weights.items()]
    onnx.save(onnx_model(nodes, weights, WIDTH, net.output), folder / "model.onnx")
    return folder / "model.onnx"


def onnx_model(nodes: list, weights: list, width: int, output: str) -> onnx.ModelProto:
    x = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["N", width])
    y = onnx.helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)
    graph = onnx.helper.make_graph(nodes, "synthetic", [x], [y], weights)
    return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)])


def write_tensorflow(net: Network, folder: Path) -> Path:
    nodes = [tensorflow.placeholder("x", (None, WIDTH))]
    nodes += [tensorflow.const(name, array) for name, array in net.weights.items()]
    for name, (operator, operands) in net.steps.items():
        if operator is JOIN:
            nodes.append(tensorflow.const("axis", np.int32(1)))
        nodes.append(tensorflow.node(name, operator.tensorflow, *operands, *["axis"] * (operator is JOIN)))
    return tensorflow.write(folder / "graph.pb", tensorflow.binary("GraphDef", "".join(nodes)))


def write_caffe2(net: Network, folder: Path) -> Path:
    operators = [caffe2.op(op.caffe2, " ".join(operands), name) for name, (op, operands) in net.steps.items()]
    caffe2.write(folder, "init_net.pb", caffe2.net(*itertools.starmap(caffe2.fill, net.weights.items())))
    predict = caffe2.net(*operators, inputs=" ".join(["x", *net.weights]), outputs=net.output)
    return caffe2.write(folder, "predict_net.pb", predict)


def write_cntk(net: Network, folder: Path) -> Path:
    file = cntk.Network(folder / "network.model")
    uids = {"x": file.input((WIDTH,))} | {name: file.constant(array) for name, array in net.weights.items()}
    attributes = {PRODUCT: {"outputRank": 1, "inferInputRankToMap": cntk.Signed(-1)}, JOIN: {"axis": cntk.Axis(0)}}
    for name, (operator, operands) in net.steps.items():
        # CNTK's axes run the other way, and so do the operands of its product.
        inputs = [uids[each] for each in operands[:: -1 if operator is PRODUCT else 1]]
        uids[name] = file.op(operator.cntk, *inputs, name=name, **attributes.get(operator, {}))
    return file.save(uids[net.output])


GRAPHS = {"chain": chain, "wide": wide, "ladder": ladder}
WRITERS = {"onnx": write_onnx, "tensorflow": write_tensorflow, "caffe2": write_caffe2, "cntk": write_cntk}
