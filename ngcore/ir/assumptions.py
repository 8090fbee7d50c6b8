"""Deciding questions about free lengths by a sample of them, and remembering what each answer needs.

A plan is made on the lengths of its first inputs. Wherever those decide something, the answer is kept as a bound on an
expression. The plan then serves all other lengths within the same bounds.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import cast

from ngcore.ir.lengths import Expression, Length, Symbol, substituted, symbols_in

# Leaves the kernels room to turn any length into bytes within 64 bits.
LENGTH_LIMIT = 2**48


class NotGeneral(Exception):
    """The sample breaks a rule, or needs a plan of its own. Planning on plain integers tells which."""


class Assumptions:
    def __init__(self, sample: Mapping[Symbol, int]) -> None:
        self.free = list(sample)
        # Short names for long expressions, each after those that it uses.
        self.definitions: dict[Symbol, Length] = {}
        # Both ends are included.
        self.bounds: dict[Expression, tuple[int, int]] = {}
        self._symbols = dict(sample)
        self._samples: dict[Expression, int | None] = {}

    def sample(self, length: Expression) -> int | None:
        """None for a length that depends on data."""
        if length not in self._samples:
            try:
                is_known = symbols_in(length) <= self._symbols.keys()
                self._samples[length] = cast(int, substituted(length, self._symbols)) if is_known else None
            except ZeroDivisionError:
                raise NotGeneral from None
        return self._samples[length]

    def bound(self, length: Expression, low: int = -LENGTH_LIMIT, high: int = LENGTH_LIMIT) -> None:
        known_low, known_high = self.bounds.get(length, (-LENGTH_LIMIT, LENGTH_LIMIT))
        self.bounds[length] = max(low, known_low), min(high, known_high)

    def define(self, length: Length) -> Symbol:
        self.definitions[symbol := Symbol()] = length
        self._symbols[symbol] = estimate(length)
        return symbol


# Ambient, since type rules and kernels ask, however deep inside planning they are called.
_current: ContextVar[Assumptions | None] = ContextVar("assumptions", default=None)
current_assumptions = _current.get


@contextmanager
def assuming(assumptions: Assumptions | None) -> Iterator[None]:
    token = _current.set(assumptions)
    try:
        yield
    finally:
        _current.reset(token)


def sample_of(length: Length) -> int | None:
    """None unless it is an integer, or follows from the inputs' lengths while those are assumed."""
    if not isinstance(length, Expression):
        return length
    return None if (assumptions := _current.get()) is None else assumptions.sample(length)


def are_sampled(lengths: Iterable[object]) -> bool:
    return all(isinstance(n, int) or (isinstance(n, Expression) and sample_of(n) is not None) for n in lengths)


def estimate(length: Length) -> int:
    """Its sample, with nothing assumed. So it may steer only choices between ways that give the same result."""
    if (sample := sample_of(length)) is None:
        # Arithmetic on lengths that have samples has grown too long to be followed.
        raise NotGeneral
    return sample


def _assume(length: Length, low: int = -LENGTH_LIMIT, high: int = LENGTH_LIMIT) -> None:
    if isinstance(length, Expression) and (assumptions := _current.get()):
        assumptions.bound(length, low, high)


def at_least(a: Length, b: Length) -> bool:
    """Whether a >= b, which is then assumed to stay as it is."""
    if isinstance(a, int) and isinstance(b, int):
        return a >= b
    if isinstance(b, Expression):
        return at_least(a - b, 0) if isinstance(a, Expression) else not at_least(b, a + 1)
    holds = estimate(a) >= b
    _assume(a, low=b) if holds else _assume(a, high=b - 1)
    return holds


def are_equal(a: Length, b: Length) -> bool:
    """Likewise."""
    return a == b or (at_least(gap := a - b, 0) and not at_least(gap, 1))


def pinned(length: Length) -> int:
    """Its sample, for whatever needs an integer. Any other length then needs another plan."""
    _assume(length, sample := estimate(length), sample)
    return sample


def roughly(length: Length, longest: int) -> int:
    """An integer as it is. A free length is assumed to stay within its power of two, and gives the middle of that."""
    if not isinstance(length, Expression):
        return length
    if at_least(length, longest):
        return longest
    low = 1 << estimate(length).bit_length() >> 1
    _assume(length, low, max(2 * low - 1, 0))
    return 3 * low // 2


def abbreviated(length: Length) -> Length:
    """A symbol for it, so that expressions which are built up from it stay short."""
    assumptions = _current.get()
    return assumptions.define(length) if assumptions and isinstance(length, Expression) else length
