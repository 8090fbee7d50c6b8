"""Matrix products, in floats, in codes, or of floats with quantised weights."""

from __future__ import annotations

from typing import Literal

import numpy as np

from frontends.tflite.nodes import LiteNode
from frontends.tflite.ops.operands import Clamp, biased, clamped, is_hybrid, one_for_each, signed
from frontends.tflite.ops.registry import translator
from frontends.tflite.tensors import Tensor
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import quantization
from ngcore.ops.quantization.requantization import Rounding
from ngcore.support.errors import Unsupported


def times_rows(x: Value, w: Value, weights: Tensor, asymmetric: bool) -> Value:
    """Floats times a matrix that has a row for each output."""
    ops.with_rank(w, "the weights", 2)
    if not is_hybrid(x, w):
        return ops.matmul(x, ops.transpose(w))
    scale = weights.encoding_along(0).scale
    return quantization.dynamic_range_matmul(x, ops.transpose(signed(w)), scale, symmetric=not asymmetric)


def has_wide_sums(x: Value, bias: Value | None, bias_type: str) -> bool:
    """Products of int16 codes are summed in 64 bits, unless the bias is said to have 32."""
    return x.dtype == np.int16 and bias_type != "int32" and (bias is None or bias.dtype != np.int32)


@translator("FULLY_CONNECTED")
def fully_connected(
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    node: LiteNode,
    activation: Clamp = "NONE",
    weights_format: Literal[0] = 0,
    keep_num_dims: bool = False,
    asymmetric_quantize_inputs: bool = False,
    bias_type: str = "float32",
    rounds_once: bool = False,
) -> Value:
    ops.with_rank(w, "the weights", 2)
    if not keep_num_dims and x.shape[1:] != w.shape[1:]:
        x = ops.reshape(x, [-1, ops.length(w, 1)])
    if not node.is_quantized:
        return clamped(biased(times_rows(x, w, node.operand(1), asymmetric_quantize_inputs), bias), activation, node)
    weights = node.operand(1).encoding_along(0)
    rounding: Rounding = "q15" if has_wide_sums(x, bias, bias_type) else "q31_of_float"
    rounding = "double" if rounds_once else rounding
    encodings = node.operand(0).encoding.values, weights, node.result.encoding.values
    bias = None if bias is None else one_for_each(bias, ops.length(w, 0))
    return clamped(quantization.quantized_matmul(x, ops.transpose(w), encodings, bias, rounding), activation, node)


@translator("BATCH_MATMUL")
def batch_matmul(
    a: Value,
    b: Value,
    *,
    node: LiteNode,
    adj_x: bool = False,
    adj_y: bool = False,
    asymmetric_quantize_inputs: bool = False,
) -> Value:
    for operand in (a, b):
        ops.with_rank(operand, "each operand", 2, 3, 4, 5)
    a, b = (ops.swapaxes(x, -1, -2) if is_flipped else x for x, is_flipped in ((a, adj_x), (b, adj_y)))
    if is_hybrid(a, b):
        if sum(length != 1 for length in a.shape[:-2] if isinstance(length, int)) > 1:
            raise Unsupported("with quantised weights and two batch axes, the interpreter mixes up the rows' scales")
        scale = node.operand(1).encoding_along(b.rank - 1 - adj_y).scale
        return quantization.dynamic_range_matmul(a, signed(b), scale, symmetric=not asymmetric_quantize_inputs)
    if not node.is_quantized:
        return ops.matmul(a, b)
    if node.result.dtype == np.int32:
        return quantization.integer_matmul(a, b)
    first, second, result = (each.values for each in (*node.encodings(2), node.result.encoding))
    return quantization.quantized_matmul(
        a, b, (first, second, result), None, "q15" if a.dtype == np.int16 else "q31_of_float"
    )
