"""The operators that move elements, where they differ from TensorFlow's."""

from __future__ import annotations

from typing import Literal

import numpy as np

from frontends.tflite.integer import functions
from frontends.tflite.nodes import LiteNode
from frontends.tflite.ops.activations import identity
from frontends.tflite.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import blocks, sets
from ngcore.ops.complex_numbers import from_pairs
from ngcore.ops.fourier import fourier
from ngcore.ops.quantization import Operation, dequantize, quantized_operation
from ngcore.support.dtypes import FLOAT32, INT64, STRING, Ints, is_float
from ngcore.support.errors import ShapeError


@translator("RESHAPE")
def reshape(x: Value, shape: Value | None = None, *, new_shape: Ints = ()) -> Value:
    """Old files have only the attribute, in which [0] is a scalar's shape."""
    if shape is not None and shape.rank == 1:
        return ops.reshape(x, shape)
    return ops.reshape(x, () if new_shape == (0,) else new_shape)


@translator("CONCATENATION")
def concatenate(*parts: Value, node: LiteNode, axis: int = 0, activation: Literal["NONE"] = "NONE") -> Value:
    """Only uint8 codes may have other scales than the result's."""
    if node.result.dtype == np.uint8 and node.result.has_scale:
        result, operation = node.result.encoding, Operation(identity, functions.reencode)
        parts = tuple(
            x if own == result else quantized_operation(operation, [x], [own], result)
            for x, own in zip(parts, node.encodings(len(parts)), strict=True)
        )
    return ops.concatenate(parts, axis)


def _padded(x: Value, amounts: Value, fill: Value | None, node: LiteNode, first_axis: int = 0) -> Value:
    """Codes are padded with their zero point."""
    if amounts.rank != 2 or ops.known_length(amounts, 1) != 2:
        raise ShapeError(f"expected a pair of amounts for each axis, not {amounts.type}")
    amounts = ops.not_negative(amounts, "an amount to pad by is {}, and must be at least 0")
    before, after = ops.known(amounts).T.tolist() if amounts.is_static else (amounts[:, 0], amounts[:, 1])
    if fill is None and node.is_quantized and node.result.has_scale:
        fill = node.result.encoding.values.zero_point
    axes = range(first_axis, first_axis + ops.known_length(amounts, 0)) if first_axis else None
    return ops.pad(x, before, after, fill=fill, axes=axes)


@translator("PAD", "PADV2")
def pad(x: Value, amounts: Value, fill: Value | None = None, *, node: LiteNode) -> Value:
    return _padded(x, amounts, fill, node)


@translator("SPACE_TO_BATCH_ND")
def space_to_batch(x: Value, block: Ints, amounts: Value, *, node: LiteNode) -> Value:
    return blocks.space_to_batch(_padded(x, amounts, None, node, 1), block)


@translator("DYNAMIC_UPDATE_SLICE")
def update_slice(x: Value, update: Value, starts: Value) -> Value:
    """A start moves back as far as the update needs to fit."""
    if update.rank != x.rank:
        raise ShapeError(f"{list(update.axes)} is no part of {list(x.axes)}")
    indices = []
    for axis, (own, size) in enumerate(zip(ops.lengths(x), ops.lengths(update), strict=True)):
        room = ops.not_negative(
            ops.cast(own - size, INT64), "the update is too long for an axis, which has {} to spare"
        )
        start = ops.clip(ops.cast(starts[axis], INT64), 0, room)
        indices.append(ops.broadcast_to(ops.align(start + ops.arange(0, size), axis, x.rank), ops.lengths(update)))
    return ops.scatter(x, indices, update)


@translator("EMBEDDING_LOOKUP")
def embedding_lookup(indices: Value, table: Value, *, node: LiteNode) -> Value:
    """Quantised rows are symmetric, and give floats if the result is declared so."""
    indices = ops.not_negative(indices, "an index is {}, and must be at least 0")
    rows = ops.take(table, indices)
    if is_float(table.dtype) or not is_float(node.result.dtype):
        return ops.cast(rows, node.result.dtype)
    scale = node.operand(1).encoding_along(0).scale
    return dequantize(ops.cast(rows, np.int8), ops.take(scale, indices) if scale.rank else scale)


@translator("HASHTABLE_LOOKUP")
def hashtable_lookup(queries: Value, keys: Value, values: Value) -> tuple[Value, Value]:
    """The rows, with zeros for a key that is missing, and which were found."""
    nothing = ops.constant(b"") if values.dtype == STRING else 0
    return sets.lookup(queries, keys, values, nothing), sets.lookup(queries, keys, ops.full_like(keys, 1, np.uint8), 0)


@translator("RFFT2D")
def real_fourier(x: Value, lengths: Ints) -> Value:
    """The last two axes are first cropped, or filled with zeros, to these lengths."""
    height, width = lengths
    x = ops.pad(x, [0, 0], [height - ops.length(x, -2), width - ops.length(x, -1)], axes=[-2, -1])
    rows = fourier(ops.pad(ops.cast(x, FLOAT32)[..., None], [0], [1], axes=[-1]))[..., : width // 2 + 1, :]
    return from_pairs(rows if height == 1 else ops.swapaxes(fourier(ops.swapaxes(rows, -2, -3)), -2, -3))
