"""What element-wise primitives give for lengths. Each function returns None where that cannot be told."""

from __future__ import annotations

from ngcore.ir.assumptions import are_sampled, at_least
from ngcore.ir.constraints import is_sought, not_below_zero
from ngcore.ir.lengths import Length, exact_quotient, is_nonnegative


def unchanged(a: Length) -> Length:
    return a


def _unless_undefined(result: Length | None, divisor: Length) -> Length | None:
    """A node whose result is a number, or is known to a plan, is dropped, and with it the error for a divisor of 0."""
    is_zero = equal(divisor, 0)
    return None if is_zero or (is_zero is None and isinstance(result, int)) else result


def floor_divide(a: Length, b: Length) -> Length | None:
    return None if b == 0 else _unless_undefined(a // b, b)


def mod(a: Length, b: Length) -> Length | None:
    return None if b == 0 else _unless_undefined(a % b, b)


def truncating_divide(a: Length, b: Length) -> Length | None:
    return floor_divide(a, b) if not_below_zero(a) and not_below_zero(b) else _unless_undefined(exact_quotient(a, b), b)


def truncating_mod(a: Length, b: Length) -> Length | None:
    return mod(a, b) if not_below_zero(a) and not_below_zero(b) else None


def less_equal(a: Length, b: Length) -> bool | None:
    if are_sampled([a, b]):
        return at_least(b, a)
    return True if is_nonnegative(b - a) else False if is_nonnegative(a - b - 1) else None


def less(a: Length, b: Length) -> bool | None:
    return less_equal(a + 1, b)


def greater_equal(a: Length, b: Length) -> bool | None:
    return less_equal(b, a)


def greater(a: Length, b: Length) -> bool | None:
    return less(b, a)


def equal(a: Length, b: Length) -> bool | None:
    if less(a, b) or less(b, a) or (b == 0 and is_sought(a)):
        return False
    return True if a == b or are_sampled([a, b]) else None


def not_equal(a: Length, b: Length) -> bool | None:
    return None if (is_equal := equal(a, b)) is None else not is_equal
