"""From real numbers to codes and back. Scales and zero points broadcast; `spread` shapes them for that."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.ops import reductions
from ngcore.ops.creation import arange
from ngcore.ops.elementwise import Operand, as_value, cast, clip, floor, is_nan, maximum, minimum, rint, where, widened
from ngcore.ops.gathering import take
from ngcore.ops.quantization.narrowing import narrow_float, saturate
from ngcore.ops.shapes import align, broadcast_to, length, lengths, reshape, with_length
from ngcore.ops.surrogates import with_derivative_of
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64, as_dtype, extremes, is_float, is_integer, working_dtype
from ngcore.support.errors import ShapeError


def spread(parameter: Value, x: Value, axis: int, block_size: int = 0) -> Value:
    """A scale or a zero point, shaped to broadcast against `x`.

    One element serves the whole tensor, and a vector has an entry for each cell of `axis`. With a `block_size`,
    the parameter has the shape of `x`, except that one entry serves so many consecutive cells of `axis`.
    """
    if block_size < 0:
        raise ShapeError(f"a block cannot have size {block_size}")
    if parameter.shape in ((), (1,)):
        return reshape(parameter, [])
    axis = position(axis, x.rank)
    if parameter.rank != (x.rank if block_size else 1):
        kind = f"blocks of {list(x.axes)}" if block_size else "a whole tensor or one axis"
        raise ShapeError(f"a scale or zero point of shape {list(parameter.axes)} is not one for {kind}")
    if not block_size:
        return align(broadcast_to(parameter, [length(x, axis)]), axis, x.rank)
    for i, size in enumerate(lengths(x)):
        wanted = (size + block_size - 1) // block_size if i == axis else size
        parameter = with_length(parameter, i, wanted, f"axis {i} has {{}} scales or zero points for {{}} blocks")
    return take(parameter, arange(0, length(x, axis)) // block_size, axis)


def quantize(
    x: Value,
    scale: Operand,
    zero_point: Operand | None,
    dtype: DTypeLike,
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
    steps = widened(cast(x, precision) / cast(scale, precision))
    if is_integer(dtype):
        steps = rint(steps) if dtype.itemsize < 4 else cast(rint(steps), FLOAT64)
    if zero_point is not None:
        # Subtracting the negative keeps the sign of -0, which adding a zero would lose.
        steps = steps - (0 - cast(zero_point, steps.dtype))
    return saturate(steps, dtype) if is_integer(dtype) else narrow_float(steps, dtype, saturating)


def dequantize(codes: Value, scale: Operand, zero_point: Operand | None = None, dtype: DTypeLike = FLOAT32) -> Value:
    """(codes - zero point) * scale, worked out in at least float32 and rounded to `dtype`."""
    wide = working_dtype(as_dtype(dtype))
    if zero_point is not None:
        exact = INT64 if is_integer(codes.dtype) and codes.dtype.itemsize > 2 else wide
        codes = cast(codes, exact) - cast(zero_point, exact)
    return cast(cast(codes, wide) * cast(scale, wide), dtype)


def dynamic_parameters(x: Value, dtype: DTypeLike = np.uint8) -> tuple[Value, Value]:
    """The scalar scale and zero point with which integer codes just span zero and `x`, NaN aside. Zeros get scale 1."""
    lowest, highest = extremes(as_dtype(dtype))
    numbers = where(is_nan(x), 0, x)
    low, high = minimum(reductions.min(numbers), 0), maximum(reductions.max(numbers), 0)
    scale = where(high == low, 1, (high - low) / (highest - lowest))
    return scale, saturate(rint(lowest - low / scale), dtype)


def fake_quantize(
    x: Value, low: Operand, high: Operand, bits: int = 8, narrow_range: bool = False, by_division: bool = False
) -> Value:
    """TensorFlow's rounding of `x`, halves up, to 2^bits levels, or one fewer with `narrow_range`.

    The range from `low` to `high`, which broadcast, is first nudged so that zero is a level. A range from
    0 to 0 gives zeros. FakeQuantWithMinMaxVars goes `by_division`, and the Args and PerChannel forms multiply
    by the reciprocal; the two can round a value that lies halfway to different levels.
    """
    if not 2 <= bits <= 16:
        raise ShapeError(f"fake quantisation takes 2 to 16 bits, not {bits}")
    first, last = int(narrow_range), 2**bits - 1
    low, high = cast(low, x.dtype), cast(high, x.dtype)
    unset = (low == 0) & (high == 0)
    span = where(unset, 1, high - low)
    scale, levels_per_unit = span / (last - first), (last - first) / span
    zero_point = floor(clip(first - low / scale, first, last) + 0.5)
    lowest, highest = (first - zero_point) * scale, (last - zero_point) * scale
    above_low = clip(x, lowest, highest) - lowest
    levels = above_low / scale if by_division else above_low * levels_per_unit
    rounded = floor(levels - (zero_point - first) + 0.5) * where(unset, 0, scale)
    # It exists for training, which takes the rounding for the identity within the range.
    return with_derivative_of(rounded, where(~unset & (x < lowest), low, where(~unset & (x > highest), high, x)))
