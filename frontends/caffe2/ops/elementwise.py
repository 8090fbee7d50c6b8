"""Element-wise operators, and Caffe2's two ways of broadcasting."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from frontends.caffe2.messages import dtype_of
from frontends.caffe2.ops.base import flat, translator
from frontends.common.nodes import SourceNode
from ngcore import ops
from ngcore.ir.axes import differ
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, is_float
from ngcore.support.errors import Error, ShapeError

UNARY: dict[str, Callable[[Value], Value]] = {
    "Abs": ops.absolute,
    "Acos": ops.acos,
    "Asin": ops.asin,
    "Atan": ops.atan,
    "Cbrt": lambda x: ops.sign(x) * ops.absolute(x) ** (1 / 3),
    "Ceil": ops.ceil,
    "Cos": ops.cos,
    "Cosh": ops.cosh,
    "Cube": lambda x: x * x * x,
    "Erf": ops.erf,
    "Exp": ops.exp,
    "Floor": ops.floor,
    "HalfToFloat": lambda x: ops.cast(x, FLOAT32),
    "IsNaN": lambda x: ops.cast(ops.is_nan(x), np.uint8),
    "Log": ops.log,
    "Log1p": ops.log1p,
    "Mish": ops.mish,
    "Negative": ops.negative,
    "Not": ops.bitwise_not,
    "Reciprocal": lambda x: 1 / x,
    "Relu": ops.relu,
    "Rsqrt": lambda x: 1 / ops.sqrt(x),
    "Sigmoid": ops.sigmoid,
    "Sign": lambda x: ops.cast(x > 0, x.dtype) - ops.cast(x < 0, x.dtype),
    "Sin": ops.sin,
    "Sinh": ops.sinh,
    "Softplus": lambda x: ops.log(ops.exp(x) + 1),  # overflows from 89 on, as in Caffe2
    "Softsign": ops.softsign,
    "Sqr": ops.square,
    "Sqrt": ops.sqrt,
    "Swish": ops.swish,
    "Tan": ops.tan,
    "Tanh": ops.tanh,
}

BINARY: dict[str, Callable[[Value, Value], Value]] = {
    "Add": ops.add,
    "Sub": ops.subtract,
    "Mul": ops.multiply,
    "Div": ops.divide,
    "EQ": ops.equal,
    "NE": ops.not_equal,
    "LT": ops.less,
    "LE": ops.less_equal,
    "GT": ops.greater,
    "GE": ops.greater_equal,
    "And": ops.bitwise_and,
    "Or": ops.bitwise_or,
    "Xor": ops.bitwise_xor,
    "BitwiseAnd": ops.bitwise_and,
    "BitwiseOr": ops.bitwise_or,
    "BitwiseXor": ops.bitwise_xor,
}

# These take any number of operands, all of one shape.
VARIADIC: dict[str, Callable[[list[Value]], Value]] = {
    "Sum": lambda xs: reduce(ops.add, xs),
    "SumInt": lambda xs: reduce(ops.add, xs),
    "SumRelu": lambda xs: ops.thresholded_relu(reduce(ops.add, xs), 0),  # unlike Relu, it makes 0 of a NaN
    "Mean": lambda xs: reduce(ops.add, xs) / len(xs),
    "Max": lambda xs: reduce(ops.maximum, xs),
    "Min": lambda xs: reduce(ops.minimum, xs),
}


def _aligned(a: Value, b: Value, axis: int) -> Value:
    """Legacy broadcasting: `b` meets `a` from `axis` on, or at the end for -1. One element is a scalar."""
    start = a.rank - b.rank if axis == -1 else axis
    if b.rank and 0 <= start <= a.rank - b.rank:
        return ops.align(b, start, a.rank)
    if any(differ(size, 1) for size in b.shape):
        raise ShapeError(f"{list(b.axes)} does not fit {list(a.axes)} from axis {start} on")
    return ops.reshape(b, [])


def _broadcasting(operation: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    def translate(
        a: Value, b: Value, *, broadcast: bool = False, axis: int = -1, axis_str: str = "", order: str = "NCHW"
    ) -> Value:
        if not broadcast:
            return operation(a, b)
        if axis_str and (axis != -1 or axis_str not in [*order]):
            raise Error(f"axis_str {axis_str!r} must be a letter of the order {order!r}, and come without axis")
        y = operation(a, _aligned(a, b, order.index(axis_str) if axis_str else axis))
        # Only `b` stretches, so this checks the result's shape and never changes it.
        return ops.broadcast_to(y, ops.lengths(a))

    return translate


def _unary(operation: Callable[[Value], Value]) -> Callable[..., Value]:
    def translate(x: Value) -> Value:
        return operation(x)

    return translate


def _variadic(operation: Callable[[list[Value]], Value]) -> Callable[..., Value]:
    def translate(first: Value, *others: Value) -> Value:
        return operation(ops.of_one_shape([first, *others]))

    return translate


for _name, _one in UNARY.items():
    translator(_name)(_unary(_one))
for _name, _two in BINARY.items():
    translator(_name)(_broadcasting(_two))
for _name, _many in VARIADIC.items():
    translator(_name)(_variadic(_many))


@translator("Copy", "Alias", "AliasWithName", "EnsureDense")
@translator("CopyCPUToGPU", "CopyGPUToCPU", "CopyFromCPUInput", "CopyOnDeviceLike", "EnsureCPUOutput")
def copy(x: Value, *context: Value) -> Value:
    """Further inputs tell which device to copy to."""
    return x


@translator("StopGradient")
def stop_gradient(x: Value) -> Value:
    return ops.stop_gradient(x)


@translator("NegateGradient")
def negate_gradient(x: Value) -> Value:
    return scale_gradient(x, scale=-1.0)


@translator("ScaleGradient")
def scale_gradient(x: Value, *, scale: float = 1.0) -> Value:
    return ops.with_derivative_of(x, x * scale) if is_float(x.dtype) else x


@translator("Pow")
def power(
    x: Value,
    exponent: Value,
    *,
    broadcast: bool = False,
    axis: int = -1,
    axis_str: str = "",
    order: str = "NCHW",
    node: SourceNode,
) -> Value:
    if len(node.inputs) > 1 and not broadcast:
        x, exponent = ops.of_one_shape([x, exponent])
    exponent = ops.cast(exponent, x.dtype)
    return _broadcasting(ops.power)(x, exponent, broadcast=broadcast, axis=axis, axis_str=axis_str, order=order)


@translator("Scale")
def scale(x: Value, *, scale: float = 1) -> Value:
    return x * scale


@translator("WeightedSum")
def weighted_sum(*pairs: Value) -> Value:
    """Its terms need only have equally many elements."""
    terms = (ops.reshape(x, ops.lengths(pairs[0])) for x in pairs[::2])
    return reduce(ops.add, (x * ops.reshape(weight, []) for x, weight in zip(terms, pairs[1::2], strict=True)))


@translator("RowMul")
def row_mul(x: Value, weights: Value) -> Value:
    return ops.scale_and_shift(x, flat(weights), None, 0)


@translator("Mod")
def mod(x: Value, *, divisor: int, sign_follow_divisor: bool = False) -> Value:
    return ops.mod(x, divisor) if sign_follow_divisor else ops.fmod(x, divisor)


@translator("Where")
def where(condition: Value, x: Value, y: Value, *, broadcast_on_rows: bool = False) -> Value:
    if not broadcast_on_rows:
        return ops.where(*ops.of_one_shape([condition, x, y]))
    rows = ops.with_length(condition, 0, ops.length(x, 0), "there are {} conditions for {} rows")
    return ops.where(ops.align(rows, 0, x.rank), *ops.of_one_shape([x, y]))


@translator("Conditional")
def conditional(condition: Value, x: Value, y: Value) -> Value:
    return where(condition, x, y, broadcast_on_rows=True)


@translator("ReplaceNaN")
def replace_nan(x: Value, *, value: float = 0) -> Value:
    return ops.where(ops.is_nan(x), value, x)


@translator("Cast")
def cast(x: Value, *, to: Any = 1) -> Value:
    return ops.cast(x, dtype_of(to))


@translator("FloatToHalf")
def float_to_half(x: Value, *, clip: bool = False) -> Value:
    largest = float(np.finfo(np.float16).max)
    return ops.cast(ops.clip(x, -largest, largest) if clip else x, np.float16)
