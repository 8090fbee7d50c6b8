"""TensorFlow's dropout, where it keeps everything. Left in, it would draw random numbers to no effect."""

from __future__ import annotations

from ngcore import ops
from ngcore.ir.graph import Primitive, Value
from ngcore.ir.matching import matches, scalar
from ngcore.ops.creation import RANDOM_UNIFORM
from ngcore.ops.elementwise import CAST

_NEUTRAL: dict[Primitive, int] = {ops.add: 0, ops.divide: 1, ops.multiply: 1}


def _bare(x: Value) -> Value:
    """`x` before it was scaled by 1 or shifted by 0."""
    while (primitive := x.node.primitive) in _NEUTRAL:
        operand, number = x.node.inputs
        if scalar(number) != _NEUTRAL[primitive] or operand.shape != x.shape:
            break
        x = operand
    return x


def _floored(noise: Value) -> Value:
    return ops.floor(1 + noise)


def _compared(noise: Value) -> Value:
    return noise >= 0


def _keeps_all(mask: Value) -> bool:
    is_cast = mask.node.primitive is CAST
    found = matches(mask.node.inputs[0], _compared) if is_cast else matches(mask, _floored)
    return any(_bare(noise).node.primitive is RANDOM_UNIFORM for (noise,) in found)


def idle_dropout(y: Value) -> Value | None:
    x, mask = y.node.inputs
    return _bare(x) if _keeps_all(mask) and x.shape == y.shape else None
