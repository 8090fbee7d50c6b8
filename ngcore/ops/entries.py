"""What is known of the elements of shape vectors.

Files compute shapes with the same operators as data: take a shape, pick a length, add 1, join it to constants.
Following the elements through those steps, as integers and expressions, gives the lengths of what is made from them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from ngcore.ir.assumptions import LENGTH_LIMIT, at_least, sample_of
from ngcore.ir.constraints import is_sought
from ngcore.ir.graph import Value, static_value
from ngcore.ir.lengths import Length, SignedSymbol, magnitude, symbols_in
from ngcore.ops.scaled_lengths import Scaled, floor
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64, Array, DType, Ints, is_integer
from ngcore.support.errors import ShapeError
from ngcore.support.limits import require_parts

_LONGEST = 64  # NumPy's highest rank
# The dtypes in which files do arithmetic on lengths, and the numbers below which that is exact.
_EXACT_BELOW: dict[DType, int] = {np.dtype(np.int32): 2**31, INT64: 2**63, FLOAT32: 2**24, FLOAT64: 2**53}
# An expression is followed only if its factors leave this much of that for the lengths. Others are parts of hashes.
_ROOM_FOR_LENGTHS = 2**12
_is_static = attrgetter("is_static")


def _entry_array(value: Value) -> Array:
    if value.entries is not None:
        return value.entries
    if value.is_static:
        return static_value(value).astype(object)
    shape = value.type.fixed_shape
    assert shape is not None
    return np.array([SignedSymbol() for _ in np.ndindex(shape)], object).reshape(shape)


def entries(vector: Value) -> list[Length]:
    """The elements of an integer vector of fixed length, with a symbol for each that is not known."""
    if not is_integer(vector.dtype) or vector.rank != 1 or vector.type.fixed_shape is None:
        raise ShapeError(f"expected a list of integers, not {vector.type}")
    require_parts(vector.type.fixed_shape[0])
    found: list[Length] = (static_value(vector) if vector.is_static else _entry_array(vector)).tolist()
    return found


def entry(scalar: int | Value) -> Length:
    """The same for one integer."""
    found: Length = scalar if isinstance(scalar, int) else _entry_array(scalar).item()
    return found


def depends_on_values(length: Length) -> bool:
    """Whether it follows from more than lengths, and so could be anything."""
    return not isinstance(length, int) and any(isinstance(symbol, SignedSymbol) for symbol in symbols_in(length))


def _is_short(value: Value) -> bool:
    """A shape is a vector, and TensorFlow's paddings are a matrix."""
    type = value.type
    return value.rank <= 2 and type.fixed_shape is not None and type.least_bytes <= _LONGEST * type.dtype.itemsize


def _are_exact(numbers: Array, dtype: DType) -> bool:
    sizes = (abs(n) if isinstance(n, int) else magnitude(n) * _ROOM_FOR_LENGTHS for n in numbers.flat)
    if not (limit := _EXACT_BELOW.get(dtype)) or any(size >= limit for size in sizes):
        return False
    # A plan takes the expression for the result, so it must make sure of the room.
    planned = (n for n in numbers.flat if limit < LENGTH_LIMIT and not isinstance(n, int) and sample_of(n) is not None)
    return all(at_least(n, 1 - limit) and not at_least(n, limit) for n in planned)


def moving(evaluate: Callable[..., Any], count: int | None = 1) -> Callable[..., Array | None]:
    """The tracking rule of a primitive that only moves the elements of its first `count` operands (None: all)."""

    def track(*operands: Value, **attributes: Any) -> Array | None:
        for x in operands:
            if x.entries is None and not (is_integer(x.dtype) and _is_short(x)):
                return None
        moved = operands[:count]
        settings = operands[len(moved) :]
        if all(map(_is_static, moved)) or not all(map(_is_static, settings)):
            return None
        result = np.asarray(evaluate(*map(_entry_array, moved), *map(static_value, settings), **attributes), object)
        return result if result.ndim <= 2 and result.size <= _LONGEST else None

    return track


def computing(
    function: Callable[..., Length | None], on_scaled: Callable[..., object] | None = None, floats: bool = True
) -> Callable[..., Array | None]:
    """The tracking rule of a primitive that is `function` of one or two whole numbers, where that gives one.

    Exporters also scale a length as a float. With `floats` that is followed for as long as it stays a whole number,
    and `on_scaled` goes on from there.
    """

    def track(*operands: Value) -> Array | None:
        dtype = operands[0].dtype
        if operands[0].entries is None and operands[-1].entries is None:
            return None
        if on_scaled and not is_integer(dtype) and any(map(_is_approximate, operands)):
            return _applied(lambda *numbers: on_scaled(*map(Scaled.of, numbers)), [*map(_any_numbers, operands)])
        if not (floats or is_integer(dtype)):
            return None
        results = _applied(function, [_whole_numbers(x) if x.entries is None else _lengths_alone(x) for x in operands])
        return results if results is not None and _are_exact(results, dtype) else None

    return track


def _applied(function: Callable[..., object], operands: Sequence[Array | None]) -> Array | None:
    if any(each is None for each in operands):
        return None
    results = np.asarray(np.frompyfunc(function, len(operands), 1)(*operands), object)
    return results if results.size <= _LONGEST and None not in results.flat else None


def _is_approximate(x: Value) -> bool:
    return x.entries is not None and any(isinstance(n, Scaled) or is_sought(n) for n in x.entries.flat)


def _any_numbers(x: Value) -> Array | None:
    if x.entries is not None or not (x.is_static and _is_short(x)):
        return x.entries
    return numbers.astype(object) if np.isfinite(numbers := static_value(x)).all() else None


def _lengths_alone(x: Value) -> Array | None:
    """Its entries, unless some follow from data. Those may be so large that arithmetic on them wraps or rounds."""
    is_plain = x.entries is not None and not any(isinstance(n, Scaled) or depends_on_values(n) for n in x.entries.flat)
    return x.entries if is_plain else None


def _whole_numbers(constant: Value) -> Array | None:
    """Its elements, if they are whole and not huge."""
    if not (constant.is_static and _is_short(constant) and constant.dtype in _EXACT_BELOW):
        return None
    numbers = static_value(constant)
    is_usable = all(abs(n) < _EXACT_BELOW[FLOAT32] and n == int(n) for n in numbers.ravel().tolist())
    return numbers.astype(INT64).astype(object) if is_usable else None


def reducing(reduce: Callable[..., Any]) -> Callable[..., Array | None]:
    """The tracking rule of a sum or a product, such as that of a shape."""

    def track(x: Value, *, axes: Ints, keepdims: bool) -> Array | None:
        known = _lengths_alone(x)
        results = None if known is None else np.asarray(reduce(known, axes, keepdims=keepdims), object)
        return results if results is not None and _are_exact(results, x.dtype) else None

    return track


def chosen_entries(condition: Value, x: Value, y: Value) -> Array | None:
    """PyTorch's `expand` replaces the -1 in a shape like this."""
    if (x.entries is None and y.entries is None) or not (condition.is_static and _is_short(condition)):
        return None
    first, second = (each.entries if each.entries is not None else _whole_numbers(each) for each in (x, y))
    return None if first is None or second is None else np.where(static_value(condition), first, second)


def cast_entries(x: Value, *, dtype: DType) -> Array | None:
    known = x.entries if is_integer(dtype) else _lengths_alone(x)
    if known is not None and not is_integer(x.dtype):
        known = _applied(lambda number: floor(Scaled.of(number)), [known])
    return known if known is not None and _are_exact(known, dtype) else None
