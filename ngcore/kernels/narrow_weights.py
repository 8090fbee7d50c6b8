"""Matrices of weights that stay narrow in memory, in the layouts that csrc/narrow_weights.h describes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ngcore.kernels.filters import Slabs, aligned_empty, rounded_up
from ngcore.kernels.machine import vector_widths
from ngcore.kernels.operands import Constant
from ngcore.support.dtypes import HALVES
from ngcore.support.mapped_files import pieces
from ngcore.support.records import record

CODE_BITS = (4, 8)
# Whole vectors, and no more than a slice of the reduction.
BLOCK_SIZES = (16, 32, 64, 128, 256)


@record
class NarrowWeights:
    instruction_set: str
    inner: int
    columns: int
    bits: int
    block_size: int
    has_zeros: bool
    panels: Constant


def pack_halves(columns: NDArray[Any], instruction_set: str, slabs: Slabs | None = None) -> NarrowWeights:
    """From float16 or bfloat16 of shape [columns, inner]."""
    if columns.dtype not in HALVES or columns.ndim != 2 or not columns.size:
        raise ValueError(f"weights must be a matrix of float16 or bfloat16, not {columns.dtype} {list(columns.shape)}")
    panels = _empty_panels(len(columns), columns.shape[1:], np.uint16, instruction_set, slabs)
    _fill(panels, columns.view(np.uint16))
    return NarrowWeights(
        instruction_set, columns.shape[1], len(columns), 16, 1, False, Constant(panels.view(columns.dtype))
    )


def pack_blocks(
    codes: NDArray[np.uint8],
    scales: NDArray[np.float32],
    zero_points: NDArray[np.float32] | None,
    bits: int,
    instruction_set: str,
    slabs: Slabs | None = None,
) -> NarrowWeights:
    """From [columns, blocks, bytes] of codes, lowest bits first, and [columns, blocks] of the other two.

    Without zero points, zero is the middle code.
    """
    parameters = [scales] if zero_points is None else [scales, zero_points]
    if codes.dtype != np.uint8 or codes.ndim != 3 or not codes.size or bits not in CODE_BITS:
        raise ValueError(f"codes must have 4 or 8 bits, in bytes of rank 3, not {bits} in {list(codes.shape)}")
    (columns, blocks, size), count = codes.shape, len(parameters)
    if (block_size := size * 8 // bits) not in BLOCK_SIZES:
        raise ValueError(f"a block cannot have size {block_size}")
    if any(each.dtype != np.float32 or each.shape != (columns, blocks) for each in parameters):
        raise ValueError("each block must have a float32 scale, and may have such a zero point")
    panels = _empty_panels(columns, (blocks, count + size // 4), np.uint32, instruction_set, slabs)
    for place, each in enumerate(parameters):
        _fill(panels[:, :, place], each.view(np.uint32))
    _fill(panels[:, :, count:], np.ascontiguousarray(codes).view("<u4"))
    return NarrowWeights(instruction_set, blocks * block_size, columns, bits, block_size, count > 1, Constant(panels))


def _empty_panels(
    columns: int, shape: tuple[int, ...], dtype: type, instruction_set: str, slabs: Slabs | None
) -> NDArray[Any]:
    """[panel, *shape, lane], with zeros in the lanes past the last column."""
    _, width = vector_widths(instruction_set)
    size = rounded_up(columns, width) * int(np.prod(shape)) * np.dtype(dtype).itemsize
    panels: NDArray[Any] = (slabs.take if slabs else aligned_empty)(size // 4).view(dtype).reshape(-1, *shape, width)
    panels[-1, ..., columns % width or width :] = 0
    return panels


def _fill(panels: NDArray[Any], columns: NDArray[Any]) -> None:
    """In pieces, so that a large matrix which is mapped from a file is never resident beside its packed form."""
    width = panels.shape[-1]
    for chosen, *rest in pieces(columns, multiple=width):
        piece, first = columns[chosen, *rest], (chosen.start or 0) // width
        whole, left = divmod(len(piece), width)
        in_panels = piece[: whole * width].reshape(whole, width, *piece.shape[1:])
        panels[first : first + whole, *rest] = np.moveaxis(in_panels, 1, -1)
        if left:
            panels[first + whole, *rest, :left] = np.moveaxis(piece[-left:], 0, -1)
