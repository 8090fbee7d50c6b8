"""Translating a CNTK model, whose translators work on variables and whose graph may have cycles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from frontends.cntk.declarations import Declarations
from frontends.cntk.dynamic_axes import leading_axes
from frontends.cntk.loops import translate_with_loops
from frontends.cntk.padding import PaddedWithLastSteps
from frontends.cntk.variable import Variable, widest
from frontends.common.driver import Driver
from frontends.common.nodes import Port, SourceNode
from frontends.common.specs import TensorSpec
from ngcore import ops
from ngcore.ir.containers import BOX
from ngcore.ir.facts import MissingFact
from ngcore.ir.graph import Value
from ngcore.ops.sparse_rows import SparseRows
from ngcore.support.dtypes import INT64
from ngcore.support.errors import ShapeError


@dataclass(eq=False, repr=False)
class CntkDriver(Driver):
    declarations: Declarations
    pads_with_last_steps: bool = False

    def for_gradients(self) -> Driver:
        return replace(self, pads_with_last_steps=True)

    def translate(
        self, nodes: Sequence[SourceNode], values: dict[Port, Any], missing: list[MissingFact] | None = None
    ) -> None:
        found = PaddedWithLastSteps(values) if self.pads_with_last_steps else values
        try:
            translate_with_loops(self, self.declarations, nodes, found)
        except MissingFact as fact:
            if missing is None:
                raise
            missing.append(fact)
        values.update(found)

    def enter(self, port: Port, value: Value) -> Variable:
        dynamic_rank = self.declarations.dynamic_axes(port).rank
        declared = self.declarations.specs.get(port, TensorSpec()).axes
        if value.dtype == BOX:
            parts = ops.unpack(value)
            if parts[0].dtype == INT64 and (width := self.declarations.vector_width(port)):
                return _from_entries(width, *parts)
            padded, lengths = parts
            # A box's type leaves every length free.
            for position, axis in enumerate(declared or ()):
                if isinstance(axis.length, int):
                    padded = ops.with_length(padded, position, axis.length, "an axis has length {} instead of {}")
            return Variable.folded(padded, 2, ops.reshape(lengths, [ops.length(padded, 0)]))
        if dynamic_rank == 2 and declared and value.rank == len(declared) - 1:
            # The caller's `input_shapes` leave the sequence axis out.
            return Variable.folded(value, 1)
        if value.rank < dynamic_rank or (declared is not None and value.rank != len(declared)):
            expected = list(declared) if declared is not None else f"one that starts {leading_axes(dynamic_rank)}"
            raise ShapeError(f"{port.node} cannot have the shape {list(value.shape)}: it has {expected}")
        x = Variable.folded(value, dynamic_rank)
        return replace(x, weight=x.value) if port.node.load else x

    def leave(self, result: Variable) -> Value:
        return result.unfolded()

    def deliver(self, result: Variable) -> Value:
        lengths = result.sequences.ragged if result.sequences else None
        return result.unfolded() if lengths is None else ops.pack(result.unfolded(), lengths)

    def adopt(self, value: Value, operands: Sequence[Variable]) -> Variable:
        """A user's operator keeps the dynamic axes of its operands."""
        like = widest(sorted(operands, key=lambda x: not x.sequences)) if operands else Variable(value)
        leading = (
            [like.sequences.count, like.sequences.steps] if like.sequences else ops.lengths(like.value)[: like.first]
        )
        if value.rank < len(leading):
            raise ShapeError(f"its result {value.type} must start with the axes {leading_axes(len(leading))}")
        for position, size in enumerate(leading):
            value = ops.with_length(value, position, size, "its result has length {} on a dynamic axis of length {}")
        return Variable.along(like.sequences, value) if like.sequences else Variable.folded(value, like.first)


def _from_entries(width: int, indices: Value, values: Value, lengths: Value | None = None) -> Variable:
    indices, values = ops.of_one_shape([indices, values])
    lengths = None if lengths is None else ops.reshape(lengths, [ops.length(indices, 0)])
    x = Variable.folded(values, values.rank - 1, lengths)
    rows = SparseRows.of(ops.merge_axes(indices, 0, indices.rank - 1), x.value, width)
    dense = Variable.folded(rows.dense, 1).value
    return replace(x, value=dense, entries=rows._replace(dense=dense))
