"""Convolutions, products, activations and norms, each with the neighbours that an optimiser has merged into it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from frontends.common.nodes import SourceNode
from frontends.common.translators import Floats
from frontends.onnx.element_types import FLOAT
from frontends.onnx.ops import convolutions, early_opsets, normalization, products
from frontends.onnx.ops.elementwise import UNARY
from frontends.onnx.ops.operands import unstretched
from frontends.onnx.ops.registry import translator
from frontends.onnx.ops.windows import AutoPad, pool_window, spatial_axes
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError, Unsupported, listing

# Each takes its parameters in the order of the operator's own alpha, beta and gamma.
_ACTIVATIONS: dict[str, Callable[..., Value]] = {
    **{name: UNARY[name] for name in ("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")},
    "": lambda x: x,
    "Clip": ops.clip,
    "Elu": ops.elu,
    "HardSigmoid": ops.hard_sigmoid,
    "HardSwish": lambda x, *_: UNARY["HardSwish"](x),
    "LeakyRelu": ops.leaky_relu,
    "ParametricSoftplus": lambda x, alpha, beta: early_opsets.parametric_softplus(x, alpha=alpha, beta=beta),
    "ScaledTanh": lambda x, alpha, beta: early_opsets.scaled_tanh(x, alpha=alpha, beta=beta),
    "Selu": ops.selu,
    "ThresholdedRelu": ops.thresholded_relu,
}


def _activated(x: Value, name: str, parameters: Floats) -> Value:
    if name not in _ACTIVATIONS:
        raise Unsupported(f"the activation {name!r} is not one of {listing(filter(None, _ACTIVATIONS))}")
    return _ACTIVATIONS[name](x, *parameters)


@translator("com.microsoft.FusedConv")
def fused_conv(
    x: Value,
    w: Value,
    b: Value | None = None,
    z: Value | None = None,
    *,
    activation: str = "",
    activation_params: Floats = (),
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    y = convolutions.conv(
        x,
        w,
        b,
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    )
    return _activated(y if z is None else ops.add(*ops.of_one_shape([y, z])), activation, activation_params)


@translator("com.microsoft.FusedGemm")
def fused_gemm(
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: bool = False,
    transB: bool = False,
    node: SourceNode,
) -> Value:
    y = products.gemm(a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB, node=node)
    parameters = activation_alpha, activation_beta, activation_gamma
    return _activated(y, activation, tuple(each for each in parameters if each is not None))


@translator("com.microsoft.FusedMatMul", "com.microsoft.TransposeMatMul")
def fused_matmul(
    a: Value,
    b: Value,
    *,
    alpha: float = 1.0,
    transA: bool = False,
    transB: bool = False,
    transBatchA: bool = False,
    transBatchB: bool = False,
) -> Value:
    def arranged(x: Value, rows_first: bool, transposed: bool) -> Value:
        x = ops.moveaxis(x, 0, -2) if rows_first else x
        return ops.swapaxes(x, -2, -1) if transposed and x.rank > 1 else x

    y = ops.matmul(arranged(a, transBatchA, transA), arranged(b, transBatchB, transB))
    return y if alpha == 1 else alpha * y


def _biased(x: Value, bias: Value | None) -> Value:
    return ops.scale_and_shift(x, None, bias, -1)


@translator("com.microsoft.Gelu", "com.microsoft.BiasGelu")
def gelu(x: Value, bias: Value | None = None) -> Value:
    return ops.gelu(_biased(x, bias))


@translator("com.microsoft.FastGelu")
def fast_gelu(x: Value, bias: Value | None = None) -> Value:
    return ops.gelu(_biased(x, bias), True)


@translator("com.microsoft.QuickGelu")
def quick_gelu(x: Value, *, alpha: float = 1.702) -> Value:
    return ops.swish(x, alpha)


@translator("SimplifiedLayerNormalization")
def simplified_layer_normalization(
    x: Value, scale: Value, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = FLOAT
) -> list[Value]:
    squares = ops.mean(ops.square(ops.widened(x)), range(position(axis, x.rank), x.rank), keepdims=True)
    y = normalization.rms_normalization(x, scale, axis=axis, epsilon=epsilon, stash_type=stash_type)
    return [y, 1 / ops.sqrt(squares + epsilon)]


def _with_skip(x: Value, skip: Value, bias: Value | None) -> Value:
    for axis in (-2, -1):
        skip = ops.with_length(skip, axis, ops.length(x, axis), "its skip input has length {} where {} is expected")
    return _biased(unstretched(x + skip, x, "its skip input"), bias)


@translator("com.microsoft.SkipLayerNormalization")
def skip_layer_normalization(
    x: Value, skip: Value, gamma: Value, beta: Value | None = None, bias: Value | None = None, *, epsilon: float = 1e-12
) -> list[Value]:
    total = _with_skip(x, skip, bias)
    return [*normalization.layer_normalization(total, gamma, beta, epsilon=epsilon), total]


@translator("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_simplified_layer_normalization(
    x: Value, skip: Value, gamma: Value, bias: Value | None = None, *, epsilon: float = 1e-12
) -> list[Value]:
    total = _with_skip(x, skip, bias)
    y, inverse = simplified_layer_normalization(total, gamma, epsilon=epsilon)
    return [y, ops.full_like(inverse, 0), inverse, total]


@translator("com.microsoft.EmbedLayerNormalization", ignore=["mask_index_type"])
def embed_layer_normalization(
    ids: Value,
    segment_ids: Value | None = None,
    words: Value | None = None,
    positions: Value | None = None,
    segments: Value | None = None,
    gamma: Value | None = None,
    beta: Value | None = None,
    mask: Value | None = None,
    position_ids: Value | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[Value]:
    """BERT's embeddings; then the length of each sequence, and the embeddings before their norm."""
    if words is None or positions is None or gamma is None or (segment_ids is None) != (segments is None):
        raise ShapeError("one of its tables, or its scale, is missing")
    if ids.rank != 2:
        raise ShapeError(f"it takes [batch, sequence], not {list(ids.axes)}")
    if position_ids is None:
        position_ids = ops.arange(0, ops.length(ids, 1))

    def like_ids(x: Value) -> Value:
        return ops.of_one_shape([ids, x], "its ids and masks")[1]

    def rows(table: Value, numbers: Value) -> Value:
        return ops.take(table, ops.not_negative(numbers, "an id is {}, and must be at least 0"))

    total = rows(words, ids) + rows(positions, position_ids)
    if segments is not None and segment_ids is not None:
        total += rows(segments, like_ids(segment_ids))
    lengths = ops.sum(ops.cast(ops.full_like(ids, 0) if mask is None else like_ids(mask) == 1, "int32"), 1)
    return [normalization.layer_normalization(total, gamma, beta, epsilon=epsilon)[0], lengths, total]


@translator("com.microsoft.NhwcMaxPool")
def nhwc_max_pool(
    x: Value,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
    storage_order: Literal[0] = 0,
) -> Value:
    sliding = pool_window(kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    return ops.max_pool(x, sliding, [axis - 1 for axis in spatial_axes(x)])


@translator("com.microsoft.CDist")
def distances(a: Value, b: Value, *, metric: Literal["sqeuclidean", "euclidean"] = "sqeuclidean") -> Value:
    if (a.rank, b.rank) != (2, 2):
        raise ShapeError(f"it needs matrices, not {list(a.axes)} and {list(b.axes)}")
    own = ops.sum(ops.square(a), 1, keepdims=True) + ops.sum(ops.square(b), 1)
    squares = ops.maximum(own - 2 * ops.matmul(a, ops.transpose(b)), 0)
    return ops.sqrt(squares) if metric == "euclidean" else squares


# A session on a GPU writes these where a tensor changes device.
translator("MemcpyFromHost", "MemcpyToHost")(lambda x, /: x)
