"""Questions about element types that NumPy's own answers miss for bfloat16 and its relatives."""

from __future__ import annotations

from functools import cache
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Ints: TypeAlias = tuple[int, ...]

BOOL = np.dtype(np.bool_)
INT64 = np.dtype(np.int64)
FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)
# Strings are Python objects inside a graph: a fixed width would make the dtype depend on the data.
STRING = np.dtype(object)


# These are asked at every step of a loop, and NumPy builds a dtype's name afresh each time.
@cache
def is_float(dtype: DType) -> bool:
    return "float" in dtype.name


@cache
def is_integer(dtype: DType) -> bool:
    return dtype.name.startswith(("int", "uint"))


@cache
def working_dtype(dtype: DType) -> DType:
    """The dtype to compute in: floats narrower than 32 bits round once, at the end."""
    return FLOAT32 if is_float(dtype) and dtype.itemsize < 4 else dtype


def extremes(dtype: DType) -> tuple[Any, Any]:
    """The identities of maximum and of minimum."""
    if dtype == BOOL:
        return False, True
    if is_integer(dtype):
        return ml_dtypes.iinfo(dtype).min, ml_dtypes.iinfo(dtype).max
    return -np.inf, np.inf


def short_name(dtype: DType) -> str:
    """f32, i64, u8 and so on."""
    if dtype == STRING:
        return "str"
    return dtype.name.replace("float", "f").replace("uint", "u").replace("int", "i").replace("complex", "c")
