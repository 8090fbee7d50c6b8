"""Ragged batches and sparse inputs at the edge of an ONNX file, which knows only dense tensors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from frontends.common.nodes import Port, SourceNode
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from ngcore import ops
from ngcore.ir.axes import Axis, Role, TensorType
from ngcore.ir.containers import BOX
from ngcore.ir.graph import Value, placeholder
from ngcore.ir.lengths import Symbol
from ngcore.support.dtypes import INT64
from ngcore.support.errors import Error, listing


def along_sequences(source: Source, nodes: Iterable[SourceNode]) -> list[SourceNode]:
    return [node for node in nodes if node in source.packing.along_sequences]


def with_shared_lengths(source: Source, specs: Mapping[Port, TensorSpec]) -> dict[Port, TensorSpec]:
    """Such inputs all have one batch size, and those on one sequence axis have as many steps."""
    if not source.packing.takes_ragged_batches:
        return dict(specs)
    symbols: dict[tuple[Role, str | None], Symbol] = {}

    def shared(port: Port, axis: Axis) -> Axis:
        if axis.role not in (Role.BATCH, Role.SEQUENCE) or isinstance(axis.length, int):
            return axis
        name = source.packing.sequence_axis(port, specs[port]) if axis.role is Role.SEQUENCE else None
        return axis.resized(symbols.setdefault((axis.role, name), Symbol(axis.name)))

    return {
        port: replace(spec, axes=spec.axes and tuple(shared(port, axis) for axis in spec.axes))
        for port, spec in specs.items()
    }


def without_sequence_axis(
    source: Source, specs: Mapping[Port, TensorSpec], nodes: Iterable[SourceNode]
) -> dict[Port, TensorSpec]:
    if users := along_sequences(source, nodes):
        raise Error(
            f"the sequence axis cannot be dropped, since these nodes operate on it: {listing(users, limit=4)}",
            "Leave --drop-sequence-axis (drop_sequence_axis=) out.",
        )
    if unshaped := [port.node.name for port in specs if source.spec_of(port).axes is None]:
        raise Error(f"the sequence axis cannot be dropped, since the file has no shape for {listing(unshaped)}")
    return {
        port: replace(spec, axes=(spec.axes[0], *spec.axes[2:]))
        if spec.axes and source.packing.sequence_axis(port, spec)
        else spec
        for port, spec in specs.items()
    }


def lengths_input(padded: Value, name: str) -> Value:
    return placeholder(TensorType(INT64, padded.axes[:1]), name)


def packed(padded: Value, lengths: Value) -> Value:
    """A ragged batch as the frontend takes it, in which the longest sequence fills the axis."""
    parts = ops.unpack(padded) if padded.dtype == BOX else [padded]
    fit = (lengths >= 1) & (lengths <= ops.length(parts[0], 1))
    lengths = ops.after(lengths, ops.check(fit, "a sequence is empty, or longer than its padded row"))
    return ops.pack(*(ops.slice_axis(part, 1, 0, ops.max(lengths)) for part in parts), lengths)


def one_hot_entries(ids: Value, dense: TensorType) -> Value:
    """A sparse input as the frontend takes it. ONNX's Gather would count a negative id from the end."""
    indices = ops.not_negative(ids, "an id is {}, and must be at least 0")[..., None]
    return ops.pack(indices, ops.full_like(indices, 1, dense.dtype))


def unpacked(sequences: Value) -> tuple[Value, Value]:
    """The steps and the lengths. Inside the graph the padding may hold anything, so it becomes zeros here."""
    padded, lengths = ops.unpack(sequences)
    is_real = ops.arange(0, ops.length(padded, 1)) < lengths[:, None]
    return ops.where(ops.align(is_real, 0, padded.rank), padded, 0), lengths
