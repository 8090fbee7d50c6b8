"""Activation functions, over the element-wise primitives."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec

from ngcore.ir.axes import positions
from ngcore.ir.composites import composite
from ngcore.ir.graph import Value
from ngcore.ops import reductions
from ngcore.ops.elementwise import (
    Operand,
    absolute,
    cast,
    clip,
    erf,
    exp,
    expm1,
    log1p,
    logaddexp,
    maximum,
    sigmoid,
    tanh,
    where,
    widened,
)
from ngcore.ops.gathering import one_hot
from ngcore.ops.reductions import Axes
from ngcore.ops.shapes import length
from ngcore.support.dtypes import Ints

_Rest = ParamSpec("_Rest")

SELU_ALPHA = 1.6732632423543772
SELU_SCALE = 1.0507009873554805


def rounded_once(formula: Callable[Concatenate[Value, _Rest], Value]) -> Callable[Concatenate[Value, _Rest], Value]:
    """Work a formula out in float32 where its operand is narrower, as the frameworks' kernels do."""

    @wraps(formula)
    def build(x: Value, /, *arguments: _Rest.args, **options: _Rest.kwargs) -> Value:
        return cast(formula(widened(x), *arguments, **options), x.dtype)

    return build


def relu(x: Value) -> Value:
    return maximum(x, 0)


def leaky_relu(x: Value, slope: Operand) -> Value:
    """With a tensor for `slope`, this is PReLU. The slope holds at 0 too, as in the frameworks' derivatives."""
    return where(x > 0, x, x * slope)


def thresholded_relu(x: Value, threshold: float) -> Value:
    return where(x > threshold, x, 0)


@rounded_once
def elu(x: Value, alpha: float = 1.0) -> Value:
    return where(x < 0, alpha * expm1(x), x)


@rounded_once
def selu(x: Value, alpha: float = SELU_ALPHA, scale: float = SELU_SCALE) -> Value:
    return scale * elu(x, alpha)


@rounded_once
def gelu(x: Value, approximate: bool = False) -> Value:
    if approximate:
        return 0.5 * x * (1 + tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return 0.5 * x * (1 + erf(x * math.sqrt(0.5)))


@rounded_once
def softplus(x: Value) -> Value:
    return logaddexp(x, 0)


@rounded_once
def softsign(x: Value) -> Value:
    return x / (1 + absolute(x))


@rounded_once
def swish(x: Value, alpha: float = 1.0) -> Value:
    return x * sigmoid(x if alpha == 1 else alpha * x)


@rounded_once
def mish(x: Value) -> Value:
    return x * tanh(softplus(x))


@rounded_once
def hard_sigmoid(x: Value, alpha: float, beta: float) -> Value:
    return clip(alpha * x + beta, 0, 1)


def _softmax_derivative(grad: Value, y: Value, x: Value, *, axes: Ints) -> list[Value]:
    return [y * (grad - reductions.sum(grad * y, axes, keepdims=True))]


def _log_softmax_derivative(grad: Value, y: Value, x: Value, *, axes: Ints) -> list[Value]:
    return [grad - exp(y) * reductions.sum(grad, axes, keepdims=True)]


@rounded_once
def _softmax(x: Value, *, axes: Ints) -> Value:
    weights = exp(x - reductions.max(x, axes, keepdims=True))
    return weights / reductions.sum(weights, axes, keepdims=True)


SOFTMAX = composite(_softmax, _softmax_derivative, by_types=True)


@rounded_once
def _log_softmax(x: Value, *, axes: Ints) -> Value:
    shifted = x - reductions.max(x, axes, keepdims=True)
    # The sum is 1 and a rest, which is kept apart: adding the two would round a small rest away.
    peaks = cast(shifted == 0, x.dtype)
    rest = reductions.sum(exp(shifted) - peaks, axes, keepdims=True) + (reductions.sum(peaks, axes, keepdims=True) - 1)
    return shifted - log1p(rest)


LOG_SOFTMAX = composite(_log_softmax, _log_softmax_derivative)


def softmax(x: Value, axes: Axes = -1) -> Value:
    """Normalise over all of `axes` at once."""
    return SOFTMAX(x, axes=positions(axes, x.rank))


def log_softmax(x: Value, axes: Axes = -1) -> Value:
    return LOG_SOFTMAX(x, axes=positions(axes, x.rank))


def hardmax(x: Value, axis: int = -1) -> Value:
    """1 at the first maximum along `axis`, and 0 elsewhere. A NaN is one only in the first place."""
    return one_hot(reductions.argmax(x, axis, nan_wins="if_first"), length(x, axis), axis, cast(1, x.dtype), 0)
