"""ONNX's element types, by their numbers in TensorProto.DataType."""

from __future__ import annotations

from functools import cache

from ngcore.support.dtypes import DType, as_dtype
from ngcore.support.errors import Unsupported

FLOAT, INT32 = 1, 6

DTYPE_NAMES = dict(
    enumerate(
        [
            *("float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "object", "bool", "float16", "float64"),
            *("uint32", "uint64", "complex64", "complex128", "bfloat16", "float8_e4m3fn", "float8_e4m3fnuz"),
            *("float8_e5m2", "float8_e5m2fnuz", "uint4", "int4", "float4_e2m1fn", "float8_e8m0fnu", "uint2", "int2"),
            *("float6_e2m3fn", "float6_e3m2fn"),
        ],
        start=FLOAT,
    )
)


def type_name(code: int) -> str:
    """For a type that has no dtype."""
    return f"number {code}" if code else "undefined"


@cache
def dtype_of(code: int) -> DType:
    if code not in DTYPE_NAMES:
        raise Unsupported(f"the element type {type_name(code)} is not supported")
    return as_dtype(DTYPE_NAMES[code])
