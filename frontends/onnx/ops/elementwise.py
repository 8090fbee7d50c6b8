"""Arithmetic, comparisons, logic and casts."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Literal

import numpy as np

from frontends.onnx.element_types import dtype_of
from frontends.onnx.ops.operands import scalar
from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.bits import reinterpret
from ngcore.ops.quantization import PowerRounding, narrow_float
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64, STRING, DType, is_float, is_integer, limits

UNARY: dict[str, Callable[[Value], Value]] = {
    "Abs": ops.absolute,
    "Acos": ops.acos,
    "Acosh": ops.acosh,
    "Asin": ops.asin,
    "Asinh": ops.asinh,
    "Atan": ops.atan,
    "Atanh": ops.atanh,
    "BitwiseNot": ops.bitwise_not,
    "Ceil": ops.ceil,
    "Cos": ops.cos,
    "Cosh": ops.cosh,
    "Erf": ops.erf,
    "Exp": ops.exp,
    "Expm1": ops.expm1,
    "Floor": ops.floor,
    "HardSwish": lambda x: x * ops.hard_sigmoid(x, 1 / 6, 0.5),
    "Identity": lambda x: x,
    "IsNaN": ops.is_nan,
    "Log": ops.log,
    "Log1p": ops.log1p,
    "Mish": ops.mish,
    "Neg": ops.negative,
    "Not": ops.bitwise_not,
    "Reciprocal": lambda x: 1 / x,
    "Relu": ops.relu,
    "Round": ops.rint,
    "Sigmoid": ops.sigmoid,
    "Sign": ops.sign,
    "Sin": ops.sin,
    "Sinh": ops.sinh,
    "Softplus": ops.softplus,
    "Softsign": ops.softsign,
    "Sqrt": ops.sqrt,
    "Tan": ops.tan,
    "Tanh": ops.tanh,
}

BINARY: dict[str, Callable[[Value, Value], Value]] = {
    "Add": ops.add,
    "And": ops.bitwise_and,
    "BitwiseAnd": ops.bitwise_and,
    "BitwiseOr": ops.bitwise_or,
    "BitwiseXor": ops.bitwise_xor,
    "Div": ops.divide,
    "Equal": ops.equal,
    "Greater": ops.greater,
    "GreaterOrEqual": ops.greater_equal,
    "Less": ops.less,
    "LessOrEqual": ops.less_equal,
    "Mul": ops.multiply,
    "Or": ops.bitwise_or,
    "PRelu": ops.leaky_relu,
    "Sub": ops.subtract,
    "Xor": ops.bitwise_xor,
}

VARIADIC: dict[str, Callable[[Value, Value], Value]] = {"Max": ops.maximum, "Min": ops.minimum, "Sum": ops.add}

_FLOAT32_MAX = float(np.finfo(FLOAT32).max)


def _unary(function: Callable[[Value], Value]) -> Callable[..., Value]:
    return lambda x, /: function(x)


def _binary(function: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    return lambda a, b, /: function(a, b)


def _variadic(function: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    def combine(first: Value, /, *rest: Value) -> Value:
        return reduce(function, rest, first)

    return combine


for _op, _unary_function in UNARY.items():
    translator(_op)(_unary(_unary_function))
for _op, _binary_function in BINARY.items():
    translator(_op)(_binary(_binary_function))
for _op, _binary_function in VARIADIC.items():
    translator(_op)(_variadic(_binary_function))


@translator("Mean")
def mean(*terms: Value) -> Value:
    return ops.cast(reduce(ops.add, map(ops.widened, terms)) / len(terms), terms[0].dtype)


@translator("Pow")
def power(x: Value, y: Value) -> Value:
    if x.dtype == y.dtype or (is_integer(x.dtype) and is_integer(y.dtype)):
        return ops.power(x, ops.cast(y, x.dtype))
    wide = FLOAT64 if is_integer(x.dtype) or FLOAT64 in (x.dtype, y.dtype) else FLOAT32
    return ops.cast(ops.power(ops.cast(x, wide), ops.cast(y, wide)), x.dtype)


@translator("Mod")
def mod(a: Value, b: Value, *, fmod: Literal[0, 1] = 0) -> Value:
    return ops.fmod(a, b) if fmod else ops.mod(a, b)


@translator("BitShift")
def bit_shift(x: Value, y: Value, *, direction: Literal["LEFT", "RIGHT"]) -> Value:
    return ops.left_shift(x, y) if direction == "LEFT" else ops.right_shift(x, y)


@translator("IsInf")
def is_inf(x: Value, *, detect_negative: bool = True, detect_positive: bool = True) -> Value:
    return ops.is_inf(x) & ops.where(x < 0, detect_negative, detect_positive)


@translator("Where")
def where(condition: Value, x: Value, y: Value) -> Value:
    return ops.where(condition, x, y)


@translator("Clip")
def clip_by_attributes(x: Value, *, min: float = -_FLOAT32_MAX, max: float = _FLOAT32_MAX) -> Value:
    return ops.clip(x, min, max)


@translator("Clip", since=11)
def clip(x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    # A bound that is left out is the largest finite number, so infinities are still clipped.
    largest = float(limits(x.dtype).max) if is_float(x.dtype) else None
    return ops.clip(
        x, (largest and -largest) if low is None else scalar(low), largest if high is None else scalar(high)
    )


@translator("Cast")
def cast(x: Value, *, to: int, saturate: bool = True, round_mode: PowerRounding = "up") -> Value:
    return _convert(x, dtype_of(to), saturate, round_mode)


@translator("CastLike")
def cast_like(x: Value, target: Value, *, saturate: bool = True, round_mode: PowerRounding = "up") -> Value:
    return _convert(x, target.dtype, saturate, round_mode)


@translator("BitCast")
def bit_cast(x: Value, *, to: int) -> Value:
    return reinterpret(x, dtype_of(to))


def _convert(x: Value, dtype: DType, saturate: bool, round_mode: PowerRounding) -> Value:
    if x.dtype == dtype:
        return x
    if STRING in (x.dtype, dtype):
        from frontends.onnx.text_casts import as_text, widest_number  # slow to import, and seldom needed

        return as_text(x) if dtype == STRING else _convert(widest_number(x, dtype), dtype, saturate, round_mode)
    if is_float(dtype) and dtype.itemsize == 1:
        return narrow_float(x, dtype, saturate, round_mode)
    if not (is_integer(dtype) and dtype.kind == "V"):
        # NumPy has no direct way between some of the narrow types.
        return ops.cast(ops.cast(x, FLOAT32) if x.dtype.kind == dtype.kind == "V" else x, dtype)
    if not is_float(x.dtype):
        return ops.cast(ops.cast(x, INT64), dtype)
    # ONNX leaves the rounding open. To these types alone, onnxruntime rounds halves away from zero.
    wide = ops.cast(x, FLOAT64)
    return ops.cast(ops.sign(wide) * ops.floor(abs(wide) + 0.5), dtype)
