"""The layers that are one node of a TensorFlow graph, which TensorFlow's own translators take."""

from __future__ import annotations

from typing import Any

import numpy as np

from frontends.common.borrowing import BorrowedNode
from frontends.common.nodes import Port, weight_port
from frontends.keras.ops.calls import Call, Tensor, tensors_in
from frontends.keras.ops.operator_names import operator_of
from frontends.keras.ops.registry import expansion
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error, Unsupported
from ngcore.support.strings import encoded

# JSON keeps only a constant's kind. Its width is 32 bits, unless the node works in one of these.
_WIDTHS = {"DT_DOUBLE": np.float64, "DT_HALF": np.float16, "DT_INT64": np.int64}


def _constant(given: Any, node_type: str) -> Array:
    array = np.asarray(given)
    if array.dtype.kind in "OSU":
        return encoded(array)
    usual = np.dtype({"f": np.float32, "i": np.int32}.get(array.dtype.kind, array.dtype) if array.size else np.int32)
    own = np.dtype(_WIDTHS.get(node_type, usual))
    return array.astype(own if own.kind == usual.kind else usual)


def _stored(call: Call, index: int, array: Array) -> Port:
    port = weight_port(f"{call.name}/{index}", array.copy)
    call.builder.add(port.node)
    return port


def _results(call: Call, node: BorrowedNode) -> list[Tensor]:
    node.output_count = call.count
    call.builder.add(node)
    return [Tensor(Port(node, index)) for index in range(call.count)]


@expansion("TensorFlowOpLayer")
def embedded_node(call: Call) -> list[Tensor]:
    """What TensorFlow 1.14 to 2.3 make of every function. The first of them writes the serialised node as text."""
    definition = call.layer.config.get("node_def")
    if not isinstance(definition, dict | str):
        raise Error("it is damaged: it does not hold a TensorFlow node")
    stated = definition if isinstance(definition, dict) else {}
    node_type = stated.get("attr", {}).get("T", {}).get("type", "")
    inputs: list[Port | None] = [tensor.port for tensor in tensors_in(call.first)]
    constants = {int(key): given for key, given in (call.layer.config.get("constants") or {}).items()}
    for index in sorted(constants):
        inputs.insert(index, _stored(call, index, _constant(constants[index], node_type)))
    op = f"tf.raw_ops.{stated['op']}" if "op" in stated else "TensorFlowOpLayer"
    definition = definition.encode() if isinstance(definition, str) else definition
    return _results(call, BorrowedNode(call.name, op, inputs, lender="tensorflow", definition=definition))


# The functions that are one operator and no more: its name, and its operands after the first.
_OPERATORS = {
    "batch_to_space_nd": "BatchToSpaceND block_shape crops",
    "dtypes.complex": "Complex imag",
    "image.hsv_to_rgb": "HSVToRGB",
    "image.rgb_to_hsv": "RGBToHSV",
    "linalg.cholesky": "Cholesky",
    "linalg.det": "MatrixDeterminant",
    "linalg.inv": "MatrixInverse",
    "linalg.solve": "MatrixSolve rhs",
    "math.angle": "Angle",
    "math.conj": "Conj",
    "math.imag": "Imag",
    "math.lgamma": "Lgamma",
    "math.real": "Real",
    "math.unsorted_segment_max": "UnsortedSegmentMax segment_ids num_segments",
    "math.unsorted_segment_sum": "UnsortedSegmentSum segment_ids num_segments",
    "nn.local_response_normalization": "LRN",
    "signal.fft": "FFT",
    "signal.ifft": "IFFT",
    "space_to_batch_nd": "SpaceToBatchND block_shape paddings",
    "strings.lower": "StringLower",
    "strings.strip": "StringStrip",
}


@expansion(*(prefix + name for name in _OPERATORS for prefix in ("tf.", "tf.compat.v1.")))
def single_operator(call: Call) -> list[Tensor]:
    op = operator_of(call.layer)
    operator, *names = _OPERATORS[op.removeprefix("tf.").removeprefix("compat.v1.")].split()
    attributes = {name: given for name, given in call.keywords.items() if name != "name" and given is not None}
    operands = [call.first, *(attributes.pop(name, None) for name in names)]
    if tensors_in(attributes) or any(
        each is None or (type(each) is not Tensor and tensors_in(each)) for each in operands
    ):
        raise Unsupported(f"{op} is supported only with a tensor or a constant for each operand")
    inputs: list[Port | None] = [
        given.port if isinstance(given, Tensor) else _stored(call, index, _constant(given, ""))
        for index, given in enumerate(operands)
    ]
    return _results(call, BorrowedNode(call.name, op, inputs, attributes, lender="tensorflow", operator=operator))
