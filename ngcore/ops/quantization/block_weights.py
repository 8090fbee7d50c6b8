"""A product of floats with weights that are quantised in blocks, and packed several to a byte."""

from __future__ import annotations

from ngcore.ir.composites import composite
from ngcore.ir.graph import Value, constant
from ngcore.ops.elementwise import Operand, right_shift
from ngcore.ops.products import matmul
from ngcore.ops.quantization.linear import dequantize
from ngcore.ops.shapes import merge_axes, reshape, transpose
from ngcore.support.errors import ShapeError


def unpack_codes(packed: Value, bits: int) -> Value:
    """The codes in the bytes along the last axis, lowest bits first."""
    if bits == 8:
        return packed
    fields = right_shift(packed[..., None], constant(range(0, 8, bits), packed.dtype))
    return merge_axes(fields & (2**bits - 1), packed.rank - 1, packed.rank + 1)


def block_zero_points(stored: Value, packed: Value, shape: tuple[int, int], bits: int) -> Value:
    """As [columns, blocks]."""
    rows = reshape(stored, [shape[0], -1])
    return (unpack_codes(rows, bits) if rows.dtype == packed.dtype else rows)[:, : shape[1]]


def _block_quantized_matmul(
    a: Value,
    packed: Value,
    scales: Value,
    zero_points: Value | None = None,
    *,
    shape: tuple[int, int],
    bits: int,
    block_size: int,
) -> Value:
    (inner, columns), blocks = shape, -(-shape[0] // block_size)
    zeros: Operand = 2 ** (bits - 1)
    if zero_points is not None:
        zeros = block_zero_points(zero_points, packed, (columns, blocks), bits)
    codes = unpack_codes(reshape(packed, [columns, -1]), bits)[:, :inner]
    weights = dequantize(codes, reshape(scales, [columns, -1])[:, :blocks], zeros, a.dtype, 1, block_size)
    return matmul(a, transpose(weights))


BLOCK_QUANTIZED_MATMUL = composite(_block_quantized_matmul, by_types=True, quantizes=True)


def block_quantized_matmul(
    a: Value,
    packed: Value,
    scales: Value,
    zero_points: Value | None,
    shape: tuple[int, int],
    bits: int,
    block_size: int,
) -> Value:
    """`a` times a matrix of that `shape`, whose codes are `packed` column by column.

    Each `block_size` codes of a column have a scale and a zero point, in the same order. The zero points are floats,
    or are packed like the codes, with each column starting a byte. Without them, zero is the middle code.
    """
    if block_size < 1:
        raise ShapeError(f"a block cannot have size {block_size}")
    parameters = [scales] if zero_points is None else [scales, zero_points]
    return BLOCK_QUANTIZED_MATMUL(a, packed, *parameters, shape=shape, bits=bits, block_size=block_size)
