"""The activations that are layers, since they have options or weights."""

from __future__ import annotations

from frontends.keras.config.releases import Release
from frontends.keras.ops.calls import keep_mask
from frontends.keras.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError


@translator("ReLU", mask=keep_mask)
def relu(x: Value, *, max_value: float | None = None, negative_slope: float = 0.0, threshold: float = 0.0) -> Value:
    if negative_slope and max_value is None and not threshold:
        return ops.leaky_relu(x, negative_slope)
    y = ops.thresholded_relu(x, threshold) if threshold else x
    if max_value is not None:
        y = ops.clip(y, 0, max_value)
    elif not threshold:
        y = ops.relu(x)
    return y - negative_slope * ops.relu(threshold - x) if negative_slope else y


@translator("LeakyReLU", mask=keep_mask)
def leaky_relu(x: Value, *, alpha: float = 0.3, negative_slope: float | None = None) -> Value:
    return ops.leaky_relu(x, alpha if negative_slope is None else negative_slope)


@translator("ELU", mask=keep_mask)
def elu(x: Value, *, alpha: float = 1.0) -> Value:
    return ops.elu(x, alpha)


@translator("ThresholdedReLU", mask=keep_mask)
def thresholded_relu(x: Value, *, theta: float = 1.0) -> Value:
    return ops.thresholded_relu(x, theta)


def _per_cell(weight: Value, x: Value) -> Value:
    """It has an item's shape, with 1 for the axes that share it."""
    if weight.rank != x.rank - 1:
        raise ShapeError(f"its weight of shape {list(weight.shape)} does not fit the input {list(x.axes)}")
    return weight


@translator("PReLU", weights=["alpha"], mask=keep_mask, ignore=["shared_axes"])
def prelu(x: Value, *, alpha: Value) -> Value:
    return ops.leaky_relu(x, _per_cell(alpha, x))


@translator("ParametricSoftplus", weights=["alphas", "betas"], mask=keep_mask, ignore=["shared_axes"])
def parametric_softplus(x: Value, *, alphas: Value, betas: Value) -> Value:
    return ops.softplus(_per_cell(betas, x) * x) * _per_cell(alphas, x)


@translator("SReLU", weights=["t_left", "a_left", "t_right", "a_right"], mask=keep_mask, ignore=["shared_axes"])
def s_shaped_relu(x: Value, *, t_left: Value, a_left: Value, t_right: Value, a_right: Value) -> Value:
    shifted, width = x - _per_cell(t_left, x), abs(t_right)
    return t_left + ops.clip(shifted, 0, width) - a_left * ops.relu(-shifted) + a_right * ops.relu(shifted - width)


@translator("Softmax", mask=keep_mask)
def softmax(
    x: Value, mask: Value | None = None, *, axis: Ints = (-1,), robust_masking: bool = False, release: Release
) -> Value:
    """The mask broadcasts as any operand does, so it lines up with the last axes. Keras 2.3 and before ignore it."""
    if mask is None or release.version < (2, 4):
        return ops.softmax(x, axis)
    lowest, kept = -3e4 if x.dtype == "float16" else -1e9, ops.cast(mask, x.dtype)
    replaces = robust_masking or release.version >= (3, 13)
    x = ops.where(kept > 0.5, x, lowest) if replaces else x + (1 - kept) * lowest
    # The two forms differ in a row that is masked throughout, where the logarithm is rounded away.
    y = ops.softmax(x, axis) if len(axis) == 1 else ops.exp(x - ops.logsumexp(x, axis, keepdims=True))
    return y * ops.cast(kept > 0.5, y.dtype) if release.version >= (3, 10) else y
