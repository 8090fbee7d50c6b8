"""Cutting cells off a tensor's edges, and adding them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from ngcore.ir.axes import TensorType, position, positions
from ngcore.ir.constraints import conflict, falls_short, larger, not_below_zero, smaller
from ngcore.ir.graph import Primitive, Value
from ngcore.ir.lengths import Length, Symbol
from ngcore.ops.creation import arange, full_like
from ngcore.ops.elementwise import Operand, as_value, cast, clip, common_dtype, maximum, where
from ngcore.ops.entries import depends_on_values, entries, moving
from ngcore.ops.gathering import put_back, take
from ngcore.ops.shapes import Size, Sizes, expand_dims, int_vector, is_count, length, lengths, reshape, with_length
from ngcore.support.dtypes import BOOL, INT64, Array, Ints
from ngcore.support.errors import ShapeError
from ngcore.support.limits import require_parts, require_tensor
from ngcore.support.strings import zero_of

# Bounds are clamped, so these lie beyond either end of any axis.
END = 2**63 - 1
BEFORE_START = -(2**63)

PadMode: TypeAlias = Literal["constant", "edge", "reflect", "symmetric", "wrap"]


def _per_axis(axes: Ints, *vectors: Value) -> Iterable[tuple[Any, ...]]:
    columns = [entries(vector) for vector in vectors]
    if any(len(column) != len(axes) for column in columns):
        raise ShapeError(f"{' and '.join(map(str, columns))} do not each have an entry for the axes {list(axes)}")
    return zip(axes, *columns, strict=True)


def _sliced_length(size: Length, start: Length, stop: Length, step: Length) -> Length:
    if step == 0:
        raise ShapeError("a slice's step cannot be 0")
    if isinstance(size, int) and isinstance(start, int) and isinstance(stop, int) and isinstance(step, int):
        return len(range(size)[start:stop:step])
    if not isinstance(step, int):
        return Symbol()
    if step < 0:
        # The same cells, counted from the other end.
        start, stop, step = 0 if start == END else -1 - start, END if stop in (BEFORE_START, -END) else -1 - stop, -step
    if stop == END and _counts_from_end(start):
        return (smaller(size, -start) + step - 1) // step
    first, last = start if not_below_zero(start) else _place(start, size), _place(stop, size)
    if first is None or last is None:
        return Symbol()
    return ((last if first == 0 else larger(last - first, 0)) + step - 1) // step


def _counts_from_end(bound: Length) -> bool:
    return not_below_zero(-bound - 1)


def _place(bound: Length, size: Length) -> Length | None:
    """The cells in front of a bound, if it is known from which end that counts."""
    if bound in (0, size, END):
        return 0 if bound == 0 else size
    if _counts_from_end(bound):
        return larger(size + bound, 0)
    return smaller(bound, size) if not_below_zero(bound) else None


def _slice_type(x: Value, starts: Value, stops: Value, steps: Value, *, axes: Ints) -> TensorType:
    result = list(x.axes)
    for axis, *bounds in _per_axis(axes, starts, stops, steps):
        result[axis] = result[axis].resized(_sliced_length(x.shape[axis], *bounds))
    return TensorType(x.dtype, tuple(result))


def _slice(x: Array, starts: Array, stops: Array, steps: Array, *, axes: Ints) -> Array:
    key = [slice(None)] * x.ndim
    for index, axis in enumerate(axes):
        key[axis] = slice(starts.item(index), stops.item(index), steps.item(index))
    return x[tuple(key)]


def _from_front(bound: Value, size: Size) -> Value:
    return bound + where(bound < 0, cast(size, INT64), 0)


def _slice_derivative(
    grad: Value, y: Value, x: Value, starts: Value, stops: Value, steps: Value, *, axes: Ints
) -> list[Value]:
    for i, (axis, step) in enumerate(_per_axis(axes, steps)):
        size = length(x, axis)
        if step == 1:
            before = clip(_from_front(starts[i], size), 0, size)
        elif step == -1:
            grad, before = flip(grad, axis), clip(_from_front(stops[i], size), -1, size - 1) + 1
        else:
            cells = strided_slice(arange(0, size), [starts[i]], [stops[i]], [steps[i]])
            grad = put_back(grad, cells, axis, size)
            continue
        grad = pad(grad, [before], [size - before - length(y, axis)], axes=[axis])
    return [grad]


SLICE = Primitive("slice", _slice_type, _slice, track=moving(_slice), derivative=_slice_derivative)


def strided_slice(
    x: Value, starts: Sizes, stops: Sizes, steps: Sizes | None = None, axes: Iterable[int] | None = None
) -> Value:
    """Python's `start:stop:step` on each of `axes`, the leading ones by default."""
    starts = int_vector(starts)
    axes = positions(range(len(entries(starts))) if axes is None else axes, x.rank)
    return SLICE(x, starts, int_vector(stops), int_vector([1] * len(axes) if steps is None else steps), axes=axes)


def slice_axis(x: Value, axis: int, start: Size = 0, stop: Size = END) -> Value:
    return strided_slice(x, [start], [stop], axes=[axis])


def flip(x: Value, axes: int | Iterable[int] | None = None) -> Value:
    axes = positions(axes, x.rank)
    return strided_slice(x, [END] * len(axes), [BEFORE_START] * len(axes), [-1] * len(axes), axes)


def subscript(x: Value, key: Any) -> Value:
    """`x[key]` for integers, slices, None and an ellipsis. Integers, starts and stops may be scalar values."""
    items = list(key) if isinstance(key, tuple) else [key]
    ellipses = [i for i, item in enumerate(items) if item is Ellipsis]
    spare = x.rank - sum(item is not None and item is not Ellipsis for item in items)
    if spare < 0 or len(ellipses) > 1:
        raise ShapeError(f"the index {key} does not fit {list(x.axes)}")
    at = ellipses[0] if ellipses else len(items)
    items[at : at + 1] = [slice(None)] * spare
    axis = 0
    for item in items:
        if item is None:
            x = expand_dims(x, axis)
        elif not isinstance(item, slice):
            index = as_value(item)
            if index.rank:
                raise ShapeError("an index must be a scalar or a slice; use `take` for a tensor of indices")
            x = take(x, index, axis)
            continue
        elif any(bound is not None for bound in (item.start, item.stop, item.step)):
            step = 1 if item.step is None else item.step
            first, last = (0, END) if step > 0 else (END, BEFORE_START)
            start, stop = first if item.start is None else item.start, last if item.stop is None else item.stop
            x = strided_slice(x, [start], [stop], [step], [axis])
        axis += 1
    return x


Value.operations["subscript"] = subscript


def _require_equal_type(size: Value, wanted: Value, *, complaint: str) -> TensorType:
    (left,), (right,) = entries(int_vector(size)), entries(int_vector(wanted))
    if conflict(left, right):
        raise ShapeError(complaint.format(left, right))
    return size.type


def _require_equal(size: Array, wanted: Array, *, complaint: str) -> Array:
    if size != wanted:
        raise ShapeError(complaint.format(size, wanted))
    return size


REQUIRE_EQUAL = Primitive("require_equal", _require_equal_type, _require_equal)


def require_equal(size: Size, wanted: Size, complaint: str) -> Size:
    """`size`, checked against `wanted` as soon as both are known. `complaint` has a `{}` for each."""
    checked = REQUIRE_EQUAL(cast(size, INT64), cast(wanted, INT64), complaint=complaint)
    return size if isinstance(size, int) and isinstance(wanted, int) else checked


def split(x: Value, parts: int | Sequence[Size], axis: int = 0) -> list[Value]:
    """Cut `axis` into that many equal parts, or into parts of those lengths."""
    axis, total, is_even = position(axis, x.rank), length(x, axis), isinstance(parts, int)
    if isinstance(parts, int):
        require_parts(parts)
        parts = [total // parts] * parts if parts > 0 else []
    if not parts or any(isinstance(part, int) and part < 0 for part in parts):
        raise ShapeError(f"cannot split an axis into the parts {list(parts)}")
    bounds: list[Size] = [0]
    for part in parts:
        if isinstance(part, Value) and not is_even and not is_count(part):
            part = require_equal(part, maximum(part, 0), "a part of a split cannot have length {}")
        bounds.append(bounds[-1] + part)
    x = with_length(x, axis, bounds[-1], "the parts of a split add up to {1}, but the axis has length {0}")
    return [slice_axis(x, axis, bounds[i], bounds[i + 1]) for i in range(len(parts))]


def _pad_type(
    x: Value, before: Value, after: Value, fill: Value, *, axes: Ints, mode: PadMode, once: bool
) -> TensorType:
    result = list(x.axes)
    for axis, front, back in _per_axis(axes, before, after):
        size, widest = x.shape[axis], larger(front, back)
        cropped = -front - back if mode == "constant" else larger(-front, 0) + larger(-back, 0)
        if falls_short(size, cropped):
            raise ShapeError(f"cannot pad axis {axis} of {list(x.axes)} by {front} and {back}")
        if once and falls_short(larger(size - (mode == "reflect"), 0), widest):
            raise ShapeError(f"an axis of length {size} is too short for {mode} padding of {widest}")
        result[axis] = result[axis].resized(Symbol() if depends_on_values(front + back) else size + front + back)
    return TensorType(common_dtype("pad", x, fill), tuple(result))


def pad_array(x: Array, widths: Sequence[tuple[int, int]], fill: Any = 0, mode: PadMode = "constant") -> Array:
    """`np.pad`, with negative widths that crop."""
    if not any(a or b for a, b in widths):
        return x
    shape = [n + a + b for n, (a, b) in zip(x.shape, widths, strict=True)]
    require_tensor(shape, x.itemsize, "a padded tensor")
    if mode != "constant":
        kept = tuple(slice(max(-a, 0), n - max(-b, 0)) for n, (a, b) in zip(x.shape, widths, strict=True))
        return np.pad(x[kept], [(max(a, 0), max(b, 0)) for a, b in widths], mode)
    result = np.full(shape, fill, x.dtype)
    counts = [max(n + min(a, 0) + min(b, 0), 0) for n, (a, b) in zip(x.shape, widths, strict=True)]
    source = tuple(slice(max(-a, 0), max(-a, 0) + n) for n, (a, _) in zip(counts, widths, strict=True))
    target = tuple(slice(max(a, 0), max(a, 0) + n) for n, (a, _) in zip(counts, widths, strict=True))
    result[target] = x[source]
    return result


def _pad(x: Array, before: Array, after: Array, fill: Array, *, axes: Ints, mode: PadMode, once: bool) -> Array:
    widths = dict(zip(axes, zip(before.tolist(), after.tolist(), strict=True), strict=True))
    return pad_array(x, [widths.get(axis, (0, 0)) for axis in range(x.ndim)], fill, mode)


def _pad_derivative(
    grad: Value, y: Value, x: Value, before: Value, after: Value, fill: Value, *, axes: Ints, mode: PadMode, once: bool
) -> list[Value | None]:
    if mode == "constant":
        is_fill = pad(full_like(x, False, BOOL), before, after, fill=True, axes=axes)
        by_x = reshape(pad(grad, -before, -after, axes=axes), lengths(x))
        return [by_x, None, None, where(is_fill, grad, 0)]
    for i, axis in enumerate(axes):
        cells = pad(arange(0, length(x, axis)), [before[i]], [after[i]], mode)
        grad = put_back(grad, cells, axis, length(x, axis))
    return [reshape(grad, lengths(x))]


# It broadcasts its fill.
PAD = Primitive("pad", _pad_type, _pad, derivative=_pad_derivative, broadcasts=True)


def pad(
    x: Value,
    before: Sizes,
    after: Sizes,
    mode: PadMode = "constant",
    fill: Operand | None = None,
    axes: Iterable[int] | None = None,
    mirror_once: bool = False,
) -> Value:
    """Add cells at both ends of `axes` (all by default), in NumPy's modes. A negative count crops first.

    With `mirror_once`, it is an error for a mirror image to reach past the other edge, where NumPy turns back again.
    """
    once = mirror_once and mode in ("reflect", "symmetric")
    if fill is None:
        fill = zero_of(x.dtype)
    fill = reshape(as_value(fill, x.dtype), [])
    return PAD(x, int_vector(before), int_vector(after), fill, axes=positions(axes, x.rank), mode=mode, once=once)
