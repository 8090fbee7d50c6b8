"""What type rules ask of lengths that are still free.

A rule that cannot decide lets the node be built, and runs again when a plan knows the lengths. Whoever wants to
find lengths that a model accepts builds it on `Unsolved` symbols, and each of those keeps what was asked of it.
While a plan is made for a sample of lengths, the sample decides, and what was asked is assumed.
"""

from __future__ import annotations

from contextlib import suppress
from enum import Enum
from typing import NamedTuple

from ngcore.ir.assumptions import NotGeneral, are_equal, are_sampled, at_least, estimate, sample_of
from ngcore.ir.lengths import (
    Expression,
    Length,
    Symbol,
    greatest,
    is_nonnegative,
    least,
    stretched,
    substituted,
    symbols_in,
)

# At this size, what windows and crops take off an input no longer decides a length's sign.
_LARGE = 2**16


class Relation(Enum):
    EQUAL = "=="
    # Equal, or one of the two is 1.
    BROADCASTS = "~"
    AT_LEAST = ">="


class Constraint(NamedTuple):
    left: Length
    relation: Relation
    right: Length

    @property
    def symbols(self) -> frozenset[Symbol]:
        return symbols_in(self.left) | symbols_in(self.right)

    @property
    def is_broken(self) -> bool:
        """Whether it is known to fail."""
        left, relation, right = self
        if relation is Relation.BROADCASTS:
            return isinstance(left, int) and isinstance(right, int) and left != right and 1 not in (left, right)
        if isinstance(left, int) != isinstance(right, int):
            return False
        gap = left - right
        return isinstance(gap, int) and (gap < 0 if relation is Relation.AT_LEAST else gap != 0)

    def assume(self) -> None:
        left, relation, right = self
        if relation is Relation.BROADCASTS and estimate(left) != estimate(right):
            left, right = left if estimate(left) == 1 else right, 1
        if not (at_least if relation is Relation.AT_LEAST else are_equal)(left, right):
            raise NotGeneral


class Unsolved(Symbol):
    """A length to be found. Nobody looks for lengths at which a tensor is empty."""

    __slots__ = ("constraints",)

    def __init__(self, name: str, constraints: dict[Constraint, None]) -> None:
        """`constraints` gathers them in the order in which they are met, and several symbols may share it."""
        super().__init__(name)
        self.constraints = constraints


def is_sought(length: Length) -> bool:
    return isinstance(length, Expression) and all(isinstance(symbol, Unsolved) for symbol in symbols_in(length))


def not_below_zero(length: Length) -> bool:
    """Whether it is sure to be 0 or more. One that is sought is taken to be, if it is for large inputs."""
    if sample_of(length) is not None:
        return at_least(length, 0)
    if is_nonnegative(length):
        return True
    with suppress(ZeroDivisionError):
        return is_sought(length) and is_nonnegative(substituted(length, dict.fromkeys(symbols_in(length), _LARGE)))
    return False


def _admits(constraint: Constraint) -> bool:
    if constraint.is_broken:
        return False
    if are_sampled([constraint.left, constraint.right]):
        constraint.assume()
    for symbol in constraint.symbols:
        if isinstance(symbol, Unsolved):
            symbol.constraints[constraint] = None
    return True


def conflict(a: Length, b: Length) -> bool:
    """Whether two lengths that must be equal are known not to be."""
    return a != b and not _admits(Constraint(a, Relation.EQUAL, b))


def may_broadcast(a: Length, b: Length) -> bool:
    return a == b or a == 1 or b == 1 or _admits(Constraint(a, Relation.BROADCASTS, b))


def smaller(a: Length, b: Length) -> Length:
    return (b if at_least(a, b) else a) if are_sampled([a, b]) else least(a, b)


def larger(a: Length, b: Length) -> Length:
    return (a if at_least(a, b) else b) if are_sampled([a, b]) else greatest(a, b)


def broadcast_length(a: Length, b: Length) -> Length:
    if a == b or isinstance(a, int) or isinstance(b, int) or not are_sampled([a, b]):
        return stretched(a, b)
    Constraint(a, Relation.BROADCASTS, b).assume()
    return b if estimate(a) == 1 != estimate(b) else a


def falls_short(length: Length, least: Length) -> bool:
    """Whether a length that must be `least` or more is known not to be."""
    if isinstance(length, int) and isinstance(least, int):
        return length < least
    return not _admits(Constraint(length, Relation.AT_LEAST, least))
