"""Normalisation layers."""

from __future__ import annotations

from typing import Literal

from frontends.onnx.element_types import FLOAT, dtype_of
from frontends.onnx.inlining import OnnxNode
from frontends.onnx.ops.operands import unstretched
from frontends.onnx.ops.registry import translator
from frontends.onnx.ops.windows import spatial_axes
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT64, Ints
from ngcore.support.errors import ShapeError


@translator("BatchNormalization")
def batch_normalization(
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: bool = True,
    training_mode: bool = False,
    node: OnnxNode,
) -> list[Value]:
    # A vector is a batch with one channel.
    batch = x[:, None] if x.rank == 1 else x
    if not spatial:
        # Each cell of a sample has statistics of its own, stored in the sample's shape or flat.
        scale, bias, mean, variance = (
            ops.reshape(each, ops.lengths(batch)[1:]) for each in (scale, bias, mean, variance)
        )
    running = []
    # Before opset 14 it is asking for the running statistics that selects training.
    if training_mode or (node.version < 14 and any(node.proto.output[1:])):
        seen = ops.moments(batch, [0, *range(2, batch.rank)] if spatial else 0)
        for old, new in zip((mean, variance), seen, strict=True):
            old, new = ops.of_one_shape([old, ops.cast(new, old.dtype)], "its old and new statistics")
            running.append(old * momentum + new * (1 - momentum))
        mean, variance = seen
    y = ops.batch_norm(batch, scale, bias, mean, variance, 1, epsilon)
    return [ops.reshape(y, ops.lengths(x)), *running]


@translator("InstanceNormalization")
def instance_normalization(x: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5) -> Value:
    normal = ops.standardize(ops.widened(x), spatial_axes(x), epsilon)
    return ops.cast(ops.scale_and_shift(normal, scale, bias, axis=1), x.dtype)


def _stashed(x: Value, stash_type: int) -> Value:
    """`x` in at least the precision that is asked for, and never in less than float32."""
    return ops.cast(x, FLOAT64) if dtype_of(stash_type) == FLOAT64 else ops.widened(x)


@translator("GroupNormalization")
def group_normalization_scaled_by_group(
    x: Value, scale: Value, bias: Value, *, num_groups: int, epsilon: float = 1e-5
) -> Value:
    groups = ops.arange(0, ops.length(x, 1)) // (ops.length(x, 1) // num_groups)
    if ops.known_shape(scale) != (num_groups,) or ops.known_shape(bias) != (num_groups,):
        raise ShapeError(f"before opset 21 its scale and bias need one entry for each of the {num_groups} groups")
    return group_normalization(
        x, ops.take(scale, groups), ops.take(bias, groups), num_groups=num_groups, epsilon=epsilon
    )


@translator("GroupNormalization", since=21)
def group_normalization(
    x: Value, scale: Value, bias: Value, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = FLOAT
) -> Value:
    normal = ops.standardize_groups(_stashed(x, stash_type), num_groups, 1, epsilon)
    return ops.scale_and_shift(ops.cast(normal, x.dtype), scale, bias, axis=1)


@translator("LayerNormalization")
def layer_normalization(
    x: Value,
    scale: Value,
    bias: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = FLOAT,
) -> list[Value]:
    axes, wide = range(position(axis, x.rank), x.rank), _stashed(x, stash_type)
    y = ops.cast(ops.standardize(wide, axes, epsilon), x.dtype) * scale
    mean, variance = ops.moments(wide, axes, keepdims=True)
    statistics = (ops.cast(each, dtype_of(stash_type)) for each in (mean, 1 / ops.sqrt(variance + epsilon)))
    return [unstretched(y if bias is None else y + bias, x, "its scale or bias"), *statistics]


@translator("RMSNormalization")
def rms_normalization(
    x: Value, scale: Value, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = FLOAT
) -> Value:
    axes, wide = range(position(axis, x.rank), x.rank), _stashed(x, stash_type)
    normal = wide / ops.sqrt(ops.mean(ops.square(wide), axes, keepdims=True) + epsilon)
    return unstretched(ops.cast(normal, scale.dtype) * scale, x, "its scale")


@translator("MeanVarianceNormalization")
def mean_variance_normalization(x: Value, *, axes: Ints = (0, 2, 3), epsilon: float = 1e-9) -> Value:
    mean, variance = ops.moments(x, axes or None, keepdims=True)
    return ops.cast((ops.widened(x) - mean) / (ops.sqrt(variance) + epsilon), x.dtype)


@translator("LpNormalization")
def lp_normalization(x: Value, *, axis: int = -1, p: Literal[1, 2] = 2) -> Value:
    # Dividing by the largest element first keeps the sum of powers from overflowing or vanishing.
    wide = ops.widened(x)
    peak = ops.max(abs(wide), axis, keepdims=True)
    scaled = wide / ops.where((peak == 0) | ops.is_inf(peak), 1, peak)
    return ops.cast(scaled / ops.where(peak == 0, 1, ops.norm(scaled, axis, keepdims=True, p=p)), x.dtype)


@translator("LRN")
def lrn(x: Value, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Value:
    return ops.local_response_norm(x, 1, (size - 1) // 2, size // 2, alpha / size, beta, bias)
