"""Batch normalisation, and the softmax family."""

from __future__ import annotations

from frontends.cntk.ops.registry import translator
from frontends.cntk.variable import Variable
from ngcore import ops
from ngcore.graph import Value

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

    def laid_out(statistic: Variable) -> Value:
        if not spatial:
            return ops.reshape(statistic.value, ops.lengths(samples)[1:])
        flat = ops.reshape(statistic.value, [-1])
        # A single statistic serves all channels.
        return ops.broadcast_to(flat, [ops.length(samples, 1)]) if flat.shape == (1,) else flat

    y = ops.batch_norm(samples, laid_out(scale), laid_out(bias), laid_out(mean), laid_out(variance), 1, epsilon)
    return x.holding_samples(y).reshaped(x.sizes)


@translator("Softmax")
def softmax(x: Variable) -> Variable:
    return x.holding(ops.softmax(x.value, x.vector_axes))


@translator("LogSoftmax")
def log_softmax(x: Variable) -> Variable:
    return x.holding(ops.log_softmax(x.value, x.vector_axes))


@translator("Hardmax")
def hardmax(x: Variable) -> Variable:
    return x.holding(ops.reshape(ops.hardmax(x.vectors), ops.lengths(x.value)))
