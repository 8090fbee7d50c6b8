"""Losses. Each keeps the axes that it does not consume, so that the caller can weigh samples before taking a mean."""

from __future__ import annotations

from collections.abc import Sequence

from ngcore import ops
from ngcore.ir.axes import Axis, Role
from ngcore.ir.graph import Value
from ngcore.named.tensor import AxisKey, Tensor, derived, lined_up, place, relabelled
from ngcore.nn.logits import before_sigmoid, before_softmax
from ngcore.ops.bounds import not_negative, within
from ngcore.support.dtypes import is_float, is_integer
from ngcore.support.errors import Error, ShapeError


def softmax_cross_entropy(logits: Tensor, labels: Tensor, over: AxisKey | None = None) -> Tensor:
    """The cross-entropy of `softmax(logits, over)`, which has the axes of `logits` but that one.

    `labels` are class numbers, without that axis, or a weight for each class, with it. `over` may be left out
    where only one axis can be meant. If `logits` is itself a softmax over the classes, its logits are taken.
    """
    _check_tensors(logits, labels)
    at = _class_position(logits, labels) if over is None else place(logits, over)
    logits = derived(before_softmax(logits.value, at), logits)
    classes, others = logits.axes[at], [*logits.axes[:at], *logits.axes[at + 1 :]]
    if classes.name in _names(labels.axes):
        losses = ops.softmax_cross_entropy(logits.value, _like(logits, labels), at)
    elif is_integer(labels.dtype):
        numbers = not_negative(_paired(logits, labels, others), "a label is {}, and classes are numbered from 0")
        losses = ops.negative_log_likelihood(ops.log_softmax(logits.value, at), numbers, at)
    else:
        raise ShapeError(
            f"the labels {labels.value.type} are neither integers nor a weight for each class of {classes}",
            "Give class numbers an integer dtype, or weights the axes of the logits.",
        )
    return derived(relabelled(losses, others), logits)


def binary_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The cross-entropy of `sigmoid(logits)` against labels from 0 to 1, for each element.

    If `logits` is itself a sigmoid, its logits are taken.
    """
    targets = within(_like(logits, labels), 1, "{} of the labels are not from 0 to 1")
    return derived(ops.sigmoid_cross_entropy(before_sigmoid(logits.value), targets), logits)


def squared_error(predictions: Tensor, targets: Tensor) -> Tensor:
    """The square of the difference, for each element."""
    wanted = _like(predictions, targets)
    return derived(ops.square(predictions.value - wanted), predictions)


def _class_position(logits: Tensor, labels: Tensor) -> int:
    lacking = [axis for axis in logits.axes if axis.name not in _names(labels.axes)]
    static = [axis for axis in logits.axes if axis.role not in (Role.BATCH, Role.SEQUENCE)]
    channels = [axis for axis in static if axis.role is Role.CHANNEL]
    candidates = lacking or channels or static
    if len(candidates) != 1:
        raise ShapeError(
            f"it is not clear which of the axes {list(logits.axes)} holds the classes, for labels {list(labels.axes)}",
            "Name it with `over=`.",
        )
    return place(logits, candidates[0])


def _check_tensors(*operands: Tensor) -> None:
    if strays := [type(x).__name__ for x in operands if not isinstance(x, Tensor)]:
        raise Error(f"a loss takes tensors with named axes, not {strays[0]}", "Make a `placeholder` for the targets.")


def _like(predictions: Tensor, targets: Tensor) -> Value:
    _check_tensors(predictions, targets)
    return ops.cast(_paired(predictions, targets, predictions.axes), predictions.dtype)


def _paired(predictions: Tensor, targets: Tensor, axes: Sequence[Axis]) -> Value:
    """`targets` in the order of `axes`. Broadcasting would compare every prediction with every target."""
    if not is_float(predictions.dtype):
        raise ShapeError(f"a loss needs floating-point predictions, not {predictions.dtype}")
    if set(_names(targets.axes)) != set(_names(axes)):
        raise ShapeError(
            f"the targets have the axes {list(targets.axes)}, and {list(axes)} are expected, in any order",
            "Make their placeholder from the predictions' axes, or use `cast_axes`, `squeeze` or `broadcast`.",
        )
    paired = lined_up(targets, _names(axes))
    for at, axis in enumerate(axes):
        complaint = f"axis {axis.name!r} has length {{}} in the targets and {{}} in the predictions"
        paired = ops.with_length(paired, at, ops.length(predictions.value, place(predictions, axis)), complaint)
    return paired


def _names(axes: Sequence[Axis]) -> list[str]:
    return [axis.name for axis in axes]
