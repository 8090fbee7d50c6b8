"""Batch and local response normalisation."""

from __future__ import annotations

from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.ops.windows import DataFormat
from ngcore import ops
from ngcore.ir.graph import Value


@translator("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def fused_batch_norm(
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1.0,
    data_format: DataFormat = "NHWC",
    is_training: bool = True,
) -> tuple[Value, Value, Value]:
    """The result, and the statistics to keep for the next step."""
    ops.with_rank(x, "its input", 4, 5)
    channel = 1 if data_format.startswith("NC") else x.rank - 1
    if not is_training:
        return ops.batch_norm(x, scale, offset, mean, variance, channel, epsilon), mean, variance
    axes = [axis for axis in range(x.rank) if axis != channel]
    y = ops.scale_and_shift(ops.standardize(ops.widened(x), axes, epsilon), scale, offset, channel)
    batch_mean, biased = ops.moments(x, axes)
    count = ops.cast(ops.product(ops.length(x, axis) for axis in axes), biased.dtype)
    unbiased = biased * (count / ops.maximum(count - 1, 1))

    def averaged(old: Value, new: Value) -> Value:
        # With a factor of 1 the old statistics may be empty.
        return new if exponential_avg_factor == 1 else old + exponential_avg_factor * (new - old)

    return ops.cast(y, x.dtype), averaged(mean, batch_mean), averaged(variance, unbiased)


@translator("BatchNormWithGlobalNormalization")
def global_batch_norm(
    x: Value,
    mean: Value,
    variance: Value,
    offset: Value,
    scale: Value,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Value:
    scale = scale if scale_after_normalization else ops.full_like(mean, 1)
    return ops.batch_norm(x, scale, offset, mean, variance, -1, variance_epsilon)


@translator("LRN")
def local_response_norm(
    x: Value, *, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Value:
    return ops.local_response_norm(ops.with_rank(x, "its input", 4), -1, depth_radius, depth_radius, alpha, beta, bias)
