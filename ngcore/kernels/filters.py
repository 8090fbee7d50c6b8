"""Puts convolution weights into the order in which the kernels read them."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ngcore.kernels._native import panel_widths
from ngcore.kernels.machine import check_instruction_set
from ngcore.kernels.operands import SPATIAL_AXES, check_float32, integer

CACHE_LINE = 64


@dataclass(frozen=True, eq=False)
class PackedFilter:
    """Weights for any image size and batch. Made by `pack_filter`."""

    instruction_set: str
    groups: int
    in_channels: int
    out_channels: int
    size: tuple[int, ...]
    depthwise: bool
    panels: NDArray[np.float32] = field(repr=False)
    """[group, panel, *size, input, lane]: a panel's lanes are consecutive output channels, filled up with zeros.

    A depthwise filter is laid out as one group, so that its panels run across the groups.
    """


def pack_filter(weights: NDArray[Any], groups: int, instruction_set: str) -> PackedFilter:
    """Pack `weights` of shape [out, *size, in // groups], which may have any strides."""
    check_instruction_set(instruction_set)
    check_float32("weights", weights)
    if not 1 <= weights.ndim - 2 <= SPATIAL_AXES or weights.size == 0:
        raise ValueError(
            f"weights must be [out, *size, in // groups] with 1 to {SPATIAL_AXES} spatial axes and no length of 0, "
            f"not {weights.shape}"
        )
    outputs, *size, inputs = weights.shape
    groups = integer("groups", groups)
    if outputs % groups:
        raise ValueError(f"{outputs} output channels do not divide into {groups} groups")

    depthwise = inputs == 1 and groups > 1
    grouped = weights.reshape(1 if depthwise else groups, -1, *size, inputs)
    panels = _as_panels(grouped, panel_widths()[instruction_set])
    return PackedFilter(instruction_set, groups, groups * inputs, outputs, tuple(size), depthwise, panels)


def _as_panels(weights: NDArray[np.float32], width: int) -> NDArray[np.float32]:
    groups, outputs, *reduction = weights.shape
    whole, left_over = divmod(outputs, width)
    panels = _aligned_zeros((groups, whole + bool(left_over), *reduction, width))
    by_channel = np.moveaxis(panels, -1, 2)
    by_channel[:, :whole] = weights[:, : whole * width].reshape(groups, whole, width, *reduction)
    if left_over:
        by_channel[:, whole, :left_over] = weights[:, whole * width :]
    panels.flags.writeable = False
    return panels


def _aligned_zeros(shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Zeros that start on a cache line, so that no vector of weights straddles two."""
    size = math.prod(shape) * np.dtype(np.float32).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(np.float32).reshape(shape)
