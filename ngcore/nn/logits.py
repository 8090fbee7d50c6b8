"""Finding the logits behind probabilities. A loss that normalised them again would train slowly or not at all."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ir.lengths import Length
from ngcore.nn.probabilities import is_within_0_and_1
from ngcore.ops.activations import SOFTMAX
from ngcore.ops.checks import AFTER
from ngcore.ops.elementwise import CAST
from ngcore.ops.shapes import TRANSPOSE
from ngcore.ops.slicing import SLICE
from ngcore.support.dtypes import is_float
from ngcore.support.errors import Error


def before_softmax(x: Value, axis: int) -> Value:
    """`x`, without a softmax over `axis` that made it."""
    made, moves = _moved_from(x)
    if made.node.primitive is not SOFTMAX:
        return _unless_probabilities(x)
    source, axes = made, sorted(made.node.attributes["axes"])
    for moved in moves:
        if moved.node.primitive is SLICE:
            raise _not_logits(made, "a slice of a softmax")
        if moved.node.primitive is TRANSPOSE:
            axes = sorted(map(moved.node.attributes["order"].index, axes))
        elif moved.shape != source.shape:
            # One axis must hold the same elements, as far apart as they were.
            places = [i for i in range(moved.rank) if _spacing(moved.shape, [i]) == _spacing(source.shape, axes)]
            axes = places[-1:]
        source = moved
    if not axes or _spacing(x.shape, axes) != _spacing(x.shape, [axis]):
        raise _not_logits(made, "a softmax over other axes than the classes")
    return _moved(made.node.inputs[0], moves)


def before_sigmoid(x: Value) -> Value:
    """`x`, without a sigmoid that made it."""
    made, moves = _moved_from(x)
    if made.node.primitive is SOFTMAX:
        raise _not_logits(made, "a softmax")
    return _moved(made.node.inputs[0], moves) if made.node.primitive is ops.sigmoid else _unless_probabilities(x)


def _unless_probabilities(x: Value) -> Value:
    """Those of an ensemble, say, or clipped ones, which have no logits to take."""
    if not x.is_static and is_within_0_and_1(x):
        raise _not_logits(x, "probabilities, which are always from 0 to 1")
    return x


def _spacing(shape: Sequence[Length], axes: Sequence[int]) -> tuple[Length, Length] | None:
    """How many elements these axes hold, and how far apart those are. None unless they are evenly spaced."""
    if not axes or any(shape[i] != 1 for i in range(axes[0], axes[-1]) if i not in axes):
        return None
    return math.prod(shape[axes[0] : axes[-1] + 1]), math.prod(shape[axes[-1] + 1 :])


def _moved_from(x: Value) -> tuple[Value, list[Value]]:
    """The value whose elements `x` has, and the steps from there to `x`."""
    moves = []
    while is_float(x.dtype) and (x.node.primitive.reshapes or x.node.primitive in (AFTER, CAST, SLICE, TRANSPOSE)):
        moves.append(x)
        x = x.node.inputs[_carried(x)]
    return x, moves[::-1]


def _carried(moved: Value) -> int:
    return -1 if moved.node.primitive is AFTER else 0


def _moved(x: Value, moves: Sequence[Value]) -> Value:
    for moved in moves:
        operands = list(moved.node.inputs)
        operands[_carried(moved)] = x
        x = moved.node.primitive(*operands, **moved.node.attributes)
    return x


def _not_logits(given: Value, what: str) -> Error:
    return Error(
        f"this loss takes logits, and was given {what}" + f", from {given.node.origin}" * bool(given.node.origin),
        "Pass the tensor before the softmax or sigmoid, or `ng.log` of the probabilities to `softmax_cross_entropy`.",
        "For an imported model, name that tensor in `as_layer`; `model.tensors` lists all.",
    )
