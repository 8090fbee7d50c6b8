"""Partial knowledge of shape vectors.

Files compute shapes with the same operators as data: take a shape, pick a length, join it to constants.
Following the known elements through those steps keeps most lengths fixed when only the batch is free.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ngcore.ir.axes import Length, Symbol
from ngcore.ir.graph import Value
from ngcore.ir.primitive import static_value
from ngcore.support.dtypes import Array, is_integer
from ngcore.support.errors import ShapeError
from ngcore.support.limits import require_parts

_LONGEST = 64  # NumPy's highest rank


class Unknown(Symbol):
    """An element that was not read off an axis. Unlike a length, it may turn out to be -1."""


def _entry_array(value: Value) -> Array:
    if value.entries is not None:
        return value.entries
    if value.is_static:
        return static_value(value).astype(object)
    shape = value.type.fixed_shape
    assert shape is not None
    return np.array([Unknown() for _ in np.ndindex(shape)], object).reshape(shape)


def entries(vector: Value) -> list[Length]:
    """The elements of an integer vector of fixed length, with a symbol for each that is not known."""
    if not is_integer(vector.dtype) or vector.rank != 1 or vector.type.fixed_shape is None:
        raise ShapeError(f"expected a list of integers, not {vector.type}")
    require_parts(vector.type.fixed_shape[0])
    return list(_entry_array(vector))


def _is_shape_like(value: Value) -> bool:
    short = all(isinstance(length, int) and length <= _LONGEST for length in value.shape)
    return is_integer(value.dtype) and value.rank <= 1 and short


def moving(evaluate: Callable[..., Any], count: int | None = 1) -> Callable[..., Array | None]:
    """The tracking rule of a primitive that only moves the elements of its first `count` operands (None: all)."""

    def track(*operands: Value, **attributes: Any) -> Array | None:
        moved = operands[:count]
        settings = operands[len(moved) :]
        if all(value.is_static for value in moved) or not all(map(_is_shape_like, operands)):
            return None
        if not all(value.is_static for value in settings):
            return None
        result = np.asarray(evaluate(*map(_entry_array, moved), *map(static_value, settings), **attributes), object)
        return result if result.ndim <= 1 else None

    return track
