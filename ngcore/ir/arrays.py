"""Taking in what callers pass as a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ngcore.ir.axes import Axis, TensorType, differ
from ngcore.ir.containers import (
    BOX,
    Elements,
    ListType,
    Maybe,
    OptionalType,
    Several,
    TupleType,
    box,
    covers,
    type_of,
    unbox,
)
from ngcore.support.dtypes import FLOAT32, FLOAT64, STRING, Array, DType, is_float
from ngcore.support.errors import Error, ShapeError
from ngcore.support.strings import encoded, to_bytes

# In characters.
_MOST_PADDING = 1 << 22
# NumPy's highest rank.
_DEEPEST = 64


def to_array(given: Any, dtype: DType | None) -> Array:
    """`given` as an array of `dtype`. A number may be rounded to a float; any other change of value is refused.

    Without a dtype the array keeps its own, except that float64, which is Python's default, becomes float32.
    """
    if type(given) is np.ndarray and dtype is not None and given.dtype == dtype != STRING:
        return given
    try:
        # NumPy would pad a list of strings to the longest, and drop their final NULs.
        array = np.asarray(given, STRING if _starts_with_text(given) else None)
    except ValueError:
        raise Error("its rows differ in length, so it is not an array") from None
    # NumPy has no dtype for Python's integers beyond 64 bits.
    if array.dtype == object and dtype is not None and is_float(dtype) and set(map(type, array.flat)) <= {int, float}:
        with suppress(OverflowError):
            array = array.astype(FLOAT64)
    if array.dtype.kind in "OSUT":
        return _to_strings(array, dtype)
    if dtype == STRING and not array.size:  # NumPy takes an empty list for floats
        return np.empty(array.shape, STRING)
    if dtype is not None and dtype.kind in "iu" and isinstance(given, list | tuple) and _may_be_rounded(array):
        return _exact_integers(given, dtype)
    own = array.dtype.newbyteorder("=")
    dtype = dtype if dtype is not None else FLOAT32 if own == FLOAT64 else own
    if dtype == STRING or own.kind in "Mm" or own.names or (own.kind == "c" and dtype.kind != "c"):
        raise Error(f"it has dtype {own}, and {'text' if dtype == STRING else dtype} is expected")
    with np.errstate(all="ignore"):
        converted = array.astype(dtype, copy=False)
        if own == dtype or dtype.kind == "c":
            return converted
        if is_float(dtype):
            changed = np.isfinite(array) & ~np.isfinite(converted)
        else:
            # The way back alone would miss -1 going to 255 and back to -1.
            changed = (converted.astype(own) != array) | ((converted < 0) != (array < 0))
    if changed.any():
        raise Error(f"converting it from {own} to {dtype} would change its value {array[changed].flat[0]}")
    return converted


def _may_be_rounded(array: Array) -> bool:
    """NumPy makes floats of a list's integers if it also has a float, or integers on both sides of 2^63."""
    return array.dtype == FLOAT64 and bool((np.abs(array) >= 2**53).any())


def _exact_integers(given: Sequence[Any], dtype: DType) -> Array:
    numbers, fitting = np.array(given, object), np.iinfo(dtype)
    exact = [each.item() if isinstance(each, np.generic | np.ndarray) else each for each in numbers.flat]
    for number in exact:
        if not fitting.min <= number <= fitting.max or number != int(number):
            raise Error(f"converting it to {dtype} would change its value {number}")
    return np.array(list(map(int, exact)), dtype).reshape(numbers.shape)


def _starts_with_text(given: Any) -> bool:
    for _ in range(_DEEPEST):
        if not (isinstance(given, list | tuple) and given):
            break
        given = given[0]
    return isinstance(given, str | bytes)


def _to_strings(array: Array, dtype: DType | None) -> Array:
    if array.dtype == object and not (kinds := set(map(type, array.flat))) <= {str, bytes, np.str_, np.bytes_}:
        if kinds & {list, tuple}:
            raise Error("its rows differ in length, so it is not an array")
        raise Error("it holds Python objects other than text; give it a numeric dtype")
    if dtype is not None and dtype != STRING:
        raise Error(f"it holds text, and {dtype} is expected")
    return encoded(array)


def padded_text(strings: Array) -> Array:
    """For a caller: a `U` array, which NumPy can save, where that suits it. What is not all UTF-8 stays `bytes`."""
    try:
        texts = [(each if type(each) is bytes else to_bytes(each)).decode() for each in strings.ravel().tolist()]
    except UnicodeDecodeError:
        return encoded(strings)
    # A classifier's labels come this way on every run, and the first test is the quicker.
    is_short = len(joined := "".join(texts)) * len(texts) <= _MOST_PADDING and "\0" not in joined
    return np.array(texts, str if is_short or suits_one_width(np.array(texts, STRING)) else STRING).reshape(
        strings.shape
    )


def suits_one_width(strings: Array) -> bool:
    """Not if that would be large and mostly padding, or would change the text."""
    lengths = [len(text) for text in strings.flat]
    is_wasteful = max(lengths, default=0) * len(lengths) > max(_MOST_PADDING, 4 * sum(lengths))
    is_changed = any(isinstance(text, bytes) or text[-1:] == "\0" for text in strings.flat)
    return not (is_wasteful or is_changed)


def to_box(given: Any, type: TensorType) -> Array:
    """A Python list, tuple or None as the boxed value of `type`."""
    if not (isinstance(given, np.ndarray) and given.dtype == BOX):
        given = _boxed(given, type)
    if not covers(type, type_of(given)):
        raise ShapeError(f"it is {type_of(given)}, and {type} is expected")
    boxed: Array = given
    return boxed


def _boxed(given: Any, type: TensorType) -> Array:
    if isinstance(type, OptionalType):
        return box(Maybe(type, None if given is None else to_box(given, type.item)))
    if type.dtype != BOX:
        return to_array(given, type.dtype)
    if not isinstance(given, list | tuple) or (isinstance(type, TupleType) and len(given) != len(type.items)):
        raise Error(f"it must be a Python list, since {type} is expected")
    if isinstance(type, TupleType):
        return box(Several(tuple(map(_boxed, given, type.items))))
    assert isinstance(type, ListType)
    return box(Elements.of(type, (to_array(item, type.element_dtype) for item in given)))


def from_box(array: Array) -> Any:
    """A result in Python's terms: a tuple, a list or None for what is boxed. Arrays inside are copied."""
    if array.dtype != BOX:
        return array
    contents = unbox(array)

    def item(inner: Array | None) -> Any:
        return None if inner is None else from_box(np.array(inner, order="C"))

    if isinstance(contents, Maybe):
        return item(contents.item)
    return tuple(map(item, contents.items)) if isinstance(contents, Several) else list(map(item, contents))


def check_shape(shape: Sequence[int], axes: Sequence[Axis]) -> None:
    if len(shape) != len(axes):
        raise ShapeError(
            f"it has rank {len(shape)}, shape {list(shape)}, and rank {len(axes)} is expected: {list(axes)}"
        )
    for index, (size, axis) in enumerate(zip(shape, axes, strict=True)):
        if differ(size, axis.length):
            raise ShapeError(f"it has shape {list(shape)}, and {list(axes)} is expected: axis {index} differs")
