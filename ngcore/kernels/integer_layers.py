"""Convolutions of 8-bit codes with 8-bit weights: packing the weights, and checking a step."""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngcore.kernels._native import Step, has_fused_dots, integer_layer
from ngcore.kernels.filters import Slabs, aligned_empty, filter_layout, pack_filter, rounded_up
from ngcore.kernels.footprints import FLOATS, Footprint, checked_epilogue, footprint, strided_footprint
from ngcore.kernels.machine import vector_widths
from ngcore.kernels.operands import Constant, Epilogue, Geometry, Region, Strided, in_three_axes
from ngcore.support.records import record

CODES = (np.dtype(np.int8), np.dtype(np.uint8))
# The depthwise kernel sums in float32, which is exact for so many products of two bytes.
MOST_DEPTHWISE_CELLS = 2**24 // 255**2

_INT32 = np.dtype(np.int32)
_DOT_BYTES = 4
# Two such weights times 255 fit in 16 bits.
_LARGEST_SHORT_WEIGHT = 64


class Dots(IntEnum):
    """`enum dots` of csrc/step.h."""

    WIDE = 0
    SHORT = 1
    FUSED = 2


class _Rounding(IntEnum):
    KEEP_SUMS = 0
    SCALE_TO_FLOATS = 1
    ROUND_FLOATS = 2
    ROUND_DOUBLES = 3
    ROUND_FIXED_POINT = 4


@record
class IntegerFilter:
    instruction_set: str
    groups: int
    in_channels: int
    out_channels: int
    size: tuple[int, ...]
    depthwise: bool
    dots: Dots
    panels: Constant
    # For each output channel: the sum of its weights less their zero point, and that zero point unless all are 0.
    sums: NDArray[np.int32]
    zeros: NDArray[np.int32] | None


class Scaling(NamedTuple):
    """To floats: the sums times a vector, which may be made on each run, and then the epilogue."""

    scale: Strided
    epilogue: Epilogue


class Requantization(NamedTuple):
    """To codes from `low` to `high`: the sums times a multiplier for each channel, rounded, plus the zero point.

    float32 multipliers round halves to even, and float64 ones away from zero. Two rows of int32 are fixed-point:
    a fraction of 2^31, after which halves round up, and a shift to the right, after which they round away from zero.
    """

    multipliers: NDArray[Any]
    zero_point: int
    low: int
    high: int
    # With float32 multipliers: added to the sums first.
    offsets: NDArray[np.float32] | None = None


class IntegerLayer(NamedTuple):
    """Padding cells hold the zero point. Without a `finish`, the result is the int32 sums."""

    geometry: Geometry
    filter: IntegerFilter
    x_zero: Region
    bias: NDArray[np.int32] | None = None
    finish: Scaling | Requantization | None = None


def pack_integer_filter(
    weights: NDArray[Any],
    zero_points: NDArray[Any],
    groups: int,
    instruction_set: str,
    *,
    slabs: Slabs | None = None,
    may_fuse: bool = True,
) -> IntegerFilter:
    """`weights` are [out, *size, in // groups]. There is one zero point, or one for each output."""
    if weights.dtype not in CODES or zero_points.dtype != weights.dtype:
        raise ValueError(f"weights and zero points must be int8 or uint8, not {weights.dtype} and {zero_points.dtype}")
    layout, outputs = filter_layout(weights.shape, groups, instruction_set), len(weights)
    zeros, cells = np.broadcast_to(zero_points, outputs).astype(_INT32), math.prod(layout.size)
    sums = weights.sum(tuple(range(1, weights.ndim)), _INT32) - zeros * np.int32(weights[0].size)
    is_depthwise, dots = layout.depthwise and outputs == groups and cells <= MOST_DEPTHWISE_CELLS, Dots.WIDE
    if is_depthwise:
        centred = (weights - zeros.reshape(-1, *[1] * (weights.ndim - 1))).astype(np.float32)
        region = pack_filter(centred, groups, instruction_set).panels
        assert region and isinstance(region.buffer, Constant)
        panels, zeros = region.buffer, np.zeros_like(zeros)
    else:
        if weights.dtype == np.uint8:
            weights, zeros = (weights ^ 0x80).view(np.int8), zeros - 0x80
        if may_fuse and has_fused_dots(instruction_set):
            dots = Dots.FUSED
        elif weights.min() >= -_LARGEST_SHORT_WEIGHT and weights.max() <= _LARGEST_SHORT_WEIGHT:
            dots = Dots.SHORT
        panels = Constant(_in_panels(weights, groups, vector_widths(instruction_set)[1], slabs))
    return IntegerFilter(
        *(instruction_set, groups, layout.in_channels, outputs, layout.size, is_depthwise, dots, panels),
        _with_a_panel_more(sums, instruction_set),
        _with_a_panel_more(zeros, instruction_set) if zeros.any() else None,
    )


def _in_panels(weights: NDArray[np.int8], groups: int, width: int, slabs: Slabs | None) -> NDArray[np.int8]:
    """As [group][panel][depth / 4][lane][4], filled up with zeros."""
    rows = weights.reshape(groups, len(weights) // groups, -1)
    _, outputs, depth = rows.shape
    if outputs % width or depth % _DOT_BYTES:
        rows = np.pad(rows, [(0, 0), (0, -outputs % width), (0, -depth % _DOT_BYTES)])
    shape = (rows.shape[0] * rows.shape[1] // width, rounded_up(depth, _DOT_BYTES) // _DOT_BYTES, width)
    words = (slabs.take if slabs else aligned_empty)(math.prod(shape)).view(_INT32).reshape(shape)
    if rows.strides[-1] == 1:
        words[...] = rows.view(_INT32).reshape(shape[0], width, -1).swapaxes(1, 2)
    else:
        # NumPy moves single bytes slowly, but widens and shifts whole rows of them with vectors.
        columns = rows.view(np.uint8).reshape(-1, rows.shape[-1]).T
        joined = columns[_DOT_BYTES - 1 :: _DOT_BYTES].astype(np.uint32)
        for byte in reversed(range(_DOT_BYTES - 1)):
            joined <<= 8
            joined |= columns[byte::_DOT_BYTES]
        words.view(np.uint32)[...] = joined.reshape(shape[1], shape[0], width).swapaxes(0, 1)
    return words.view(np.int8).reshape(-1)


def _with_a_panel_more(channels: NDArray[Any], instruction_set: str) -> NDArray[Any]:
    longer = np.zeros((*channels.shape[:-1], channels.shape[-1] + vector_widths(instruction_set)[1]), channels.dtype)
    longer[..., : channels.shape[-1]] = channels
    return longer


def integer_step(x: Region, y: Region, layer: IntegerLayer) -> tuple[Step, Footprint, dict[str, Footprint | None]]:
    """With its target, and its sources by name."""
    geometry, filter, finish = in_three_axes(layer.geometry), layer.filter, layer.finish
    if filter.size != tuple(layer.geometry.size):
        raise ValueError(f"the filter has size {filter.size} and the geometry has size {layer.geometry.size}")
    channels, weights = filter.out_channels, filter.panels.array
    bias = np.zeros(channels, _INT32) if layer.bias is None else layer.bias
    if (bias.dtype, bias.shape) != (_INT32, (channels,)):
        raise ValueError(f"the bias must be {channels} of int32")
    rounding, scale, multipliers, y_zero, epilogue = _Rounding.KEEP_SUMS, None, None, 0, Epilogue()
    if isinstance(finish, Scaling):
        rounding, (scale, epilogue) = _Rounding.SCALE_TO_FLOATS, finish
    elif finish:
        rounding, y_zero = _rounding_of(finish.multipliers, channels), finish.zero_point
        multipliers = _with_a_panel_more(finish.multipliers, filter.instruction_set)
        if finish.offsets is not None and rounding is not _Rounding.ROUND_FLOATS:
            raise ValueError("only float32 multipliers take offsets")
        epilogue = Epilogue(finish.offsets, low=finish.low - y_zero, high=finish.high - y_zero)
        scale = Strided(Constant(multipliers), 0, (1,)) if rounding is _Rounding.ROUND_FLOATS else None
    if scale and scale.strides not in ((0,), (1,)):
        raise ValueError("the scale must be one number, or a dense vector")
    dtypes = (_INT32,) if finish is None else FLOATS if isinstance(finish, Scaling) else CODES
    source = footprint("x", x, geometry.source_pixels, filter.in_channels, CODES)
    target = footprint("y", y, geometry.target_pixels, channels, dtypes)
    x_zero, checked = (
        footprint("the zero point", layer.x_zero, 1, 1, [x.dtype]),
        checked_epilogue(epilogue, target.rows, channels),
    )
    panels = footprint("the filter", Region(filter.panels, dtype=weights.dtype), 1, weights.size, [weights.dtype])
    scales = scale and strided_footprint("the scale", scale, (channels,))
    bias = _with_a_panel_more(bias, filter.instruction_set)
    step = integer_layer(
        source, target, geometry, filter, panels, x_zero, bias, rounding, scale, multipliers, y_zero, checked
    )
    return step, target, {"x": source, "the zero point": x_zero, "the scale": scales, "residual": checked.residual}


def _rounding_of(multipliers: NDArray[Any], channels: int) -> _Rounding:
    is_fixed_point = multipliers.shape == (2, channels) and multipliers.dtype == _INT32
    if is_fixed_point and multipliers.min() >= 0 and multipliers[1].max() < 32:
        return _Rounding.ROUND_FIXED_POINT
    if multipliers.shape != (channels,) or multipliers.dtype.char not in "fd" or not np.isfinite(multipliers).all():
        raise ValueError(f"there must be a finite multiplier for each of the {channels} channels")
    return _Rounding.ROUND_FLOATS if multipliers.dtype == np.float32 else _Rounding.ROUND_DOUBLES
