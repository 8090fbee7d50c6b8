"""The forms in which a caller may pass a tensor, and the one in which the graph takes it.

A batch of sequences that comes as a list travels in a box, as a padded array and the lengths. So does a sparse feed, as
its entries' indices and values, and then any lengths.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from frontends.cntk.declarations import Declarations
from frontends.cntk.dynamic_axes import DynamicAxes, leading_axes
from frontends.common.nodes import Port
from frontends.common.packing import Packing, Restore
from frontends.common.sparse_rows import (
    are_ids,
    as_entries,
    densified,
    entries,
    is_entries,
    is_matrix,
    to_dense,
    widened,
)
from frontends.common.specs import TensorSpec
from ngcore.ir.arrays import check_shape, from_box, to_array
from ngcore.ir.containers import BOX, Several, box, unbox
from ngcore.support.dtypes import INT64, Array
from ngcore.support.errors import ShapeError, located


class _Form(IntEnum):
    """How a tensor with a sequence axis is passed. In the first two, every sequence has one step."""

    PLAIN_BATCH = 0
    FLAT_ROWS = 1
    SEQUENCES = 2
    LIST = 3


@dataclass(eq=False, repr=False)
class CntkPacking(Packing):
    takes_ragged_batches = True

    declarations: Declarations

    def accept(self, port: Port, given: Any, spec: TensorSpec) -> Array:
        has_steps = self.declarations.fed_axes(port, spec).sequence is not None
        if isinstance(given, list | tuple) and given and has_steps:
            return _from_list([self._array(port, item, spec, 1) for item in given], spec)
        return self._array(port, given, spec, 0)

    def _array(self, port: Port, given: Any, spec: TensorSpec, depth: int) -> Array:
        """Dense, or as entries. `depth` is 1 for an item of a list."""
        width = self.declarations.vector_width(port)
        if width is None or spec.axes is None:
            return to_array(densified(given), spec.dtype)
        if is_matrix(given) or is_entries(given):
            return as_entries(given, width, spec.dtype)
        given, dense_rank = densified(given), len(spec.axes) - depth
        if port in self.sparse and (array := to_array(given, None)).ndim < dense_rank:
            # A feed may go without a sequence axis that nothing uses.
            may_be_dense = self.sequence_axis(port, spec) is not None and not self.along_sequences
            if are_ids(array, width, may_be_dense):
                return as_entries(array, width, spec.dtype)
        return to_array(given, spec.dtype)

    def arrange(
        self, feeds: Mapping[Port, Array], specs: Mapping[Port, TensorSpec]
    ) -> tuple[dict[Port, Array], Restore]:
        """Many feed-forward models have a sequence axis that nothing uses, so a feed may go without it."""
        arranged, forms = dict(feeds), []
        axes = {port: self.declarations.fed_axes(port, specs[port]) for port in feeds}
        for port in feeds:
            if axes[port].sequence is not None:
                arranged[port], form = _with_sequence_axis(feeds[port], specs[port])
                forms.append(form)
                if form < _Form.SEQUENCES and self.along_sequences:
                    raise ShapeError(
                        f"input {port.node.name!r} has shape {list(feeds[port].shape)}, and {specs[port]} is expected",
                        "The model operates on the sequence axis, so pass a list with an array for each: [x] for one.",
                    )
            if is_entries(table := arranged[port]):
                with located(f"input {port.node.name!r}"):
                    check_shape((*table.shape[:-1], self.declarations.vector_width(port) or 0), specs[port].axes or ())
        # A feed of the wrong rank is reported as such.
        fitting = [p for p, x in arranged.items() if x.dtype == BOX or x.ndim == len(specs[p].axes or x.shape)]
        _require_same_lengths(arranged, {port: axes[port] for port in fitting})
        answer = max(forms, default=_Form.SEQUENCES)
        has_sequences = all(axes[port] == self.declarations.dynamic_axes(port) for port in feeds)

        def restore(port: Port, result: Any) -> Any:
            sequential = self.declarations.dynamic_axes(port).sequence is not None
            return _in_form(result, answer) if isinstance(result, tuple) or (sequential and has_sequences) else result

        return {port: _with_entries_apart(array) for port, array in arranged.items()}, restore

    def unboxed(self, arranged: Array) -> Any:
        parts = from_box(arranged)
        if not isinstance(parts, tuple) or parts[0].dtype != INT64:
            return parts
        indices, values, *lengths = parts
        joined = entries(indices, values, values.dtype)
        return (joined, *lengths) if lengths else joined

    def as_recorded(self, result: Any) -> Any:
        return _in_form(result, _Form.SEQUENCES)

    def recorded_spec(self, port: Port, spec: TensorSpec) -> TensorSpec:
        """Recorded tensors have their sequence axis, so a feed that goes without gets it back."""
        if spec.axes is None or self.declarations.fed_axes(port, spec) == self.declarations.dynamic_axes(port):
            return spec
        return TensorSpec(spec.dtype, (*leading_axes(2), *spec.axes[1:]))

    def sequence_axis(self, port: Port, spec: TensorSpec | None = None) -> str | None:
        return self.declarations.fed_axes(port, spec or TensorSpec()).sequence


def _with_entries_apart(arranged: Array) -> Array:
    table, *lengths = unbox(arranged).items if arranged.dtype == BOX else [arranged]
    return box(Several((table["index"].copy(), table["value"].copy(), *lengths))) if is_entries(table) else arranged


def _from_list(items: Sequence[Array], spec: TensorSpec) -> Array:
    """A list of sequences as a box, or a list of samples as an array."""
    if are_sparse := all(map(is_entries, items)):
        room = max(item.shape[-1] for item in items)
        items = [widened(item, room) for item in items]
    elif spec.shape and (width := spec.shape[-1]):
        items = [to_dense(item, width) if is_entries(item) else item for item in items]
    if spec.axes is not None and all(item.ndim != len(spec.axes) - 1 for item in items):
        return np.stack(items) if are_sparse and len({x.shape for x in items}) == 1 else to_array(items, spec.dtype)
    for index, item in enumerate(items):
        with located(f"sequence {index}"):
            if not item.ndim or not len(item):
                raise ShapeError("it has no steps")
            if item.shape[1:] != items[0].shape[1:]:
                raise ShapeError(f"its steps have the shape {list(item.shape[1:])}, unlike those of sequence 0")
    lengths = np.array([len(item) for item in items], INT64)
    padded = np.zeros((len(items), lengths.max(), *items[0].shape[1:]), np.result_type(*{x.dtype for x in items}))
    if spec.axes is not None and not are_sparse:
        check_shape(padded.shape, spec.axes)
    for row, item in zip(padded, items, strict=True):
        row[: len(item)] = item
    return box(Several((padded, lengths)))


def _with_sequence_axis(array: Array, spec: TensorSpec) -> tuple[Array, _Form]:
    """A feed as its input is declared, and the form in which it came."""
    if array.dtype == BOX:
        return array, _Form.LIST
    if spec.shape is None:
        return array, _Form.SEQUENCES
    sample = spec.shape[2:]
    fixed = [length for length in sample if length is not None]
    if array.ndim == len(sample) + 1:
        return array[:, None], _Form.PLAIN_BATCH
    if len(fixed) == len(sample) > 1 and array.shape[1:] == (math.prod(fixed),):
        return array.reshape(len(array), 1, *fixed), _Form.FLAT_ROWS
    return array, _Form.SEQUENCES


def _in_form(result: Array | tuple[Array, Array], form: _Form) -> Array | list[Array]:
    """A result that has a sequence axis. Sequences of unequal length can only be a list."""
    if isinstance(result, tuple):
        result, lengths = result
        if (lengths != result.shape[1]).any():
            return [row[:length] for row, length in zip(result, lengths, strict=True)]
    if form is _Form.LIST:
        return list(result)
    if form is _Form.SEQUENCES:
        return result
    return result.reshape(len(result), math.prod(result.shape[1:])) if form is _Form.FLAT_ROWS else result.squeeze(1)


def _require_same_lengths(feeds: Mapping[Port, Array], axes: Mapping[Port, DynamicAxes]) -> None:
    """Left alone, a batch of one would broadcast against a larger one, which CNTK refuses."""
    first_batch: tuple[str, int] | None = None
    first_on_axis: dict[str, tuple[str, Array]] = {}
    for port, dynamic in axes.items():
        name, array = port.node.name, feeds[port]
        array, lengths = unbox(array).items if array.dtype == BOX else (array, None)
        if not 0 < dynamic.rank <= array.ndim:
            continue
        other, count = first_batch = first_batch or (name, len(array))
        if len(array) != count:
            raise ShapeError(f"the batch axis has length {count} in {other!r} and {len(array)} in {name!r}")
        if dynamic.sequence is not None:
            lengths = np.full(count, array.shape[1]) if lengths is None else lengths
            if not lengths.all():
                raise ShapeError(f"the sequences of {name!r} have no steps")
            other, expected = first_on_axis.setdefault(dynamic.sequence, (name, lengths))
            for index in np.flatnonzero(lengths != expected):
                raise ShapeError(
                    f"sequence {index} has {expected[index]} steps in {other!r} and {lengths[index]} in {name!r}",
                    f"Both inputs are on the sequence axis {dynamic.sequence!r}, so their lengths must agree.",
                )
