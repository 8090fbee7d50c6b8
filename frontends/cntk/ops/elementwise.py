"""Element-wise operators. Several avoid infinity and NaN where IEEE arithmetic would give them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from frontends.cntk.dictionary import dtype_of
from frontends.cntk.ops.registry import translator
from frontends.cntk.variable import Variable, aligned, widest
from frontends.common.nodes import SourceNode
from ngcore import ops
from ngcore.ir.graph import Value

# CNTK's constants, which are float32 in a float64 model too.
_LEAST_IN_LOG, _LOG_OF_LEAST = np.array([1e-37, -85.1], np.float32).tolist()


def clipped_log(x: Value) -> Value:
    return ops.where(x < _LEAST_IN_LOG, _LOG_OF_LEAST, ops.log(x))


def _power(base: Value, exponent: Value) -> Value:
    defined = (base >= 0) | (ops.fmod(exponent, 1) == 0)
    return ops.where((base == 0) & (exponent != 0), 0, ops.where(defined, ops.power(base, exponent), np.nan))


def _log_plus(a: Value, b: Value) -> Value:
    """Unlike logaddexp, it is NaN for two equal infinities. Its parts have kinks at a tie, and their sum has none."""
    return ops.with_derivative_of(ops.maximum(a, b) + ops.log1p(ops.exp(-abs(a - b))), ops.logaddexp(a, b))


def _straight_through(x: Value) -> Value:
    return ops.with_derivative_of(ops.where(x > 0, ops.cast(1, x.dtype), -1), ops.where(abs(x) <= 1, x, 0))


def _comparison(compare: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    return lambda a, b: ops.cast(compare(a, b), a.dtype)


UNARY: dict[str, Callable[[Value], Value]] = {
    "Abs": ops.absolute,
    "Acos": ops.acos,
    "Asin": ops.asin,
    "Asinh": ops.asinh,
    "Atan": ops.atan,
    "Atanh": ops.atanh,
    "Cos": ops.cos,
    "Cosh": ops.cosh,
    "ELU": ops.elu,
    "Exp": ops.exp,
    "Floor": ops.floor,
    "Log": clipped_log,
    "Negate": ops.negative,
    "Reciprocal": lambda x: ops.where(x == 0, 0, 1 / x),
    "ReLU": ops.relu,
    "Sigmoid": ops.sigmoid,
    "Sin": ops.sin,
    "Sinh": ops.sinh,
    "Sqrt": lambda x: ops.sqrt(ops.where(x > 0, x, 0)),
    "StableSigmoid": ops.sigmoid,
    "StopGradient": ops.stop_gradient,
    "StraightThrough": _straight_through,
    "Tan": ops.tan,
    "Tanh": ops.tanh,
}

BINARY: dict[str, Callable[[Value, Value], Value]] = {
    "Plus": ops.add,
    "Minus": ops.subtract,
    "ElementTimes": ops.multiply,
    "Pow": _power,
    "LogPlus": _log_plus,
    "Equal": _comparison(ops.equal),
    "NotEqual": _comparison(ops.not_equal),
    "Less": _comparison(ops.less),
    "LessEqual": _comparison(ops.less_equal),
    "Greater": _comparison(ops.greater),
    "GreaterEqual": _comparison(ops.greater_equal),
}


@translator(*UNARY)
def unary(x: Variable, *, node: SourceNode) -> Variable:
    return x.holding(UNARY[node.op](x.value))


@translator(*BINARY)
def binary(a: Variable, b: Variable, *, node: SourceNode) -> Variable:
    return widest([a, b]).holding(BINARY[node.op](*aligned(a, b)))


@translator("NoOp", "Pass")
@translator("Dropout", ignore=["dropoutRate", "rngSeed", "rngOffset"])
def identity(x: Variable) -> Variable:
    return x


@translator("Select")
def select(condition: Variable, if_true: Variable, if_false: Variable) -> Variable:
    flags, chosen, otherwise = aligned(condition, if_true, if_false)
    return widest([condition, if_true, if_false]).holding(ops.where(flags != 0, chosen, otherwise))


@translator("Clip")
def clip(x: Variable, lowest: Variable, highest: Variable) -> Variable:
    value, low, high = aligned(x, lowest, highest)
    ordered = low <= high
    if ordered.is_static and ops.known(ordered).all():
        # In this order of operands, a value that lies on a bound keeps its gradient.
        clipped = ops.minimum(high, ops.maximum(low, value))
    else:
        clipped = ops.where(value < low, low, ops.where(value > high, high, value))
    return widest([x, lowest, highest]).holding(clipped)


@translator("Cast")
def cast(x: Variable, *, newDataType: int) -> Variable:
    return x.holding(ops.cast(x.value, dtype_of(newDataType)))


@translator("ConstantOp")
def constant_like(x: Variable, *, fillValue: float) -> Variable:
    return x.holding(ops.full_like(x.value, fillValue))
