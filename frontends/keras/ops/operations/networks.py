"""`keras.ops.nn`: activations, normalisations, convolutions, pooling and attention."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from frontends.keras.ops import activations
from frontends.keras.ops.attention.heads import all_of, distances, for_each_head, plain_softmax
from frontends.keras.ops.convolutions import convolve
from frontends.keras.ops.functions import FUNCTIONS, glu, sparsemax
from frontends.keras.ops.operands import floating, function, rename_keywords, tensor
from frontends.keras.ops.operations.elementwise import unary
from frontends.keras.ops.windows import DataFormat, layout_of, per_axis
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import Ints

Padding: TypeAlias = Literal["valid", "same"]
EPSILON = 1e-7

# Those without options, by their names in `FUNCTIONS`.
ACTIVATIONS = {
    "hard_sigmoid": ["HardSigmoid"],
    "hard_silu": ["HardSilu"],
    "hard_tanh": ["HardTanh"],
    "log_sigmoid": ["LogSigmoid", "math.log_sigmoid"],
    "mish": ["Mish"],
    "relu6": ["Relu6", "nn.relu6"],
    "selu": ["Selu", "nn.selu"],
    "sigmoid": ["Sigmoid", "math.sigmoid"],
    "softplus": ["Softplus", "math.softplus"],
    "softsign": ["Softsign", "nn.softsign", "math.softsign"],
    "sparse_plus": ["SparsePlus"],
    "sparse_sigmoid": ["SparseSigmoid"],
    "tanh_shrink": ["TanhShrink"],
}
for _activation, _names in ACTIVATIONS.items():
    function(*_names)(unary(FUNCTIONS[_activation], floating))
function("Relu", "nn.relu")(unary(ops.relu))
function("ReLU")(activations.relu)
function("Glu")(glu)
function("Sparsemax")(sparsemax)


@function("Silu", "nn.silu", "nn.swish")
def silu(x: Value, beta: float = 1.0) -> Value:
    return ops.swish(x, beta)


@function("LeakyRelu", "nn.leaky_relu")
def leaky_relu(x: Value, negative_slope: float = 0.2, *, alpha: float | None = None) -> Value:
    return ops.leaky_relu(floating(x), negative_slope if alpha is None else alpha)


@function("Elu", "nn.elu")
def elu(x: Value, alpha: float = 1.0) -> Value:
    return ops.elu(x, alpha)


@function("Celu")
def celu(x: Value, alpha: float = 1.0) -> Value:
    return ops.maximum(x, 0) + alpha * ops.expm1(ops.minimum(x, 0) / alpha)


@function("Gelu")
def gelu(x: Value, approximate: bool = True) -> Value:
    return ops.gelu(x, approximate)


@function("SoftShrink")
def soft_shrink(x: Value, threshold: float = 0.5) -> Value:
    return x - ops.clip(x, -threshold, threshold)


@function("HardShrink")
def hard_shrink(x: Value, threshold: float = 0.5) -> Value:
    return ops.where(abs(x) > threshold, x, 0)


@function("Squareplus")
def squareplus(x: Value, b: float = 4.0) -> Value:
    return (x + ops.sqrt(x * x + b)) / 2


@function("Threshold")
def threshold(x: Value, threshold: float, default_value: float) -> Value:
    return ops.where(x > threshold, x, default_value)


def _over_axes(normalise: Callable[[Value, ops.Axes], Value], default: Ints | None) -> Callable[..., Value]:
    def translate(x: Value, axis: Ints | None = default) -> Value:
        return normalise(floating(x), axis)

    return translate


# No axis means all of them to Keras, and the last to TensorFlow.
function("Softmax")(_over_axes(ops.softmax, None))
function("LogSoftmax")(_over_axes(ops.log_softmax, None))
function("nn.softmax", "math.softmax")(_over_axes(ops.softmax, (-1,)))
function("nn.log_softmax", "math.log_softmax")(_over_axes(ops.log_softmax, (-1,)))


@function("math.l2_normalize", "linalg.l2_normalize", "nn.l2_normalize")
def l2_normalize(x: Value, axis: Ints | None = None, epsilon: float = 1e-12) -> Value:
    return x / ops.sqrt(ops.maximum(ops.sum(ops.square(x), axis, keepdims=True), epsilon))


@function("Normalize")
def normalize(x: Value, axis: Ints | None = None, order: int = 2, epsilon: float = EPSILON) -> Value:
    x = floating(x)
    if order == 2:
        return l2_normalize(x, axis, epsilon**2)
    return x / ops.maximum(ops.norm(x, axis, True, order), epsilon)


@function("RMSNorm")
def rms_norm(x: Value, scale: Any = None, *, axis: Ints = (-1,), epsilon: float = EPSILON) -> Value:
    y = x / ops.sqrt(ops.mean(ops.square(x), axis, keepdims=True) + epsilon)
    return y if scale is None else y * tensor(scale, x.dtype)


@function("LayerNorm")
def layer_norm(
    x: Value,
    gamma: Any = None,
    beta: Any = None,
    *,
    axis: Ints = (-1,),
    epsilon: float = EPSILON,
    rms_scaling: Literal[False] = False,
) -> Value:
    def spread(given: Any) -> Value:
        shape = [ops.length(x, i) if i in axis or i - x.rank in axis else 1 for i in range(x.rank)]
        return found if (found := tensor(given, x.dtype)).rank == x.rank else ops.reshape(found, shape)

    y = ops.standardize(x, axis, epsilon)
    y = y if gamma is None else y * spread(gamma)
    return y if beta is None else y + spread(beta)


@function("BatchNorm")
def batch_norm(
    x: Value, mean: Any, variance: Any, offset: Any = 0.0, scale: Any = 1.0, *, axis: int, epsilon: float = 1e-3
) -> Value:
    vectors = [ops.broadcast_to(tensor(each, x.dtype), [ops.length(x, axis)]) for each in (scale, offset, mean)]
    return ops.batch_norm(x, vectors[0], vectors[1], vectors[2], tensor(variance, x.dtype), axis % x.rank, epsilon)


def window(rank: int, size: Ints, strides: Ints, padding: str, dilation: Ints = (1,)) -> ops.Window:
    size, strides, dilation = (per_axis(each, rank) for each in (size, strides, dilation))
    return ops.window(size, strides, dilation, ops.Same() if padding == "same" else 0)


def _pool(reduce: Callable[..., Value]) -> Callable[..., Value]:
    def translate(
        x: Value,
        pool_size: Ints,
        strides: Ints = (),
        padding: Padding = "valid",
        data_format: DataFormat = "channels_last",
    ) -> Value:
        axes = layout_of(x, x.rank - 2, data_format).spatial
        return reduce(x, window(len(axes), pool_size, strides or pool_size, padding), axes)

    return translate


max_pool = function("MaxPool")(_pool(ops.max_pool))
average_pool = function("AveragePool")(_pool(ops.average_pool))


@function("Conv")
def conv(
    x: Value,
    kernel: Any,
    strides: Ints = (1,),
    padding: Padding = "valid",
    data_format: DataFormat = "channels_last",
    dilation_rate: Ints = (1,),
) -> Value:
    kernel = tensor(kernel, x.dtype)
    *size, per_group, _ = ops.known_shape(kernel)
    groups = max(ops.known_length(x, layout_of(x, len(size), data_format).channel) // per_group, 1)
    return convolve(x, kernel, window(len(size), tuple(size), strides, padding, dilation_rate), data_format, groups)


@function("DepthwiseConv")
def depthwise_conv(
    x: Value,
    kernel: Any,
    strides: Ints = (1,),
    padding: Padding = "valid",
    data_format: DataFormat = "channels_last",
    dilation_rate: Ints = (1,),
) -> Value:
    kernel = tensor(kernel, x.dtype)
    grouped = ops.merge_axes(kernel, kernel.rank - 2, kernel.rank)[..., None, :]
    return conv(x, grouped, strides, padding, data_format, dilation_rate)


rename_keywords("ops.DotProductAttention", mask="allowed")


@function("DotProductAttention", ignore=["flash_attention"])
def dot_product_attention(
    query: Value,
    key: Value,
    value: Value,
    bias: Any = None,
    allowed: Any = None,
    scale: float | None = None,
    *,
    is_causal: bool = False,
) -> Value:
    """The operands are [batch, step, head, feature]."""
    key, value = (for_each_head(each, ops.known_length(query, -2)) for each in (key, value))
    scale = 1 / math.sqrt(ops.known_length(key, -1)) if scale is None else scale
    scores = ops.einsum("btnh,bsnh->bnts", query, key) * scale
    scores = scores if bias is None else scores + tensor(bias, scores.dtype)
    earlier = distances(ops.length(query, 1), ops.length(key, 1)) >= 0 if is_causal else None
    shares = plain_softmax(scores, all_of([None if allowed is None else tensor(allowed), earlier]))
    return ops.einsum("bnts,bsnh->btnh", shares, value)
