"""Activations and softmax, in the spellings of CNTK's and Keras's Python layers."""

from __future__ import annotations

import operator

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ir.matching import Formula, matches, scalar
from ngcore.ops.elementwise import CAST
from ngcore.support.dtypes import BOOL, Ints, is_float

# Each spelling with its usual form, which has the same parameters. All but the first must be static.
_ACTIVATIONS: list[tuple[Formula, Formula]] = [
    (lambda x, slope: ops.where(x < 0, slope * x, x), ops.leaky_relu),
    (lambda x, slope: ops.relu(x) + slope * ops.relu(-x), lambda x, slope: ops.leaky_relu(x, -slope)),
    (lambda x, alpha: ops.where(x < 0, alpha * ops.elu(x), x), ops.elu),
    (lambda x: ops.where(x < 0, ops.elu(x), x), ops.elu),
]


def activation(y: Value) -> Value | None:
    for spelling, usual in _ACTIVATIONS if is_float(y.dtype) else ():
        for x, *parameters in matches(y, spelling):
            if all(each.is_static for each in parameters):
                return usual(x, *parameters)
    return None


def _is_not_zero(x: Value) -> Value:
    return x != 0


def condition(y: Value) -> Value | None:
    """CNTK's comparisons give numbers, which its selections compare with 0 again."""
    for (number,) in matches(y, _is_not_zero):
        if number.node.primitive is CAST and number.node.inputs[0].dtype == BOOL:
            return number.node.inputs[0]
    return None


def _quotient(shifted: Value, total: Value) -> Value:
    return ops.exp(shifted) / total


def _guarded_quotient(shifted: Value, total: Value) -> Value:
    return ops.exp(shifted) * ops.where(total == 0, 0, 1 / total)


def _guarded_difference(shifted: Value, total: Value, least: Value, floor: Value) -> Value:
    return shifted - ops.where(total < least, floor, ops.log(total))


def softmax(y: Value) -> Value | None:
    """The total is at least 1, so CNTK's guards against a small one never act."""
    for spelling in (_quotient, _guarded_quotient, _guarded_difference):
        for shifted, total, *guard in matches(y, spelling):
            if (axes := _normalised_axes(shifted, total)) is None:
                continue
            if not guard:
                return ops.softmax(shifted.node.inputs[0], axes)
            if (least := scalar(guard[0])) is not None and least <= 1:
                return ops.log_softmax(shifted.node.inputs[0], axes)
    return None


def _normalised_axes(shifted: Value, total: Value) -> Ints | None:
    """The axes, if `shifted` is some x less its maximum over them, and `total` sums its exponential over the same."""
    for x, peak in matches(shifted, operator.sub):
        if (peak.node.primitive, total.node.primitive) != (ops.max, ops.sum) or peak.node.inputs[0] is not x:
            continue
        is_alike = peak.node.attributes == total.node.attributes and peak.node.attributes["keepdims"]
        terms = total.node.inputs[0].node
        if is_alike and terms.primitive is ops.exp and terms.inputs[0] is shifted:
            return tuple(peak.node.attributes["axes"])
    return None
