"""Reading shapes, and the operations that change a shape but no element."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from numbers import Real
from typing import TypeAlias

import numpy as np

from ngcore.ir.assumptions import NotGeneral, are_sampled, at_least, sample_of
from ngcore.ir.axes import Axis, Role, TensorType, position, positions, unnamed
from ngcore.ir.constraints import conflict, may_broadcast, not_below_zero
from ngcore.ir.facts import known, known_equal
from ngcore.ir.graph import Node, Primitive, Value, ancestors, constant, passed_on, static_value
from ngcore.ir.lengths import Expression, Length, Symbol
from ngcore.ops.elementwise import CAST, WHERE, cast, common_dtype, negative, subtract
from ngcore.ops.entries import depends_on_values, entries, entry, moving
from ngcore.support.dtypes import INT64, Array, Ints, is_integer
from ngcore.support.errors import ShapeError
from ngcore.support.limits import require_parts

# A length as builders take it: an integer where it is known, else an int64 scalar. Arithmetic works on both.
Size: TypeAlias = int | Value
Sizes: TypeAlias = Value | Sequence[Size]

_SIZE_TYPE = TensorType(INT64, ())

LENGTH = Primitive(
    "length",
    lambda x, *, axis: _SIZE_TYPE,
    lambda x, *, axis: x.shape[axis],
    track=lambda x, *, axis: np.array(x.shape[axis], object),
)


def length(x: Value, axis: int) -> Size:
    declared = x.shape[position(axis, x.rank)]
    return declared if isinstance(declared, int) else LENGTH(x, axis=axis % x.rank)


# Stands for the length of whichever input has the symbol; compiling puts that in its place.
SYMBOL_LENGTH = Primitive(
    "symbol_length",
    lambda *, symbol: _SIZE_TYPE,
    NotImplemented,
    track=lambda *, symbol: np.array(symbol, object),
    pure=False,
)


def axis_length(axis: Axis) -> Size:
    """The length of an axis for which no tensor is at hand."""
    return axis.length if isinstance(axis.length, int) else SYMBOL_LENGTH(symbol=axis.length)


def lengths(x: Value) -> list[Size]:
    return [size if isinstance(size, int) else LENGTH(x, axis=axis) for axis, size in enumerate(x.shape)]


def is_count(size: Size) -> bool:
    """Whether it is sure to be 0 or more."""
    return not_below_zero(own := entry(size)) or (isinstance(size, Value) and _is_unsigned(own, size))


def _is_unsigned(length: Length, holder: Value) -> bool:
    """Whether an entry of `holder` is made from axes with no subtraction, as `3 * T - 6` is from `T - 2`."""

    def may_lower(node: Node) -> bool:
        numbers = (n for x in node.inputs for n in (static_value(x) if x.entries is None else x.entries).flat)
        return node.primitive in (subtract, negative) or any(isinstance(n, Real) and n < 0 for n in numbers)

    steps = (node for node in ancestors([holder], stop=lambda x: x.entries is None) if node.primitive.elementwise)
    is_known = isinstance(length, Expression) and not depends_on_values(length)
    return is_known and not any(may_lower(node) for node in steps if node.primitive not in (CAST, WHERE))


def product(sizes: Iterable[Size]) -> Size:
    total: Size = 1
    for size in sizes:
        total = size if isinstance(total, int) and total == 1 else total * size
    return total


def shape_of(x: Value) -> Value:
    return int_vector(lengths(x))


def known_length(x: Value, axis: int) -> int:
    """A length as an integer, which makes it a fact if it is symbolic."""
    size = length(x, axis)
    return size if isinstance(size, int) else int(known(size))


def known_indices(x: Value, axis: int) -> range:
    """The indices along an axis, for building nodes for each."""
    require_parts(count := known_length(x, axis))
    return range(count)


def known_shape(x: Value) -> Ints:
    return tuple(known_length(x, axis) for axis in range(x.rank))


def int_vector(sizes: Sizes) -> Value:
    """An int64 vector of fixed length, from integers and scalars or from any integer vector."""
    if not isinstance(sizes, Value):
        if Value not in map(type, sizes):
            try:
                return constant(np.array(sizes, INT64).reshape(-1))
            except OverflowError:
                raise ShapeError(f"the dimensions {sizes!s:.200} do not fit in 64 bits") from None
        return concatenate([int_vector(size if isinstance(size, Value) else [size]) for size in sizes])
    if not is_integer(sizes.dtype) or sizes.rank > 1:
        raise ShapeError(f"expected a list of integers, not {sizes.type}")
    if not sizes.rank:
        return cast(RESHAPE(sizes, int_vector([1])), INT64)
    return cast(reshape(sizes, known_shape(sizes)), INT64)


def _concatenate_type(*parts: Value, axis: int) -> TensorType:
    dtype = common_dtype("concatenate", *parts)

    def misfit() -> ShapeError:
        return ShapeError(f"cannot join {' and '.join(str(list(part.axes)) for part in parts)} along axis {axis}")

    if any(part.rank != parts[0].rank for part in parts):
        raise misfit()
    axes = []
    for index, column in enumerate(zip(*[part.axes for part in parts], strict=True)):
        sizes = [each.length for each in column]
        size = sum(sizes) if index == axis else next((n for n in sizes if isinstance(n, int)), sizes[0])
        if index != axis and any(conflict(own, size) for own in sizes):
            raise misfit()
        axes.append(next((each for each in column if each.name), column[0]).resized(size))
    return TensorType(dtype, tuple(axes))


def _concatenate(*parts: Array, axis: int) -> Array:
    return np.concatenate(parts, axis)


def _concatenate_derivative(grad: Value, y: Value, *parts: Value, axis: int) -> list[Value]:
    bounds = itertools.accumulate((length(part, axis) for part in parts), initial=0)
    return [grad[(*[slice(None)] * axis, slice(start, stop))] for start, stop in itertools.pairwise(bounds)]


CONCATENATE = Primitive(
    "concatenate", _concatenate_type, _concatenate, track=moving(_concatenate, None), derivative=_concatenate_derivative
)


def concatenate(parts: Sequence[Value], axis: int = 0) -> Value:
    if not parts:
        raise ShapeError("there is nothing to concatenate")
    axis = position(axis, parts[0].rank)
    return parts[0] if len(parts) == 1 else CONCATENATE(*parts, axis=axis)


def stack(parts: Sequence[Value], axis: int = 0) -> Value:
    return concatenate([expand_dims(part, axis) for part in parts], axis)


def _quotient(whole: Sequence[Length], part: Sequence[Length]) -> Length | None:
    """prod(whole) / prod(part); None if it is known not to divide."""
    if 0 in part:
        # With nothing to share out, the empty axes are left aside, as TensorFlow does. A symbol may be one of those.
        whole, part = ([size for size in sizes if size != 0] for sizes in (whole, part))
        rest = _quotient(whole, part)
        return Symbol() if isinstance(rest, Expression) else rest
    top, bottom = _products_apart(whole, part)
    if isinstance(top, int) and isinstance(bottom, int) and top % bottom:
        return None if all(isinstance(size, int) for size in part) else Symbol()
    return top // bottom


def _products_apart(a: Sequence[Length], b: Sequence[Length]) -> tuple[Length, Length]:
    """The product of each, without the free lengths that both have."""
    own, others = [], list(b)
    for size in a:
        if isinstance(size, Expression) and size in others:
            others.remove(size)
        else:
            own.append(size)
    return math.prod(own), math.prod(others)


def unchanged_ends(old: Sequence[Length], new: Sequence[Length]) -> tuple[int, int]:
    """How many axes at the front, and at the back, a reshape leaves alone. These keep their names."""
    shared = min(len(old), len(new))
    front = next((i for i in range(shared) if old[i] != new[i]), shared)
    return front, next((i for i in range(shared - front) if old[-1 - i] != new[-1 - i]), shared - front)


def _reshape_type(x: Value, shape: Value) -> TensorType:
    def is_a_length(size: Length) -> bool:
        """Any other number may turn out to be the -1."""
        return not_below_zero(size) or size in x.shape or _is_unsigned(size, shape)

    asked = tuple([size if isinstance(size, int) or is_a_length(size) else Symbol() for size in entries(shape)])
    is_fixed = x.type.fixed_shape is not None and shape.is_static
    return (_fixed_reshaped if is_fixed else _reshaped)(x.type, asked)


def _reshaped(x: TensorType, asked: tuple[Length, ...]) -> TensorType:
    target = list(asked)

    def misfit() -> ShapeError:
        return ShapeError(f"cannot reshape {list(x.axes)} to {list(asked)}")

    if target.count(-1) > 1 or any(isinstance(size, int) and size < -1 for size in target):
        raise misfit()
    if -1 in target:
        if (rest := _quotient(x.shape, [size for size in target if size != -1])) is None:
            raise misfit()
        target[target.index(-1)] = rest
    # Any free length may be 0, and then any shape will do.
    if conflict(*_products_apart(x.shape, target)) and are_sampled(sizes := [*x.shape, *target]):
        raise misfit() if all(isinstance(size, int) for size in sizes) else NotGeneral
    axes = list(unnamed(target))
    front, back = unchanged_ends(x.shape, target)
    axes[:front], axes[len(axes) - back :] = x.axes[:front], x.axes[len(x.axes) - back :]
    return TensorType(x.dtype, tuple(axes))


# Shape arithmetic reshapes a scalar for each length.
_fixed_reshaped = lru_cache(256)(_reshaped)


def _reshape(x: Array, shape: Array) -> Array:
    target = shape.tolist()
    if not x.size and -1 in target:
        target[target.index(-1)] = _quotient(x.shape, [size for size in target if size != -1])
    return x.reshape(target)


RESHAPE = Primitive(
    "reshape",
    _reshape_type,
    _reshape,
    track=moving(_reshape),
    derivative=lambda grad, y, x, shape: [reshape(grad, lengths(x))],
    reshapes=True,
)


def _is_shape_of(shape: Sizes, x: Value) -> bool:
    """As far as can be told before any node is built for it."""
    return not isinstance(shape, Value) and Value not in map(type, shape) and tuple(shape) == x.shape


def reshape(x: Value, shape: Sizes) -> Value:
    """NumPy's reshape: one length may be -1, and 0 means empty."""
    if _is_shape_of(shape, x):
        return x
    target = int_vector(shape)
    return x if tuple(entries(target)) == x.shape else RESHAPE(x, target)


def merge_axes(x: Value, start: int, stop: int) -> Value:
    """Make one axis of the axes `start` to `stop - 1`; an empty range inserts an axis of length 1."""
    sizes = lengths(x)
    return reshape(x, [*sizes[:start], product(sizes[start:stop]), *sizes[stop:]])


def split_axis(x: Value, axis: int, parts: Sequence[Size]) -> Value:
    """Make several axes of one. One of the `parts` may be -1."""
    axis, sizes = position(axis, x.rank), lengths(x)
    # Worked out here, so that the length does not depend on whether another axis is empty.
    given = product(part for part in parts if isinstance(part, Value) or part != -1)
    if isinstance(given, int) and given == 0:
        return reshape(x, [*sizes[:axis], *parts, *sizes[axis + 1 :]])
    parts = [part if isinstance(part, Value) or part != -1 else sizes[axis] // given for part in parts]
    return reshape(x, [*sizes[:axis], *parts, *sizes[axis + 1 :]])


def as_matrix(x: Value, axis: int) -> Value:
    """Rows from the axes before `axis`, columns from the rest."""
    if not -x.rank <= axis <= x.rank:
        raise ShapeError(f"cannot flatten a tensor of rank {x.rank} at axis {axis}")
    sizes = lengths(x)
    return reshape(x, [product(sizes[:axis]), product(sizes[axis:])])


def _expand_dims_type(x: Value, *, axes: Ints) -> TensorType:
    old, (unit,) = iter(x.axes), unnamed([1])
    return TensorType(x.dtype, tuple([unit if i in axes else next(old) for i in range(x.rank + len(axes))]))


def _squeeze_type(x: Value, *, axes: Ints) -> TensorType:
    for axis in axes:
        if conflict(x.shape[axis], 1):
            raise ShapeError(f"cannot squeeze axis {axis} of {list(x.axes)}: its length is not 1")
    return TensorType(x.dtype, tuple(axis for i, axis in enumerate(x.axes) if i not in axes))


def _expand_dims(x: Array, *, axes: Ints) -> Array:
    old = iter(x.shape)
    return x.reshape([1 if i in axes else next(old) for i in range(x.ndim + len(axes))])


def _squeeze(x: Array, *, axes: Ints) -> Array:
    return x.squeeze(axes)


EXPAND_DIMS = Primitive(
    "expand_dims",
    _expand_dims_type,
    _expand_dims,
    track=moving(_expand_dims),
    derivative=lambda grad, y, x, *, axes: [squeeze(grad, axes)],
    reshapes=True,
)
SQUEEZE = Primitive(
    "squeeze",
    _squeeze_type,
    _squeeze,
    track=moving(_squeeze),
    derivative=lambda grad, y, x, *, axes: [expand_dims(grad, axes)],
    reshapes=True,
)


def expand_dims(x: Value, axes: int | Iterable[int]) -> Value:
    """Insert axes of length 1 at these positions of the result."""
    new = list(axes) if isinstance(axes, Iterable) else [axes]
    return EXPAND_DIMS(x, axes=tuple(sorted(positions(new, x.rank + len(new))))) if new else x


def squeeze(x: Value, axes: int | Iterable[int] | None = None) -> Value:
    if axes is None:
        axes = [axis for axis, size in enumerate(lengths(x)) if known_equal(cast(size, INT64), 1)]
    dropped = tuple(sorted(positions(axes, x.rank)))
    return SQUEEZE(x, axes=dropped) if dropped else x


def align(x: Value, axis: int, rank: int) -> Value:
    """Append axes of length 1, so that `x` broadcasts against a tensor of `rank` from `axis` on."""
    spare = rank - position(axis, rank) - x.rank
    if spare < 0:
        raise ShapeError(f"{list(x.axes)} does not fit a tensor of rank {rank} from axis {axis} on")
    return expand_dims(x, range(x.rank, x.rank + spare)) if x.rank else x


TRANSPOSE = Primitive(
    "transpose",
    lambda x, *, order: TensorType(x.dtype, tuple([x.axes[axis] for axis in order])),
    lambda x, *, order: x.transpose(order),
    track=lambda x, *, order: None if x.entries is None else x.entries.transpose(order),
    derivative=lambda grad, y, x, *, order: [transpose(grad, inverse(order))],
)


def transpose(x: Value, order: Iterable[int] | None = None) -> Value:
    order = positions(reversed(range(x.rank)) if order is None else order, x.rank)
    if len(order) != x.rank:
        raise ShapeError(f"{list(order)} is not a permutation of the axes of {list(x.axes)}")
    return x if order == tuple(range(x.rank)) else TRANSPOSE(x, order=order)


def inverse(order: Sequence[int]) -> Ints:
    """The order that undoes a transpose by `order`."""
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def moveaxis(x: Value, source: int, destination: int) -> Value:
    order = list(range(x.rank))
    order.insert(position(destination, x.rank), order.pop(position(source, x.rank)))
    return transpose(x, order)


def swapaxes(x: Value, first: int, second: int) -> Value:
    order, first, second = list(range(x.rank)), position(first, x.rank), position(second, x.rank)
    order[first], order[second] = second, first
    return transpose(x, order)


def _broadcast_type(x: Value, shape: Value) -> TensorType:
    target = entries(shape)
    added = len(target) - x.rank
    if added < 0 or any(
        not may_broadcast(old, new) or (old != new and sample_of(new) == 1 and conflict(old, 1))
        for old, new in zip(x.shape, target[added:], strict=True)
    ):
        raise ShapeError(f"cannot broadcast {list(x.axes)} to {target}")
    if any(isinstance(new, Expression) and sample_of(new) is not None and not at_least(new, 0) for new in target):
        raise NotGeneral
    kept = (axis.resized(new) for axis, new in zip(x.axes, target[added:], strict=True))
    return TensorType(x.dtype, (*unnamed(target[:added]), *kept))


BROADCAST = Primitive(
    "broadcast",
    _broadcast_type,
    lambda x, shape: np.broadcast_to(x, shape.tolist()),
    derivative=passed_on,
    broadcasts=True,
)


def broadcast_to(x: Value, shape: Sizes) -> Value:
    if _is_shape_of(shape, x):
        return x
    target = int_vector(shape)
    return x if tuple(entries(target)) == x.shape else BROADCAST(x, target)


def tile(x: Value, repeats: Sizes) -> Value:
    """Repeat the whole of `x` along each axis."""
    counts = int_vector(repeats)
    if counts.shape != (x.rank,):
        raise ShapeError(f"{counts.shape[0]} repeat counts do not fit a tensor of rank {x.rank}")
    pairs = [(n if isinstance(n, int) else counts[i], length(x, i)) for i, n in enumerate(entries(counts))]
    copies = broadcast_to(expand_dims(x, range(0, 2 * x.rank, 2)), [size for pair in pairs for size in pair])
    return reshape(copies, [product(pair) for pair in pairs])


def _label_type(x: Value, *, labels: tuple[tuple[str, Role], ...]) -> TensorType:
    return TensorType(x.dtype, tuple(Axis(*label, size) for label, size in zip(labels, x.shape, strict=True)))


LABEL = Primitive("label", _label_type, lambda x, *, labels: x, derivative=passed_on, reshapes=True)


def label(x: Value, axes: Sequence[Axis]) -> Value:
    """Give the axes of `x` the names and roles of `axes`, by position."""
    if len(axes) != x.rank or any(conflict(axis.length, size) for axis, size in zip(axes, x.shape, strict=True)):
        raise ShapeError(f"the axes {list(axes)} do not fit {list(x.axes)}")
    labels = tuple((axis.name, axis.role) for axis in axes)
    return x if labels == tuple((axis.name, axis.role) for axis in x.axes) else LABEL(x, labels=labels)


def _with_length_type(x: Value, size: Value, *, axes: Ints, complaint: str) -> TensorType:
    (axis,), (wanted,) = axes, entries(size)
    if conflict(x.shape[axis], wanted):
        raise ShapeError(complaint.format(x.shape[axis], wanted))
    known_axis = x.axes[axis].resized(wanted) if isinstance(wanted, int) else x.axes[axis]
    return TensorType(x.dtype, (*x.axes[:axis], known_axis, *x.axes[axis + 1 :]))


def _with_length(x: Array, size: Array, *, axes: Ints, complaint: str) -> Array:
    if x.shape[axes[0]] != size.item():
        raise ShapeError(complaint.format(x.shape[axes[0]], size.item()))
    return x


def _unless_settled(x: Value, size: Value, *, axes: Ints, complaint: str) -> Value:
    """Once the lengths are seen to be equal, nothing is left in the way of the kernels that fuse."""
    return x if entries(size) == [x.shape[axes[0]]] else WITH_LENGTH.build(x, size, axes=axes, complaint=complaint)


WITH_LENGTH: Primitive = Primitive(
    "with_length", _with_length_type, _with_length, simplify=_unless_settled, derivative=passed_on, reshapes=True
)


def with_rank(x: Value, what: str, *ranks: int) -> Value:
    """`x`, checked to have one of these ranks."""
    if x.rank not in ranks:
        raise ShapeError(f"{what} must have rank {' or '.join(map(str, ranks))}, not the axes {list(x.axes)}")
    return x


def with_length(x: Value, axis: int, size: Size, complaint: str) -> Value:
    """`x`, checked to have this length as soon as both are known. `complaint` has a `{}` for each."""
    axis = position(axis, x.rank)
    if isinstance(size, int) and size == x.shape[axis]:
        return x
    return WITH_LENGTH(x, int_vector([size]), axes=(axis,), complaint=complaint)
