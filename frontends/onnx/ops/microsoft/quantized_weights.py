"""Layers that store quantised weights, and take and give floats."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np

from frontends.common.translators import Floats
from frontends.onnx.ops import recurrence
from frontends.onnx.ops.microsoft.fused import embed_layer_normalization
from frontends.onnx.ops.quantization import dynamic_quantize_linear
from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.ops.quantization import dequantize
from ngcore.ops.quantization.block_weights import unpack_codes
from ngcore.support.errors import Error

# bitsandbytes' two tables of 16 values: a 4-bit float, and the quantiles of a normal distribution.
_FP4 = np.array([0, 1 / 16, 8, 12, 4, 6, 2, 3]) / 12
_NF4 = """
    -1 -0.6961928009986877 -0.5250730514526367 -0.39491748809814453 -0.28444138169288635 -0.18477343022823334
    -0.09105003625154495 0 0.07958029955625534 0.16093020141124725 0.24611230194568634 0.33791524171829224
    0.44070982933044434 0.5626170039176941 0.7229568362236023 1"""
_FOUR_BIT_VALUES = np.concatenate([_FP4, -_FP4]), np.array(_NF4.split(), float)


@translator("com.microsoft.MatMulBnb4", ignore=["training_mode"])
def matmul_bnb4(
    a: Value, b: Value, peaks: Value, *, K: int, N: int, block_size: int, quant_type: Literal[0, 1], transB: bool = True
) -> Value:
    codes = ops.reshape(ops.stack([ops.right_shift(b, 4), b & 15], -1), [-1])[: N * K]
    values = ops.take(ops.constant(_FOUR_BIT_VALUES[quant_type], peaks.dtype), ops.cast(codes, "int32"))
    scales = ops.take(ops.reshape(peaks, [-1]), ops.arange(0, N * K) // block_size)
    weights = ops.reshape(values * scales, [N, K])
    return ops.matmul(a, ops.transpose(weights) if transB else weights)


@translator("com.microsoft.GatherBlockQuantized")
def gather_block_quantized(
    table: Value,
    indices: Value,
    scales: Value,
    zero_points: Value | None = None,
    *,
    bits: Literal[2, 4, 8] = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Value:
    """Only the rows that are picked are decoded, so the table stays packed."""
    gather_axis, quantize_axis = position(gather_axis, table.rank), position(quantize_axis, table.rank)
    block_size = block_size or ops.known_length(table, quantize_axis)
    picked = ops.reshape(indices, [-1])
    codes = ops.take(table, picked, gather_axis)
    if gather_axis == quantize_axis:
        picked = ops.mod(picked, ops.cast(ops.length(table, gather_axis), picked.dtype)) // block_size
        block_size = 1
    scales = ops.take(scales, picked, gather_axis)
    zeros: ops.Operand | None = None if zero_points is None else ops.take(zero_points, picked, gather_axis)
    if table.dtype == np.uint8:  # several codes to a byte, along the last axis
        codes = unpack_codes(codes, bits)
        zeros = (
            unpack_codes(zeros, bits)[..., : ops.length(scales, -1)] if isinstance(zeros, Value) else 2 ** (bits - 1)
        )
    y = dequantize(codes, scales, zeros, scales.dtype, quantize_axis, block_size)
    sizes = ops.lengths(y)
    return ops.reshape(y, [*sizes[:gather_axis], *ops.lengths(indices), *sizes[gather_axis + 1 :]])


@translator("com.microsoft.QEmbedLayerNormalization")
def quantized_embed_layer_normalization(
    ids: Value, segment_ids: Value | None = None, *others: Value | None, epsilon: float = 1e-12
) -> list[Value]:
    """`others` are the five weights of EmbedLayerNormalization, its mask, and their scales and zero points."""
    if len(others) != 16:
        raise Error(f"it has {len(others) + 2} inputs, and takes 18")
    words, positions, segments, gamma, beta = (
        None if codes is None or scale is None else dequantize(codes, scale, zero_point)
        for codes, scale, zero_point in zip(others[:5], others[6:11], others[11:], strict=True)
    )
    tables = words, positions, segments
    return embed_layer_normalization(ids, segment_ids, *tables, gamma, beta, others[5], epsilon=epsilon)[:2]


def _through_eight_bits(x: Value) -> Value:
    return dequantize(*dynamic_quantize_linear(x))


@translator("com.microsoft.DynamicQuantizeLSTM")
def dynamic_quantize_lstm(
    x: Value,
    w: Value,
    r: Value,
    b: Value | None = None,
    sequence_lens: Value | None = None,
    initial_h: Value | None = None,
    initial_c: Value | None = None,
    p: Value | None = None,
    *parameters: Value,
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    activations: recurrence.Names = (),
    clip: float | None = None,
    direction: recurrence.Direction = "forward",
    hidden_size: int | None = None,
    input_forget: bool = False,
) -> list[Value]:
    """The input is quantised once, and the state at every step. The weights are transposed against LSTM's."""
    w_scale, w_zero_point, r_scale, r_zero_point = parameters

    def decoded(codes: Value, scale: Value, zero_point: Value) -> Value:
        """Each direction has one scale, or one for each column."""
        scale, zero = (
            ops.reshape(ops.cast(each, x.dtype), [ops.length(codes, 0), -1, 1]) for each in (scale, zero_point)
        )
        return (ops.cast(ops.swapaxes(codes, 1, 2), x.dtype) - zero) * scale

    cells = recurrence.lstm_cells(activations, activation_alpha, activation_beta, direction, input_forget, clip)
    cells = [replace(cell, recalled=_through_eight_bits) for cell in cells]
    weights = recurrence.Weights(decoded(w, w_scale, w_zero_point), decoded(r, r_scale, r_zero_point), b, p)
    weights = weights.checked(len(cells), 4, hidden_size)
    return recurrence.layer(
        _through_eight_bits(x), weights, sequence_lens, [initial_h, initial_c], cells, direction, False
    )
