"""Arithmetic, comparisons and choices, element by element."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Literal

from frontends.tensorflow.ops.operands import INT32, not_negative
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.complex_numbers import conjugate
from ngcore.support.dtypes import DType, extremes, is_float, is_integer
from ngcore.support.errors import ShapeError


def _truncate(x: Value) -> Value:
    return x if is_integer(x.dtype) else ops.where(x < 0, ops.ceil(x), ops.floor(x))


def _floor_divide(x: Value, y: Value) -> Value:
    # The quotient is rounded before its floor is taken: 1 // 0.1 is 10 here, and 9 in NumPy.
    return x // y if is_integer(x.dtype) else ops.floor(x / y)


def _zero_at_zero(x: Value, factor: Value, product: Value | None = None) -> Value:
    """`x * factor`, or the `product` that stands for it, but 0 where `x` is. It has a slope there if it can."""
    undefined = (x == 0) & (ops.is_inf(factor) | ops.is_nan(factor))
    result = ops.where(x == 0, 0, x * factor if product is None else product)
    return ops.with_derivative_of(result, x * ops.where(undefined, 0, factor))


def _squared_modulus(z: Value) -> Value:
    return z * conjugate(z)


def _shift(shift: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    return lambda x, y: shift(x, ops.clip(y, 0, 8 * x.dtype.itemsize - 1))


UNARY: dict[str, Callable[[Value], Value]] = {
    "Abs": ops.absolute,
    "Acos": ops.acos,
    "Acosh": ops.acosh,
    "Asin": ops.asin,
    "Asinh": ops.asinh,
    "Atan": ops.atan,
    "Atanh": ops.atanh,
    "Ceil": ops.ceil,
    "Cos": ops.cos,
    "Cosh": ops.cosh,
    "Erf": ops.erf,
    "Erfc": ops.erfc,
    "Exp": ops.exp,
    "Expm1": ops.expm1,
    "Floor": ops.floor,
    "Inv": lambda x: 1 / x,
    "Invert": ops.bitwise_not,
    "IsFinite": lambda x: ~(ops.is_inf(x) | ops.is_nan(x)),
    "IsInf": ops.is_inf,
    "IsNan": ops.is_nan,
    "Log": ops.log,
    "Log1p": ops.log1p,
    "LogicalNot": ops.bitwise_not,
    "Neg": ops.negative,
    "Reciprocal": lambda x: 1 / x,
    "Rint": ops.rint,
    "Round": lambda x: x if is_integer(x.dtype) else ops.rint(x),
    "Rsqrt": lambda x: ops.cast(1 / ops.sqrt(ops.widened(x)), x.dtype),
    "Sign": ops.sign,
    "Sin": ops.sin,
    "Sinh": ops.sinh,
    "Sqrt": ops.sqrt,
    "Square": ops.square,
    "Tan": ops.tan,
}

BINARY: dict[str, Callable[[Value, Value], Value]] = {
    "Add": ops.add,
    "AddV2": ops.add,
    "Atan2": ops.atan2,
    "BitwiseAnd": ops.bitwise_and,
    "BitwiseOr": ops.bitwise_or,
    "BitwiseXor": ops.bitwise_xor,
    "Div": ops.divide,
    "DivNoNan": lambda x, y: ops.where(y == 0, 0, x / y),
    "Equal": ops.equal,
    "FloorDiv": _floor_divide,
    "FloorMod": ops.mod,
    "Greater": ops.greater,
    "GreaterEqual": ops.greater_equal,
    "LeftShift": _shift(ops.left_shift),
    "Less": ops.less,
    "LessEqual": ops.less_equal,
    "LogicalAnd": ops.bitwise_and,
    "LogicalOr": ops.bitwise_or,
    # At a tie TensorFlow gives the gradient to the first operand, and ngcore to the second.
    "Maximum": lambda x, y: ops.maximum(y, x),
    "Minimum": lambda x, y: ops.minimum(y, x),
    "Mod": ops.fmod,
    "Mul": ops.multiply,
    "MulNoNan": lambda x, y: _zero_at_zero(y, x),
    "NotEqual": ops.not_equal,
    "Pow": lambda x, y: ops.power(x, not_negative(y, "the exponent of an integer")),
    "RealDiv": ops.divide,
    "RightShift": _shift(ops.right_shift),
    "SquaredDifference": lambda x, y: _squared_modulus(x - y),
    "Sub": ops.subtract,
    "TruncateDiv": lambda x, y: _truncate(x / y),
    "TruncateMod": ops.fmod,
    "Xdivy": lambda x, y: _zero_at_zero(x, 1 / y, x / y),
    "Xlog1py": lambda x, y: _zero_at_zero(x, ops.log1p(y)),
    "Xlogy": lambda x, y: _zero_at_zero(x, ops.log(y)),
}


def unary(operation: Callable[[Value], Value]) -> Callable[[Value], Value]:
    def translate(x: Value) -> Value:
        return operation(x)

    return translate


def binary(operation: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def translate(x: Value, y: Value) -> Value:
        return operation(x, y)

    return translate


for _op, _of_one in UNARY.items():
    translator(_op)(unary(_of_one))
for _op, _of_two in BINARY.items():
    # Shapes that do not broadcast are an error here even where that attribute asks for a plain "unequal".
    translator(_op, ignore=["incompatible_shape_error"])(binary(_of_two))


@translator("AddN")
@translator("AccumulateNV2", ignore=["shape"])
def add_n(*terms: Value) -> Value:
    return reduce(ops.add, ops.of_one_shape(terms))


@translator("ApproximateEqual")
def approximate_equal(x: Value, y: Value, *, tolerance: float = 1e-5) -> Value:
    return abs(ops.subtract(*ops.of_one_shape([x, y]))) < tolerance


@translator("ClipByValue")
def clip_by_value(x: Value, low: Value, high: Value) -> Value:
    low, high = (ops.of_one_shape([x, bound])[1] if bound.rank else bound for bound in (low, high))
    return ops.maximum(low, ops.minimum(high, x))


@translator("Cast")
def cast(x: Value, *, DstT: DType, Truncate: Literal[False] = False) -> Value:
    if is_float(x.dtype) and DstT.kind in "iu" and DstT.itemsize < 4:
        # TensorFlow 2 converts to int32, and packs that with saturation.
        x = ops.clip(ops.cast(x, INT32), *extremes(DstT))
    return ops.cast(x, DstT)


@translator("Select")
def select(condition: Value, x: Value, y: Value) -> Value:
    if condition.rank not in (0, 1, x.rank):
        raise ShapeError(f"a condition of {list(condition.axes)} cannot choose from {list(x.axes)}")
    if condition.rank == x.rank:
        return ops.where(*ops.of_one_shape([condition, x, y]))
    if condition.rank:
        rows = ops.with_length(condition, 0, ops.length(x, 0), "there are {} conditions for {} rows")
        condition = ops.align(rows, 0, x.rank)
    return ops.where(condition, *ops.of_one_shape([x, y]))


@translator("SelectV2")
def select_v2(condition: Value, x: Value, y: Value) -> Value:
    return ops.where(condition, x, y)
