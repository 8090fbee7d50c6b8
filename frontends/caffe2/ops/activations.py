"""Activation functions, softmax and dropout."""

from __future__ import annotations

import numpy as np

from frontends.caffe2.blobs import Blob, Unset
from frontends.caffe2.ops.base import Order, flat, layout_of, translator
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.support.errors import Unsupported

_LARGEST = float(np.finfo(np.float32).max)


@translator("LeakyRelu")
def leaky_relu(x: Value, *, alpha: float = 0.01) -> Value:
    return ops.leaky_relu(x, alpha)


@translator("PRelu")
def prelu(x: Value, slope: Value, *, order: Order = "NCHW") -> Value:
    """One slope serves all channels, or each has its own."""
    slope = flat(slope)
    if slope.shape == (1,):
        return ops.leaky_relu(x, ops.squeeze(slope, 0))
    channel = layout_of(x, order).channel
    y = ops.leaky_relu(x, ops.per_channel(slope, x, channel))
    return ops.with_length(y, channel, ops.length(x, channel), "there are {} slopes and the input has {} channels")


@translator("ReluN")
def relu_n(x: Value, *, n: float = 6) -> Value:
    return ops.clip(x, 0, n)


@translator("ThresholdedRelu")
def thresholded_relu(x: Value, *, alpha: float = 1) -> Value:
    return ops.thresholded_relu(x, alpha)


@translator("Clip")
def clip(x: Value, *, min: float = -_LARGEST, max: float = _LARGEST) -> Value:
    return ops.clip(x, min, max)


@translator("Elu")
def elu(x: Value, *, alpha: float = 1) -> Value:
    return ops.elu(x, alpha)


@translator("Selu")
def selu(x: Value, *, alpha: float = ops.SELU_ALPHA, scale: float = ops.SELU_SCALE) -> Value:
    return ops.selu(x, alpha, scale)


@translator("Gelu")
def gelu(x: Value, *, fast_gelu: bool = False) -> Value:
    return ops.gelu(x, approximate=fast_gelu)


@translator("HardSigmoid")
def hard_sigmoid(x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return ops.hard_sigmoid(x, alpha, beta)


@translator("Logit")
def logit(x: Value, *, eps: float = 1e-6) -> Value:
    p = ops.clip(x, eps, 1 - eps)
    return ops.log(p / (1 - p))


@translator("Glu")
def glu(x: Value, *, dim: int = -1) -> Value:
    signal, gate = ops.split(x, 2, dim)
    return signal * ops.sigmoid(gate)


@translator("Softmax")
def softmax(x: Value, *, axis: int = 1) -> Value:
    return ops.softmax(x, range(position(axis, x.rank), x.rank))


@translator("Dropout")
def dropout(x: Value, *, ratio: float = 0.5, is_test: bool = False) -> list[Blob]:
    if ratio and not is_test:
        raise Unsupported(
            "it is in training mode, where it drops elements at random",
            "Export the net for testing, so that Dropout has is_test=1.",
        )
    return [x, Unset("Dropout's mask")]
