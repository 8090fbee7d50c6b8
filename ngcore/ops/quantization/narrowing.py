"""Casts to types that cannot hold every value, with a stated result for those out of range."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ngcore.ir.axes import TensorType
from ngcore.ir.composites import composite, position_by_position
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.elementwise import cast, clip, minimum, where, widened
from ngcore.support.dtypes import FLOAT64, Array, DType, as_dtype, extremes, is_float, is_integer, limits
from ngcore.support.errors import ShapeError

PowerRounding: TypeAlias = Literal["up", "down", "nearest"]

_E8M0 = "float8_e8m0fnu"
_E8M0_BIAS, _E8M0_NAN = 127, 255


def _saturate(x: Value, *, dtype: DType) -> Value:
    """A node of its own, so that a derivative can tell codes from other integers."""
    lowest, highest = extremes(dtype)
    # A NaN gets the lowest code, as in onnxruntime. The cast alone makes it 0.
    return cast(where(x > lowest, minimum(x, highest), lowest) if lowest else clip(x, lowest, highest), dtype)


SATURATE = composite(_saturate, infer=position_by_position(_saturate), quantizes=True)


def saturate(x: Value, dtype: DTypeLike) -> Value:
    """Whole numbers as integers of at most 32 bits, with those out of range at the nearer end."""
    dtype = as_dtype(dtype)
    if not is_integer(dtype) or dtype.itemsize > 4:
        raise ShapeError(f"quantised values must be integers of at most 32 bits, not {dtype}")
    # The ends of a 32-bit range are not float32 numbers.
    x = widened(x) if is_float(x.dtype) and dtype.itemsize < 4 else cast(x, FLOAT64)
    return SATURATE(x, dtype=dtype)


def _power_of_two(x: Array, *, saturating: bool, rounding: PowerRounding) -> Any:
    size, smallest, largest = np.abs(x.astype(FLOAT64)), 2.0**-_E8M0_BIAS, 2.0**_E8M0_BIAS
    fraction, exponent = np.frexp(np.clip(size, smallest, largest))
    goes_up = {"up": fraction > 0.5, "nearest": fraction >= 0.75, "down": False}[rounding]
    valid = ~np.isnan(size) if saturating else (size >= smallest) & (size <= largest)
    return np.where(valid, exponent - 1 + goes_up + _E8M0_BIAS, _E8M0_NAN).astype(np.uint8).view(as_dtype(_E8M0))


POWER_OF_TWO = Primitive(
    "power_of_two",
    lambda x, **settings: TensorType(as_dtype(_E8M0), x.axes),
    _power_of_two,
    derivative="rounding to a power of two is not differentiable",
)


def narrow_float(x: Value, dtype: DTypeLike, saturating: bool = True, rounding: PowerRounding = "up") -> Value:
    """ONNX's cast to a float of 8 bits or fewer: to the nearest, halves to even.

    If `saturating`, whatever is out of range becomes the nearer finite end. If not, it becomes an infinity, or
    NaN in a type that has none; types with neither always saturate. Only float8_e8m0fnu, which holds powers
    of two without a sign, goes by `rounding`.
    """
    dtype = as_dtype(dtype)
    x = widened(x) if is_float(x.dtype) else cast(x, FLOAT64)
    if dtype.name == _E8M0:
        return POWER_OF_TWO(x, saturating=bool(saturating), rounding=rounding)
    largest = float(limits(dtype).max)
    return cast(clip(x, -largest, largest) if saturating else x, dtype)
