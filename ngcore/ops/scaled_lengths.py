"""A length times a fraction, as a float between a resize's scale and its rounding.

Floats round, so these are followed only for lengths that are being solved for, where the solution is checked.
"""

from __future__ import annotations

from fractions import Fraction

from ngcore.ir.lengths import Length, exact_quotient
from ngcore.support.records import value_record

# Enough to take float32's 0.7 for seven tenths.
_LARGEST_DENOMINATOR = 10_000


@value_record
class Scaled:
    top: Length
    bottom: int = 1

    @staticmethod
    def of(number: Scaled | Length | float) -> Scaled:
        if isinstance(number, float):
            return Scaled(*Fraction(number).limit_denominator(_LARGEST_DENOMINATOR).as_integer_ratio())
        return number if isinstance(number, Scaled) else Scaled(number)


def _reduced(top: Length, bottom: int) -> Scaled | Length:
    return Scaled(top, bottom) if (whole := exact_quotient(top, bottom)) is None else whole


def add(a: Scaled, b: Scaled) -> Scaled | Length:
    return _reduced(a.top * b.bottom + b.top * a.bottom, a.bottom * b.bottom)


def subtract(a: Scaled, b: Scaled) -> Scaled | Length:
    return add(a, Scaled(-b.top, b.bottom))


def multiply(a: Scaled, b: Scaled) -> Scaled | Length:
    return _reduced(a.top * b.top, a.bottom * b.bottom)


def divide(a: Scaled, b: Scaled) -> Scaled | Length | None:
    return multiply(a, Scaled(b.bottom, b.top)) if isinstance(b.top, int) and b.top else None


def floor(a: Scaled) -> Length:
    return a.top // a.bottom


def ceil(a: Scaled) -> Length:
    return -(-a.top // a.bottom)
