"""The layers that treat each element alone, and softmax."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal

from frontends.caffe.ops.base import Weights, translator
from frontends.common.nodes import SourceNode
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.errors import Error

_PLAIN: dict[str, Callable[[Value], Value]] = {
    "AbsVal": ops.absolute,
    "BNLL": ops.softplus,
    "Mish": ops.mish,
    "Sigmoid": ops.sigmoid,
    "TanH": ops.tanh,
}
# The `base` that stands for e.
_NATURAL = -1


@translator(*_PLAIN)
def plain(x: Value, /, *, node: SourceNode) -> Value:
    return _PLAIN[node.op](x)


@translator("ReLU")
def relu(x: Value, /, *, negative_slope: float = 0) -> Value:
    return ops.leaky_relu(x, negative_slope) if negative_slope else ops.relu(x)


@translator("ReLU6")
def relu6(x: Value, /, *, negative_slope: Literal[0] = 0) -> Value:
    return ops.clip(x, 0, 6)


@translator("PReLU")
def prelu(x: Value, /, *, channel_shared: bool = False, weights: Weights) -> Value:
    channels = ops.length(x, 1)
    if channel_shared:
        return ops.leaky_relu(x, weights.take([], "filler", 0.25))
    slopes = weights.take([channels], "filler", 0.25)
    x = ops.with_length(x, 1, ops.length(slopes, 0), "the input has {} channels, and there are {} slopes")
    return ops.leaky_relu(x, ops.per_channel(slopes, x, 1))


@translator("ELU")
def elu(x: Value, /, *, alpha: float = 1) -> Value:
    return ops.elu(x, alpha)


@translator("Swish")
def swish(x: Value, /, *, beta: float = 1) -> Value:
    return ops.swish(x, beta)


@translator("Clip")
def clip(x: Value, /, *, min: float, max: float) -> Value:
    return ops.clip(x, min, max) if min <= max else ops.full_like(x, min)


@translator("Threshold")
def threshold(x: Value, /, *, threshold: float = 0) -> Value:
    return ops.cast(x > threshold, x.dtype)


def _affine(x: Value, scale: float, shift: float = 0) -> Value:
    x = x if scale == 1 else x * scale
    return x + shift if shift else x


def _logarithm(base: float) -> float:
    if base != _NATURAL and not 0 < base < math.inf:
        raise Error(f"its base must be positive, or -1 for e, not {base:g}")
    return 1 if base == _NATURAL else math.log(base)


@translator("Power")
def power(x: Value, /, *, power: float = 1, scale: float = 1, shift: float = 0) -> Value:
    inner = _affine(x, scale, shift) if power * scale else ops.full_like(x, shift)
    return inner if power == 1 else ops.square(inner) if power == 2 else ops.power(inner, power)


@translator("Exp")
def exp(x: Value, /, *, base: float = _NATURAL, scale: float = 1, shift: float = 0) -> Value:
    return _affine(ops.exp(_affine(x, _logarithm(base) * scale)), math.exp(_logarithm(base) * shift))


@translator("Log")
def log(x: Value, /, *, base: float = _NATURAL, scale: float = 1, shift: float = 0) -> Value:
    if base == 1:
        raise Error("there is no logarithm to the base 1")
    return _affine(ops.log(_affine(x, scale, shift)), 1 / _logarithm(base))


@translator("Dropout")
def dropout(
    x: Value,
    /,
    *,
    dropout_ratio: float = 0.5,
    scale_train: bool = True,
    sample_weights_test: Literal[False] = False,
    phase: Literal["TEST"] = "TEST",
) -> Value:
    """Faster R-CNN's fork can scale at test time in place of training time."""
    return x if scale_train else x * (1 - dropout_ratio)


@translator("Softmax")
def softmax(x: Value, /, *, axis: int = 1) -> Value:
    return ops.softmax(x, axis)
