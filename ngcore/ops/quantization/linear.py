"""From real numbers to codes and back.

A scale or a zero point is one number for the whole tensor, or a vector with an entry for each cell of `axis`. With a
`block_size` it has the tensor's shape, except that one entry serves so many consecutive cells of `axis`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ngcore.ir.axes import TensorType, position
from ngcore.ir.composites import composite, position_by_position
from ngcore.ir.graph import Value, static_value
from ngcore.ops import reductions
from ngcore.ops.creation import arange
from ngcore.ops.elementwise import Operand, as_value, cast, is_nan, maximum, minimum, rint, where, widened
from ngcore.ops.gathering import take
from ngcore.ops.quantization.narrowing import narrow_float, saturate
from ngcore.ops.shapes import align, broadcast_to, length, lengths, reshape, with_length
from ngcore.ops.tuples import pack, unpack
from ngcore.support.dtypes import (
    FLOAT32,
    FLOAT64,
    INT64,
    DType,
    as_dtype,
    extremes,
    is_float,
    is_integer,
    working_dtype,
)
from ngcore.support.errors import ShapeError


def single(parameter: Value) -> Value:
    """Files hold one number with either rank 0 or rank 1. A composite's operand has rank 0."""
    return reshape(parameter, []) if parameter.shape == (1,) else parameter


def is_zero(parameter: Value) -> bool:
    """Whether it is known to be the one number 0, which an expansion need not add or subtract."""
    return not parameter.rank and parameter.is_static and not static_value(parameter)


def spread(parameter: Value, x: Value, axis: int) -> Value:
    """One number, or a vector along `axis`, shaped to broadcast against `x`."""
    if not (parameter := single(parameter)).rank:
        return parameter
    if parameter.rank != 1:
        raise _misfit(parameter, "a whole tensor or one axis")
    return align(broadcast_to(parameter, [length(x, axis)]), position(axis, x.rank), x.rank)


def _misfit(parameter: Value, kind: str) -> ShapeError:
    return ShapeError(f"a scale or zero point of shape {list(parameter.axes)} is not one for {kind}")


def _by_element(parameter: Value, x: Value, axis: int | None, block_size: int | None) -> Value:
    if axis is None or not parameter.rank:
        return parameter
    return take(parameter, arange(0, length(x, axis)) // block_size, axis) if block_size else spread(parameter, x, axis)


def _with_spread_parameters(expand: Callable[..., Value]) -> Callable[..., TensorType]:
    elementwise = position_by_position(expand)

    def infer(x: Value, *parameters: Value, axis: int | None, block_size: int | None, **attributes: Any) -> TensorType:
        by_element = (_by_element(each, x, axis, block_size) for each in parameters)
        return elementwise(x, *by_element, axis=None, block_size=None, **attributes)

    return infer


def _held_to_blocks(parameter: Value, x: Value, axis: int, block_size: int) -> Value:
    """These checks stay outside the composite, where an exported file keeps them."""
    if parameter.rank != x.rank:
        raise _misfit(parameter, f"blocks of {list(x.axes)}")
    for i, size in enumerate(lengths(x)):
        wanted = (size + block_size - 1) // block_size if i == axis else size
        parameter = with_length(parameter, i, wanted, f"axis {i} has {{}} scales or zero points for {{}} blocks")
    return parameter


def _granularity(
    x: Value, scale: Value, zero_point: Value | None, axis: int, block_size: int
) -> tuple[list[Value], dict[str, Any]]:
    """A node's operands after `x`, and its attributes. One that serves the whole tensor has no axis."""
    if block_size < 0:
        raise ShapeError(f"a block cannot have size {block_size}")
    parameters = [single(each) for each in (scale, zero_point) if each is not None]
    if not any(each.rank for each in parameters):
        return parameters, {"axis": None, "block_size": None}
    axis = position(axis, x.rank)
    if block_size:
        parameters = [_held_to_blocks(each, x, axis, block_size) if each.rank else each for each in parameters]
    return parameters, {"axis": axis, "block_size": block_size or None}


def _quantize(
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    dtype: DType,
    axis: int | None,
    block_size: int | None,
    precision: DType,
    saturating: bool | None,
) -> Value:
    steps = widened(cast(x, precision) / cast(_by_element(scale, x, axis, block_size), precision))
    if is_integer(dtype):
        steps = rint(steps) if dtype.itemsize < 4 else cast(rint(steps), FLOAT64)
    if zero_point is not None and not is_zero(zero_point):
        # Subtracting the negative keeps the sign of -0, which adding a zero would lose.
        steps = steps - (0 - cast(_by_element(zero_point, x, axis, block_size), steps.dtype))
    return saturate(steps, dtype) if is_integer(dtype) else narrow_float(steps, dtype, bool(saturating))


QUANTIZE = composite(_quantize, infer=_with_spread_parameters(_quantize), quantizes=True)


def quantize(
    x: Value,
    scale: Operand,
    zero_point: Operand | None,
    dtype: DTypeLike,
    axis: int = 0,
    block_size: int = 0,
    *,
    saturating: bool = True,
    precision: DTypeLike | None = None,
) -> Value:
    """x / scale + zero point, as codes of `dtype`.

    Integer codes round the quotient, halves to even, and always saturate. Floating-point codes follow
    `narrow_float`. The division is in `precision`: by default the scale's dtype, but at least float32.
    """
    dtype, scale = as_dtype(dtype), as_value(scale)
    if precision is None:
        precision = working_dtype(scale.dtype) if is_float(scale.dtype) else FLOAT64
    zero_point = None if zero_point is None else as_value(zero_point, dtype)
    parameters, attributes = _granularity(x, scale, zero_point, axis, block_size)
    attributes |= {"precision": as_dtype(precision), "saturating": None if is_integer(dtype) else bool(saturating)}
    return QUANTIZE(x, *parameters, dtype=dtype, **attributes)


def _dequantize(
    codes: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    dtype: DType,
    axis: int | None,
    block_size: int | None,
) -> Value:
    steps = codes
    if zero_point is not None and not is_zero(zero_point):
        exact = INT64 if is_integer(codes.dtype) and codes.dtype.itemsize > 2 else dtype
        steps = cast(codes, exact) - cast(_by_element(zero_point, codes, axis, block_size), exact)
    return cast(steps, dtype) * cast(_by_element(scale, codes, axis, block_size), dtype)


DEQUANTIZE = composite(_dequantize, infer=_with_spread_parameters(_dequantize), quantizes=True)


def dequantize(
    codes: Value,
    scale: Operand,
    zero_point: Operand | None = None,
    dtype: DTypeLike = FLOAT32,
    axis: int = 0,
    block_size: int = 0,
) -> Value:
    """(codes - zero point) * scale, worked out in at least float32 and rounded to `dtype`."""
    wide = working_dtype(as_dtype(dtype))
    zero_point = None if zero_point is None else as_value(zero_point, codes.dtype)
    parameters, attributes = _granularity(codes, as_value(scale, wide), zero_point, axis, block_size)
    # The rounding is a node of its own, so that a frontend which runs float16 in float32 can drop it.
    return cast(DEQUANTIZE(codes, *parameters, dtype=wide, **attributes), dtype)


def _dynamic_parameters(x: Value, *, dtype: DType) -> Value:
    lowest, highest = extremes(dtype)
    numbers = where(is_nan(x), 0, x)
    low, high = minimum(reductions.min(numbers), 0), maximum(reductions.max(numbers), 0)
    scale = where(high == low, 1, (high - low) / (highest - lowest))
    return pack(scale, saturate(rint(lowest - low / scale), dtype))


DYNAMIC_PARAMETERS = composite(_dynamic_parameters, by_types=True)


def dynamic_parameters(x: Value, dtype: DTypeLike = np.uint8) -> tuple[Value, Value]:
    """The scalar scale and zero point with which integer codes just span zero and `x`, NaN aside. Zeros get scale 1."""
    scale, zero_point = unpack(DYNAMIC_PARAMETERS(x, dtype=as_dtype(dtype)))
    return scale, zero_point
