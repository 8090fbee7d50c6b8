"""Strings that are the bytes of numbers, and the encodings that need no primitive of their own."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ngcore.ir.axes import TensorType, unnamed
from ngcore.ir.graph import Primitive, Value
from ngcore.ir.lengths import Symbol
from ngcore.ops.decoding import NO_DERIVATIVE
from ngcore.support.dtypes import BOOL, STRING, Array, DType
from ngcore.support.errors import Error, ShapeError
from ngcore.support.limits import require_tensor


def _raw_type(texts: Value, *, dtype: DType, width: int | None, big_endian: bool) -> TensorType:
    if texts.dtype != STRING or dtype == STRING:
        raise ShapeError(f"expected bytes to read as numbers, not {texts.type} to read as {dtype}")
    if width is not None and (width <= 0 or width % dtype.itemsize):
        raise ShapeError(f"{width} bytes are not a positive number of {dtype}")
    return TensorType(dtype, (*texts.axes, *unnamed([Symbol() if width is None else width // dtype.itemsize])))


def _raw(texts: Array, *, dtype: DType, width: int | None, big_endian: bool) -> Array:
    items = texts.ravel().tolist()
    if width is None:
        width, *others = sorted(set(map(len, items))) or [0]
        if others:
            raise Error(f"its strings must be of one length, and have {width} and {others[-1]} bytes")
        if width % dtype.itemsize:
            raise Error(f"{width} bytes are not a whole number of {dtype}")
    require_tensor((len(items), width), 1)
    data = b"".join(item[:width].ljust(width, b"\0") for item in items)
    numbers = np.frombuffer(data, np.uint8) != 0 if dtype == BOOL else np.frombuffer(data, dtype)
    return (numbers.byteswap() if big_endian else numbers).reshape(*texts.shape, width // dtype.itemsize)


DECODE_RAW = Primitive("decode_raw", _raw_type, _raw, derivative=NO_DERIVATIVE)


def decode_raw(texts: Value, dtype: DType, big_endian: bool = False, width: int | None = None) -> Value:
    """With a new last axis. Strings are cut or padded to `width` bytes; without it they must be of one length."""
    return DECODE_RAW(texts, dtype=dtype, width=width, big_endian=big_endian)


def _transcode_type(*operands: Value, dtype: DType, rank: int | None, **_: object) -> TensorType:
    return TensorType(dtype, operands[0].axes if rank is None else unnamed([Symbol() for _ in range(rank)]))


TRANSCODE = Primitive(
    "transcode", _transcode_type, lambda *operands, function, **_: function(*operands), derivative=NO_DERIVATIVE
)


def transcode(function: Callable[..., object], *operands: Value, dtype: DType = STRING, rank: int | None = 0) -> Value:
    """`function` of the operands' arrays. A `rank` of None stands for the shape of the first operand."""
    return TRANSCODE(*operands, function=function, dtype=dtype, rank=rank)
