"""Lists of tensors. A list never changes: writing gives a new one. Negative indices count from the end.

The derivative by a list is a list of the same length, in which an element that is not written stands for zeros.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from ngcore.ir.axes import TensorType, position, unnamed
from ngcore.ir.containers import Elements, ElementShape, ListType, Stacked, box, unbox
from ngcore.ir.facts import known
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.creation import arange, full_like
from ngcore.ops.elementwise import cast, where
from ngcore.ops.entries import entries
from ngcore.ops.gathering import last_writes, put_back, take
from ngcore.ops.shapes import Size, Sizes, int_vector, length, moveaxis, reshape
from ngcore.support.dtypes import INT64, Array, DType, as_dtype
from ngcore.support.errors import Error, ShapeError
from ngcore.support.limits import require_parts, require_tensor
from ngcore.support.strings import zero_of


def list_type(x: Value) -> ListType:
    if not isinstance(x.type, ListType):
        raise ShapeError(f"expected a list of tensors, not {x.type}")
    return x.type


def _holding(x: Value, element: Value, shape: Sequence[object]) -> ListType:
    if (own := list_type(x)).element_dtype != element.dtype:
        raise ShapeError(f"a {own} cannot hold {element.type}")
    return own.holding(shape)


def _scalar(size: Size) -> Value:
    return reshape(cast(size, INT64), [])


def _place(index: Array | int, count: int, spare: int = 0) -> int:
    if not -count <= index < count + spare:
        raise Error(f"index {index} is out of range for a list of {count} elements")
    return int(index) + count * bool(index < 0)


def _resized(elements: Elements, count: int) -> Elements:
    if count < 0:
        raise Error(f"a list cannot have {count} elements")
    require_parts(count)
    return Elements.of(elements.type, [*elements, *[None] * (count - len(elements))][:count])


def _new_type(count: Value, *shape: Value, dtype: DType) -> ListType:
    return ListType(dtype).holding(*([None if size == -1 else size for size in entries(each)] for each in shape))


def _new(count: Array, *shape: Array, dtype: DType) -> Array:
    type = ListType(dtype).holding(*([None if size == -1 else size for size in each.tolist()] for each in shape))
    return box(_resized(Elements(type, ()), int(count)))


NEW = Primitive("new_list", _new_type, _new)
LENGTH = Primitive("list_length", lambda x: TensorType(INT64, ()), lambda x: len(unbox(x)))
RESIZE = Primitive(
    "list_resize",
    lambda x, count: x.type,
    lambda x, count: box(_resized(unbox(x), int(count))),
    derivative=lambda grad, y, x, count: [list_resize(grad, list_length(x))],
)


def new_list(dtype: DTypeLike, count: Size = 0, element_shape: Sizes | None = None) -> Value:
    """`count` elements that are not written yet. Those read as zeros, once their shape can be told.

    `element_shape` may hold -1 for a length that is not known.
    """
    return NEW(_scalar(count), *([] if element_shape is None else [int_vector(element_shape)]), dtype=as_dtype(dtype))


def list_length(x: Value) -> Value:
    list_type(x)
    return LENGTH(x)


def list_resize(x: Value, count: Size) -> Value:
    """Drop elements from the end, or add unwritten ones."""
    list_type(x)
    return RESIZE(x, _scalar(count))


def unwritten_like(x: Value) -> Value:
    return new_list(list_type(x).element_dtype, list_length(x))


def _add(x: Array, y: Array) -> Array:
    first, second = unbox(x), unbox(y)
    sums = (b if a is None else a if b is None else np.asarray(a + b) for a, b in zip(first, second, strict=True))
    return box(Elements.of(first.type.holding(*second.type.element_shapes), sums))


def _clear(x: Array, indices: Array) -> Array:
    items = list(unbox(x))
    for index in indices.flat:
        items[_place(index, len(items))] = None
    return box(Elements.of(unbox(x).type, items))


# These two serve derivatives. One adds lists of one length, and the other makes some elements unwritten again.
ADD = Primitive(
    "list_add",
    lambda x, y: list_type(x).holding(*list_type(y).element_shapes),
    _add,
    derivative=lambda grad, z, x, y: [grad, grad],
)
CLEAR: Primitive = Primitive(
    "list_clear", lambda x, indices: x.type, _clear, derivative=lambda grad, y, x, indices: [CLEAR(grad, indices)]
)


def _derivative_at(grad: Value, index: Value, element: Value) -> Value:
    """The derivative by the `element` that lies at `index`."""
    zeros = list_write(unwritten_like(grad), index, full_like(element, 0))
    return list_read(ADD(grad, zeros), index, element.rank)


def _derivatives_at(grad: Value, indices: Value, rows: Value) -> Value:
    zeros = list_scatter(unwritten_like(grad), indices, full_like(rows, 0))
    return list_gather(ADD(grad, zeros), indices, rows.rank - 1)


def _from_front(index: Value, x: Value) -> Value:
    return where(index < 0, index + list_length(x), index)


def _write_derivative(
    grad: Value, y: Value, x: Value, index: Value, element: Value, *, grow: bool
) -> list[Value | None]:
    rest = CLEAR(grad, index)
    return [list_resize(rest, list_length(x)) if grow else rest, None, _derivative_at(grad, index, element)]


def _insert_derivative(grad: Value, y: Value, x: Value, index: Value, element: Value) -> list[Value | None]:
    place = _from_front(index, x)
    return [list_erase(grad, place), None, _derivative_at(grad, place, element)]


def _erase_derivative(grad: Value, y: Value, x: Value, index: Value) -> list[Value]:
    place = _from_front(index, x)
    return [CLEAR(list_insert(grad, cast(0, list_type(x).element_dtype), place), place)]


def _scatter_derivative(
    grad: Value, y: Value, x: Value, indices: Value, rows: Value, *, grow: bool
) -> list[Value | None]:
    by_rows = where(last_writes(rows, [indices], [list_length(y)]), _derivatives_at(grad, indices, rows), 0)
    return [list_resize(CLEAR(grad, indices), list_length(x)), None, by_rows]


def _write(x: Array, index: Array, element: Array, *, grow: bool) -> Array:
    elements = unbox(x)
    if grow and index > len(elements):
        elements = _resized(elements, int(index))
    return box(elements.written(_place(index, len(elements), spare=grow), element))


def _insert(x: Array, index: Array, element: Array) -> Array:
    elements = unbox(x)
    if (place := _place(index, len(elements), spare=1)) == len(elements):
        return box(elements.written(place, element))
    items = list(elements)
    return box(Elements.of(elements.type, [*items[:place], element, *items[place:]]))


def _erase(x: Array, index: Array) -> Array:
    items = list(unbox(x))
    del items[_place(index, len(items))]
    return box(Elements.of(unbox(x).type, items))


def _scatter(x: Array, indices: Array, rows: Array, *, grow: bool) -> Array:
    if indices.shape != rows.shape[:1]:
        raise ShapeError(f"indices of shape {list(indices.shape)} do not fit elements of shape {list(rows.shape)}")
    elements, end = unbox(x), int(indices.max(initial=-1)) + 1
    count = len(elements)
    if grow and end > count:
        require_parts(count := end)
    if 0 < end <= count and (whole := _continued(elements, indices, rows)) is not None:
        return box(Stacked.holding(elements.type, whole, count))
    items = [*elements, *[None] * (count - len(elements))]
    for row, index in enumerate(indices.tolist()):
        items[_place(index, count)] = rows[row, ...]
    return box(Elements.of(elements.type.holding(rows.shape[1:]), items))


def _continued(elements: Elements, indices: Array, rows: Array) -> Array | None:
    """All that is then written, as one array, if the rows go in order behind those that the list has."""
    start = len(elements.rows) if isinstance(elements, Stacked) else 0
    if not (indices == np.arange(start, start + len(rows))).all():
        return None
    if not isinstance(elements, Stacked):
        return rows if all(element is None for element in elements) else None
    return np.concatenate([elements.rows, rows]) if elements.rows.shape[1:] == rows.shape[1:] else None


def as_rows(x: Array) -> Array | None:
    """A list's elements as one array, if there are some, and all are written and of one shape."""
    if isinstance(elements := unbox(x), Stacked):
        return elements.rows if len(elements.rows) == len(elements) else None
    shapes = {None if element is None else element.shape for element in elements}
    return np.array(list(elements)) if len(shapes) == 1 and None not in shapes else None


WRITE = Primitive(
    "list_write",
    lambda x, index, element, *, grow: _holding(x, element, element.shape),
    _write,
    derivative=_write_derivative,
)
INSERT = Primitive(
    "list_insert", lambda x, index, element: _holding(x, element, element.shape), _insert, derivative=_insert_derivative
)
ERASE = Primitive("list_erase", lambda x, index: list_type(x), _erase, derivative=_erase_derivative)
SCATTER = Primitive(
    "list_scatter",
    lambda x, indices, rows, *, grow: _holding(x, rows, rows.shape[1:]),
    _scatter,
    derivative=_scatter_derivative,
)


def list_write(x: Value, index: Size, element: Value, grow: bool = False) -> Value:
    """With `grow`, an index beyond the end lengthens the list."""
    return WRITE(x, _scalar(index), element, grow=bool(grow))


def list_insert(x: Value, element: Value, index: Size | None = None) -> Value:
    """Put `element` before `index`, or at the end."""
    return INSERT(x, list_length(x) if index is None else _scalar(index), element)


def list_erase(x: Value, index: Size = -1) -> Value:
    return ERASE(x, _scalar(index))


def list_scatter(x: Value, indices: Value, rows: Value, grow: bool = False) -> Value:
    """Write `rows[i]` at `indices[i]`."""
    if not rows.rank:
        raise ShapeError("a scalar has no rows to put in a list")
    return SCATTER(x, cast(indices, INT64), rows, grow=bool(grow))


def _split_type(x: Value, sizes: Value, *, axis: int) -> ListType:
    return ListType(x.dtype).holding([None if i == axis else size for i, size in enumerate(x.shape)])


def _split(x: Array, sizes: Array, *, axis: int) -> Array:
    require_parts(sizes.size)
    if sizes.min(initial=0) < 0 or sizes.sum() != x.shape[axis]:
        raise ShapeError(f"an axis of length {x.shape[axis]} cannot be split into the parts {sizes.tolist()}")
    type = ListType(x.dtype).holding([None if i == axis else size for i, size in enumerate(x.shape)])
    return box(Elements.of(type, np.split(x, sizes.cumsum(), axis)[:-1]))


def _split_derivative(grad: Value, y: Value, x: Value, sizes: Value, *, axis: int) -> list[Value]:
    return [CONCATENATE(ADD(grad, list_split(full_like(x, 0), sizes, axis)), axis=axis, rank=x.rank)]


def _unstack(x: Array) -> Array:
    require_parts(len(x))
    return box(Stacked.holding(ListType(x.dtype).holding(x.shape[1:]), x, len(x)))


SPLIT = Primitive("list_split", _split_type, _split, derivative=_split_derivative)
UNSTACK = Primitive(
    "list_unstack",
    lambda x: ListType(x.dtype).holding(x.shape[1:]),
    _unstack,
    derivative=lambda grad, y, x: [_derivatives_at(grad, arange(0, length(x, 0)), x)],
)


def list_split(x: Value, sizes: Value, axis: int = 0) -> Value:
    """Cut `axis` into parts of the lengths in the vector `sizes`, however many there are."""
    return SPLIT(x, cast(sizes, INT64), axis=position(axis, x.rank))


def list_unstack(x: Value, axis: int = 0) -> Value:
    return UNSTACK(moveaxis(x, axis, 0))


def _element_shape(x: Value, rank: int) -> ElementShape:
    return next((shape for shape in list_type(x).element_shapes if len(shape) == rank), (None,) * rank)


def _held_shape(elements: Elements, rank: int) -> list[int | None]:
    """The lengths on which the list's type agrees, or failing that its written elements."""
    stated = next((shape for shape in elements.type.element_shapes if len(shape) == rank), (None,) * rank)
    if None not in stated:
        return list(stated)
    written = ListType(elements.type.element_dtype).holding(*{x.shape for x in elements if x is not None})
    found = next((shape for shape in written.element_shapes if len(shape) == rank), stated)
    return [a if a is not None else b for a, b in zip(stated, found, strict=True)]


def _element(elements: Elements, index: Array | int, rank: int) -> Array:
    element = elements[_place(index, len(elements))]
    if element is None:
        shape, dtype = _held_shape(elements, rank), elements.type.element_dtype
        if None in shape:
            raise Error(f"element {index} of a list was never written, and its shape is not known")
        # A view, since a list may have any number of these.
        return np.broadcast_to(zero_of(dtype), [size or 0 for size in shape])
    if element.ndim != rank:
        raise ShapeError(f"element {index} of a list has rank {element.ndim}, and rank {rank} is expected")
    return element


def _from_rows(elements: Stacked, indices: Array, rank: int) -> Array | None:
    """None where only going through the elements gives the right message or shape."""
    rows = elements.rows
    if rows.ndim != rank + 1 or not indices.size or not 0 <= indices.min() <= (last := indices.max()) < len(elements):
        return None
    require_tensor([indices.size * (rows.size // len(rows))], rows.itemsize)
    taken = rows.take(indices, 0, mode="clip")
    if last >= len(rows):
        taken[indices >= len(rows)] = zero_of(rows.dtype)
    return taken


def _gather(x: Array, indices: Array, *, rank: int) -> Array:
    require_parts(indices.size)
    if isinstance(elements := unbox(x), Stacked) and (taken := _from_rows(elements, indices, rank)) is not None:
        return taken
    items = [_element(elements, index, rank) for index in indices.tolist()]
    if len(shapes := {item.shape for item in items}) > 1:
        raise ShapeError(f"cannot stack a list's elements of shapes {sorted(map(list, shapes))}")
    require_tensor([sum(item.size for item in items)], unbox(x).type.element_dtype.itemsize)
    return np.stack(items) if items else np.empty([0, *(size or 0 for size in _held_shape(unbox(x), rank))])


def _concatenate_type(x: Value, *, axis: int, rank: int) -> TensorType:
    shape = [None if i == axis else size for i, size in enumerate(_element_shape(x, rank))]
    return TensorType(list_type(x).element_dtype, unnamed(shape))


def _concatenate(x: Array, *, axis: int, rank: int) -> Array:
    items = [_element(unbox(x), index, rank) for index in range(len(unbox(x)))]
    require_tensor([sum(item.size for item in items)], unbox(x).type.element_dtype.itemsize)
    empty = [0 if i == axis else size or 0 for i, size in enumerate(_held_shape(unbox(x), rank))]
    return np.concatenate(items, axis) if items else np.empty(empty)


def _element_lengths(x: Array, *, axis: int, rank: int) -> list[int]:
    return [_element(unbox(x), index, rank).shape[axis] for index in range(len(unbox(x)))]


def _rank(x: Array, index: Array) -> int:
    elements = unbox(x)
    element = elements[_place(index, len(elements))] if len(elements) else None
    shapes = elements.type.element_shapes if element is None else [element.shape]
    if len(shapes) != 1:
        raise Error("the rank of a list's elements is not known")
    return len(shapes[0])


def _gather_derivative(grad: Value, y: Value, x: Value, indices: Value, *, rank: int) -> list[Value]:
    # An element that is gathered twice gets the sum, at both of its indices.
    totals = take(put_back(grad, indices, 0, list_length(x)), indices)
    return [list_scatter(unwritten_like(x), indices, totals)]


def _concatenate_derivative(grad: Value, y: Value, x: Value, *, axis: int, rank: int) -> list[Value]:
    return [list_split(grad, ELEMENT_LENGTHS(x, axis=axis, rank=rank), axis)]


RANK = Primitive("list_rank", lambda x, index: TensorType(INT64, ()), _rank)
READ = Primitive(
    "list_read",
    lambda x, index, *, rank: TensorType(list_type(x).element_dtype, unnamed(_element_shape(x, rank))),
    lambda x, index, *, rank: _element(unbox(x), index, rank),
    derivative=lambda grad, y, x, index, *, rank: [list_write(unwritten_like(x), index, grad)],
)
GATHER = Primitive(
    "list_gather",
    lambda x, indices, *, rank: TensorType(x.type.element_dtype, indices.axes + unnamed(_element_shape(x, rank))),
    _gather,
    derivative=_gather_derivative,
)
CONCATENATE = Primitive("list_concatenate", _concatenate_type, _concatenate, derivative=_concatenate_derivative)
ELEMENT_LENGTHS = Primitive(
    "list_lengths", lambda x, *, axis, rank: TensorType(INT64, unnamed([None])), _element_lengths
)


def element_rank(x: Value, index: Size = 0) -> int:
    """The rank of the element at `index`: a fact, unless the list's type allows only one."""
    shapes = list_type(x).element_shapes
    return len(shapes[0]) if len(shapes) == 1 else int(known(RANK(x, _scalar(index))))


def list_read(x: Value, index: Size, rank: int | None = None) -> Value:
    """Give `rank` where the source states it: a loop may read a list before anything tells its type."""
    return READ(x, _scalar(index), rank=element_rank(x, index) if rank is None else rank)


def list_gather(x: Value, indices: Value, rank: int | None = None) -> Value:
    """Stack the elements at the vector `indices`; with `arange(0, list_length(x))`, all of them."""
    if indices.rank != 1:
        raise ShapeError(f"expected a vector of indices, not {indices.type}")
    return GATHER(x, cast(indices, INT64), rank=element_rank(x) if rank is None else rank)


def list_concatenate(x: Value, axis: int = 0) -> Value:
    rank = element_rank(x)
    return CONCATENATE(x, axis=position(axis, rank), rank=rank)


def list_element_lengths(x: Value, axis: int = 0) -> Value:
    """Each element's length on `axis`."""
    rank = element_rank(x)
    return ELEMENT_LENGTHS(x, axis=position(axis, rank), rank=rank)
