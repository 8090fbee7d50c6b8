"""From one of the file's operators to a source node: a builtin of our own, one of TensorFlow's, or a custom one."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from frontends.common.borrowing import BorrowedNode
from frontends.common.nodes import Port, SourceNode
from frontends.tflite.flatbuffer import damaged, flexible
from frontends.tflite.model_file import Operator
from frontends.tflite.tensorflow_operators import ANY_VALUES, FIXED_ATTRIBUTES, PLAIN_VALUES, RESULT_TYPES
from frontends.tflite.tensors import Tensor
from ngcore.ops.quantization import StaticEncoding
from ngcore.support.errors import Error

_FLEX = "Flex"


@dataclass(eq=False, repr=False)
class LiteNode(SourceNode):
    """A value is only codes. What they stand for, and the type of a result, are in the operator's tensors."""

    operator: Operator = field(kw_only=True)

    def operand(self, position: int) -> Tensor:
        if position >= len(self.operator.inputs) or not (tensor := self.operator.inputs[position]):
            raise Error(f"its input {position} is missing")
        return tensor

    @property
    def result(self) -> Tensor:
        if not self.operator.outputs:
            raise Error("it has no output")
        return self.operator.outputs[0]

    @property
    def is_quantized(self) -> bool:
        return self.operand(0).holds_codes

    def encodings(self, count: int) -> list[StaticEncoding]:
        """Those of its first operands."""
        return [self.operand(position).encoding for position in range(count)]


def node_for(name: str, operator: Operator, inputs: list[Port | None]) -> SourceNode:
    op, count = operator.op, len(operator.outputs)
    if operator.custom_options is not None and op.startswith(_FLEX):
        # Its options are the operator's name and its NodeDef.
        parts = flexible(operator.custom_options)
        if not isinstance(parts, list) or len(parts) != 2 or not isinstance(parts[1], bytes):
            raise damaged(f"the node {name!r} holds no TensorFlow node")
        return BorrowedNode(name, op, inputs, {}, count, lender="tensorflow", definition=parts[1])
    attributes = _custom_attributes(operator.custom_options) if operator.custom_options else _attributes(operator)
    if not (theirs := ANY_VALUES.get(op) or PLAIN_VALUES.get(op)):
        return LiteNode(name, op, inputs, attributes, count, operator=operator)
    if op in PLAIN_VALUES and any(tensor and tensor.holds_codes and tensor.has_scale for tensor in operator.inputs):
        return SourceNode(name, f"{op} of quantised values", inputs, attributes, count)
    attributes |= FIXED_ATTRIBUTES.get(op, {})
    if op in RESULT_TYPES and operator.outputs:
        attributes[RESULT_TYPES[op]] = operator.outputs[-1].dtype
    return BorrowedNode(name, op, inputs, attributes, count, lender="tensorflow", operator=theirs)


def _attributes(operator: Operator) -> dict[str, Any]:
    """TensorFlow's strided slice has no `offset`, so only one that is set is kept, to be refused."""
    options = (each for each in operator.options.items() if each[0] != "offset" or each[1])
    return {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in options}


def _custom_attributes(options: bytes) -> dict[str, Any]:
    """Most are a FlexBuffer's map. The format is the operator's own, so anything else is passed on as it is."""
    try:
        entries = flexible(options)
    except Error:
        entries = None
    if not isinstance(entries, dict) or None in entries.values():
        return {"custom_options": options}
    return {name: value for name, value in entries.items() if not name.startswith("_")}
