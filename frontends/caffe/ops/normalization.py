"""Normalisation layers."""

from __future__ import annotations

from typing import Literal

from frontends.caffe.ops.base import Weights, images, translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.errors import Error


@translator("BatchNorm")
def batch_norm(
    x: Value,
    /,
    *,
    use_global_stats: bool | None = None,
    eps: float = 1e-5,
    phase: Literal["TEST", "TRAIN"] = "TEST",
    weights: Weights,
) -> Value:
    """Its weights are running sums of the means and of the variances, and the count that they are divided by."""
    channels = [ops.length(x, 1)]
    is_global = phase == "TEST" if use_global_stats is None else use_global_stats
    mean, variance, count = (
        weights.take(shape, default=None if is_global else 0) for shape in (channels, channels, [1])
    )
    if not is_global:
        return ops.standardize(x, [0, *range(2, x.rank)], eps)
    # The statistics are not learned by descent.
    factor = ops.stop_gradient(ops.where(count == 0, 0, 1 / count))
    return ops.batch_norm(x, ops.full_like(mean, 1), ops.full_like(mean, 0), mean * factor, variance * factor, 1, eps)


@translator("BN", ignore=["frozen", "momentum"])
def whole_batch_norm(
    x: Value, /, *, bn_mode: Literal["INFERENCE"] | None = None, eps: float = 1e-5, weights: Weights
) -> Value:
    """Two forks use this name. PSPNet's keeps a mean and a variance, which SegNet's has folded into its scale."""
    channels = [ops.known_length(x, 1)]
    scale, shift = weights.take(channels), weights.take(channels)
    if bn_mode:
        return ops.scale_and_shift(x, scale, shift, 1)
    return ops.batch_norm(x, scale, shift, weights.take(channels), weights.take(channels), 1, eps)


@translator("LRN")
def local_response(
    x: Value,
    /,
    *,
    local_size: int = 5,
    alpha: float = 1,
    beta: float = 0.75,
    k: float = 1,
    norm_region: Literal["ACROSS_CHANNELS", "WITHIN_CHANNEL"] = "ACROSS_CHANNELS",
) -> Value:
    """Within a channel, Caffe takes `k` to be 1."""
    if local_size % 2 == 0:
        raise Error(f"its `local_size` must be odd, not {local_size}")
    x, reach = images(x), local_size // 2
    if norm_region == "ACROSS_CHANNELS":
        return ops.local_response_norm(x, 1, reach, reach, alpha / local_size, beta, k)
    means = ops.average_pool(ops.square(x), ops.window([local_size] * 2, padding=reach), (2, 3), "window")
    return x * ops.power(1 + alpha * means, -beta)


@translator("MVN")
def mean_variance(
    x: Value, /, *, normalize_variance: bool = True, across_channels: bool = False, eps: float = 1e-9
) -> Value:
    """`eps` is added to the deviation, and not to the variance."""
    axes = range(1 if across_channels else 2, ops.with_rank(x, "its input", 1, 2, 3, 4).rank)
    centred = x - ops.mean(x, axes, keepdims=True)
    if normalize_variance:
        centred /= ops.sqrt(ops.mean(ops.square(centred), axes, keepdims=True)) + eps
    return ops.expand_dims(centred, range(x.rank, 4))


@translator("Normalize")
def normalize(
    x: Value, /, *, across_spatial: bool = True, channel_shared: bool = True, eps: float = 1e-10, weights: Weights
) -> Value:
    """SSD's: to unit length, and then by a learned scale."""
    axes = range(1, x.rank) if across_spatial else [1]
    y = x / ops.sqrt(ops.sum(ops.square(x), axes, keepdims=True) + eps)
    if channel_shared:
        return y * weights.take([], "scale_filler", 1)
    return ops.scale_and_shift(y, weights.take([ops.length(x, 1)], "scale_filler", 1), None, 1)
