"""Element-wise primitives: one operator each where there is one, and a formula otherwise."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Primitive, Value, static_value
from ngcore.ir.matching import scalar
from ngcore.ops.creation import RANDOM_NORMAL, RANDOM_UNIFORM
from ngcore.ops.elementwise import CAST, WHERE
from ngcore.ops.shapes import LENGTH
from ngcore.support.dtypes import BOOL, FLOAT32, FLOAT64, STRING, DType, is_float, is_integer
from ngcore.support.errors import Unsupported
from ngimport.export.rules.reductions import dense_ranks
from ngimport.export.selection.operators import element_type, operator
from ngimport.export.selection.sites import Rules, Site, emit

rule = Rules()

_NAMESAKES = (
    *(ops.acos, ops.acosh, ops.asin, ops.asinh, ops.atan, ops.atanh, ops.cos, ops.cosh, ops.sin, ops.sinh, ops.tan),
    *(ops.tanh, ops.erf, ops.exp, ops.log, ops.sigmoid, ops.sqrt, ops.add, ops.ceil, ops.floor, ops.sign),
    *(ops.equal, ops.greater, ops.less, WHERE),
)
_OPERATORS: dict[Primitive, str] = {each: each.name.capitalize() for each in _NAMESAKES} | {
    ops.absolute: "Abs",
    ops.divide: "Div",
    ops.greater_equal: "GreaterOrEqual",
    ops.is_inf: "IsInf",
    ops.is_nan: "IsNaN",
    ops.less_equal: "LessOrEqual",
    ops.maximum: "Max",
    ops.minimum: "Min",
    ops.multiply: "Mul",
    ops.negative: "Neg",
    ops.power: "Pow",
    ops.rint: "Round",
    ops.subtract: "Sub",
}


def _expm1(x: Value) -> Value:
    # Near zero the subtraction would cancel, and this identity does not.
    grown = ops.exp(x)
    return ops.where(abs(x) < 0.5, ops.sinh(x / 2) * 2 * ops.exp(x / 2), grown - 1)


def _log1p(x: Value) -> Value:
    # The quotient makes up for the rounding of 1 + x.
    rounded = 1 + x
    return ops.where(rounded == 1, x, ops.log(rounded) * ops.where(x > 1, 1, x / (rounded - 1)))


def _logaddexp(x: Value, y: Value) -> Value:
    return ops.maximum(x, y) + ops.log1p(ops.exp(ops.where(x == y, 0, -abs(x - y))))


def _is_negative(x: Value) -> Value:
    """True for -0 too."""
    return (x < 0) | (1 / x < 0)


def _atan2(y: Value, x: Value) -> Value:
    slope = ops.where(y == 0, ops.where(ops.is_nan(x), x, 0), ops.where(abs(y) == abs(x), 1, abs(y / x)))
    angle = ops.where(_is_negative(x), math.pi - ops.atan(slope), ops.atan(slope))
    return angle * ops.where(_is_negative(y), ops.cast(-1, y.dtype), 1)


def _sinh(x: Value) -> Value:
    return ops.where(abs(x) < 1, ops.tanh(x) * ops.cosh(x), (ops.exp(x) - ops.exp(-x)) / 2)


def _atan(x: Value) -> Value:
    # One step of Newton's method doubles the digits of the float32 result.
    guess, x = ops.cast(ops.atan(ops.cast(x, FLOAT32)), x.dtype), ops.clip(x, -1e100, 1e100)
    return guess - (ops.sin(guess) - x * ops.cos(guess)) / (ops.cos(guess) + x * ops.sin(guess))


def _asinh(x: Value) -> Value:
    size = abs(x)
    near = ops.log1p(size + size * size / (1 + ops.sqrt(1 + size * size)))
    return ops.sign(x) * ops.where(size > 1e100, ops.log(size) + math.log(2), near)


def _erf(x: Value) -> Value:
    # Gauss-Legendre quadrature of the defining integral. Beyond 6, erf is 1 to the last bit.
    places, weights = np.polynomial.legendre.leggauss(32)
    x = ops.clip(x, -6, 6)
    heights = ops.exp(-ops.square(x[..., None] * ((places + 1) / 2)))
    return x * ops.sum(heights * (weights / math.sqrt(math.pi)), -1)


_FORMULAS: dict[Primitive, Callable[..., Value]] = {
    ops.atan2: _atan2,
    ops.erfc: lambda x: 1 - ops.erf(x),
    ops.expm1: _expm1,
    ops.log1p: _log1p,
    ops.logaddexp: _logaddexp,
}
# onnxruntime has these in float32 alone.
_IN_FLOAT64: dict[Primitive, Callable[..., Value]] = {
    ops.acos: lambda x: 2 * ops.atan(ops.sqrt((1 - x) / (1 + x))),
    ops.acosh: lambda x: 2 * ops.asinh(ops.sqrt((x - 1) / 2)),
    ops.asin: lambda x: ops.atan(x / ops.sqrt((1 - x) * (1 + x))),
    ops.asinh: _asinh,
    ops.atan: _atan,
    ops.atanh: lambda x: (ops.log1p(x) - ops.log1p(-x)) / 2,
    ops.cosh: lambda x: (ops.exp(x) + ops.exp(-x)) / 2,
    ops.erf: _erf,
    ops.sinh: _sinh,
    ops.tan: lambda x: ops.sin(x) / ops.cos(x),
}


@rule(*_FORMULAS)
def formula(site: Site, *operands: Value) -> Value:
    return ops.cast(_FORMULAS[site.node.primitive](*map(ops.widened, operands)), site.type.dtype)


@rule(*_IN_FLOAT64)
def in_float64(site: Site, x: Value) -> Value | None:
    return _IN_FLOAT64[site.node.primitive](x) if x.dtype == FLOAT64 else None


@rule(ops.floor, ops.ceil)
def already_whole(site: Site, x: Value) -> Value | None:
    return x if is_integer(x.dtype) else None


@rule(ops.absolute)
def already_positive(site: Site, x: Value) -> Value | None:
    return x if x.dtype.kind == "u" else None


@rule(ops.is_nan, ops.is_inf)
def always_finite(site: Site, x: Value) -> Value | None:
    return ops.full_like(x, False, BOOL) if is_integer(x.dtype) else None


@rule(ops.not_equal)
def not_equal(site: Site, x: Value, y: Value) -> Value:
    return ~(x == y)


@rule(ops.greater_equal, ops.less_equal)
def strictly_or_equal(site: Site, x: Value, y: Value) -> Value | None:
    if site.opset >= 12:
        return None
    return (x > y if site.node.primitive is ops.greater_equal else x < y) | (x == y)


@rule(ops.maximum, ops.minimum)
def by_comparing(site: Site, x: Value, y: Value) -> Value | None:
    if site.opset >= 12 or is_float(x.dtype):
        return None
    return ops.where(x > y if site.node.primitive is ops.maximum else x < y, x, y)


@rule(ops.add, ops.equal)
def on_strings(site: Site, x: Value, y: Value) -> Value | None:
    if x.dtype != STRING:
        return None
    if site.node.primitive is ops.add:
        return site.emit("StringConcat", x, y)
    if site.opset >= 19:
        return None
    left, right = (ops.merge_axes(each, 0, each.rank) for each in (x, y))
    ranks, cut = dense_ranks(ops.concatenate([left, right])), ops.length(left, 0)
    return ops.reshape(ranks[:cut], ops.lengths(x)) == ops.reshape(ranks[cut:], ops.lengths(y))


@rule(WHERE)
def where_on_booleans(site: Site, condition: Value, x: Value, y: Value) -> Value | None:
    return (condition & x) | (~condition & y) if x.dtype == BOOL else None


@rule(ops.divide)
def reciprocal(site: Site, x: Value, y: Value) -> Value | None:
    # onnxruntime turns a product with Div(1, y) into a quotient, whose last bit can change a quantised value.
    return site.emit("Reciprocal", y) if y.dtype == FLOAT32 and not x.rank and scalar(x) == 1 else None


@rule(ops.fmod)
def remainder(site: Site, x: Value, y: Value) -> Value:
    # onnxruntime takes the remainder of integers in floating point.
    return x - ops.divide(x, y) * y if is_integer(x.dtype) else site.emit("Mod", x, y, fmod=1)


@rule(ops.mod)
def modulus(site: Site, x: Value, y: Value) -> Value:
    if is_integer(x.dtype):
        return site.emit("Mod", x, y)
    rest = ops.fmod(x, y)
    return ops.where((rest != 0) & ((rest < 0) ^ (y < 0)), rest + y, rest)


@rule(ops.floor_divide)
def floor_divide(site: Site, x: Value, y: Value) -> Value:
    if not is_integer(x.dtype):
        # Flooring the rounded quotient would be one too high for 1 // 0.1.
        wide, by = ops.widened(x), ops.widened(y)
        rest = ops.fmod(wide, by)
        whole = ops.rint((wide - rest) / by) - ops.cast((rest != 0) & ((rest < 0) ^ (by < 0)), wide.dtype)
        return ops.cast(ops.where(by == 0, wide / by, whole), x.dtype)
    is_length = x.node.primitive is LENGTH and (scalar(y) or 0) > 0
    if x.dtype.kind == "u" or is_length:
        return ops.divide(x, y)
    quotient = ops.divide(x, y)
    return quotient - ops.cast((quotient * y != x) & ((x < 0) ^ (y < 0)), x.dtype)


@rule(ops.power)
def integer_power(site: Site, x: Value, y: Value) -> Value | None:
    """By repeated squaring, since onnxruntime's Pow rounds large integers."""
    if not is_integer(x.dtype):
        return None
    largest = max(map(abs, static_value(y).ravel().tolist()), default=1) if y.is_static else 63
    # An exponent above 63 overflows unless only its parity matters.
    exponent, result, factor = ops.where(abs(y) > 63, 62 + y % 2, abs(y)), ops.cast(1, x.dtype), x
    for bit in range(min(max(largest, 1), 63).bit_length()):
        result, factor = result * ops.where(exponent // 2**bit % 2 == 1, factor, 1), factor * factor
    return ops.where((y < 0) & (abs(x) != 1), 0, result)


@rule(*_OPERATORS)
def namesake(site: Site, *operands: Value) -> Value:
    return site.emit(_OPERATORS[site.node.primitive], *operands)


@rule(CAST)
def cast(site: Site, x: Value, *, dtype: DType) -> Value:
    if x.node.primitive is CAST and _holds(x.dtype, (source := x.node.inputs[0]).dtype):
        return source if source.dtype == dtype else cast(site, source, dtype=dtype)
    if dtype.name.startswith(("float4", "float6_", "int2", "int4", "uint2", "uint4")):
        raise Unsupported(f"ONNX runtimes do not agree on how to round to {dtype}")
    settings: dict[str, Any] = {"saturate": 0} if is_float(dtype) and dtype.itemsize == 1 else {}
    return operator("Cast", [x], site.type, to=element_type(dtype), **settings)


def _holds(wide: DType, narrow: DType) -> bool:
    """Whether every value of `narrow` is exactly one of `wide`, and converts onward as it would have."""
    return narrow == BOOL or (wide.kind == narrow.kind and wide.kind in "iuf" and wide.itemsize > narrow.itemsize)


@rule(RANDOM_UNIFORM, RANDOM_NORMAL)
def random(site: Site, shape: Value, *, dtype: DType) -> Value:
    name = "RandomUniformLike" if site.node.primitive is RANDOM_UNIFORM else "RandomNormalLike"
    return emit(name, [ops.full(shape, 0, dtype)], site.type)
