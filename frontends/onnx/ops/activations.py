"""The activations that have attributes, and the softmax family."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT64, is_integer

SOFTMAXES: dict[str, Callable[[Value, ops.Axes], Value]] = {"Softmax": ops.softmax, "LogSoftmax": ops.log_softmax}


@translator("LeakyRelu")
def leaky_relu(x: Value, *, alpha: float = 0.01) -> Value:
    return ops.leaky_relu(x, alpha)


@translator("ThresholdedRelu")
def thresholded_relu(x: Value, *, alpha: float = 1.0) -> Value:
    return ops.thresholded_relu(x, alpha)


@translator("Elu")
def elu(x: Value, *, alpha: float = 1.0) -> Value:
    return ops.elu(x, alpha)


@translator("Selu")
def selu(x: Value, *, alpha: float = ops.SELU_ALPHA, gamma: float = ops.SELU_SCALE) -> Value:
    return ops.selu(x, alpha, gamma)


@translator("Celu")
def celu(x: Value, *, alpha: float = 1.0) -> Value:
    wide = ops.widened(x)
    return ops.cast(ops.where(wide < 0, alpha * ops.expm1(wide / alpha), wide), x.dtype)


@translator("Gelu")
def gelu(x: Value, *, approximate: Literal["none", "tanh"] = "none") -> Value:
    return ops.gelu(x, approximate == "tanh")


@translator("Swish")
def swish(x: Value, *, alpha: float = 1.0) -> Value:
    return ops.swish(x, alpha)


@translator("HardSigmoid")
def hard_sigmoid(x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return ops.hard_sigmoid(x, alpha, beta)


@translator("Shrink")
def shrink(x: Value, *, bias: float = 0.0, lambd: float = 0.5) -> Value:
    wide = ops.cast(x, FLOAT64) if is_integer(x.dtype) else ops.widened(x)
    return ops.cast(ops.where(wide < -lambd, wide + bias, ops.where(wide > lambd, wide - bias, 0)), x.dtype)


def _register_softmax(op: str, function: Callable[[Value, ops.Axes], Value]) -> None:
    @translator(op)
    def over_trailing_axes(x: Value, *, axis: int = 1) -> Value:
        return function(x, range(position(axis, x.rank), x.rank))

    @translator(op, since=13)
    def over_one_axis(x: Value, *, axis: int = -1) -> Value:
        return function(x, axis)


for _op, _function in SOFTMAXES.items():
    _register_softmax(_op, _function)


@translator("Hardmax")
def hardmax_over_trailing_axes(x: Value, *, axis: int = 1) -> Value:
    return ops.reshape(hardmax(ops.as_matrix(x, position(axis, x.rank))), ops.lengths(x))


@translator("Hardmax", since=13)
def hardmax(x: Value, *, axis: int = -1) -> Value:
    """Where onnxruntime takes a NaN for the maximum, it finds no element equal to that."""
    return ops.where(ops.is_nan(x), 0, ops.hardmax(x, axis))
