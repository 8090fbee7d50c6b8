"""Activation functions, and the losses that follow them."""

from __future__ import annotations

from collections.abc import Callable

from frontends.tensorflow.ops.elementwise import unary
from frontends.tensorflow.ops.operands import not_negative
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64

ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "Elu": ops.elu,
    "LogSoftmax": ops.log_softmax,
    "Relu": ops.relu,
    "Relu6": lambda x: ops.clip(x, 0, 6),
    "Selu": ops.selu,
    "Sigmoid": ops.sigmoid,
    "Softmax": ops.softmax,
    "Softplus": ops.softplus,
    "Softsign": ops.softsign,
    "Tanh": ops.tanh,
}
for _op, _activation in ACTIVATIONS.items():
    translator(_op)(unary(_activation))


@translator("LeakyRelu")
def leaky_relu(x: Value, *, alpha: float = 0.2) -> Value:
    return ops.leaky_relu(x, alpha)


@translator("SoftmaxCrossEntropyWithLogits")
def softmax_cross_entropy(logits: Value, labels: Value) -> tuple[Value, Value]:
    """The loss, and its gradient for labels that add up to 1."""
    return ops.softmax_cross_entropy(logits, labels), ops.softmax(logits) - labels


@translator("SparseSoftmaxCrossEntropyWithLogits")
def sparse_softmax_cross_entropy(logits: Value, classes: Value) -> tuple[Value, Value]:
    classes = not_negative(classes, "a label")
    classes = ops.with_length(classes, 0, ops.length(logits, 0), "there are {} labels for {} samples")
    loss = ops.negative_log_likelihood(ops.log_softmax(logits), classes)
    labels = ops.one_hot(classes, ops.length(logits, -1), on=ops.cast(1, logits.dtype), off=0)
    has_classes = ops.check(
        ops.cast(classes, INT64) < ops.length(logits, -1), "a label is out of range for the number of classes"
    )
    return loss, ops.after(ops.softmax(logits) - labels, has_classes)


@translator("L2Loss")
def l2_loss(x: Value) -> Value:
    return ops.sum(ops.square(x)) / 2
