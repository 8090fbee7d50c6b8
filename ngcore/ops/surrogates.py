"""Values that are handed on as they are, but differentiated as something else.

Each is a composite that expands to its first operand, so no backend and no exported file ever sees it.
"""

from __future__ import annotations

from ngcore.dtypes import is_float
from ngcore.graph import Value
from ngcore.primitive import composite_with


@composite_with(lambda grad, y, x: [])
def _stop_gradient(x: Value) -> Value:
    return x


@composite_with("the model forbids it")
def _forbid_gradient(x: Value) -> Value:
    return x


@composite_with(lambda grad, y, x, surrogate: [None, grad])
def _with_derivative_of(x: Value, surrogate: Value) -> Value:
    return x


def _is_discrete(x: Value) -> bool:
    """Such a value has no derivative anyway, and may be a shape, whose known elements a node would hide."""
    return x.dtype.kind in "biuO"


def stop_gradient(x: Value) -> Value:
    """`x`, which a derivative takes for a constant."""
    return x if _is_discrete(x) else _stop_gradient(x)


def forbid_gradient(x: Value) -> Value:
    """`x`, through which a derivative is an error."""
    return x if _is_discrete(x) else _forbid_gradient(x)


def with_derivative_of(x: Value, surrogate: Value) -> Value:
    """`x`, differentiated as if it were `surrogate`, which has the same type."""
    return _with_derivative_of(x, surrogate) if is_float(x.dtype) else x
