"""Functions of one operand, element by element or along its last axis."""

from __future__ import annotations

from functools import partial
from typing import Literal

from frontends.tflite.integer import functions, rows
from frontends.tflite.integer.functions import through_floats
from frontends.tflite.nodes import LiteNode
from frontends.tflite.ops.operands import BOUNDS, clamped, computed
from frontends.tflite.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.quantization import Operation

_LEAST_NORM = 1e-6


def _hard_swish(x: Value) -> Value:
    return x * ops.clip(x + 3, 0, 6) / 6


def _rsqrt(x: Value) -> Value:
    return 1 / ops.sqrt(x)


def _l2_normalize(x: Value) -> Value:
    return x / ops.maximum(ops.sqrt(ops.sum(x * x, -1, keepdims=True)), _LEAST_NORM)


def _softmax(x: Value, beta: float) -> Value:
    return ops.softmax(x if beta == 1 else x * beta)


def identity(x: Value) -> Value:
    return x


FUNCTIONS = {
    "ABS": Operation(ops.absolute, functions.absolute),
    "ELU": Operation(ops.elu, through_floats(ops.elu)),
    "EXP": Operation(ops.exp, through_floats(ops.exp)),
    "HARD_SWISH": Operation(_hard_swish, functions.hard_swish, stays_exact=True),
    "LOG": Operation(ops.log, functions.log),
    "LOGISTIC": Operation(ops.sigmoid, functions.logistic),
    "LOG_SOFTMAX": Operation(ops.log_softmax, rows.log_softmax),
    "TANH": Operation(ops.tanh, functions.tanh),
}
_ROOTS = {"RSQRT": Operation(_rsqrt, functions.rsqrt), "SQRT": Operation(ops.sqrt, functions.sqrt)}
_GELU = partial(Operation, ops.gelu, through_floats(ops.gelu))


@translator(*FUNCTIONS)
def function(x: Value, *, node: LiteNode) -> Value:
    return computed(FUNCTIONS[node.op], node, x)


@translator(*_ROOTS)
def root(x: Value, *, node: LiteNode) -> Value:
    if node.is_quantized:
        x = ops.after(x, ops.check(x >= node.operand(0).encoding.zero_point, "it takes the root of a negative number"))
    return computed(_ROOTS[node.op], node, x)


@translator(*BOUNDS.keys() - {"NONE"})
def relu(x: Value, *, node: LiteNode) -> Value:
    if node.is_quantized and node.operand(0).encoding != node.result.encoding:
        x = computed(Operation(identity, functions.rescale), node, x)
    return clamped(x, node.op, node)


@translator("LEAKY_RELU")
def leaky_relu(x: Value, *, node: LiteNode, alpha: float = 0.0) -> Value:
    return computed(Operation(ops.leaky_relu, functions.leaky_relu, (alpha,)), node, x)


@translator("GELU")
def gelu(x: Value, *, node: LiteNode, approximate: bool = False) -> Value:
    return computed(_GELU((approximate,)), node, x)


@translator("SOFTMAX")
def softmax(x: Value, *, node: LiteNode, beta: float = 0.0) -> Value:
    return computed(Operation(_softmax, rows.softmax, (beta,), stays_exact=True), node, x)


@translator("L2_NORMALIZATION")
def l2_normalize(x: Value, *, node: LiteNode, activation: Literal["NONE"] = "NONE") -> Value:
    return computed(Operation(_l2_normalize, rows.l2_normalize), node, x)
