"""Between Arrow's arrays and NumPy's or Python's.

Arrow's own conversions import pandas wherever it is installed, which takes as long as parsing a million rows.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ngcore.support.dtypes import STRING, Array

BYTES = (pa.binary(), pa.large_binary())


def from_numbers(values: Array, is_absent: Array | None = None) -> pa.Array:
    """Booleans too. `values` has one axis."""
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [_validity(is_absent), data])


def from_texts(texts: Sequence[str | None]) -> pa.Array:
    encoded = [text.encode() if text else b"" for text in texts]
    offsets = pa.py_buffer(np.cumsum([0, *map(len, encoded)]))
    buffers = [_validity(np.array([text is None for text in texts], bool)), offsets, pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers).cast(pa.string())


def literal(text: str | None) -> pa.Scalar:
    return from_texts([text])[0]


def _validity(is_absent: Array | None) -> pa.Buffer | None:
    return _bits(~is_absent) if is_absent is not None and is_absent.any() else None


def _bits(flags: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def to_numbers(column: pa.Array, missing: float = 0) -> Array:
    """It may be a view of the column, and read-only."""
    if pa.types.is_boolean(column.type):
        return to_numbers(column.cast(pa.uint8()), missing).view(bool)
    kind = "f" if pa.types.is_floating(column.type) else "i" if pa.types.is_signed_integer(column.type) else "u"
    dtype = np.dtype(f"{kind}{column.type.byte_width}")
    values = np.frombuffer(column.buffers()[1] or b"", dtype, len(column), column.offset * dtype.itemsize)
    return np.where(to_numbers(column.is_null()), dtype.type(missing), values) if column.null_count else values


def to_texts(column: pa.Array) -> Array:
    """What is missing is empty."""
    return np.array([text or "" for text in as_strings(column).to_pylist()], STRING)


def to_array(column: pa.Array) -> Array:
    """Numbers if it has nothing else, and otherwise text."""
    is_numeric = pa.types.is_primitive(column.type) and not pa.types.is_temporal(column.type)
    return to_numbers(column) if is_numeric and not column.null_count else to_texts(column)


def as_strings(column: pa.Array) -> pa.Array:
    """Whatever its type. Lists and records are spelled as JSON."""
    if column.type in BYTES:
        return from_texts([x if x is None else x.decode(errors="backslashreplace") for x in column.to_pylist()])
    if not pa.types.is_nested(column.type):
        return column.cast(pa.string())
    return from_texts([x if x is None else json.dumps(x, ensure_ascii=False, default=str) for x in column.to_pylist()])


def is_list(type: pa.DataType) -> bool:
    return isinstance(type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
