"""A CNTK model as the shared driver sees it: how its tensors are found, fed, translated and returned."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from frontends.cntk.dynamic_axes import DELAYS, OVER_WHOLE_SEQUENCES, DynamicAxes, leading_axes
from frontends.cntk.feeds import Form, dense_array, from_list, in_form, require_same_lengths, with_sequence_axis
from frontends.cntk.functions import Functions
from frontends.cntk.layers import layers_of
from frontends.cntk.loops import translate_with_loops
from frontends.cntk.padding import PaddedWithLastSteps
from frontends.cntk.variable import Variable, widest
from frontends.common.cut import Cut
from frontends.common.source import Layer, Port, Restore, Source, SourceNode, TensorSpec
from ngcore import ops
from ngcore.ir.axes import Symbol
from ngcore.ir.containers import BOX
from ngcore.ir.facts import MissingFact
from ngcore.ir.graph import Value
from ngcore.runtime.executable import REFERENCE
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error, ShapeError, listing


@dataclass(eq=False, repr=False, kw_only=True)
class CntkSource(Source):
    functions: Functions
    # The inputs that the file marks as sparse. They are fed dense all the same.
    sparse: set[Port] = field(default_factory=set)
    dynamic: dict[SourceNode, DynamicAxes] = field(default_factory=dict)
    # Every uid and name, with a uid for each tensor that goes by it.
    spellings: dict[str, dict[Port, str]] = field(default_factory=dict)
    # The dtypes and static axes that placeholders declare for inner tensors. Every cycle has one such tensor.
    on_cycles: dict[Port, TensorSpec] = field(default_factory=dict)
    pads_with_last_steps: bool = False

    def for_gradients(self, nodes: Sequence[SourceNode]) -> Source:
        return replace(self, pads_with_last_steps=True)

    def find(self, name: str) -> Port | None:
        meant = self.spellings.get(name, {})
        if len(meant) > 1 and name not in self.inputs and name not in self.outputs:
            raise Error(f"{len(meant)} tensors are called {name!r}", f"Choose by uid: {listing(meant.values())}.")
        return next(iter(meant)) if len(meant) == 1 else None

    def layers(self, nodes: Sequence[SourceNode]) -> list[Layer]:
        needed = set(nodes)
        return [layer for layer in layers_of(self.functions) if not needed.isdisjoint(layer.nodes)]

    def recorded_port(self, key: str) -> Port | None:
        """A key is a uid, or a name that only one result outside the blocks has, and then a full stop."""
        name = key.removesuffix(".")
        meant = self.spellings.get(name, {})
        return self._outermost.get(name) or next((port for port, uid in meant.items() if uid == name), None)

    def as_recorded(self, port: Port, result: Any) -> Any:
        return in_form(result, Form.SEQUENCES)

    def spec_in_layers(self, port: Port, spec: TensorSpec) -> TensorSpec:
        """Recorded tensors have their sequence axis, so a feed that goes without gets it back."""
        if spec.axes is None or self._fed_axes(port, spec) == self._dynamic_axes(port):
            return spec
        return TensorSpec(spec.dtype, (*leading_axes(2), *spec.axes[1:]))

    def spec_of(self, port: Port) -> TensorSpec:
        """Files hold no type for an inner tensor, but it follows from the inputs unless an operator is unsupported."""
        if port not in self.declared:
            try:
                result = self.leave(
                    Cut(self, REFERENCE, self.inputs, {port.node.name: port}, self.declared).general().values[port]
                )
            except Error:
                return TensorSpec()
            axes = (axis if isinstance(axis.length, int) else axis.resized(Symbol()) for axis in result.axes)
            self.declared[port] = TensorSpec(result.dtype, tuple(axes))
        return self.declared[port]

    def translate(
        self, nodes: Sequence[SourceNode], values: dict[Port, Any], missing: list[MissingFact] | None = None
    ) -> None:
        found = PaddedWithLastSteps(values) if self.pads_with_last_steps else values
        try:
            translate_with_loops(self, nodes, found)
        except MissingFact as fact:
            if missing is None:
                raise
            missing.append(fact)
        values.update(found)

    def enter(self, port: Port, value: Value) -> Variable:
        dynamic_rank = self._dynamic_axes(port).rank
        declared = self.declared.get(port, TensorSpec()).axes
        if value.dtype == BOX:
            padded, lengths = ops.unpack(value)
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

    def accept(self, port: Port, given: Any, spec: TensorSpec) -> Array:
        if isinstance(given, list | tuple) and given and self._fed_axes(port, spec).sequence is not None:
            return from_list(given, spec)
        return dense_array(given, spec)

    def arrange(
        self, feeds: Mapping[Port, Array], specs: Mapping[Port, TensorSpec]
    ) -> tuple[dict[Port, Array], Restore]:
        """Many feed-forward models have a sequence axis that nothing uses, so a feed may go without it."""
        arranged, forms = dict(feeds), []
        axes = {port: self._fed_axes(port, specs[port]) for port in feeds}
        for port in feeds:
            if axes[port].sequence is not None:
                arranged[port], form = with_sequence_axis(feeds[port], specs[port])
                forms.append(form)
                if form < Form.SEQUENCES and self.works_along_sequences:
                    raise ShapeError(
                        f"input {port.node.name!r} has shape {list(feeds[port].shape)}, and {specs[port]} is expected",
                        "The model works along its sequences, so pass a list with an array for each: [x] for one.",
                    )
        # A feed of the wrong rank is reported as such.
        fitting = [p for p, x in arranged.items() if x.dtype == BOX or x.ndim == len(specs[p].axes or x.shape)]
        require_same_lengths(arranged, {port: axes[port] for port in fitting})
        answer = max(forms, default=Form.SEQUENCES)
        has_sequences = all(axes[port] == self._dynamic_axes(port) for port in feeds)

        def restore(port: Port, result: Any) -> Any:
            sequential = self._dynamic_axes(port).sequence is not None
            return in_form(result, answer) if isinstance(result, tuple) or (sequential and has_sequences) else result

        return arranged, restore

    @cached_property
    def _outermost(self) -> dict[str, Port]:
        return self.functions.by_name(self.functions.outermost_results())

    @cached_property
    def works_along_sequences(self) -> bool:
        return any(node.op in DELAYS or node.op in OVER_WHOLE_SEQUENCES for node in self.nodes)

    def _dynamic_axes(self, port: Port) -> DynamicAxes:
        return self.dynamic.get(port.node, DynamicAxes())

    def _fed_axes(self, port: Port, spec: TensorSpec) -> DynamicAxes:
        """The dynamic axes of a feed, which lack the sequence axis if the caller's `input_shapes` leave it out."""
        dynamic, declared = self._dynamic_axes(port), self.declared.get(port, TensorSpec()).axes
        shortened = declared is not None and spec.axes is not None and len(spec.axes) < len(declared)
        return DynamicAxes(dynamic.batch) if shortened else dynamic
