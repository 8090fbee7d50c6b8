"""Telling from a graph alone that a value lies from 0 to 1, as probabilities do and useful logits cannot."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

from ngcore import ops
from ngcore.ir.graph import Value, static_value
from ngcore.ops.activations import LOG_SOFTMAX, SOFTMAX
from ngcore.ops.checks import AFTER
from ngcore.ops.elementwise import CAST
from ngcore.ops.pooling import AVERAGE_POOL
from ngcore.ops.shapes import CONCATENATE, TRANSPOSE
from ngcore.ops.slicing import SLICE
from ngcore.support.dtypes import is_float
from ngcore.support.traversal import post_order

# The weights of an average add up to 1 only nearly.
_ROUNDED_ONE = 1.001
# From the ceilings of operands that are not negative, to the result's.
_CEILINGS: dict[object, Callable[[Sequence[float]], float]] = {
    ops.add: sum,
    ops.multiply: math.prod,
    ops.minimum: min,
    **dict.fromkeys([ops.maximum, ops.max, ops.mean, ops.mean_or_zero, AVERAGE_POOL], max),
    **dict.fromkeys([AFTER, CAST, CONCATENATE, SLICE, TRANSPOSE], max),
}


def is_within_0_and_1(x: Value) -> bool:
    ceilings: dict[Value, float | None] = {}
    for value in post_order([x], _bounding_operands):
        ceilings[value] = _ceiling(value, ceilings)
    return (ceiling := ceilings[x]) is not None and ceiling <= _ROUNDED_ONE


def _bounding_operands(x: Value) -> Sequence[Value]:
    primitive, operands = x.node.primitive, x.node.inputs
    if x.is_static or not is_float(x.dtype):
        return ()
    if primitive.reshapes or primitive in (SLICE, ops.divide):
        return operands[:1]
    return operands[-1:] if primitive is AFTER else operands if primitive in _CEILINGS else ()


def _ceiling(x: Value, known: Mapping[Value, float | None]) -> float | None:
    """The most that `x` can be. None if it may be negative."""
    primitive, operands = x.node.primitive, x.node.inputs
    if x.is_static:
        return float(array.max()) if (array := static_value(x)).size and array.min() >= 0 else None
    if primitive in (SOFTMAX, ops.sigmoid):
        return 1
    if primitive is ops.exp:
        return 1 if operands[0].node.primitive is LOG_SOFTMAX else math.inf
    bounding = _bounding_operands(x)
    ceilings = [ceiling for operand in bounding if (ceiling := known[operand]) is not None]
    if not ceilings or len(ceilings) < len(bounding):
        return None
    if primitive is ops.divide:
        return _quotient_ceiling(operands[0], operands[1], ceilings[0])
    return ceilings[0] if primitive.reshapes else _CEILINGS[primitive](ceilings)


def _quotient_ceiling(dividend: Value, divisor: Value, ceiling: float) -> float | None:
    if divisor.is_static:
        return ceiling / float(array.min()) if (array := static_value(divisor)).size and array.min() > 0 else None
    while divisor.node.primitive.reshapes:
        divisor = divisor.node.inputs[0]
    return 1 if divisor.node.primitive is ops.sum and divisor.node.inputs[0] is dividend else None
