"""A version 1 file as the dictionary that version 2 would hold for the same network."""

from __future__ import annotations

import re
import struct
from typing import Any

from frontends.cntk.dictionary import DOUBLE, FLOAT, INFERRED, StoredArray, StoredAxis
from frontends.cntk.dynamic_axes import DELAYS
from frontends.cntk.functions import AUXILIARY, CONSTANT_KIND, INPUT_KIND, PLACEHOLDER_KIND
from frontends.cntk.version1.nodes import FIELD_READERS, PRIMITIVES, Node, is_between_nodes
from frontends.cntk.version1.stream import Stream
from ngcore.support.dtypes import Ints
from ngcore.support.errors import Error, Unsupported, located

_VERSIONS = range(8, 32)
_DATA_TYPES = {"float": FLOAT, "double": DOUBLE}
_INPUTS = {"InputValue", "SparseInputValue"}
_CONSTANTS = {"LearnableParameter", "Mean", "InvStdDev"}
_OUTPUT_GROUPS = {"BCriterionNodes", "BCriteriaNodes", "BEvalNodes", "BOutputNodes"}
# How CNTK 2 names a node when it writes this format.
_UID_AND_NAME = re.compile("__v2libuid__(.*?)__v2libname__(.*)", re.DOTALL)

# For each of a primitive's first operands, which of the node's it is.
_OPERAND_ORDERS = {
    **dict.fromkeys(["SquaredError", "CrossEntropyWithSoftmax", "ClassificationError", "Logistic"], (1, 0)),
    **dict.fromkeys(["GatherPacked", "OptimizedRNNStack"], (1, 0)),
    "ScatterPacked": (2, 1, 0),
    "Clip": (2, 0, 1),
}


def parse(data: memoryview) -> dict[str, Any]:
    stream = Stream(data)
    nodes = _read_nodes(stream, _read_version(stream))
    _read_inputs(stream, nodes)
    roots = _read_roots(stream)
    read = {name for node in nodes.values() for name in node.inputs}
    roots += [name for name, node in nodes.items() if node.inputs and name not in read]
    return _Conversion(nodes).model(list(dict.fromkeys(roots)))


def _read_version(stream: Stream) -> int:
    stream.expect("BCN")
    if stream.is_at("BVersion"):
        stream.expect("BVersion")
        version = int(stream.number("Q"))
        stream.expect("EVersion")
    else:
        # The first files state no version, and go straight on to their nodes.
        stream.number("Q")
        stream.expect("BNodeList")
        version = 1
    if version not in _VERSIONS:
        raise Unsupported(
            f"it has revision {version} of the version 1 format, and {_VERSIONS[0]} to {_VERSIONS[-1]} are supported",
            "In CNTK 2, `cntk.load_model(path).save(new_path)` writes it in the version 2 format.",
        )
    return version


def _read_nodes(stream: Stream, version: int) -> dict[str, Node]:
    count, nodes = stream.number("Q"), {}
    stream.expect("BNodeList")
    for _ in range(count):
        precision, type, name = stream.text(), stream.text(), stream.text()
        with located(f"node {name!r} ({type})"):
            if precision not in _DATA_TYPES:
                raise Unsupported(f"its precision is {precision!r:.40}, which is neither float nor double")
            node = nodes[name] = Node(type, name, _DATA_TYPES[precision], version)
            if type in FIELD_READERS:
                FIELD_READERS[type](stream, node)
            if is_between_nodes(stream):
                continue
            if type in FIELD_READERS or type in PRIMITIVES:
                raise Error("it is truncated or damaged: no node follows this one")
            raise Unsupported(
                f"the node type {type} is not supported, and a version 1 file cannot be read past such a node",
                "In CNTK 2, `cntk.load_model(path).save(new_path)` writes the model in the version 2 format.",
            )
    stream.expect("ENodeList")
    return nodes


def _read_inputs(stream: Stream, nodes: dict[str, Node]) -> None:
    stream.expect("BRelation")
    for _ in nodes:
        name = stream.text()
        _find(nodes, name).inputs = stream.texts()
    stream.expect("ERelation")


def _read_roots(stream: Stream) -> list[str]:
    stream.expect("BRootNodes")
    roots = []
    while not stream.is_at("ERootNodes"):
        group, names = stream.text(), stream.texts()
        stream.expect(f"E{group[1:]}")
        roots += names if group in _OUTPUT_GROUPS else []
    stream.expect("ERootNodes")
    stream.expect("ECN")
    return roots


def _find(nodes: dict[str, Node], name: str) -> Node:
    if name not in nodes:
        raise Error(f"it is damaged: it uses the node {name!r}, which it does not hold")
    return nodes[name]


def _uid_and_name(node: Node) -> tuple[str, str]:
    parts = _UID_AND_NAME.fullmatch(node.name)
    return (parts[1], parts[2]) if parts else (node.name, node.name)


class _Conversion:
    def __init__(self, nodes: dict[str, Node]) -> None:
        self._nodes = nodes
        self._variables: list[dict[str, Any]] = []
        self._functions: list[dict[str, Any]] = []

    def model(self, roots: list[str]) -> dict[str, Any]:
        for node in self._nodes.values():
            with located(f"node {node.name!r} ({node.type})"):
                self._convert(node)
        outputs = [self._result(name) for name in roots if _find(self._nodes, name).inputs]
        self._function("<outputs>", "Combine", outputs)
        return {"root": "<outputs>", "inputs": self._variables, "primitive_functions": self._functions}

    def _result(self, name: str) -> str:
        node = _find(self._nodes, name)
        uid, _ = _uid_and_name(node)
        return uid if node.type in _INPUTS | _CONSTANTS else f"{uid}_Output_0"

    def _convert(self, node: Node) -> None:
        uid, name = _uid_and_name(node)
        if node.type in _INPUTS:
            sparse = node.type == "SparseInputValue"
            self._variable(uid, INPUT_KIND, node.data_type, node.shape, name=name, is_sparse=sparse, **node.attributes)
        elif node.type in _CONSTANTS:
            assert node.value
            self._constant(uid, node.value, name)
        elif node.type != "DynamicAxis":
            op, operands = self._primitive(node, uid)
            self._function(uid, op, operands, name, **node.attributes)

    def _primitive(self, node: Node, uid: str) -> tuple[str, list[str]]:
        """The operator and the operands of the node's function, after any functions that it takes to prepare those."""
        # The suffix keeps an unknown type from passing for a primitive of the same name and another meaning.
        op, operands = PRIMITIVES.get(node.type, f"{node.type} (version 1)"), list(map(self._result, node.inputs))
        if len(order := _OPERAND_ORDERS.get(op, ())) <= len(operands):
            operands[: len(order)] = [operands[index] for index in order]
        match node.type, operands:
            case "Convolution", [kernels, x]:
                # Old files hold the kernels as a matrix, with the values in the same order.
                shaped = self._auxiliary(f"{uid}.kernels", "Reshape", [kernels], newShape=(INFERRED, *node.shape))
                return op, [shaped, x]
            case "BatchNormalization", [x, scale, bias, mean, inverse_deviation] if node.version < 13:
                return op, [x, scale, bias, mean, self._variance(node, uid, inverse_deviation)]
            case "PerDimMeanVarNormalization", [x, mean, inverse_deviation]:
                return "ElementTimes", [self._auxiliary(f"{uid}.centred", "Minus", [x, mean]), inverse_deviation]
            case "SumColumnElements", _:
                node.attributes = {"axis": StoredAxis(0), "reductionOpName": "Sum"}
                return "ReduceElements", operands
            case "GatherPacked" | "ScatterPacked", _ if not self._reads_packed_index(node):
                return f"{op} without a PackedIndex", operands
            case delay, [x, *initial] if delay in DELAYS:
                assert node.value
                self._variable(f"{uid}_Output_0", PLACEHOLDER_KIND, node.data_type, node.shape, dynamic_axis=[])
                return op, [x, *(initial or [self._constant(f"{uid}.initial", node.value)])]
        return op, operands

    def _reads_packed_index(self, node: Node) -> bool:
        return any(_find(self._nodes, name).type == "PackedIndex" for name in node.inputs)

    def _variance(self, node: Node, uid: str, inverse_deviation: str) -> str:
        """As CNTK converts it, which adds the epsilon that the node then adds again."""
        square = self._auxiliary(f"{uid}.precision", "ElementTimes", [inverse_deviation] * 2)
        spread = self._auxiliary(f"{uid}.spread", "Reciprocal", [square])
        epsilon = struct.pack("<d" if node.data_type == DOUBLE else "<f", node.attributes["epsilon"])
        added = self._constant(f"{uid}.epsilon", StoredArray((), node.data_type, lambda: epsilon))
        return self._auxiliary(f"{uid}.variance", "Plus", [spread, added])

    def _variable(self, uid: str, kind: int, data_type: int, shape: Ints, **rest: Any) -> str:
        self._variables.append({"uid": uid, "kind": kind, "data_type": data_type, "shape": shape, **rest})
        return uid

    def _constant(self, uid: str, value: StoredArray, name: str = "") -> str:
        return self._variable(uid, CONSTANT_KIND, value.data_type, value.shape, name=name, value=value)

    def _auxiliary(self, uid: str, op: str, inputs: list[str], **attributes: Any) -> str:
        result = self._function(uid, op, inputs, **attributes)
        self._functions[-1][AUXILIARY] = True
        return result

    def _function(self, uid: str, op: str, inputs: list[str], name: str = "", **attributes: Any) -> str:
        self._functions.append({"uid": uid, "name": name, "op": op, "inputs": inputs, "attributes": attributes})
        return f"{uid}_Output_0"
