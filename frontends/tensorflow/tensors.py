"""TensorFlow's dtypes, shapes and stored tensors, as NumPy's."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from frontends.tensorflow.schema import REFERENCE_OFFSET, TYPE_NAMES
from ngcore.support.dtypes import STRING, Array, DType, Ints, as_dtype
from ngcore.support.errors import Error, Unsupported
from ngcore.support.limits import declared_bytes, require_tensor
from ngcore.support.strings import zero_of

Shape: TypeAlias = tuple[int | None, ...]

# For each type: its dtype, the list of a TensorProto that holds it, and what that list's numbers are.
_ENCODINGS: dict[str, tuple[Any, str, Any]] = {
    "DT_FLOAT": (np.float32, "float_val", np.float32),
    "DT_DOUBLE": (np.float64, "double_val", np.float64),
    "DT_HALF": (np.float16, "half_val", np.uint16),
    "DT_BFLOAT16": ("bfloat16", "half_val", np.uint16),
    "DT_COMPLEX64": (np.complex64, "scomplex_val", np.float32),
    "DT_COMPLEX128": (np.complex128, "dcomplex_val", np.float64),
    "DT_INT8": (np.int8, "int_val", np.int8),
    "DT_INT16": (np.int16, "int_val", np.int16),
    "DT_INT32": (np.int32, "int_val", np.int32),
    "DT_INT64": (np.int64, "int64_val", np.int64),
    "DT_UINT8": (np.uint8, "int_val", np.uint8),
    "DT_UINT16": (np.uint16, "int_val", np.uint16),
    "DT_UINT32": (np.uint32, "uint32_val", np.uint32),
    "DT_UINT64": (np.uint64, "uint64_val", np.uint64),
    "DT_QINT8": (np.int8, "int_val", np.int8),
    "DT_QINT16": (np.int16, "int_val", np.int16),
    "DT_QINT32": (np.int32, "int_val", np.int32),
    "DT_QUINT8": (np.uint8, "int_val", np.uint8),
    "DT_QUINT16": (np.uint16, "int_val", np.uint16),
    "DT_BOOL": (np.bool_, "bool_val", np.bool_),
    "DT_STRING": (STRING, "string_val", STRING),
}


def _type_name(number: int) -> str:
    return TYPE_NAMES[number % REFERENCE_OFFSET]


def dtype_or_name(number: int) -> DType | str:
    """The dtype, or TensorFlow's name for a type that has none, such as a handle's."""
    name = _type_name(number)
    return as_dtype(_ENCODINGS[name][0]) if name in _ENCODINGS else name


def dtype_of(number: int) -> DType:
    if isinstance(dtype := dtype_or_name(number), str):
        raise Unsupported(f"tensors of type {dtype} are not supported")
    return dtype


def shape_of(proto: Any) -> Shape | None:
    """The lengths, with None for a free one; None for an unknown rank."""
    return None if proto.unknown_rank else tuple(dim.size if dim.size >= 0 else None for dim in proto.dim)


def stored_shape(proto: Any) -> Ints:
    shape = tuple(dim.size for dim in proto.dim)
    if min(shape, default=0) < 0:
        raise Error(f"it is damaged: a stored tensor cannot have shape {list(shape)}")
    return shape


def strings(items: Iterable[bytes]) -> Array:
    return np.array(list(items), STRING)


def from_bytes(data: bytes | Array, dtype: DType, shape: Ints) -> Array:
    if dtype == STRING or len(data) != math.prod(shape) * dtype.itemsize:
        raise Error(f"it is damaged: {len(data)} bytes are not a {dtype} tensor of shape {list(shape)}")
    return np.frombuffer(data, dtype).reshape(shape)


def listed_values(proto: Any, type_number: int) -> Array:
    """The elements in a TensorProto's list for that type."""
    dtype = dtype_of(type_number)
    _, field, stored = _ENCODINGS[_type_name(type_number)]
    if dtype == STRING:
        return strings(proto.string_val)
    numbers = np.array(getattr(proto, field)).astype(stored)
    if numbers.nbytes % dtype.itemsize:
        raise Error("it is damaged: a complex number lacks its imaginary part")
    return numbers.view(dtype)


def unstored_bytes(proto: Any) -> int:
    """The size of a tensor that `to_array` would fill out with repeats, and 0 for any other."""
    shape, encoding = [dim.size for dim in proto.tensor_shape.dim], _ENCODINGS.get(_type_name(proto.dtype))
    if not encoding or len(getattr(proto, encoding[1])) >= math.prod(shape) or proto.tensor_content:
        return 0
    return declared_bytes(shape, as_dtype(encoding[0]).itemsize)


def to_array(proto: Any) -> Array:
    dtype, shape = dtype_of(proto.dtype), stored_shape(proto.tensor_shape)
    if content := proto.tensor_content:
        return from_bytes(content, dtype, shape)
    values, size = listed_values(proto, proto.dtype), math.prod(shape)
    if len(values) >= size:
        return values[:size].reshape(shape)
    # Writers drop a tensor's trailing repeats, and every element if all are zero.
    require_tensor(shape, dtype.itemsize)
    array = np.full(shape, values[-1:].reshape(()) if len(values) else zero_of(dtype))
    array.reshape(-1)[: len(values)] = values
    return array
