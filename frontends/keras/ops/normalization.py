"""The normalisation layers. Under mixed precision their weights stay as they are stored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from frontends.keras.config.layers import Layer
from frontends.keras.config.releases import Release
from frontends.keras.ops.calls import keep_mask
from frontends.keras.ops.registry import Weight, require_shapes, translator
from ngcore import ops
from ngcore.ir.axes import position, positions
from ngcore.ir.graph import Value
from ngcore.support.dtypes import Ints
from ngcore.support.errors import Unsupported

_AFFINE = [Weight("gamma", when="scale"), Weight("beta", when="center")]
_STATISTICS = [Weight("moving_mean", trainable=False), Weight("moving_variance", trainable=False)]
_RENORMALIZING = ["moving_stddev", "renorm_mean", "renorm_stddev"]
_FOR_TRAINING = [
    "momentum",
    "synchronized",
    "fused",
    "renorm",
    "renorm_clipping",
    "renorm_momentum",
    "virtual_batch_size",
]


def _along(parameter: Value, x: Value, axes: Sequence[int]) -> Value:
    """Shaped to broadcast against `x`, from the lengths of `axes` alone or with 1 for the others."""
    sizes = [ops.length(x, axis) for axis in axes]
    if parameter.rank == x.rank:
        parameter = ops.squeeze(parameter, [axis for axis in range(x.rank) if axis not in axes])
    require_shapes({"weight": parameter}, weight=sizes)
    others = [axis - min(axes) for axis in range(min(axes), x.rank) if axis not in axes]
    return ops.expand_dims(ops.cast(parameter, x.dtype), others)


def _affine(x: Value, gamma: Value | None, beta: Value | None, axes: Sequence[int]) -> Value:
    x = x if gamma is None else x * _along(gamma, x, axes)
    return x if beta is None else x + _along(beta, x, axes)


def _computed(x: Value, layer: Layer) -> Value:
    return ops.widened(ops.cast(x, layer.compute_dtype))


def _batch_norm_weights(layer: Layer) -> list[Weight]:
    extra = [Weight(name, trainable=False) for name in _RENORMALIZING if layer.config.get("renorm")]
    return [*_AFFINE, *_STATISTICS, *extra]


@translator(
    "BatchNormalization",
    "SyncBatchNormalization",
    weights=_batch_norm_weights,
    mask=keep_mask,
    autocast=False,
    ignore=["scale", "center", *_FOR_TRAINING],
)
def batch_normalization(
    x: Value,
    *,
    gamma: Value | None = None,
    beta: Value | None = None,
    moving_mean: Value,
    moving_variance: Value,
    axis: Ints = (-1,),
    epsilon: float = 1e-3,
    mode: Literal[0, 1, 2] = 0,
    training: bool = False,
    layer: Layer,
) -> Value:
    """Keras 1's modes 1 and 2 use the statistics of each item and of the batch."""
    wide, axes = _computed(x, layer), positions(axis, x.rank)
    # From TensorFlow 2 on, a frozen layer keeps to its stored statistics.
    training &= bool(layer.config.get("trainable", True)) or layer.release.version < (2, 3)
    if training and (layer.config.get("renorm") or layer.config.get("virtual_batch_size")):
        raise Unsupported("renormalisation and virtual batches are not supported in a call with training=True")
    if mode == 1:
        mean, variance = ops.moments(wide, -1, keepdims=True)
        y = _affine((wide - mean) / (ops.sqrt(variance + epsilon) + epsilon), gamma, beta, [x.rank - 1])
    elif mode == 2 or training:
        y = _affine(ops.standardize(wide, [i for i in range(x.rank) if i not in axes], epsilon), gamma, beta, axes)
    elif moving_mean.rank == len(axes) == 1:
        gamma, beta = (ops.full_like(moving_mean, n) if each is None else each for n, each in ((1, gamma), (0, beta)))
        y = ops.batch_norm(wide, gamma, beta, moving_mean, moving_variance, axes[0], epsilon)
    else:
        mean, variance = (_along(each, wide, axes) for each in (moving_mean, moving_variance))
        y = _affine((wide - mean) / ops.sqrt(variance + epsilon), gamma, beta, axes)
    return ops.cast(y, layer.compute_dtype)


def _layer_norm_weights(layer: Layer) -> Sequence[str | Weight]:
    return ["gamma"] if layer.config.get("rms_scaling") else _AFFINE


@translator(
    "LayerNormalization", weights=_layer_norm_weights, mask=keep_mask, autocast=False, ignore=["scale", "center"]
)
def layer_normalization(
    x: Value,
    *,
    gamma: Value | None = None,
    beta: Value | None = None,
    axis: Ints,
    epsilon: float,
    rms_scaling: bool = False,
    layer: Layer,
) -> Value:
    """Despite its name, `rms_scaling` divides by the standard deviation."""
    wide, axes = _computed(x, layer), sorted(positions(axis, x.rank))
    if rms_scaling:
        y = wide / ops.sqrt(ops.moments(wide, axes, keepdims=True)[1] + epsilon)
    else:
        y = ops.standardize(wide, axes, epsilon)
    return ops.cast(_affine(y, gamma, beta, axes), layer.compute_dtype)


@translator("RMSNormalization", since=300, weights=["scale"], autocast=False)
def rms_normalization(x: Value, *, scale: Value, axis: Ints = (-1,), epsilon: float = 1e-6, layer: Layer) -> Value:
    wide = _computed(x, layer)
    y = wide / ops.sqrt(ops.mean(ops.square(wide), axis, keepdims=True) + epsilon)
    return ops.cast(y * ops.cast(scale, y.dtype), layer.compute_dtype)


@translator("GroupNormalization", since=211, weights=_AFFINE, mask=keep_mask, autocast=False)
def group_normalization(
    x: Value,
    *,
    gamma: Value | None = None,
    beta: Value | None = None,
    groups: int = 32,
    axis: int = -1,
    epsilon: float = 1e-3,
    mask: Value | None = None,
    layer: Layer,
) -> Value:
    if mask is not None and layer.release.major < 3:
        raise Unsupported("Keras 2's masked statistics are not supported")
    y = ops.standardize_groups(
        _computed(x, layer), ops.known_length(x, axis) if groups == -1 else groups, axis, epsilon
    )
    return ops.cast(_affine(y, gamma, beta, [position(axis, x.rank)]), layer.compute_dtype)


def unit_length(x: Value, axes: Ints, least: float = 1e-12) -> Value:
    wide = ops.widened(x)
    return ops.cast(wide / ops.sqrt(ops.maximum(ops.sum(ops.square(wide), axes, keepdims=True), least)), x.dtype)


@translator("UnitNormalization", since=208, mask=keep_mask)
def unit_normalization(x: Value, *, axis: Ints = (), layer: Layer, release: Release) -> Value:
    least = 1e-24 if release.version >= (3, 6) else 1e-12
    return unit_length(ops.cast(x, layer.compute_dtype), axis or tuple(range(x.rank)), least)
