"""CNTK's dynamic axes at the edge of an ONNX file, which knows only dense tensors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from frontends.cntk.dynamic_axes import DELAYS, OVER_WHOLE_SEQUENCES
from frontends.common.source import Port, Source, SourceNode, TensorSpec
from ngcore import ops
from ngcore.ir.axes import Axis, Role, Symbol, TensorType
from ngcore.ir.graph import Value
from ngcore.ir.primitive import placeholder
from ngcore.support.dtypes import INT64
from ngcore.support.errors import Error, listing
from ngimport.comparison.batches import fed_sequence_axis


def along_sequences(nodes: Iterable[SourceNode]) -> list[SourceNode]:
    return [node for node in nodes if node.op in DELAYS or node.op in OVER_WHOLE_SEQUENCES]


def with_shared_lengths(source: Source, specs: Mapping[Port, TensorSpec]) -> dict[Port, TensorSpec]:
    """CNTK's inputs all have one batch size, and those on one sequence axis have as many steps."""
    if source.framework != "cntk":
        return dict(specs)
    symbols: dict[tuple[Role, str | None], Symbol] = {}

    def shared(port: Port, axis: Axis) -> Axis:
        if axis.role not in (Role.BATCH, Role.SEQUENCE) or isinstance(axis.length, int):
            return axis
        name = fed_sequence_axis(source, port, specs[port]) if axis.role is Role.SEQUENCE else None
        return axis.resized(symbols.setdefault((axis.role, name), Symbol(axis.name)))

    return {
        port: replace(spec, axes=spec.axes and tuple(shared(port, axis) for axis in spec.axes))
        for port, spec in specs.items()
    }


def without_sequence_axis(
    source: Source, specs: Mapping[Port, TensorSpec], nodes: Iterable[SourceNode]
) -> dict[Port, TensorSpec]:
    if users := along_sequences(nodes):
        raise Error(
            f"the sequence axis cannot be dropped, since these work along it: {listing(users, limit=4)}",
            "Leave --drop-sequence-axis (drop_sequence_axis=) out.",
        )
    if unshaped := [port.node.name for port in specs if source.spec_of(port).axes is None]:
        raise Error(f"the sequence axis cannot be dropped, since the file has no shape for {listing(unshaped)}")
    return {
        port: replace(spec, axes=(spec.axes[0], *spec.axes[2:]))
        if spec.axes and fed_sequence_axis(source, port, spec)
        else spec
        for port, spec in specs.items()
    }


def lengths_input(padded: Value, name: str) -> Value:
    return placeholder(TensorType(INT64, padded.axes[:1]), name)


def packed(padded: Value, lengths: Value) -> Value:
    """A ragged batch as the frontend takes it, in which the longest sequence fills the axis."""
    fit = (lengths >= 1) & (lengths <= ops.length(padded, 1))
    lengths = ops.after(lengths, ops.check(fit, "a sequence is empty, or longer than its padded row"))
    return ops.pack(ops.slice_axis(padded, 1, 0, ops.max(lengths)), lengths)


def unpacked(sequences: Value) -> tuple[Value, Value]:
    """The steps and the lengths. Inside the graph the padding may hold anything, so it becomes zeros here."""
    padded, lengths = ops.unpack(sequences)
    is_real = ops.arange(0, ops.length(padded, 1)) < lengths[:, None]
    return ops.where(ops.align(is_real, 0, padded.rank), padded, 0), lengths
