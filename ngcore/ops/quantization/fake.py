"""Floats rounded to the levels that codes would give them, as in training for quantisation."""

from __future__ import annotations

from ngcore.ir.composites import composite
from ngcore.ir.graph import Value
from ngcore.ops.elementwise import Operand, cast, clip, floor, where
from ngcore.ops.surrogates import with_derivative_of
from ngcore.support.errors import ShapeError


def _fake_quantize(x: Value, low: Value, high: Value, *, bits: int, narrow_range: bool, by_division: bool) -> Value:
    first, last = int(narrow_range), 2**bits - 1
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


FAKE_QUANTIZE = composite(_fake_quantize)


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
    low, high = cast(low, x.dtype), cast(high, x.dtype)
    return FAKE_QUANTIZE(x, low, high, bits=bits, narrow_range=narrow_range, by_division=by_division)
