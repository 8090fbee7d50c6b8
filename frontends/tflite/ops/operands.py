"""What many operators share: fused activations, windows, and the choice between floats and codes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from frontends.tflite.nodes import LiteNode
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.quantization import Operation, quantized_operation
from ngcore.support.dtypes import FLOAT32, extremes, is_integer
from ngcore.support.errors import ShapeError

Padding: TypeAlias = Literal["SAME", "VALID"]
# Most kernels only clamp, and would pass over TANH and SIGN_BIT in silence.
Clamp: TypeAlias = Literal["NONE", "RELU", "RELU_N1_TO_1", "RELU6"]

BOUNDS: dict[str, tuple[int | None, int | None]] = {
    "NONE": (None, None),
    "RELU": (0, None),
    "RELU_N1_TO_1": (-1, 1),
    "RELU6": (0, 6),
    "RELU_0_TO_1": (0, 1),
}


def clamped(y: Value, activation: str, node: LiteNode) -> Value:
    """Codes are clamped to those of the bounds, unless their dtype does that already."""
    low, high = BOUNDS[activation]
    if activation != "NONE" and is_integer(y.dtype) and node.result.holds_codes:
        (scale, zero, dtype) = node.result.encoding
        lowest, highest = extremes(dtype)

        def code(bound: int | None, end: int) -> int:
            if bound is None:
                return end
            steps = math.copysign(math.floor(min(abs(float(np.float32(bound) / scale)), 2**17) + 0.5), bound)
            return int(min(max(zero + int(steps), lowest), highest))

        low, high = code(low, lowest), code(high, highest)
        return y if (low, high) == (lowest, highest) else ops.clip(y, low, high)
    return y if low is None and high is None else ops.clip(y, low, high)


def computed(operation: Operation, node: LiteNode, *operands: Value) -> Value:
    """In integers if the node's operands are codes."""
    if not node.is_quantized:
        return operation.real(*operands, *operation.settings)
    return quantized_operation(operation, operands, node.encodings(len(operands)), node.result.encoding)


def window_of(
    size: Sequence[int], strides: Sequence[int], padding: Padding, dilations: Sequence[int] = ()
) -> ops.Window:
    return ops.window(size, strides, dilations or 1, ops.Same() if padding == "SAME" else 0)


def is_hybrid(x: Value, w: Value) -> bool:
    """Whether floats meet quantised weights, as in a dynamic-range model."""
    return x.dtype == FLOAT32 and is_integer(w.dtype)


def signed(w: Value) -> Value:
    """Old dynamic-range models declare their int8 weights as uint8."""
    if w.dtype.itemsize != 1:
        raise ShapeError(f"floats cannot be multiplied by weights of {w.dtype}")
    return ops.cast(w, np.int8)


def biased(y: Value, bias: Value | None) -> Value:
    return y if bias is None else y + one_for_each(bias, ops.length(y, -1))


def one_for_each(bias: Value, channels: ops.Size) -> Value:
    return ops.with_length(ops.reshape(bias, [-1]), 0, channels, "the bias has {} entries for {} channels")
