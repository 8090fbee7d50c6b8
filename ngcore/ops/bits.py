"""Reading a tensor's bits as another dtype."""

from __future__ import annotations

from numpy.typing import DTypeLike

from ngcore.ir.axes import TensorType
from ngcore.ir.graph import Primitive, Value
from ngcore.support.dtypes import STRING, DType, as_dtype
from ngcore.support.errors import ShapeError


def _reinterpret_type(x: Value, *, dtype: DType) -> TensorType:
    if x.dtype.itemsize != dtype.itemsize or STRING in (x.dtype, dtype):
        raise ShapeError(f"the bits of {x.dtype} cannot be read as {dtype}: both must be numbers of one width")
    return TensorType(dtype, x.axes)


REINTERPRET = Primitive(
    "reinterpret", _reinterpret_type, lambda x, *, dtype: x.view(dtype), derivative="it works on bits, not on numbers"
)


def reinterpret(x: Value, dtype: DTypeLike) -> Value:
    return REINTERPRET(x, dtype=as_dtype(dtype))
