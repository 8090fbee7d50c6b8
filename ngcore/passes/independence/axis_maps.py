"""For each primitive, the axis of its result along which each axis of an operand goes on, cell by cell.

A primitive that is not here counts as mixing all that it reads.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeAlias

from ngcore import ops
from ngcore.ir.graph import Node, Primitive, Value, static_value
from ngcore.ops import lists
from ngcore.ops.bits import REINTERPRET
from ngcore.ops.classical.forests import FOREST
from ngcore.ops.classical.support_vectors import COUPLE_PAIRS
from ngcore.ops.complex_numbers import FROM_PAIRS, TO_PAIRS
from ngcore.ops.convolutions import CONVOLUTION
from ngcore.ops.entries import entries
from ngcore.ops.fourier import FOURIER
from ngcore.ops.gathering import PICK, TAKE
from ngcore.ops.pooling import AVERAGE_POOL, MAX_POOL, SUM_POOL
from ngcore.ops.products import MATMUL
from ngcore.ops.reductions import ACCUMULATE, ARGMAX, ARGMIN, ARGSORT
from ngcore.ops.segments import CHECKED_LENGTHS
from ngcore.ops.sets import FIND_SORTED
from ngcore.ops.shapes import BROADCAST, CONCATENATE, TRANSPOSE
from ngcore.ops.slicing import PAD, SLICE
from ngcore.ops.window_cells import OVERLAP_ADD, PATCHES

# For one operand, from those of its axes that go on to the result's. The others are summed over, indexed or moved.
# None for an operand that only says what shape the result has.
AxisMap: TypeAlias = dict[int, int] | None
_Rule: TypeAlias = Callable[..., Sequence[AxisMap]]
# More than any tensor has, for the elements of a list, whose rank the list's type need not fix.
_ANY_AXIS = range(64)


def axis_maps(node: Node, operands: Sequence[Value], result: Value) -> Sequence[AxisMap]:
    """`operands` and `result` have the batch's lengths."""
    rule = _aligned if node.primitive.elementwise else _RULES.get(node.primitive)
    maps = rule(result, *operands, **node.attributes) if rule else []
    return [*maps, *[{}] * (len(operands) - len(maps))]


def _shifted(axes: Collection[int], by: int) -> dict[int, int]:
    return {axis: axis + by for axis in axes}


def _aligned(y: Value, *operands: Value, **_: Any) -> list[AxisMap]:
    return [_shifted(range(x.rank), y.rank - x.rank) for x in operands]


def _along(
    y: Value, x: Value, *others: Value, axes: Collection[int] = (), axis: int | None = None, **_: Any
) -> list[AxisMap]:
    """It works along some axes of its first operand, which it may drop."""
    kept = [each for each in range(x.rank) if each not in axes and each != axis]
    return [{each: place if y.rank < x.rank else each for place, each in enumerate(kept)}]


def _leading(y: Value, x: Value, **_: Any) -> list[AxisMap]:
    """It works along the last axis, or adds or removes one."""
    return [_shifted(range(min(x.rank, y.rank) - 1), 0)]


def _pad(
    y: Value, x: Value, before: Value, after: Value, fill: Value, *, axes: Sequence[int], **_: Any
) -> list[AxisMap]:
    amounts = zip(axes, entries(before), entries(after), strict=True)
    return _along(y, x, axes=[axis for axis, *pair in amounts if pair != [0, 0]])


def _slice(y: Value, x: Value, starts: Value, stops: Value, steps: Value, *, axes: Sequence[int]) -> list[AxisMap]:
    """Given the starts and the steps, the stops only say what shape the result has."""
    bounds = zip(axes, entries(starts), entries(steps), strict=True)
    cut = [axis for axis, *pair in bounds if pair != [0, 1] or x.shape[axis] != y.shape[axis]]
    return [*_along(y, x, axes=cut), {}, None]


def _matmul(y: Value, a: Value, b: Value) -> list[AxisMap]:
    left, right = (_shifted(range(x.rank - 2), y.rank - x.rank) for x in (a, b))
    return [left | {a.rank - 2: y.rank - 2}, right | {b.rank - 1: y.rank - 1}]


def _take(y: Value, x: Value, indices: Value, *, axis: int) -> list[AxisMap]:
    others = _shifted(range(axis), 0) | _shifted(range(axis + 1, x.rank), indices.rank - 1)
    return [others, _shifted(range(indices.rank), axis)]


def _pick(y: Value, x: Value, *indices: Value) -> list[AxisMap]:
    rank = max(index.rank for index in indices)
    own = _shifted(range(len(indices), x.rank), rank - len(indices))
    maps: list[AxisMap] = [own, *(_shifted(range(index.rank), rank - index.rank) for index in indices)]
    for axis, index in enumerate(indices):
        if (counted := _counted_axis(index, x.shape[axis])) is not None:
            own[axis], maps[1 + axis] = counted + rank - index.rank, None
    return maps


def _counted_axis(index: Value, length: object) -> int | None:
    """The axis along which `index` is 0, 1, 2 and so on to `length`, if it is nothing else."""
    if not index.is_static or index.type.least_size != length or length not in index.shape:
        return None
    return (
        index.shape.index(length) if static_value(index).ravel().tolist() == [*range(index.type.least_size)] else None
    )


_ELEMENTS, _ROWS = _shifted(_ANY_AXIS, 0), _shifted(_ANY_AXIS[1:], -1)
_RULES: dict[Primitive, _Rule] = {
    **dict.fromkeys([ops.sum, ops.prod, ops.mean, ops.max, ops.min, ARGMAX, ARGMIN, ACCUMULATE, ARGSORT], _along),
    **dict.fromkeys([MAX_POOL, SUM_POOL, AVERAGE_POOL], _along),
    **dict.fromkeys([FOURIER, REINTERPRET, TO_PAIRS, FROM_PAIRS], _leading),
    **dict.fromkeys([FOREST, COUPLE_PAIRS], _leading),
    BROADCAST: lambda y, x, shape: [*_aligned(y, x), None],
    CHECKED_LENGTHS: lambda y, lengths, limit, **_: _aligned(y, lengths),
    CONCATENATE: lambda y, *parts, axis: [_along(y, x, axis=axis)[0] for x in parts],
    CONVOLUTION: lambda y, x, w, *, layout, **_: [{layout.batch: layout.batch}],
    FIND_SORTED: lambda y, keys, queries: [{}, *_aligned(y, queries)],
    lists.GATHER: lambda y, x, indices, **_: [_shifted(range(y.rank - 1), 1)],
    lists.READ: lambda y, x, index, **_: [_ELEMENTS],
    lists.SCATTER: lambda y, x, indices, rows, **_: [_ELEMENTS, {}, _ROWS],
    lists.UNSTACK: lambda y, x: [_ROWS],
    lists.WRITE: lambda y, x, index, element, **_: [_ELEMENTS, {}, _ELEMENTS],
    MATMUL: _matmul,
    OVERLAP_ADD: lambda y, patches, spatial, **_: [{0: 0}],
    PAD: _pad,
    PATCHES: lambda y, x, fill, *, axes, **_: [_shifted(range(min(axes)), 0)],
    PICK: _pick,
    SLICE: _slice,
    TAKE: _take,
    TRANSPOSE: lambda y, x, *, order: [{axis: place for place, axis in enumerate(order)}],
}
