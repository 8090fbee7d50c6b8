"""Batch normalisation, and the softmax family."""

from __future__ import annotations

from frontends.cntk.ops.registry import translator
from frontends.cntk.variable import Variable
from ngcore import ops

_FOR_TRAINING = ["normalizationTimeConstant", "blendTimeConstant", "useCuDNNEngine", "disableRegularization"]


@translator("BatchNormalization", ignore=_FOR_TRAINING)
def batch_normalization(
    x: Variable,
    scale: Variable,
    bias: Variable,
    mean: Variable,
    variance: Variable,
    sample_count: Variable | None = None,
    *,
    spatial: bool,
    epsilon: float,
) -> Variable:
    """One statistic for each cell of the first axis if `spatial`, else for each element. They may be stored flat."""
    samples = x.with_rank(1).samples
    shape = [-1] if spatial else ops.lengths(samples)[1:]
    scales, biases, means, variances = (ops.reshape(each.value, shape) for each in (scale, bias, mean, variance))
    y = ops.batch_norm(samples, scales, biases, means, variances, 1, epsilon)
    return x.holding_samples(y).reshaped(x.sizes)


# CNTK notes an axis only where it is the whole sample. Any other makes a block.
@translator("Softmax", ignore=["axis"])
def softmax(x: Variable) -> Variable:
    return x.holding(ops.softmax(x.value, x.vector_axes))


@translator("LogSoftmax")
def log_softmax(x: Variable) -> Variable:
    return x.holding(ops.log_softmax(x.value, x.vector_axes))


@translator("Hardmax")
def hardmax(x: Variable) -> Variable:
    return x.holding(ops.reshape(ops.hardmax(x.vectors), ops.lengths(x.value)))
