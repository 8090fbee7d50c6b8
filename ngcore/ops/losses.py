"""The cross-entropies that trained models keep beside their predictions."""

from __future__ import annotations

from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.ops import reductions
from ngcore.ops.activations import log_softmax, softplus
from ngcore.ops.gathering import take_along_axis
from ngcore.ops.reductions import Axes
from ngcore.ops.shapes import expand_dims, lengths, squeeze, with_length


def softmax_cross_entropy(logits: Value, labels: Value, axes: Axes = -1) -> Value:
    """For labels that are a weight for each class."""
    return -reductions.sum(labels * log_softmax(logits, axes), axes)


def negative_log_likelihood(log_probabilities: Value, classes: Value, axis: int = -1) -> Value:
    """For labels that are class numbers, one for each place on the other axes."""
    places = [size for i, size in enumerate(lengths(log_probabilities)) if i != position(axis, log_probabilities.rank)]
    for i, size in enumerate(places[: classes.rank]):
        classes = with_length(classes, i, size, "there are {} labels for {} samples")
    return -squeeze(take_along_axis(log_probabilities, expand_dims(classes, axis), axis), axis)


def sigmoid_cross_entropy(logits: Value, labels: Value) -> Value:
    """For each element by itself."""
    return softplus(logits) - logits * labels
