"""A model's own checks on its values.

A check is a node that gives true or raises. Graphs are pure, so it runs only if a result waits for it, which `after`
arranges. One that lengths or weights settle is gone by the time a plan is made.
"""

from __future__ import annotations

import numpy as np

from ngcore.ir.axes import TensorType
from ngcore.ir.graph import Primitive, Value, constant, static_value
from ngcore.ops import reductions
from ngcore.ops.elementwise import is_inf, is_nan
from ngcore.support.dtypes import BOOL, Array
from ngcore.support.errors import Error, ShapeError
from ngcore.support.strings import to_str

_SHOWN_ELEMENTS = 8


def _spelled(array: Array) -> str:
    elements = " ".join(map(to_str, array.flat[:_SHOWN_ELEMENTS])) + " ..." * (array.size > _SHOWN_ELEMENTS)
    return f"[{elements}]" if array.ndim else elements


def _check(condition: Array, *shown: Array, complaint: str) -> Array:
    if not condition:
        raise Error(complaint.format(*map(_spelled, shown)))
    return condition


def _check_now(condition: Value, *shown: Value, complaint: str) -> Value:
    if not condition.is_static:
        return CHECK.build(condition, *shown, complaint=complaint)
    if not static_value(condition):
        raise ShapeError(complaint.format(*(_spelled(static_value(x)) if x.is_static else x.type for x in shown)))
    return constant(np.True_)


CHECK: Primitive = Primitive("check", lambda *x, complaint: TensorType(BOOL, ()), _check, simplify=_check_now)


def check(condition: Value, complaint: str, *shown: Value) -> Value:
    """True, or an error unless every element of `condition` is. `complaint` has a `{}` for each of the `shown`."""
    if condition.dtype != BOOL:
        raise ShapeError(f"its condition must be a bool, not {condition.dtype}")
    return CHECK(reductions.min(condition) if condition.rank else condition, *shown, complaint=complaint)


def check_finite(x: Value, complaint: str) -> Value:
    return check(~(is_nan(x) | is_inf(x)), complaint)


def verbatim(text: str) -> str:
    """A model's own words, as part of a complaint."""
    return text.replace("{", "{{").replace("}", "}}")


def _after(*operands: Value) -> Value:
    *checks, x = operands
    pending = dict.fromkeys(each for each in checks if not each.is_static)
    return AFTER.build(*pending, x) if pending else x


# The checks come first among its operands, so that they run before whatever they guard can fail in a vaguer way.
AFTER: Primitive = Primitive(
    "after",
    lambda *operands: operands[-1].type,
    lambda *operands: operands[-1],
    simplify=_after,
    derivative=lambda grad, y, *operands: [*[None] * (len(operands) - 1), grad],
)


def after(x: Value, *checks: Value) -> Value:
    """`x`, once the `checks` have passed."""
    return AFTER(*checks, x)


def unchecked(value: Value) -> Value:
    """What `after` made `value` from, if it did."""
    while value.node.primitive is AFTER:
        value = value.node.inputs[-1]
    return value
