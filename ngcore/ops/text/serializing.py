"""Runs of elements as one string each, so that runs of different lengths fit in one tensor."""

from __future__ import annotations

from itertools import chain, pairwise

import numpy as np

from ngcore.ir.axes import Axis, TensorType
from ngcore.ir.containers import Several, TupleType, box
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.text.primitives import NO_DERIVATIVE, require_text
from ngcore.ops.tuples import unpack
from ngcore.support.dtypes import INT64, STRING, Array, DType
from ngcore.support.strings import mapped


def _to_bytes(run: Array) -> bytes:
    if run.dtype != STRING:
        return run.tobytes()
    # How many there are, the length of each, and then their bytes.
    return np.array([len(run), *map(len, run)], INT64).tobytes() + b"".join(run)


def _strings_in(data: bytes) -> list[bytes]:
    count = int.from_bytes(data[: INT64.itemsize], "little")
    edges = (
        np.cumsum([INT64.itemsize * (count + 1), *np.frombuffer(data, INT64, count + 1)[1:]]).tolist() if data else []
    )
    return [data[start:end] for start, end in pairwise(edges)]


def _serialize(elements: Array, counts: Array) -> Array:
    return np.fromiter(map(_to_bytes, np.split(elements, np.cumsum(counts)[:-1])), STRING, len(counts))


def _deserialize(strings: Array, *, dtype: DType) -> Array:
    if dtype != STRING:
        return box(Several((np.frombuffer(b"".join(strings), dtype), mapped(len, strings, INT64) // dtype.itemsize)))
    runs = list(map(_strings_in, strings))
    return box(Several((np.fromiter(chain.from_iterable(runs), STRING), np.array(list(map(len, runs)), INT64))))


SERIALIZE_SEGMENTS = Primitive(
    "serialize_segments", lambda elements, counts: TensorType(STRING, counts.axes), _serialize, derivative=NO_DERIVATIVE
)
DESERIALIZE_SEGMENTS = Primitive(
    "deserialize_segments",
    lambda x, *, dtype: TupleType((TensorType(dtype, (Axis(),)), TensorType(INT64, require_text(x).axes))),
    _deserialize,
    derivative=NO_DERIVATIVE,
)


def serialize_segments(elements: Value, counts: Value) -> Value:
    """For each of the `counts`, a string that holds that many consecutive `elements`. All three are vectors."""
    return SERIALIZE_SEGMENTS(elements, counts)


def deserialize_segments(strings: Value, dtype: DType) -> list[Value]:
    """The elements and the counts again."""
    return unpack(DESERIALIZE_SEGMENTS(strings, dtype=dtype))
