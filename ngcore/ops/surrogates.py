"""Values that are handed on as they are, but differentiated as something else.

Each is a composite that expands to what it hands on, so no backend and no exported file ever sees it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from ngcore.ir.composites import composite
from ngcore.ir.graph import Cotangent, Value
from ngcore.ops.creation import full_like
from ngcore.ops.tuples import pack, unpack
from ngcore.support.dtypes import is_float


def _stop_gradient(x: Value) -> Value:
    return x


STOP_GRADIENT = composite(_stop_gradient, lambda grad, y, x: [])


def _forbid_gradient(x: Value) -> Value:
    return x


FORBID_GRADIENT = composite(_forbid_gradient, "the model forbids it")


def _with_derivative_of(x: Value, surrogate: Value) -> Value:
    return x


WITH_DERIVATIVE_OF = composite(_with_derivative_of, lambda grad, y, x, surrogate: [None, grad])


def _is_discrete(x: Value) -> bool:
    """Such a value has no derivative anyway, and may be a shape, whose known elements a node would hide."""
    return x.dtype.kind in "biuO"


def stop_gradient(x: Value) -> Value:
    """`x`, treated as a constant by derivatives."""
    return x if _is_discrete(x) else STOP_GRADIENT(x)


def forbid_gradient(x: Value) -> Value:
    """`x`, through which a derivative is an error."""
    return x if _is_discrete(x) else FORBID_GRADIENT(x)


def with_derivative_of(x: Value, surrogate: Value) -> Value:
    """`x`, differentiated as if it were `surrogate`, which has the same type."""
    return WITH_DERIVATIVE_OF(x, surrogate) if is_float(x.dtype) else x


# From the derivatives by some results, the operands that they came from and any other values, to those by the operands.
GradientRule: TypeAlias = Callable[[Sequence[Value], Sequence[Value], Sequence[Value]], Sequence[Value | None]]


def _by_rule(
    grads: Sequence[Cotangent], y: Value, *values: Value, results: int, operands: int, rule: GradientRule
) -> list[Cotangent]:
    given = [grad if isinstance(grad, Value) else _zeros_like(x) for grad, x in zip(grads, values, strict=False)]
    return [*[None] * results, *rule(given, values[results : results + operands], values[results + operands :])]


def _zeros_like(x: Value) -> Value:
    return x if x.dtype.hasobject else full_like(x, 0)


def _with_gradient(*values: Value, results: int, operands: int, rule: GradientRule) -> Value:
    return pack(*values[:results])


WITH_GRADIENT = composite(_with_gradient, _by_rule)


def with_gradient(
    results: Sequence[Value], operands: Sequence[Value], others: Sequence[Value], rule: GradientRule
) -> list[Value]:
    """The `results`, whose derivative goes by `rule` to the `operands`. The rule may read the `others` too."""
    packed = WITH_GRADIENT(*results, *operands, *others, results=len(results), operands=len(operands), rule=rule)
    return [x if _is_discrete(x) else y for x, y in zip(results, unpack(packed), strict=True)]


SURROGATES = (STOP_GRADIENT, FORBID_GRADIENT, WITH_DERIVATIVE_OF, WITH_GRADIENT)
