"""Between floats, codes and other dtypes."""

from __future__ import annotations

from frontends.tflite.integer import codes, functions
from frontends.tflite.nodes import LiteNode
from frontends.tflite.ops.activations import identity
from frontends.tflite.ops.registry import translator
from frontends.tflite.tensors import Tensor
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import quantization
from ngcore.ops.complex_numbers import from_pairs, to_pairs
from ngcore.ops.quantization import Operation, quantized_operation
from ngcore.support.dtypes import FLOAT32, is_float


def real_values(x: Value, tensor: Tensor) -> Value:
    """What a tensor's elements stand for, in float32."""
    if is_float(x.dtype):
        return ops.cast(x, FLOAT32)
    axis = tensor.quantized_axis if len(tensor.scales) > 1 else 0
    return quantization.dequantize(x, *tensor.encoding_along(axis), axis=axis)


@translator("DEQUANTIZE")
def dequantize(x: Value, *, node: LiteNode) -> Value:
    return real_values(x, node.operand(0))


@translator("QUANTIZE")
def quantize(x: Value, *, node: LiteNode) -> Value:
    if is_float(x.dtype):
        return quantized_operation(Operation(identity, codes.quantize), [x], [None], node.result.encoding)
    return quantized_operation(Operation(identity, functions.requantize), [x], node.encodings(1), node.result.encoding)


@translator("CAST")
def cast(x: Value, *, node: LiteNode) -> Value:
    dtype = node.result.dtype
    if x.dtype.kind == "c" and dtype.kind != "c":
        x = to_pairs(x)[..., 0]
    if dtype.kind == "c" and x.dtype.kind != "c":
        return from_pairs(ops.pad(ops.cast(x, f"f{dtype.itemsize // 2}")[..., None], [0], [1], axes=[-1]))
    return ops.cast(x, dtype)


# A sparse weight is filled in as it is read.
translator("DENSIFY")(identity)
