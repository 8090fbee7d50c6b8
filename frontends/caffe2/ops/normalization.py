"""Normalisation layers. Several also give their statistics, for the gradient's use."""

from __future__ import annotations

from frontends.caffe2.ops.base import Order, flat, layout_of, translator
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.support.errors import Error, Unsupported

_LEAST_NORM = 1e-12


@translator("SpatialBN")
def spatial_bn(
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *batch_sums: Value,
    is_test: bool = False,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    order: Order = "NCHW",
    num_batches: int = 1,
) -> list[Value]:
    layout = layout_of(x, order)
    scale, bias, mean, variance = map(flat, (scale, bias, mean, variance))
    if is_test:
        return [ops.batch_norm(x, scale, bias, mean, variance, layout.channel, epsilon)]
    if num_batches > 1:
        raise Unsupported("it is in training mode, with statistics from several devices")
    axes = (layout.batch, *layout.spatial)
    batch_mean, batch_variance = ops.moments(x, axes)
    count = ops.cast(ops.product(ops.length(x, axis) for axis in axes), batch_variance.dtype)
    return [
        ops.batch_norm(x, scale, bias, batch_mean, batch_variance, layout.channel, epsilon),
        momentum * mean + (1 - momentum) * batch_mean,
        momentum * variance + (1 - momentum) * batch_variance * count / (count - 1),
        batch_mean,
        1 / ops.sqrt(batch_variance + epsilon),
    ]


@translator("AffineChannel")
def affine_channel(x: Value, scale: Value, bias: Value, *, order: Order = "NCHW") -> Value:
    return ops.scale_and_shift(x, flat(scale), flat(bias), layout_of(x, order).channel)


@translator("InstanceNorm")
def instance_norm(x: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5, order: Order = "NCHW") -> list[Value]:
    spatial = layout_of(x, order).spatial
    mean, variance = ops.moments(x, spatial)
    y = affine_channel(ops.standardize(x, spatial, epsilon), scale, bias, order=order)
    return [y, mean, 1 / ops.sqrt(variance + epsilon)]


@translator("GroupNorm")
def group_norm(
    x: Value, scale: Value, bias: Value, *, group: int = 32, epsilon: float = 1e-5, order: Order = "NCHW"
) -> list[Value]:
    channel = layout_of(x, order).channel
    grouped = ops.split_axis(x, channel, [group, -1])
    mean, variance = ops.moments(grouped, [axis for axis in range(1, grouped.rank) if axis != channel])
    y = affine_channel(ops.standardize_groups(x, group, channel, epsilon), scale, bias, order=order)
    return [y, mean, 1 / ops.sqrt(variance + epsilon)]


@translator("ElementwiseLinear")
def elementwise_linear(x: Value, scale: Value, bias: Value, *, axis: int = 1) -> Value:
    trailing = ops.lengths(x)[position(axis, x.rank) :]
    return x * ops.reshape(scale, trailing) + ops.reshape(bias, trailing)


@translator("LayerNorm")
def layer_norm(
    x: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    /,
    *,
    axis: int = 1,
    epsilon: float = 1e-5,
    elementwise_affine: bool = False,
) -> list[Value]:
    axes = range(position(axis, x.rank), x.rank)
    y = ops.standardize(x, axes, epsilon)
    if elementwise_affine:
        if scale is None or bias is None:
            raise Error("with elementwise_affine it takes a scale and a bias")
        y = elementwise_linear(y, scale, bias, axis=axis)
    mean, variance = (ops.expand_dims(moment, -1) for moment in ops.moments(x, axes))
    return [y, mean, ops.sqrt(variance + epsilon)]


@translator("RMSNorm")
def rms_norm(x: Value, scale: Value, bias: Value, *, axis: int = 1, eps: float = 0) -> list[Value]:
    axes = range(position(axis, x.rank), x.rank)
    factor = 1 / ops.sqrt(ops.mean(ops.square(x), axes, keepdims=True) + eps)
    return [elementwise_linear(x * factor, scale, bias, axis=axis), ops.squeeze(factor, axes)]


@translator("LRN")
def lrn(x: Value, *, size: int, alpha: float, beta: float, bias: float = 1, order: Order = "NCHW") -> list[Value]:
    if size % 2 == 0:
        raise Error(f"its size must be odd, not {size}")
    channel, reach = layout_of(ops.with_rank(x, "its input", 4), order).channel, size // 2
    return [
        ops.local_response_norm(x, channel, reach, reach, alpha / size, beta, bias),
        ops.local_response_scale(x, channel, reach, reach, alpha / size, bias),
    ]


@translator("Normalize")
def normalize(x: Value, *, axis: int = -1) -> Value:
    return x / ops.maximum(ops.norm(x, axis, keepdims=True), _LEAST_NORM)


@translator("NormalizeL1")
def normalize_l1(x: Value, *, axis: int = -1) -> Value:
    norm = ops.norm(x, axis, keepdims=True, p=1)
    return x / ops.where(norm == 0, 1, norm)


@translator("NormalizePlanarYUV")
def normalize_planar_yuv(x: Value, mean: Value, deviation: Value) -> Value:
    return (x - ops.per_channel(flat(mean), x, 1)) / ops.per_channel(flat(deviation), x, 1)
