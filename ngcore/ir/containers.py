"""The values that are not tensors: tuples, lists of tensors and optional values.

At run time each travels in a *box*, a 0-d array of a dtype of its own, and its type is a kind of
`TensorType`. So nodes keep one result each, and passes and plans need no second kind of value.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import field, replace
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from ngcore.ir.axes import Axis, TensorType, array_type, unnamed
from ngcore.ir.lengths import Expression, Symbol
from ngcore.support.dtypes import Array, DType, short_name
from ngcore.support.limits import require_within
from ngcore.support.records import record, value_record

BOX = np.dtype([("contents", object)])

# None is a length that may differ from one element to the next.
ElementShape: TypeAlias = tuple[int | None, ...]


@value_record
class _BoxType(TensorType):
    dtype: DType = field(default=BOX, init=False)
    axes: tuple[Axis, ...] = field(default=(), init=False)


@value_record
class TupleType(_BoxType):
    items: tuple[TensorType, ...]

    def __repr__(self) -> str:
        return f"({', '.join(map(repr, self.items))})"


@value_record
class ListType(_BoxType):
    element_dtype: DType
    # For each rank that an element may have, its shape. Empty while nothing can be in the list.
    element_shapes: tuple[ElementShape, ...] = ()

    def holding(self, *shapes: Iterable[Any]) -> ListType:
        """The type of a list that may also hold elements of these shapes."""
        by_rank = {len(shape): shape for shape in self.element_shapes}
        for given in shapes:
            shape = tuple(size if isinstance(size, int) else None for size in given)
            other = by_rank.get(len(shape), shape)
            by_rank[len(shape)] = tuple(a if a == b else None for a, b in zip(shape, other, strict=True))
        return ListType(self.element_dtype, tuple(by_rank[rank] for rank in sorted(by_rank)))

    def __repr__(self) -> str:
        return (
            f"list of {short_name(self.element_dtype)}{' or '.join(str(list(unnamed(s))) for s in self.element_shapes)}"
        )


@value_record
class OptionalType(_BoxType):
    item: TensorType

    def __repr__(self) -> str:
        return f"optional {self.item}"


@record
class Several:
    items: tuple[Array, ...]

    @property
    def type(self) -> TensorType:
        return TupleType(tuple(map(type_of, self.items)))


@record
class Maybe:
    type: OptionalType
    item: Array | None


_CHUNK = 256


@record
class Elements:
    """A list that never changes; None is an element that was never written.

    It is kept in chunks, and a changed list shares all but one of them, so that a loop which writes one
    element each time round does not copy the rest.
    """

    type: ListType
    chunks: tuple[tuple[Array | None, ...], ...]
    nbytes: int = 0

    def __post_init__(self) -> None:
        require_within("memory", "the elements of a list need", self.nbytes)

    @staticmethod
    def of(type: ListType, elements: Iterable[Array | None]) -> Elements:
        items = tuple(elements)
        type = type.holding(*{item.shape for item in items if item is not None})
        chunks = tuple(items[start : start + _CHUNK] for start in range(0, len(items), _CHUNK))
        return Elements(type, chunks, _bytes_of(items))

    def __len__(self) -> int:
        return (len(self.chunks) - 1) * _CHUNK + len(self.chunks[-1]) if self.chunks else 0

    def __iter__(self) -> Iterator[Array | None]:
        return chain.from_iterable(self.chunks)

    def __getitem__(self, index: int) -> Array | None:
        return self.chunks[index // _CHUNK][index % _CHUNK]

    def written(self, index: int, element: Array) -> Elements:
        """With `element` at `index`, which may be one past the end."""
        number, offset = divmod(index, _CHUNK)
        old = self.chunks[number] if number < len(self.chunks) else ()
        chunk = (*old[:offset], element, *old[offset + 1 :])
        chunks = (*self.chunks[:number], chunk, *self.chunks[number + 1 :])
        nbytes = self.nbytes + element.nbytes - _bytes_of(old[offset : offset + 1])
        return Elements(self.type.holding(element.shape), chunks, nbytes)


@record
class Stacked(Elements):
    """A list whose first elements are the rows of one array, and whose others were never written.

    Loops read and fill such lists without a Python object for each element.
    """

    rows: Array = field(kw_only=True)
    count: int = field(kw_only=True)

    @staticmethod
    def holding(type: ListType, rows: Array, count: int) -> Elements:
        if not len(rows):
            return Elements.of(type, [None] * count)
        return Stacked(type.holding(rows.shape[1:]), (), rows.nbytes, rows=rows, count=count)

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Array | None]:
        return map(self.__getitem__, range(self.count))

    def __getitem__(self, index: int) -> Array | None:
        return self.rows[index, ...] if index < len(self.rows) else None

    def written(self, index: int, element: Array) -> Elements:
        return Elements.of(self.type, self).written(index, element)


def _bytes_of(items: Iterable[Array | None]) -> int:
    return sum(item.nbytes for item in items if item is not None)


def box(contents: Several | Elements | Maybe) -> Array:
    array = np.empty((), BOX)
    array["contents"].reshape(1)[0] = contents
    return array


def unbox(array: Array) -> Any:
    return array.item()[0]


def type_of(array: Array) -> TensorType:
    found: TensorType = unbox(array).type if array.dtype == BOX else array_type(array.dtype, array.shape)
    return found


def join(a: TensorType, b: TensorType, free: set[Expression]) -> TensorType | None:
    """The narrowest type that covers both, if there is one.

    Lengths that differ become a new symbol, which is added to `free`. A length of `a` that is in `free` stays.
    """
    if isinstance(a, TupleType) and isinstance(b, TupleType) and len(a.items) == len(b.items):
        items = [item for pair in zip(a.items, b.items, strict=True) if (item := join(*pair, free))]
        return TupleType(tuple(items)) if len(items) == len(a.items) else None
    if isinstance(a, ListType) and isinstance(b, ListType) and a.element_dtype == b.element_dtype:
        return a.holding(*b.element_shapes)
    if isinstance(a, OptionalType) and isinstance(b, OptionalType):
        return OptionalType(item) if (item := join(a.item, b.item, free)) else None
    if a.dtype == BOX or a.dtype != b.dtype or len(a.axes) != len(b.axes):
        return None
    axes = []
    for own, other in zip(a.axes, b.axes, strict=True):
        if own.length != other.length and own.length not in free:
            free.add(symbol := Symbol())
            own = own.resized(symbol)
        axes.append(own)
    return TensorType(a.dtype, tuple(axes))


def loosened(type: TensorType) -> TensorType:
    """`type` with every length free."""
    if isinstance(type, TupleType):
        return TupleType(tuple(map(loosened, type.items)))
    if isinstance(type, ListType):
        return replace(type, element_shapes=tuple((None,) * len(shape) for shape in type.element_shapes))
    if isinstance(type, OptionalType):
        return OptionalType(loosened(type.item))
    return TensorType(type.dtype, tuple(axis.resized(Symbol()) for axis in type.axes))


def covers(general: TensorType, specific: TensorType) -> bool:
    """Whether every value of the second type is one of the first."""
    return join(general, specific, set(_free_lengths(general))) == general


def _free_lengths(type: TensorType) -> Iterator[Expression]:
    parts = type.items if isinstance(type, TupleType) else [type.item] if isinstance(type, OptionalType) else []
    yield from (size for size in type.shape if isinstance(size, Expression))
    yield from chain.from_iterable(map(_free_lengths, parts))
