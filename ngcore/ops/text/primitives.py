"""The two forms of a primitive on strings: one result for each string, or any number."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ngcore.ir.axes import Axis, TensorType, broadcast_axes
from ngcore.ir.containers import Several, TupleType, box
from ngcore.ir.graph import Primitive, Value
from ngcore.support.dtypes import INT64, STRING, Array, DType
from ngcore.support.errors import ShapeError
from ngcore.support.limits import require_within
from ngcore.support.strings import to_str

NO_DERIVATIVE = "text has no derivative"


def require_text(x: Value) -> Value:
    if x.dtype != STRING:
        raise ShapeError(f"expected text, not {x.type}")
    return x


def require_room(size: int) -> None:
    """For the bytes of strings that are about to be made, which no tensor's type shows."""
    require_within("tensor", "its text needs", size)


def quoted(text: bytes) -> str:
    return f"{to_str(text[:80])!r}{' ...' * (len(text) > 80)}"


def on_arrays(name: str, evaluate: Callable[..., Any], dtype: DType = STRING) -> Primitive:
    """An element-wise primitive whose first operand is text. The attribute `dtype` overrides the argument."""

    def infer(x: Value, *others: Value, **attributes: Any) -> TensorType:
        axes = broadcast_axes(require_text(x).axes, *(each.axes for each in others))
        return TensorType(attributes.get("dtype", dtype), axes)

    return Primitive(name, infer, evaluate, derivative=NO_DERIVATIVE, broadcasts=True, elementwise=True)


def per_string(name: str, make: Callable[..., Callable[..., Any]], dtype: DType = STRING) -> Primitive:
    """The same, where `make` turns the attributes into a function of one element of each operand."""

    def evaluate(*operands: Array, **attributes: Any) -> Array:
        spread = np.broadcast_arrays(*operands)
        results = map(make(**attributes), *(each.reshape(-1).tolist() for each in spread))
        return np.fromiter(results, attributes.get("dtype", dtype), spread[0].size).reshape(spread[0].shape)

    return on_arrays(name, evaluate, dtype)


def pieces_per_string(name: str, make: Callable[..., Callable[[bytes], Sequence[bytes]]]) -> Primitive:
    """It gives a pair: all strings' pieces in one vector, and how many each string has."""

    def infer(x: Value, **attributes: Any) -> TensorType:
        return TupleType((TensorType(STRING, (Axis(),)), TensorType(INT64, require_text(x).axes)))

    def evaluate(x: Array, **attributes: Any) -> Array:
        rows = list(map(make(**attributes), x.flat))
        counts = np.fromiter(map(len, rows), INT64, len(rows)).reshape(x.shape)
        return box(Several((np.fromiter(chain.from_iterable(rows), STRING), counts)))

    return Primitive(name, infer, evaluate, derivative=NO_DERIVATIVE)
