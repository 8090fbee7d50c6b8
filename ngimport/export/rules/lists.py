"""Lists of tensors as ONNX sequences.

A sequence has no unwritten elements, or *gaps*. So in a graph that may leave any, each element is stored with axes of
length 1 in front, and a gap is an empty tensor whose last lengths are what the list was told of its elements' shape.
All then have one rank, which a reader of the file can know without running it.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ngcore import ops
from ngcore.ir.axes import TensorType
from ngcore.ir.containers import Elements, ListType
from ngcore.ir.graph import Value
from ngcore.ir.matching import scalar
from ngcore.ir.subgraphs import trace
from ngcore.ops import lists
from ngcore.support.dtypes import INT64, DType
from ngcore.support.errors import Unsupported
from ngimport.export.rules.shapes import shape_of
from ngimport.export.selection.loops import counted_loop
from ngimport.export.selection.operators import element_type, operator, results, tensor
from ngimport.export.selection.sites import Rules, Site

rule = Rules()

_STORED_RANK = 9


def _zeros(shape: ops.Sizes, dtype: DType) -> Value:
    return ops.broadcast_to(ops.constant(np.array("" if dtype.hasobject else 0, dtype)), shape)


def _gap(dtype: DType, shape: Value | None = None) -> Value:
    told = ops.int_vector([]) if shape is None else ops.maximum(shape, 0)
    return _zeros(ops.concatenate([ops.int_vector([0] * _added_axes(ops.known_length(told, 0))), told]), dtype)


def _added_axes(rank: int) -> int:
    if rank >= _STORED_RANK:
        raise Unsupported(f"a list that is written out of order can hold tensors of up to {_STORED_RANK - 1} axes")
    return _STORED_RANK - rank


def _stored(site: Site, element: Value) -> Value:
    return ops.expand_dims(element, range(_added_axes(element.rank))) if site.has_gaps else element


def _stored_at(x: Value, index: Value) -> Value:
    return operator("SequenceAt", [x, index], tensor(ops.list_type(x).element_dtype, *[None] * _STORED_RANK))


def _empty(type: TensorType) -> Value:
    assert isinstance(type, ListType)
    return operator("SequenceEmpty", [], type, dtype=element_type(type.element_dtype))


def _inserted(x: Value, element: Value, index: Value | None = None) -> Value:
    return operator("SequenceInsert", [x, element, index], x.type)


def _element_type(x: Value, rank: int) -> TensorType:
    shape = next((each for each in ops.list_type(x).element_shapes if len(each) == rank), (None,) * rank)
    return tensor(ops.list_type(x).element_dtype, *shape)


def _at(x: Value, index: Value, rank: int) -> Value:
    return operator("SequenceAt", [x, index], _element_type(x, rank))


def _extended(x: Value, count: Value, gap: Value) -> Value:
    """`x` with gaps up to `count` elements."""
    missing = ops.maximum(count - ops.list_length(x), 0)
    return counted_loop(missing, lambda _, items: [_inserted(items, gap)], [x], [x.type])[0]


def from_elements(site: Site, elements: Elements) -> Value:
    dtype = elements.type.element_dtype
    items = [_gap(dtype) if each is None else _stored(site, ops.constant(each)) for each in elements]
    return operator("SequenceConstruct", items, elements.type) if items else _empty(elements.type)


@rule(lists.NEW)
def new_list(site: Site, count: Value, *shape: Value, dtype: DType) -> Value:
    return _empty(site.type) if scalar(count) == 0 else _extended(_empty(site.type), count, _gap(dtype, *shape))


@rule(lists.LENGTH)
def length(site: Site, x: Value) -> Value:
    return operator("SequenceLength", [x], site.type)


@rule(lists.RESIZE)
def resize(site: Site, x: Value, count: Value) -> Value:
    surplus = ops.maximum(ops.list_length(x) - count, 0)
    (cut,) = counted_loop(surplus, lambda _, items: [ops.list_erase(items)], [x], [x.type])
    return _extended(cut, count, _gap(ops.list_type(x).element_dtype))


@rule(lists.INSERT)
def insert(site: Site, x: Value, index: Value, element: Value) -> Value:
    is_last = index.node.primitive is lists.LENGTH and index.node.inputs[0] is x
    return _inserted(x, _stored(site, element), None if is_last else index)


@rule(lists.ERASE)
def erase(site: Site, x: Value, index: Value) -> Value:
    return operator("SequenceErase", [x, index], site.type)


@rule(lists.WRITE)
def write(site: Site, x: Value, index: Value, element: Value, *, grow: bool) -> Value:
    return _replaced(_extended(x, index + 1, _gap(element.dtype)) if grow else x, index, _stored(site, element))


def _replaced(x: Value, index: Value, element: Value) -> Value:
    place = index if (scalar(index) or 0) > 0 else ops.where(index < 0, index + ops.list_length(x), index)
    return ops.list_erase(_inserted(x, element, place), place + 1)


@rule(lists.SCATTER)
def scatter(site: Site, x: Value, indices: Value, rows: Value, *, grow: bool) -> Value:
    def step(number: Value, items: Value) -> list[Value]:
        return [ops.list_write(items, indices[number], rows[number], grow)]

    return counted_loop(ops.length(rows, 0), step, [x], [site.type])[0]


@rule(lists.SPLIT)
def split(site: Site, x: Value, sizes: Value, *, axis: int) -> Value:
    if _can_split(site, x):
        return operator("SplitToSequence", [x, sizes], site.type, axis=axis)
    stops = ops.accumulate(sizes, 0)

    def step(number: Value, items: Value) -> list[Value]:
        return [ops.list_insert(items, ops.slice_axis(x, axis, stops[number] - sizes[number], stops[number]))]

    return counted_loop(ops.length(sizes, 0), step, [_empty(site.type)], [site.type])[0]


@rule(lists.UNSTACK)
def unstack(site: Site, x: Value) -> Value:
    if _can_split(site, x):
        return operator("SplitToSequence", [x], site.type, keepdims=0)

    def step(number: Value, items: Value) -> list[Value]:
        return [ops.list_insert(items, x[number])]

    return counted_loop(ops.length(x, 0), step, [_empty(site.type)], [site.type])[0]


def _can_split(site: Site, x: Value) -> bool:
    """Whether parts are stored as they are, and onnxruntime's SplitToSequence takes the dtype."""
    return not site.has_gaps and x.dtype.name in ("float32", "float64", "int32", "int64")


def _held_shape(site: Site, x: Value, rank: int) -> Value:
    """The shape that the list's type states, or else that its elements have."""
    stated = _element_type(x, rank).shape
    least = ops.int_vector([size if isinstance(size, int) else 0 for size in stated])
    if all(isinstance(size, int) for size in stated):
        return least

    def step(number: Value, shape: Value) -> list[Value]:
        element = _stored_at(x, number) if site.has_gaps else _at(x, number, rank)
        return [ops.maximum(shape, shape_of(element)[element.rank - rank :])]

    return counted_loop(ops.list_length(x), step, [least], [least.type])[0]


def _element(site: Site, x: Value, index: Value, rank: int, shape: Value | None = None) -> Value:
    """An element, with zeros for a gap."""
    if not site.has_gaps:
        return _at(x, index, rank)
    stored = _stored_at(x, index)

    def zeros() -> Value:
        return _zeros(_held_shape(site, x, rank) if shape is None else shape, stored.dtype)

    def written() -> Value:
        return ops.squeeze(stored, range(_added_axes(rank)))

    return _either(_is_gap(stored), _element_type(x, rank), zeros, written)


def _is_gap(stored: Value) -> Value:
    return shape_of(stored)[0] == 0


def _either(condition: Value, type: TensorType, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
    branches = {"then_branch": trace(lambda: [then()], []), "else_branch": trace(lambda: [otherwise()], [])}
    return results("If", [condition], [type], **branches)[0]


@rule(lists.CLEAR)
def clear(site: Site, x: Value, indices: Value) -> Value:
    places, gap = ops.merge_axes(indices, 0, indices.rank), _gap(ops.list_type(x).element_dtype)

    def step(number: Value, items: Value) -> list[Value]:
        return [_replaced(items, places[number], gap)]

    return counted_loop(ops.length(places, 0), step, [x], [x.type])[0]


@rule(lists.ADD)
def add(site: Site, x: Value, y: Value) -> Value:
    def step(number: Value, items: Value) -> list[Value]:
        a, b = _stored_at(x, number), _stored_at(y, number)

        def with_first() -> Value:
            return _either(_is_gap(b), site.type, lambda: _inserted(items, a), lambda: _inserted(items, a + b))

        return [_either(_is_gap(a), site.type, lambda: _inserted(items, b), with_first)]

    return counted_loop(ops.list_length(x), step, [_empty(site.type)], [site.type])[0]


@rule(lists.READ)
def read(site: Site, x: Value, index: Value, *, rank: int) -> Value:
    return _element(site, x, index, rank)


@rule(lists.GATHER)
def gather(site: Site, x: Value, indices: Value, *, rank: int) -> Value:
    shape, count = _held_shape(site, x, rank), ops.length(indices, 0)

    def step(number: Value, items: Value) -> list[Value]:
        return [_inserted(items, _element(site, x, indices[number], rank, shape))]

    # The last element only keeps the sequence from being empty.
    (chosen,) = counted_loop(count, step, [_empty(x.type)], [x.type])
    is_any = ops.cast(count, INT64) > 0
    (first,) = ops.cond(is_any, lambda: [shape_of(_at(chosen, ops.constant(0), rank))], lambda: [shape])
    filler = _zeros(first, site.type.dtype)
    stacked = tensor(site.type.dtype, None, *site.type.shape[1:])
    return operator("ConcatFromSequence", [_inserted(chosen, filler)], stacked, axis=0, new_axis=1)[:-1]


@rule(lists.CONCATENATE)
def concatenate(site: Site, x: Value, *, axis: int, rank: int) -> Value:
    shape = _held_shape(site, x, rank)
    if site.has_gaps:
        source = x

        def step(number: Value, items: Value) -> list[Value]:
            return [_inserted(items, _element(site, source, number, rank, shape))]

        (x,) = counted_loop(ops.list_length(x), step, [_empty(x.type)], [x.type])
    # An empty part keeps the sequence from being empty.
    nothing = _zeros(shape * ops.int_vector([int(i != axis) for i in range(rank)]), site.type.dtype)
    return operator("ConcatFromSequence", [_inserted(x, nothing)], site.type, axis=axis)


@rule(lists.ELEMENT_LENGTHS)
def element_lengths(site: Site, x: Value, *, axis: int, rank: int) -> Value:
    def step(number: Value) -> list[Value]:
        return [ops.cast(ops.length(_element(site, x, number, rank), axis), INT64)]

    return counted_loop(ops.list_length(x), step, [])[0]
