"""Arithmetic, comparisons and choices, element by element."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from frontends.keras.config.releases import Release
from frontends.keras.ops.operands import dtype_of, floating, function, promoted, tensor
from frontends.keras.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import BOOL, FLOAT32, FLOAT64, extremes, is_float, is_integer

Unary: TypeAlias = Callable[[Value], Value]
Binary: TypeAlias = Callable[[Value, Value], Value]


def _truth(x: Value) -> Value:
    return ops.cast(x, BOOL)


def _floats_only(operation: Unary, otherwise: Unary = lambda x: x) -> Unary:
    return lambda x: operation(x) if is_float(x.dtype) else otherwise(x)


def _test(operation: Unary) -> Unary:
    return _floats_only(operation, lambda x: ops.full_like(x, False, BOOL))


def _floor_divide(x: Value, y: Value) -> Value:
    # The quotient is rounded before its floor is taken: 1 // 0.1 is 10 here, and 9 in NumPy.
    return x // y if is_integer(x.dtype) else ops.floor(x / y)


def _true_divide(x: Value, y: Value) -> Value:
    """TensorFlow's, which divides 32-bit integers in float64."""
    dtype = x.dtype if is_float(x.dtype) else FLOAT64 if x.dtype.itemsize >= 4 else FLOAT32
    return ops.cast(x, dtype) / ops.cast(y, dtype)


# These turn integers into float32 first.
OF_FLOATS: dict[tuple[str, ...], Unary] = {
    ("Arccos", "math.acos"): ops.acos,
    ("Arccosh", "math.acosh"): ops.acosh,
    ("Arcsin", "math.asin"): ops.asin,
    ("Arcsinh", "math.asinh"): ops.asinh,
    ("Arctan", "math.atan"): ops.atan,
    ("Arctanh", "math.atanh"): ops.atanh,
    ("Cbrt",): lambda x: ops.sign(x) * abs(x) ** (1 / 3),
    ("Ceil", "math.ceil"): ops.ceil,
    ("Cos", "math.cos"): ops.cos,
    ("Cosh", "math.cosh"): ops.cosh,
    ("Deg2rad",): lambda x: x * (math.pi / 180),
    ("Erf", "math.erf"): ops.erf,
    ("Erfc", "math.erfc"): ops.erfc,
    ("Exp", "math.exp"): ops.exp,
    ("Exp2",): lambda x: ops.power(2, x),
    ("Expm1", "math.expm1"): ops.expm1,
    ("Fabs",): ops.absolute,
    ("Floor", "math.floor"): ops.floor,
    ("Log", "math.log"): ops.log,
    ("Log10",): lambda x: ops.log(x) / math.log(10),
    ("Log1p", "math.log1p"): ops.log1p,
    ("Log2",): lambda x: ops.log(x) / math.log(2),
    ("Rad2deg",): lambda x: x * (180 / math.pi),
    ("Reciprocal", "math.reciprocal"): lambda x: 1 / x,
    ("Rsqrt", "math.rsqrt"): lambda x: 1 / ops.sqrt(x),
    ("Sin", "math.sin"): ops.sin,
    ("Sinc",): lambda x: ops.where(x == 0, 1, ops.sin(math.pi * x) / (math.pi * x)),
    ("Sinh", "math.sinh"): ops.sinh,
    ("Sqrt", "math.sqrt"): ops.sqrt,
    ("Tan", "math.tan"): ops.tan,
    ("Tanh", "math.tanh"): ops.tanh,
    ("math.reciprocal_no_nan",): lambda x: ops.where(x == 0, 0, 1 / x),
}

UNARY: dict[tuple[str, ...], Unary] = {
    ("Abs", "Absolute", "math.abs"): ops.absolute,
    ("BitwiseInvert", "BitwiseNot", "bitwise.invert"): ops.bitwise_not,
    ("Copy", "identity"): lambda x: x,
    ("Isfinite", "math.is_finite"): lambda x: ~_test(lambda y: ops.is_inf(y) | ops.is_nan(y))(x),
    ("Isinf", "math.is_inf"): _test(ops.is_inf),
    ("Isnan", "math.is_nan"): _test(ops.is_nan),
    ("Isneginf",): _test(lambda x: x == -math.inf),
    ("Isposinf",): _test(lambda x: x == math.inf),
    ("LogicalNot", "math.logical_not"): lambda x: ~_truth(x),
    ("Negative", "math.negative"): ops.negative,
    ("Sign", "math.sign"): ops.sign,
    ("Square", "math.square"): ops.square,
    ("StopGradient", "stop_gradient"): ops.stop_gradient,
    ("Trunc",): _floats_only(lambda x: ops.where(x < 0, ops.ceil(x), ops.floor(x))),
    ("math.round", "math.rint"): _floats_only(ops.rint),
}

BINARY: dict[tuple[str, ...], Binary] = {
    ("Add", "math.add", "__operators__.add"): ops.add,
    ("Arctan2", "math.atan2"): lambda x, y: ops.atan2(floating(x), floating(y)),
    ("BitwiseAnd", "bitwise.bitwise_and"): ops.bitwise_and,
    ("BitwiseOr", "bitwise.bitwise_or"): ops.bitwise_or,
    ("BitwiseXor", "bitwise.bitwise_xor"): ops.bitwise_xor,
    ("BitwiseLeftShift", "LeftShift", "bitwise.left_shift"): ops.left_shift,
    ("BitwiseRightShift", "RightShift", "bitwise.right_shift"): ops.right_shift,
    ("Divide", "TrueDivide"): lambda x, y: floating(x) / floating(y),
    ("DivideNoNan", "math.divide_no_nan"): lambda x, y: ops.where(y == 0, 0, floating(x) / floating(y)),
    ("Equal", "math.equal"): ops.equal,
    ("FloorDivide", "math.floordiv", "floor_div"): _floor_divide,
    ("Fmax",): lambda x, y: ops.where((x > y) | (y != y), x, y),
    ("Fmin",): lambda x, y: ops.where((x < y) | (y != y), x, y),
    ("Fmod", "truncatemod"): ops.fmod,
    ("Greater", "math.greater"): ops.greater,
    ("GreaterEqual", "math.greater_equal"): ops.greater_equal,
    ("Heaviside",): lambda x, y: ops.where(x < 0, 0, ops.where(x > 0, 1, floating(y))),
    ("Hypot",): lambda x, y: ops.sqrt(ops.square(floating(x)) + ops.square(floating(y))),
    ("Less", "math.less"): ops.less,
    ("LessEqual", "math.less_equal"): ops.less_equal,
    ("Logaddexp",): lambda x, y: ops.logaddexp(floating(x), floating(y)),
    ("LogicalAnd", "math.logical_and"): lambda x, y: _truth(x) & _truth(y),
    ("LogicalOr", "math.logical_or"): lambda x, y: _truth(x) | _truth(y),
    ("LogicalXor", "math.logical_xor"): lambda x, y: _truth(x) != _truth(y),
    # At a tie TensorFlow gives the gradient to the first operand, and ngcore to the second.
    ("Maximum", "math.maximum"): lambda x, y: ops.maximum(y, x),
    ("Minimum", "math.minimum"): lambda x, y: ops.minimum(y, x),
    ("Mod", "math.floormod"): ops.mod,
    ("Multiply", "math.multiply"): ops.multiply,
    ("NotEqual", "math.not_equal"): ops.not_equal,
    ("Power", "math.pow"): ops.power,
    ("Subtract", "math.subtract"): ops.subtract,
    ("math.multiply_no_nan",): lambda x, y: ops.where(y == 0, 0, x * y),
    ("math.squared_difference",): lambda x, y: ops.square(x - y),
    ("math.truediv", "math.divide", "realdiv"): _true_divide,
    ("math.xlogy",): lambda x, y: ops.where(x == 0, 0, x * ops.log(y)),
}


def unary(operation: Unary, prepare: Unary = lambda x: x) -> Unary:
    def translate(x: Value) -> Value:
        return operation(prepare(x))

    return translate


def _binary(operation: Binary) -> Callable[..., Value]:
    def translate(x: Any, y: Any, *, release: Release) -> Value:
        return operation(*promoted(release, x, y))

    return translate


for _names, _of_one in OF_FLOATS.items():
    function(*_names)(unary(_of_one, floating))
for _names, _of_one in UNARY.items():
    function(*_names)(unary(_of_one))
# FeatureSpace's stand-in for a feature that needs no preprocessing.
translator("TFDIdentity")(unary(lambda x: x))
for _names, _of_two in BINARY.items():
    function(*_names)(_binary(_of_two))


@function("Round")
def round_(x: Value, *, decimals: int = 0) -> Value:
    if not is_float(x.dtype):
        return x if decimals >= 0 else ops.cast(round_(floating(x), decimals=decimals), x.dtype)
    return ops.rint(x * 10.0**decimals) / 10.0**decimals if decimals else ops.rint(x)


@function("Clip")
def clip(x: Value, x_min: Any, x_max: Any) -> Value:
    return ops.maximum(tensor(x_min, x.dtype), ops.minimum(tensor(x_max, x.dtype), x))


@function("Cast", "cast", "dtypes.cast")
def cast(x: Any, dtype: str) -> Value:
    x, target = tensor(x), dtype_of(dtype)
    if is_float(x.dtype) and is_integer(target) and target.itemsize < 4:
        # TensorFlow converts to int32, and packs that with saturation.
        x = ops.clip(ops.cast(x, "int32"), *extremes(target))
    return ops.cast(x, target)


@function("Where")
def where(condition: Any, x1: Any = None, x2: Any = None, *, release: Release) -> Value:
    if x1 is None and x2 is None:
        return ops.cast(ops.transpose(ops.argwhere(tensor(condition))), "int32")
    return ops.where(_truth(tensor(condition)), *promoted(release, x1, x2))


@function("Select")
def select(condlist: Any, choicelist: Any, default: Any = 0, *, release: Release) -> Value:
    *choices, result = promoted(release, *choicelist, default)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        result = ops.where(_truth(tensor(condition)), choice, result)
    return result


@function("NanToNum")
def nan_to_num(x: Value, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Value:
    if not is_float(x.dtype):
        return x
    largest = {"float16": 65504.0, "float64": 1.7976931348623157e308}.get(x.dtype.name, 3.4028234663852886e38)
    x = ops.where(x == math.inf, largest if posinf is None else posinf, ops.where(ops.is_nan(x), nan, x))
    return ops.where(x == -math.inf, -largest if neginf is None else neginf, x)


@function("Isclose")
def isclose(
    x1: Any, x2: Any, rtol: float = 1e-5, atol: float = 1e-8, *, equal_nan: bool = False, release: Release
) -> Value:
    x, y = promoted(release, x1, x2)
    if not is_float(x.dtype):
        return x == y
    close = abs(x - y) <= atol + rtol * abs(y)
    return close | (ops.is_nan(x) & ops.is_nan(y)) if equal_nan else close


@function("Digitize")
def digitize(x: Value, bins: Any, *, release: Release) -> Value:
    x, edges = promoted(release, x, bins)
    return ops.sum(ops.cast(~(x[..., None] < edges), "int32"), -1)
