"""Questions about element types that NumPy's own answers miss for bfloat16 and its relatives."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Ints: TypeAlias = tuple[int, ...]

BOOL = np.dtype(np.bool_)
INT64 = np.dtype(np.int64)
FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)
# Strings are `bytes` objects inside a graph: a fixed width would make the dtype depend on the data.
STRING = np.dtype(object)


class NamedDtypes(dict[DType, bool]):
    """A set of dtypes by their names, which needs no import for bfloat16."""

    def __init__(self, *names: str) -> None:
        self._names = names

    def __missing__(self, dtype: DType) -> bool:
        return self.setdefault(dtype, dtype.isnative and dtype.name in self._names)

    __contains__ = dict.__getitem__  # type: ignore[assignment]


HALVES = NamedDtypes("float16", "bfloat16")


def as_dtype(given: DTypeLike) -> DType:
    """`np.dtype`, which knows names such as "bfloat16" only after an import that is too slow to do unasked."""
    if isinstance(given, str) and given not in np.sctypeDict:
        import_module("ml_dtypes")
    return np.dtype(given)


def limits(dtype: DType) -> Any:
    """`np.finfo` or `np.iinfo`, for any numeric dtype."""
    library = np if dtype.type in np.ScalarType else import_module("ml_dtypes")
    return library.iinfo(dtype) if is_integer(dtype) else library.finfo(dtype)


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
        return limits(dtype).min, limits(dtype).max
    return -np.inf, np.inf


def short_name(dtype: DType) -> str:
    """f32, i64, u8 and so on."""
    if dtype == STRING:
        return "str"
    return dtype.name.replace("float", "f").replace("uint", "u").replace("int", "i").replace("complex", "c")
