"""Element-wise primitives. Operands broadcast as in NumPy, but never change dtype unasked."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ngcore.ir.axes import TensorType, broadcast_axes
from ngcore.ir.constraints import larger, smaller
from ngcore.ir.graph import DerivativeRule, Primitive, Value, constant
from ngcore.ops import error_function, scaled_lengths
from ngcore.ops import length_arithmetic as on_lengths
from ngcore.ops.entries import cast_entries, chosen_entries, computing
from ngcore.support.dtypes import (
    BOOL,
    FLOAT32,
    STRING,
    Array,
    DType,
    as_dtype,
    is_float,
    is_integer,
    working_dtype,
)
from ngcore.support.errors import Error, ShapeError, Unsupported

Operand: TypeAlias = Value | float | Array


def as_value(operand: Operand, dtype: DType | None = None) -> Value:
    """A value as it is; a number or an array as a constant of `dtype` (float32 for a bare Python float)."""
    if isinstance(operand, Value):
        return operand
    if dtype is None:
        return constant(operand, FLOAT32 if isinstance(operand, float) else None)
    with np.errstate(all="ignore"):
        array = np.asarray(operand).astype(dtype)
    if (is_integer(dtype) or dtype == BOOL) and np.count_nonzero(array != operand):
        raise ShapeError(f"{operand} is not a value of dtype {dtype}; cast the other operand first")
    return constant(array)


def as_values(*operands: Operand) -> list[Value]:
    """Give plain numbers the dtype of the value that they meet."""
    dtype = next((operand.dtype for operand in operands if isinstance(operand, Value)), None)
    return [as_value(operand, dtype) for operand in operands]


def common_dtype(name: str, *values: Value) -> DType:
    dtype = values[0].dtype
    for value in values:
        if value.dtype != dtype:
            raise ShapeError(f"{name} needs operands of one dtype, not {' and '.join(str(v.dtype) for v in values)}")
    return dtype


class Elementwise(Primitive):
    """An element-wise primitive that takes plain numbers and arrays too."""

    def __call__(self, *operands: Any, **attributes: Any) -> Value:
        for operand in operands:
            if type(operand) is not Value:
                return self.build(*as_values(*operands), **attributes)
        return self.build(*operands, **attributes)


_KINDS: dict[str, Callable[[DType], bool]] = {
    "any": lambda dtype: True,
    "numeric": lambda dtype: dtype.kind not in "bO",
    "floating-point": lambda dtype: is_float(dtype) or dtype.kind == "c",
    "integer or boolean": lambda dtype: is_integer(dtype) or dtype == BOOL,
}


def elementwise(
    name: str,
    evaluate: Callable[..., Any],
    kind: str = "any",
    result: DType | None = None,
    derivative: DerivativeRule | None = None,
    commutative: bool = False,
    track: Callable[..., Array | None] | None = None,
) -> Elementwise:
    def infer(*operands: Value) -> TensorType:
        dtype = common_dtype(name, *operands)
        if not _KINDS[kind](dtype):
            raise ShapeError(f"{name} needs {kind} operands, not {dtype}")
        axes, first = broadcast_axes(*[operand.axes for operand in operands]), operands[0].type
        is_as_first = result is None and axes is first.axes and type(first) is TensorType
        return first if is_as_first else TensorType(result or dtype, axes)

    primitive = Elementwise(
        name,
        infer,
        evaluate,
        track=track,
        derivative=derivative,
        broadcasts=True,
        elementwise=True,
        commutative=commutative,
    )
    Value.operations[name] = primitive
    return primitive


def _sigmoid(x: Array) -> Any:
    x = x.astype(working_dtype(x.dtype), copy=False)
    return 1 / (1 + np.exp(-x))


def _checked_divisor(y: Array) -> Array:
    if is_integer(y.dtype) and not y.all():
        raise Error("an integer is divided by zero")
    return y


def _divide(x: Array, y: Array) -> Any:
    """Integers round towards zero, as they do in every source framework."""
    return (x - np.fmod(x, _checked_divisor(y))) // y if is_integer(x.dtype) else x / y


def _power(x: Array, y: Array) -> Any:
    if not is_integer(x.dtype):
        return np.power(x, y)
    # NumPy refuses a negative exponent; the true power, rounded towards zero, is 0 unless |x| is 1.
    return np.where(y < 0, np.where(np.abs(x) == 1, np.power(x, y & 1), 0), np.power(x, np.maximum(y, 0)))


def _unary(name: str, evaluate: Callable[..., Any], derivative: Callable[[Value, Value, Value], Value]) -> Elementwise:
    """A function of one float. `derivative` takes the derivative by the result, the operand and the result."""
    return elementwise(name, evaluate, "floating-point", derivative=lambda grad, y, x: [derivative(grad, x, y)])


def _stepwise(grad: Value, y: Value, *operands: Value) -> list[Value]:
    """The derivative is zero between the steps, and the frameworks take it as zero on them too."""
    return []


def _real(x: Value) -> Value:
    if x.dtype.kind == "c":
        raise Unsupported("the modulus and the sign of a complex number have no complex derivative")
    return x


def _power_derivative(grad: Value, result: Value, x: Value, y: Value) -> list[Value]:
    # x ** 0 is flat, also at 0, where x ** -1 is infinite. A constant exponent stays a constant, for the kernels.
    is_flat = y == 0 if y.is_static else (y == 0) & (x == 0)
    has_logarithm = x != 0 if x.dtype.kind == "c" else x > 0
    return [grad * y * x ** where(is_flat, 0, y - 1), grad * result * log(where(has_logarithm, x, 1))]


def _remainder_derivative(grad: Value, rest: Value, x: Value, y: Value) -> list[Value]:
    return [grad, grad * rint((rest - x) / y)]


def _chosen(grad: Value, is_first: Value) -> list[Value]:
    return [where(is_first, grad, 0), where(is_first, 0, grad)]


def _logaddexp_derivative(grad: Value, result: Value, x: Value, y: Value) -> list[Value]:
    # Equal infinities have no difference.
    lead = where(is_inf(x) & (x == y), 0, x - y)
    return [grad * sigmoid(lead), grad * sigmoid(-lead)]


_ERF_SLOPE = 2 / math.sqrt(math.pi)

negative = elementwise(
    "negative", np.negative, "numeric", derivative=lambda grad, y, x: [-grad], track=computing(operator.neg)
)
absolute = elementwise("absolute", np.abs, "numeric", derivative=lambda grad, y, x: [grad * sign(_real(x))])
sign: Elementwise = elementwise("sign", np.sign, "numeric", derivative=lambda grad, y, x: _stepwise(grad, y, _real(x)))
floor = elementwise(
    "floor", np.floor, "numeric", derivative=_stepwise, track=computing(on_lengths.unchanged, scaled_lengths.floor)
)
ceil = elementwise(
    "ceil", np.ceil, "numeric", derivative=_stepwise, track=computing(on_lengths.unchanged, scaled_lengths.ceil)
)
rint = elementwise("rint", np.rint, "floating-point", derivative=_stepwise)  # halves go to even
sqrt = _unary("sqrt", np.sqrt, lambda grad, x, y: 0.5 * grad / y)
exp = _unary("exp", np.exp, lambda grad, x, y: grad * y)
expm1 = _unary("expm1", np.expm1, lambda grad, x, y: grad * exp(x))
log = _unary("log", np.log, lambda grad, x, y: grad / x)
log1p = _unary("log1p", np.log1p, lambda grad, x, y: grad / (1 + x))
sin = _unary("sin", np.sin, lambda grad, x, y: grad * cos(x))
cos: Elementwise = _unary("cos", np.cos, lambda grad, x, y: -grad * sin(x))
tan = _unary("tan", np.tan, lambda grad, x, y: grad * (1 + y * y))
asin = _unary("asin", np.arcsin, lambda grad, x, y: grad / sqrt((1 - x) * (1 + x)))
acos = _unary("acos", np.arccos, lambda grad, x, y: -grad / sqrt((1 - x) * (1 + x)))
atan = _unary("atan", np.arctan, lambda grad, x, y: grad / (1 + x * x))
sinh = _unary("sinh", np.sinh, lambda grad, x, y: grad * cosh(x))
cosh: Elementwise = _unary("cosh", np.cosh, lambda grad, x, y: grad * sinh(x))
tanh = _unary("tanh", np.tanh, lambda grad, x, y: grad * (1 - y * y))
asinh = _unary("asinh", np.arcsinh, lambda grad, x, y: grad / cosh(y))
acosh = _unary("acosh", np.arccosh, lambda grad, x, y: grad / sinh(y))
atanh = _unary("atanh", np.arctanh, lambda grad, x, y: grad / ((1 - x) * (1 + x)))
erf = _unary("erf", error_function.erf, lambda grad, x, y: grad * _ERF_SLOPE * exp(-x * x))
erfc = _unary("erfc", partial(error_function.erf, complement=True), lambda grad, x, y: grad * -_ERF_SLOPE * exp(-x * x))
sigmoid = _unary("sigmoid", _sigmoid, lambda grad, x, y: grad * y * (1 - y))
is_nan = elementwise("is_nan", np.isnan, "numeric", BOOL)
is_inf = elementwise("is_inf", np.isinf, "numeric", BOOL)

add = elementwise(
    "add",
    np.add,
    derivative=lambda grad, z, x, y: [grad, grad],
    commutative=True,
    track=computing(operator.add, scaled_lengths.add),
)
subtract = elementwise(
    "subtract",
    np.subtract,
    "numeric",
    derivative=lambda grad, z, x, y: [grad, -grad],
    track=computing(operator.sub, scaled_lengths.subtract),
)
multiply = elementwise(
    "multiply",
    np.multiply,
    "numeric",
    derivative=lambda grad, z, x, y: [grad * y, grad * x],
    commutative=True,
    track=computing(operator.mul, scaled_lengths.multiply),
)
divide = elementwise(
    "divide",
    _divide,
    "numeric",
    derivative=lambda grad, z, x, y: [grad / y, -grad * z / y],
    track=computing(on_lengths.truncating_divide, scaled_lengths.divide, floats=False),
)
floor_divide = elementwise(
    "floor_divide",
    lambda x, y: x // _checked_divisor(y),
    "numeric",
    derivative=_stepwise,
    track=computing(on_lengths.floor_divide),
)
# The first has the divisor's sign, and the second the dividend's.
mod = elementwise(
    "mod",
    lambda x, y: np.mod(x, _checked_divisor(y)),
    "numeric",
    derivative=_remainder_derivative,
    track=computing(on_lengths.mod),
)
fmod = elementwise(
    "fmod",
    lambda x, y: np.fmod(x, _checked_divisor(y)),
    "numeric",
    derivative=_remainder_derivative,
    track=computing(on_lengths.truncating_mod),
)
power = elementwise("power", _power, "numeric", derivative=_power_derivative)
# At a tie the derivative goes to the second operand, which makes ReLU flat at 0, as it is in every framework.
maximum = elementwise(
    "maximum",
    np.maximum,
    derivative=lambda grad, z, x, y: _chosen(grad, z > y),
    commutative=True,
    track=computing(larger),
)
minimum = elementwise(
    "minimum",
    np.minimum,
    derivative=lambda grad, z, x, y: _chosen(grad, z < y),
    commutative=True,
    track=computing(smaller),
)
atan2 = elementwise(
    "atan2",
    np.arctan2,
    "floating-point",
    derivative=lambda grad, z, y, x: [grad * x / (x * x + y * y), -grad * y / (x * x + y * y)],
)
logaddexp = elementwise("logaddexp", np.logaddexp, "floating-point", derivative=_logaddexp_derivative)

equal = elementwise("equal", np.equal, result=BOOL, track=computing(on_lengths.equal))
not_equal = elementwise("not_equal", np.not_equal, result=BOOL, track=computing(on_lengths.not_equal))
less = elementwise("less", np.less, result=BOOL, track=computing(on_lengths.less))
less_equal = elementwise("less_equal", np.less_equal, result=BOOL, track=computing(on_lengths.less_equal))
greater = elementwise("greater", np.greater, result=BOOL, track=computing(on_lengths.greater))
greater_equal = elementwise("greater_equal", np.greater_equal, result=BOOL, track=computing(on_lengths.greater_equal))

# On booleans these are the logical operations.
bitwise_not = elementwise("bitwise_not", np.invert, "integer or boolean")
bitwise_and = elementwise("bitwise_and", np.bitwise_and, "integer or boolean")
bitwise_or = elementwise("bitwise_or", np.bitwise_or, "integer or boolean")
bitwise_xor = elementwise("bitwise_xor", np.bitwise_xor, "integer or boolean")
left_shift = elementwise("left_shift", np.left_shift, "integer or boolean")
right_shift = elementwise("right_shift", np.right_shift, "integer or boolean")


def _where_type(condition: Value, x: Value, y: Value) -> TensorType:
    if condition.dtype != BOOL:
        raise ShapeError(f"a condition must be boolean, not {condition.dtype}")
    return TensorType(common_dtype("where", x, y), broadcast_axes(x.axes, y.axes, condition.axes))


WHERE = Primitive(
    "where",
    _where_type,
    np.where,
    track=chosen_entries,
    derivative=lambda grad, z, condition, x, y: [None, *_chosen(grad, condition)],
    broadcasts=True,
    elementwise=True,
)
CAST = Primitive(
    "cast",
    lambda x, *, dtype: TensorType(dtype, x.axes),
    lambda x, *, dtype: (x.real if x.dtype.kind == "c" and dtype.kind not in "cb" else x).astype(dtype),
    track=cast_entries,
    derivative=lambda grad, y, x, *, dtype: [cast(grad, x.dtype)],
    elementwise=True,
)


def where(condition: Value, x: Operand, y: Operand) -> Value:
    return WHERE(condition, *as_values(x, y))


def cast(x: Operand, dtype: DTypeLike) -> Value:
    """Convert as C does: towards zero for integers, and to whether it is non-zero for booleans."""
    dtype = as_dtype(dtype)
    if not isinstance(x, Value):
        return as_value(x, dtype)
    if x.dtype != dtype and STRING in (x.dtype, dtype):
        raise ShapeError(f"cannot cast {x.dtype} to {dtype}: frameworks differ in how they write numbers as text")
    return x if x.dtype == dtype else CAST(x, dtype=dtype)


def uncast(x: Value) -> Value:
    """`x` before any casts between the integers that serve as indices."""
    while x.node.primitive is CAST and {x.dtype.name, x.node.inputs[0].dtype.name} == {"int32", "int64"}:
        x = x.node.inputs[0]
    return x


def widened(x: Value) -> Value:
    """`x` in the dtype that a formula of several steps should work in."""
    return cast(x, working_dtype(x.dtype))


def clip(x: Value, low: Operand | None = None, high: Operand | None = None) -> Value:
    """Where `low` is above `high`, the result is `high`."""
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def square(x: Value) -> Value:
    return x * x
