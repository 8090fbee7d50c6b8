"""Convolution weights in the order in which the kernels read them, which csrc/packing.h describes."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ngcore.kernels._native import Steps, packing
from ngcore.kernels.footprints import footprint
from ngcore.kernels.machine import vector_widths
from ngcore.kernels.operands import SPATIAL_AXES, Constant, Region, check_float32, constant, integer
from ngcore.support.mapped_files import PIECE_BYTES, pieces
from ngcore.support.records import record

DIRECT = 0
WINOGRAD_TILES = (2, 4)

_CACHE_LINE_FLOATS = 16
# NumPy asks the system for huge pages for an array of this size, which spare the kernels most misses of the TLB.
_SLAB_FLOATS = 2**22
# A model with nothing larger than this is not worth a huge page.
_FEWEST_SLAB_FLOATS = 2**14


@record
class PackedFilter:
    """Weights for any image size and batch. Made by `pack_filter`, or by a step that `Program.pack` adds."""

    instruction_set: str
    groups: int
    in_channels: int
    out_channels: int
    size: tuple[int, ...]
    # Then it is laid out as one group, so that its panels run across the groups.
    depthwise: bool
    # DIRECT, or the side of the output tiles that the weights are transformed for.
    tile: int
    floats: int
    # Where they lie; None until they are packed.
    panels: Region | None = None


class Slabs:
    """Hands out memory for weights from large blocks. A block lives for as long as any of its pieces."""

    def __init__(self) -> None:
        self._rests: list[NDArray[np.float32]] = []

    def take(self, floats: int) -> NDArray[np.float32]:
        """Floats that start on a cache line, so that no vector of weights straddles two."""
        if not _FEWEST_SLAB_FLOATS <= floats <= _SLAB_FLOATS // 4:
            return aligned_empty(floats)
        try:
            rest = self._rests.pop()  # so that no two threads cut from the same
        except IndexError:
            rest = aligned_empty(_SLAB_FLOATS)
        if rest.size < floats:
            rest = aligned_empty(_SLAB_FLOATS)
        self._rests.append(rest[rounded_up(floats, _CACHE_LINE_FLOATS) :])
        return rest[:floats]


def aligned_empty(floats: int) -> NDArray[np.float32]:
    memory = np.empty(floats + _CACHE_LINE_FLOATS, np.float32)
    return memory[-(memory.ctypes.data // memory.itemsize) % _CACHE_LINE_FLOATS :][:floats]


def filter_layout(shape: tuple[int, ...], groups: int, instruction_set: str, tile: int = DIRECT) -> PackedFilter:
    """What weights of shape [out, *size, in // groups] will be, once they are packed."""
    lanes, panel_width = vector_widths(instruction_set)
    if not 1 <= len(shape) - 2 <= SPATIAL_AXES or min(shape) < 1:
        raise ValueError(
            f"weights must be [out, *size, in // groups] with 1 to {SPATIAL_AXES} spatial axes and no length of 0, "
            f"not {shape}"
        )
    (outputs, *size, inputs), groups = shape, integer("groups", groups)
    if outputs % groups:
        raise ValueError(f"{outputs} output channels do not divide into {groups} groups")
    if tile != DIRECT and (tile not in WINOGRAD_TILES or size != [3, 3] or groups > 1):
        raise ValueError(f"Winograd takes a tile of 2 or 4, one group and size 3x3, not {tile}, {groups} and {size}")
    depthwise = inputs == 1 and groups > 1
    layers = 1 if depthwise else groups
    panels = layers * rounded_up(outputs // layers, panel_width) // panel_width
    if tile == DIRECT:
        floats = panels * panel_width * math.prod(size) * inputs
    else:
        floats = panels * (panel_width * (tile + 2) ** 2 + 1) * rounded_up(inputs, lanes)
    return PackedFilter(instruction_set, groups, groups * inputs, outputs, tuple(size), depthwise, tile, floats)


def pack_filter(
    weights: NDArray[Any],
    groups: int,
    instruction_set: str,
    *,
    scale: NDArray[Any] | None = None,
    tile: int = DIRECT,
    threads: int = 1,
    slabs: Slabs | None = None,
) -> PackedFilter:
    """Pack `weights` of shape [out, *size, in // groups], which may have any strides, times `scale[out]`."""
    check_float32("weights", weights)
    layout = filter_layout(weights.shape, groups, instruction_set, tile)
    scale, source = constant("scale", scale, weights.shape[:1]), weights.reshape(len(weights), -1, weights.shape[-1])
    memory, threads = (slabs.take if slabs else aligned_empty)(layout.floats), integer("threads", threads)
    if source.nbytes > PIECE_BYTES and groups == 1 and tile == DIRECT:
        _pack_in_pieces(source, scale, memory, instruction_set, threads)
    else:
        _pack(source, scale, memory, layout, threads)
    return replace(layout, panels=Region(Constant(memory)))


def _pack(
    source: NDArray[Any], scale: NDArray[Any] | None, memory: NDArray[np.float32], layout: PackedFilter, threads: int
) -> None:
    steps, panels = Steps(layout.instruction_set, threads), Region(Constant(memory))
    steps.append(packing(source, source.strides, footprint("panels", panels, 1, layout.floats), layout, scale))
    steps.run(())


def _pack_in_pieces(
    source: NDArray[Any], scale: NDArray[Any] | None, memory: NDArray[np.float32], instruction_set: str, threads: int
) -> None:
    """So that a large matrix which is mapped from a file is never resident beside its packed form."""
    _, width = vector_widths(instruction_set)
    panels = memory.reshape(-1, *source.shape[1:], width)
    for outputs, cells, inputs in pieces(source, multiple=width):
        piece, first = source[outputs, cells, inputs], (outputs.start or 0) // width
        layout = filter_layout(piece.shape, 1, instruction_set)
        place = panels[first : first + rounded_up(len(piece), width) // width, cells, inputs]
        packed = place.reshape(-1) if place.flags.c_contiguous else aligned_empty(layout.floats)
        _pack(piece, None if scale is None else scale[outputs], packed, layout, threads)
        if not place.flags.c_contiguous:
            place[...] = packed.reshape(place.shape)


def rounded_up(count: int, unit: int) -> int:
    return count + -count % unit
