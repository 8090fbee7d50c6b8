"""Between the bytes that a graph holds and Python's `str`, with nothing lost either way.

A byte that is not UTF-8 is the lone surrogate U+DC00 plus its value, as with Python's "surrogateescape".
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ngcore.support.dtypes import STRING, Array, DType
from ngcore.support.errors import Error

# For a final NUL in an array of one width, where NumPy would take it for padding.
_ESCAPED_NUL = "\udc00"


def to_bytes(text: str | bytes) -> bytes:
    if isinstance(text, bytes):
        return bytes(text)
    if not isinstance(text, str):
        raise Error(f"expected text, not {text!r:.80}")
    try:
        return text.replace(_ESCAPED_NUL, "\0").encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise Error(f"its text holds {error.object[error.start]!r}, which is not a character") from None


def to_str(text: str | bytes) -> str:
    return text.decode(errors="surrogateescape") if isinstance(text, bytes) else str(text)


def to_paddable(text: str | bytes) -> str:
    """A `str` that survives in a `U` array."""
    text = to_str(text)
    return text[:-1] + _ESCAPED_NUL if text.endswith("\0") else text


def mapped(function: Callable[[Any], Any], array: Array, dtype: DType = STRING) -> Array:
    """`function` of each element, which it gets as a Python object."""
    return np.fromiter(map(function, array.reshape(-1).tolist()), dtype, array.size).reshape(array.shape)


def encoded(texts: Any) -> Array:
    """Text of either kind, in an array or in nested lists, as a graph holds it."""
    array = np.asarray(texts, STRING)
    return array if set(map(type, array.flat)) <= {bytes} else mapped(to_bytes, array)


def decoded(texts: Array) -> Array:
    return mapped(to_str, texts)


def zero_of(dtype: DType) -> Array:
    """What fills a gap: 0, or the empty string."""
    return np.array(b"" if dtype == STRING else 0, dtype)
