"""A CNTK model as the shared driver sees it: how its tensors are found, fed and returned."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from frontends.cntk.dynamic_axes import DynamicAxes, leading_axes
from frontends.cntk.variable import Variable
from frontends.common.cut import Cut
from frontends.common.source import Port, Restore, Source, SourceNode, TensorSpec
from ngcore.axes import Symbol
from ngcore.dtypes import Array
from ngcore.errors import Error, ShapeError, listing
from ngcore.graph import Value


class _Form(IntEnum):
    """How a tensor with a sequence axis is passed. In the last two, every sequence has one step."""

    PLAIN_BATCH = 0
    FLAT_ROWS = 1
    SEQUENCES = 2


@dataclass(eq=False, repr=False)
class CntkSource(Source):
    dynamic: dict[SourceNode, DynamicAxes] = field(default_factory=dict)
    # Every uid and name, with a uid for each tensor that goes by it.
    spellings: dict[str, dict[Port, str]] = field(default_factory=dict)

    def find(self, name: str) -> Port | None:
        meant = self.spellings.get(name, {})
        if len(meant) > 1 and name not in self.inputs and name not in self.outputs:
            raise Error(f"{len(meant)} tensors are called {name!r}", f"Choose by uid: {listing(meant.values())}.")
        return next(iter(meant)) if len(meant) == 1 else None

    def spec_of(self, port: Port) -> TensorSpec:
        """Files hold no type for an inner tensor, but it follows from the inputs unless an operator is unsupported."""
        if port not in self.declared:
            try:
                (result,) = Cut(self, self.inputs, {port.node.name: port}, self.declared).general().graph.outputs
            except Error:
                return TensorSpec()
            axes = (axis if isinstance(axis.length, int) else axis.resized(Symbol()) for axis in result.axes)
            self.declared[port] = TensorSpec(result.dtype, tuple(axes))
        return self.declared[port]

    def enter(self, port: Port, value: Value) -> Variable:
        dynamic_rank = self._dynamic_axes(port).rank
        declared = self.declared.get(port, TensorSpec()).axes
        if dynamic_rank == 2 and declared and value.rank == len(declared) - 1:
            # The caller's `input_shapes` leave the sequence axis out.
            return Variable.folded(value, 1)
        if value.rank < dynamic_rank or (declared is not None and value.rank != len(declared)):
            expected = list(declared) if declared is not None else f"one that starts {leading_axes(dynamic_rank)}"
            raise ShapeError(f"{port.node} cannot have the shape {list(value.shape)}: it has {expected}")
        return Variable.folded(value, dynamic_rank)

    def leave(self, result: Variable) -> Value:
        return result.unfolded()

    def arrange(
        self, feeds: Mapping[Port, Array], specs: Mapping[Port, TensorSpec]
    ) -> tuple[dict[Port, Array], Restore]:
        """Many feed-forward models have a sequence axis that nothing uses, so a feed may go without it."""
        arranged, forms = dict(feeds), []
        sequential = [port for port in feeds if self._dynamic_axes(port).rank == 2]
        if all(self._is_as_declared(port, specs[port]) for port in sequential):
            for port in sequential:
                arranged[port], form = _as_sequences(feeds[port], specs[port])
                forms.append(form)
        self._require_same_lengths(arranged, specs)
        answer = max(forms, default=_Form.SEQUENCES)

        def restore(port: Port, result: Array) -> Array:
            if answer is _Form.SEQUENCES or self._dynamic_axes(port).rank < 2:
                return result
            flat = (len(result), math.prod(result.shape[1:]))
            return result.reshape(flat) if answer is _Form.FLAT_ROWS else result.squeeze(1)

        return arranged, restore

    def _dynamic_axes(self, port: Port) -> DynamicAxes:
        return self.dynamic.get(port.node, DynamicAxes())

    def _is_as_declared(self, port: Port, spec: TensorSpec) -> bool:
        declared = self.declared.get(port, TensorSpec()).axes
        return declared is not None and spec.axes is not None and len(declared) == len(spec.axes)

    def _require_same_lengths(self, feeds: Mapping[Port, Array], specs: Mapping[Port, TensorSpec]) -> None:
        """Left alone, a batch of one would broadcast against a larger one, which CNTK refuses."""
        first: dict[str, tuple[Port, int]] = {}
        for port, array in feeds.items():
            dynamic, shape = self._dynamic_axes(port), specs[port].shape
            if shape is not None and len(shape) != array.ndim:
                continue  # reported as a feed of the wrong rank
            names = ["the batch axis", f"the sequence axis {dynamic.sequence!r}"]
            rank = dynamic.rank if self._is_as_declared(port, specs[port]) else min(dynamic.rank, 1)
            for axis, length in zip(names[:rank], array.shape, strict=False):
                other, expected = first.setdefault(axis, (port, length))
                if length != expected:
                    raise ShapeError(
                        f"{axis} has length {expected} in {other.node.name!r} and {length} in {port.node.name!r}"
                    )


def _as_sequences(array: Array, spec: TensorSpec) -> tuple[Array, _Form]:
    assert spec.shape is not None
    sample = spec.shape[2:]
    fixed = [length for length in sample if length is not None]
    if array.ndim == len(sample) + 1:
        return array[:, None], _Form.PLAIN_BATCH
    if len(fixed) == len(sample) > 1 and array.shape[1:] == (math.prod(fixed),):
        return array.reshape(len(array), 1, *fixed), _Form.FLAT_ROWS
    return array, _Form.SEQUENCES
