"""Normalisation layers and the statistics behind them."""

from __future__ import annotations

from ngcore.ir.axes import position, positions
from ngcore.ir.composites import composite
from ngcore.ir.graph import Value
from ngcore.ops import reductions
from ngcore.ops.activations import rounded_once
from ngcore.ops.elementwise import cast, power, sqrt, square, widened
from ngcore.ops.pooling import sum_pool
from ngcore.ops.reductions import Axes
from ngcore.ops.shapes import align, lengths, reshape, split_axis, squeeze, with_length
from ngcore.ops.windows import window
from ngcore.support.dtypes import Ints


def moments(x: Value, axes: Axes, keepdims: bool = False) -> tuple[Value, Value]:
    """The mean and the biased variance, in at least float32."""
    axes, x = positions(axes, x.rank), widened(x)
    mean = reductions.mean(x, axes, keepdims=True)
    return mean if keepdims else squeeze(mean, axes), reductions.mean(square(x - mean), axes, keepdims)


def per_channel(parameter: Value, x: Value, axis: int) -> Value:
    """Line `parameter` up with the axes of `x` from `axis` on, in the dtype of `x`."""
    return align(cast(parameter, x.dtype), axis, x.rank)


def _matching(x: Value, parameter: Value, axis: int) -> Value:
    """`x`, held to the lengths of `parameter` from `axis` on. Broadcasting alone would let a length of 1 through."""
    axis = position(axis, x.rank)
    for offset, size in enumerate(lengths(parameter)):
        x = with_length(x, axis + offset, size, "the input has {} channels and a parameter expects {}")
    return x


def scale_and_shift(x: Value, scale: Value | None, bias: Value | None, axis: int) -> Value:
    """x * scale + bias, with both running along the axes from `axis` on."""
    x = x if scale is None else _matching(x, scale, axis) * per_channel(scale, x, axis)
    return x if bias is None else _matching(x, bias, axis) + per_channel(bias, x, axis)


def _batch_norm(
    x: Value, scale: Value, bias: Value, mean: Value, variance: Value, *, axis: int, epsilon: float
) -> Value:
    wide = widened(x)
    for parameter in (scale, bias, mean, variance):
        wide = _matching(wide, parameter, axis)
    rank = max(scale.rank, variance.rank, 1)
    scale, variance = (align(cast(each, wide.dtype), 0, rank) for each in (scale, variance))
    mean, factor, bias = (per_channel(each, wide, axis) for each in (mean, scale / sqrt(variance + epsilon), bias))
    return cast((wide - mean) * factor + bias, x.dtype)


BATCH_NORM = composite(_batch_norm, by_types=True)


def batch_norm(x: Value, scale: Value, bias: Value, mean: Value, variance: Value, axis: int, epsilon: float) -> Value:
    """Normalise by given statistics, which run along the axes from `axis` on."""
    return BATCH_NORM(x, scale, bias, mean, variance, axis=position(axis, x.rank), epsilon=float(epsilon))


@rounded_once
def _standardize(x: Value, *, axes: Ints, epsilon: float) -> Value:
    mean, variance = moments(x, axes, keepdims=True)
    return (x - mean) / sqrt(variance + epsilon)


STANDARDIZE = composite(_standardize, by_types=True)


def standardize(x: Value, axes: Axes, epsilon: float) -> Value:
    """Give `x` mean 0 and variance 1 over `axes`: the heart of layer, instance and group normalisation."""
    return STANDARDIZE(x, axes=positions(axes, x.rank), epsilon=float(epsilon))


def standardize_groups(x: Value, groups: int, channel: int, epsilon: float) -> Value:
    """Standardise each sample (axis 0) within each run of channels."""
    channel = position(channel, x.rank)
    grouped = split_axis(x, channel, [groups, -1])
    return reshape(standardize(grouped, [i for i in range(1, grouped.rank) if i != channel], epsilon), lengths(x))


def local_response_scale(x: Value, axis: int, before: int, after: int, alpha: float, bias: float) -> Value:
    """bias + alpha * Σx², over the neighbours from `before` cells back to `after` cells on."""
    return bias + alpha * sum_pool(square(x), window([before + 1 + after], padding=[(before, after)]), [axis])


@rounded_once
def _local_response_norm(
    x: Value, *, axis: int, before: int, after: int, alpha: float, beta: float, bias: float
) -> Value:
    return x * power(local_response_scale(x, axis, before, after, alpha, bias), -beta)


LOCAL_RESPONSE_NORM = composite(_local_response_norm)


def local_response_norm(x: Value, axis: int, before: int, after: int, alpha: float, beta: float, bias: float) -> Value:
    """x / `local_response_scale` ** beta."""
    axis = position(axis, x.rank)
    return LOCAL_RESPONSE_NORM(x, axis=axis, before=before, after=after, alpha=alpha, beta=beta, bias=bias)
