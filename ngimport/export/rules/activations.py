"""Activations, which the graph holds as formulas and ONNX as single operators."""

from __future__ import annotations

from typing import Any, NamedTuple

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ir.matching import Formula, matches, pattern, scalar
from ngcore.support.dtypes import FLOAT32
from ngimport.export.selection.sites import Rules, Site

rule = Rules()


class Activation(NamedTuple):
    operator: str
    formula: Formula
    # The attributes that the formula's operands after the first stand for.
    parameters: tuple[str, ...] = ()
    since: int = 1
    settings: tuple[tuple[str, Any], ...] = ()


# Where one formula is part of another, the longer comes first.
_ACTIVATIONS = [
    Activation("Selu", lambda x, alpha, gamma: ops.selu(x, alpha, gamma), ("alpha", "gamma")),
    Activation("Elu", lambda x, alpha: ops.elu(x, alpha), ("alpha",)),
    Activation("LeakyRelu", ops.leaky_relu, ("alpha",)),
    Activation("ThresholdedRelu", ops.thresholded_relu, ("alpha",)),
    Activation("HardSigmoid", ops.hard_sigmoid, ("alpha", "beta")),
    Activation("Gelu", lambda x: ops.gelu(x), since=20),
    Activation("Gelu", lambda x: ops.gelu(x, True), since=20, settings=(("approximate", "tanh"),)),
    Activation("Softplus", ops.softplus),
    Activation("Softsign", ops.softsign),
    Activation("Relu", ops.relu),
    Activation("Sigmoid", lambda x: ops.sigmoid(x)),
    Activation("Tanh", lambda x: ops.tanh(x)),
]


def recognise(y: Value, opset: int) -> tuple[str, Value, dict[str, Any]] | None:
    """The operator, its operand and its attributes, if `y` is an activation's result."""
    for activation in _ACTIVATIONS:
        for x, *parameters in matches(y, activation.formula) if opset >= activation.since else ():
            if None not in (numbers := list(map(scalar, parameters))):
                attributes = dict(zip(activation.parameters, numbers, strict=True))
                return activation.operator, x, attributes | dict(activation.settings)
    return None


@rule(*{pattern(each.formula)[1].node.primitive for each in _ACTIVATIONS})
def activation(site: Site, *operands: Value) -> Value | None:
    found = recognise(site.value, site.opset)
    return site.emit(found[0], found[1], **found[2]) if found and site.can_run(found[0]) else None


@rule(pattern(ops.leaky_relu)[1].node.primitive)
def parametric_relu(site: Site, *operands: Value) -> Value | None:
    found = next(matches(site.value, ops.leaky_relu), None)
    return site.emit("PRelu", *found) if found and site.can_run("PRelu") else None


def _clip(x: Value, low: Value, high: Value) -> Value:
    return ops.minimum(ops.maximum(x, low), high)


@rule(ops.minimum)
def clip(site: Site, *operands: Value) -> Value | None:
    for x, *bounds in matches(site.value, _clip) if site.opset >= 12 or site.type.dtype == FLOAT32 else ():
        low, high = map(scalar, bounds)
        if low is not None and high is not None and low <= high and site.can_run("Clip"):
            return site.emit("Clip", x, *(ops.reshape(bound, []) for bound in bounds))
    return None
