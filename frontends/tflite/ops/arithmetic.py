"""Arithmetic and comparisons on two operands."""

from __future__ import annotations

from collections.abc import Callable

from frontends.tflite.integer import arithmetic
from frontends.tflite.nodes import LiteNode
from frontends.tflite.ops.operands import Clamp, clamped, computed
from frontends.tflite.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.quantization import Operation

COMPARISONS: dict[str, Callable[[Value, Value], Value]] = {
    "EQUAL": ops.equal,
    "GREATER": ops.greater,
    "GREATER_EQUAL": ops.greater_equal,
    "LESS": ops.less,
    "LESS_EQUAL": ops.less_equal,
    "NOT_EQUAL": ops.not_equal,
}


def _add(x: Value, y: Value, sign: int, always_scales: bool) -> Value:
    return x + y if sign > 0 else x - y


@translator("ADD", "SUB")
def add(x: Value, y: Value, *, node: LiteNode, activation: Clamp = "NONE", pot_scale_int16: bool = False) -> Value:
    """The interpreter takes `pot_scale_int16` to mean that scales may be powers of two, and then checks them."""
    operation = Operation(_add, arithmetic.add, (1 if node.op == "ADD" else -1, not pot_scale_int16))
    return clamped(computed(operation, node, x, y), activation, node)


@translator("MUL")
def multiply(x: Value, y: Value, *, node: LiteNode, activation: Clamp = "NONE") -> Value:
    return clamped(computed(Operation(ops.multiply, arithmetic.multiply), node, x, y), activation, node)


@translator("DIV")
def divide(x: Value, y: Value, *, node: LiteNode, activation: Clamp = "NONE") -> Value:
    return clamped(computed(Operation(ops.divide, arithmetic.divide), node, x, y), activation, node)


def _squared_difference(x: Value, y: Value) -> Value:
    return ops.square(x - y)


@translator("SQUARED_DIFFERENCE")
def squared_difference(x: Value, y: Value, *, node: LiteNode) -> Value:
    return computed(Operation(_squared_difference, arithmetic.squared_difference), node, x, y)


def _prelu(x: Value, alpha: Value) -> Value:
    return ops.leaky_relu(x, alpha)


@translator("PRELU")
def prelu(x: Value, alpha: Value, *, node: LiteNode) -> Value:
    return computed(Operation(_prelu, arithmetic.prelu), node, x, alpha)


@translator(*COMPARISONS)
def compare(x: Value, y: Value, *, node: LiteNode) -> Value:
    # Int16 codes are compared as they are.
    if node.is_quantized and x.dtype.itemsize == 1:
        x, y = map(arithmetic.comparable, (x, y), node.encodings(2))
    return COMPARISONS[node.op](x, y)
