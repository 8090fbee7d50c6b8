"""A model's subgraphs, with every index in them checked and looked up."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from frontends.tflite.flatbuffer import FlatBuffer, damaged
from frontends.tflite.schema import LATER_OPTIONS, OPERATORS, OPTIONS
from frontends.tflite.tensors import Tensor
from ngcore.support.dtypes import Array
from ngcore.support.errors import Unsupported

_Item = TypeVar("_Item")
_SCHEMA_VERSION = 3


class Operator(NamedTuple):
    # A builtin operator's name in the schema, or a custom one's own.
    op: str
    # None stands for an optional operand that is left out.
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    # They only hold scales, for the steps inside an integer LSTM.
    intermediates: list[Tensor]
    options: dict[str, Any]
    # None for a builtin operator.
    custom_options: bytes | None


class Subgraph(NamedTuple):
    tensors: list[Tensor]
    inputs: list[Tensor]
    outputs: list[Tensor]
    operators: list[Operator]


class FileSignature(NamedTuple):
    subgraph: int
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]


def entry(items: Sequence[_Item], index: Any, what: str) -> _Item:
    if not isinstance(index, int) or not 0 <= index < len(items):
        raise damaged(f"it refers to {what} {index}, and has {len(items)}")
    return items[index]


def _tensors_at(tensors: list[Tensor], indices: Array) -> list[Tensor]:
    return [entry(tensors, index, "tensor") for index in indices.tolist()]


def _unique(names: Iterable[str]) -> list[str]:
    """A tensor that has no name, or an earlier one's, gets its index added. The recorder does the same."""
    taken: dict[str, None] = {}
    for index, name in enumerate(names):
        while not name or name in taken:
            name = f"{name}#{index}"
        taken[name] = None
    return list(taken)


def _note_rounding(layers: list[Operator]) -> None:
    """This kernel came to round once at about the time when converters gave its weights a scale for each output."""
    weights = (tensor.table.quantization for each in layers for tensor in each.inputs[1:2] if tensor)
    if any(each and len(each.scales) > 1 for each in weights):
        for layer in layers:
            layer.options["rounds_once"] = True


def _note_ordered_sums(operators: list[Operator]) -> None:
    """The float sums whose results a dynamic-range layer goes on to round, however much later."""
    rounded: set[Tensor] = set()
    for operator in reversed(operators):
        inputs, is_rounded = list(filter(None, operator.inputs)), not rounded.isdisjoint(operator.outputs)
        floats = [each for each in inputs if each.table.type == "float32"]
        if is_rounded and operator.op in ("CONV_2D", "DEPTHWISE_CONV_2D", "MEAN"):
            operator.options["in_order"] = True
        if is_rounded or (floats and any(each.holds_codes and each.has_scale for each in inputs)):
            rounded.update(floats)


class ModelFile:
    def __init__(self, file: FlatBuffer) -> None:
        self._data, self._file = file.data, file
        model = self._file.root("Model")
        if model.version != _SCHEMA_VERSION:
            raise Unsupported(f"its schema has version {model.version}; the interpreter reads only {_SCHEMA_VERSION}")
        self.description: str = model.description
        self._codes = model.operator_codes
        self._buffers = [self._bytes(each.data, each.offset, each.size) for each in model.buffers]
        self.subgraphs = list(map(self._subgraph, model.subgraphs))
        self.signatures = {each.key: self._signature(each) for each in model.signatures}

    def _bytes(self, inside: Array, offset: int, size: int) -> Array:
        """A file over 2 GB keeps them after the flatbuffer. An offset of 1 is a writer's placeholder."""
        if offset <= 1:
            return inside
        if offset + size > len(self._data):
            raise damaged("a buffer lies beyond its end")
        return np.frombuffer(self._data, np.uint8, size, offset)

    def _subgraph(self, table: Any) -> Subgraph:
        tensors = [
            Tensor(name, each, self._contents(each.buffer), self._file)
            for name, each in zip(_unique(each.name for each in table.tensors), table.tensors, strict=True)
        ]
        operators = [self._operator(each, tensors) for each in table.operators]
        _note_rounding([each for each in operators if each.op == "FULLY_CONNECTED"])
        _note_ordered_sums(operators)
        return Subgraph(tensors, _tensors_at(tensors, table.inputs), _tensors_at(tensors, table.outputs), operators)

    def _contents(self, buffer: int) -> Array:
        return entry(self._buffers, buffer, "buffer") if buffer else np.empty(0, np.uint8)

    def _operator(self, table: Any, tensors: list[Tensor]) -> Operator:
        code = entry(self._codes, table.opcode, "operator code")
        # The first field for the number had only a byte, and files have either or both.
        number, custom = max(code.code, code.small_code), None
        if (op := OPERATORS.get(number, f"builtin operator {number}")) == "CUSTOM":
            stored = self._bytes(table.custom_options, table.custom_options_offset, table.custom_options_size)
            self._file.spend(len(stored))
            op, custom = code.custom_code or op, stored.tobytes()
        options: dict[str, Any] = {}
        if custom is None and table.options is not None:
            options |= self._file.table(table.options, OPTIONS.get(table.options_type, ""))
        if custom is None and table.later_options is not None:
            options |= self._file.table(table.later_options, LATER_OPTIONS.get(table.later_options_type, ""))
        inputs = [None if index == -1 else entry(tensors, index, "tensor") for index in table.inputs.tolist()]
        outputs, intermediates = _tensors_at(tensors, table.outputs), _tensors_at(tensors, table.intermediates)
        return Operator(op, inputs, outputs, intermediates, options, custom)

    def _signature(self, table: Any) -> FileSignature:
        tensors = entry(self.subgraphs, table.subgraph, "subgraph").tensors
        sides = ({x.name: entry(tensors, x.tensor, "tensor") for x in side} for side in (table.inputs, table.outputs))
        return FileSignature(table.subgraph, *sides)
