"""Recognising a formula. The pattern is the function that builds it, so its meaning stays written once."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from inspect import signature

import numpy as np

from ngcore.ir.axes import TensorType
from ngcore.ir.graph import PLACEHOLDER, Value, placeholder, static_value
from ngcore.support.dtypes import FLOAT32

Formula = Callable[..., Value]
_Bindings = dict[Value, Value]


def scalar(value: Value) -> float | None:
    """The number that `value` always is, if it is one."""
    if not value.is_static or any(size != 1 for size in value.shape) or value.dtype.kind in "cO":
        return None
    return float(static_value(value).reshape(()))


@cache
def pattern(formula: Formula) -> tuple[list[Value], Value]:
    """The formula's parameters and its result."""
    parameters = [placeholder(TensorType(FLOAT32, ())) for _ in signature(formula).parameters]
    return parameters, formula(*parameters)


def matches(value: Value, formula: Formula) -> Iterator[list[Value]]:
    """Each list of operands from which `formula` builds `value`, whose shape is that of the first."""
    parameters, result = pattern(formula)
    for bound in _unify(result, value, {}):
        if bound[parameters[0]].shape == value.shape:
            yield [bound[parameter] for parameter in parameters]


def _unify(wanted: Value, found: Value, bound: _Bindings) -> Iterator[_Bindings]:
    if wanted.node.primitive is PLACEHOLDER:
        if bound.get(wanted, found) is found:
            yield {**bound, wanted: found}
    elif wanted.is_static:
        with np.errstate(over="ignore"):
            if (number := scalar(found)) is not None and np.float32(number) == scalar(wanted):
                yield bound
    elif wanted.node.primitive is found.node.primitive:
        operands = found.node.inputs
        for order in (operands, operands[::-1])[: 1 + found.node.primitive.commutative]:
            partial = [bound]
            for pair in zip(wanted.node.inputs, order, strict=True):
                partial = [longer for each in partial for longer in _unify(*pair, each)]
            yield from partial
