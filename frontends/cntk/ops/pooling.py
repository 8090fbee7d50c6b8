"""Pooling, and the unpooling that undoes it."""

from __future__ import annotations

import math
from typing import Literal

from frontends.cntk.ops.registry import translator
from frontends.cntk.ops.windows import paddings, per_axis, settled, without_first_axis
from frontends.cntk.variable import Variable, agreeing
from ngcore import ops
from ngcore.ir.axes import differ
from ngcore.ops import Window
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError, Unsupported

_MAX = 0


def _window(
    x: Variable, size: Ints, strides: Ints, automatic: Ints, before: Ints, after: Ints, round_up: bool = False
) -> tuple[Window, Ints]:
    """The window and its axes. The channels are among them only if they are pooled too."""
    if not x.batched:
        raise Unsupported("its input has no batch axis, and CNTK itself pools the wrong elements of such an input")
    covered = len(size)
    window = ops.window(
        per_axis(size, covered, x.rank, 1),
        per_axis(strides, covered, x.rank, 1),
        padding=paddings(automatic, before, after, covered, x.rank, round_up),
    )
    window = settled(window, x.shape)
    if x.rank > 1 and (window.size[0], window.stride[0], window.padding[0]) == (1, 1, (0, 0)):
        window = without_first_axis(window)
    return window, tuple(range(1 + x.rank - window.rank, 1 + x.rank))


@translator("Pooling")
def pooling(
    x: Variable,
    *,
    poolingType: Literal[0, 1],
    poolingWindowShape: Ints,
    strides: Ints,
    autoPadding: Ints,
    lowerPad: Ints = (0,),
    upperPad: Ints = (0,),
    ceilOutDim: bool = False,
    includePad: bool = False,
) -> Variable:
    window, axes = _window(x, poolingWindowShape, strides, autoPadding, lowerPad, upperPad, ceilOutDim)
    if poolingType == _MAX:
        return x.holding(ops.max_pool(x.value, window, axes, floor=-math.inf))
    return x.holding(ops.average_pool(x.value, window, axes, "window" if includePad else "input"))


@translator("Unpooling")
def unpooling(
    pooled: Variable,
    original: Variable,
    *,
    poolingType: Literal[0],
    unpoolingWindowShape: Ints,
    strides: Ints,
    autoPadding: Ints,
    lowerPad: Ints = (0,),
    upperPad: Ints = (0,),
) -> Variable:
    """Each value goes to where its window of `original` has its maximum. Of two that meet, the later stays."""
    pooled, original = agreeing(pooled, original)
    window, axes = _window(original, unpoolingWindowShape, strides, autoPadding, lowerPad, upperPad)
    places, values = ops.max_pool_indices(original.value, window, axes), pooled.value
    if places.rank != values.rank or any(map(differ, places.shape, values.shape)):
        raise ShapeError(f"pooling {original} gives {list(places.shape[1:])}, not {list(pooled.shape)}")
    sizes = ops.lengths(original.value)
    zeros = ops.full([ops.product(sizes)], 0, values.dtype)
    return original.holding(ops.reshape(ops.scatter(zeros, [places], values), sizes))
