"""Lengths as expressions: `P + 1`, `2 * T`, `(H + 1) // 2`.

An expression is a sum of products with integer factors, kept in one normal form and interned. So two lengths that
are the same object are equal on every run, and comparing or hashing one costs nothing. Two that are not may still
turn out equal. Whatever simplifies to a number is a plain `int`.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import lru_cache, partial, reduce
from operator import add, floordiv, mul
from typing import Any, TypeAlias, TypeVar
from weakref import WeakValueDictionary

from ngcore.support.errors import printable

# A file can square a sum forty times. Beyond these, a result is a new symbol.
_MOST_PARTS = 200
_LARGEST_FACTOR = 2**63
# How many functions `is_nonnegative` replaces by their bounds, one after another.
_PROOF_STEPS = 3
# Every layer of a network does the same arithmetic on its lengths.
_REMEMBERED = 2048

_Result = TypeVar("_Result")


class Expression:
    """A length that only a run settles. Arithmetic with integers and other lengths follows Python's."""

    __slots__ = ("__weakref__",)

    def __add__(self, other: Length) -> Length:
        return self if other == 0 else _added(self, other)

    def __mul__(self, other: Length) -> Length:
        return self if other == 1 else _multiplied(self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Length:
        return self * -1

    def __sub__(self, other: Length) -> Length:
        return self + -other

    def __rsub__(self, other: Length) -> Length:
        return other + -self

    def __floordiv__(self, other: Length) -> Length:
        return _floor_divide(self, other)

    def __rfloordiv__(self, other: Length) -> Length:
        return _floor_divide(other, self)

    def __mod__(self, other: Length) -> Length:
        return self - self // other * other

    def __rmod__(self, other: Length) -> Length:
        return other - other // self * self


Length: TypeAlias = int | Expression
# Symbols and functions, each as often as its power, in a fixed order. The empty product is 1.
_Product: TypeAlias = tuple[Expression, ...]
_Term: TypeAlias = tuple[_Product, int]


class Symbol(Expression):
    """A free length of an input, or one that depends on data. Each is itself alone; the name is for people."""

    __slots__ = ("name",)

    def __init__(self, name: str = "?") -> None:
        self.name = name

    def __repr__(self) -> str:
        return printable(self.name)


class SignedSymbol(Symbol):
    """An integer that was not read off an axis. Unlike a length, it may turn out to be -1."""

    __slots__ = ()


class _Compound(Expression):
    __slots__ = ("size", "symbols")

    def __init__(self, parts: Iterable[Length]) -> None:
        parts = list(parts)
        self.size: int = 1 + sum(part.size if isinstance(part, _Compound) else 1 for part in parts)
        self.symbols = frozenset[Symbol]().union(*map(symbols_in, parts))


class _Sum(_Compound):
    __slots__ = ("terms",)

    def __init__(self, terms: Iterable[_Term]) -> None:
        self.terms = tuple(terms)
        super().__init__(factor for product, _ in self.terms for factor in product)

    def __reduce__(self) -> tuple[Any, ...]:
        return _evaluated, (self.terms,)

    def __repr__(self) -> str:
        def text(product: _Product, count: int) -> str:
            is_alone = len(product) == 1 and (count == 1 or (count == -1 and any(p and n > 0 for p, n in self.terms)))
            factors = sorted(repr(each) if is_alone else _bracketed(each) for each in product)
            return " * ".join([str(abs(count))] * (abs(count) != 1 or not product) + factors)

        ordered = sorted((not product, count < 0, -len(product), text(product, count)) for product, count in self.terms)
        whole = "".join(f" {'-' if is_negative else '+'} {term}" for _, is_negative, _, term in ordered)
        return "-" * ordered[0][1] + whole[3:]


class _Function(_Compound):
    """A floor division, a `least`, a `greatest` or a `stretched` that does not simplify."""

    __slots__ = ("function", "operands")

    def __init__(self, function: Callable[[Any, Any], Length], operands: Iterable[Length]) -> None:
        self.function, self.operands = function, tuple(operands)
        super().__init__(self.operands)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce, (self.function, self.operands)

    def __repr__(self) -> str:
        if self.function is floordiv:
            return " // ".join(map(_bracketed, self.operands))
        name = "min" if self.function is least else "max" if self.function is greatest else "broadcast"
        return f"{name}({', '.join(map(str, sorted(self.operands, key=lambda x: (isinstance(x, int), str(x)))))})"


def _bracketed(length: Length) -> str:
    return f"({length})" if isinstance(length, _Sum) or _operands(length, floordiv) else str(length)


def symbols_in(length: Length) -> frozenset[Symbol]:
    if isinstance(length, _Compound):
        return length.symbols
    return frozenset([length] if isinstance(length, Symbol) else [])


def substituted(length: Length, values: Mapping[Symbol, Length]) -> Length:
    """`length` with these in the place of some symbols. It is an integer once all are."""
    if isinstance(length, Symbol):
        return values.get(length, length)
    if isinstance(length, _Function):
        return reduce(length.function, (substituted(operand, values) for operand in length.operands))
    if isinstance(length, _Sum):
        return _evaluated(([substituted(x, values) for x in product], count) for product, count in length.terms)
    return length


def interpreted(
    length: Expression, part: Callable[[Length], _Result], apply: Callable[[Any, _Result, _Result], _Result]
) -> _Result:
    """A sum or a function, built by `apply(function, a, b)` from what `part` makes of the lengths inside it."""
    if isinstance(length, _Function):
        return reduce(partial(apply, length.function), map(part, length.operands))
    assert isinstance(length, _Sum)
    factors: list[tuple[Length, ...]] = [
        each if each and count == 1 else (count, *each) for each, count in length.terms
    ]
    return reduce(partial(apply, add), (reduce(partial(apply, mul), map(part, each)) for each in factors))


def magnitude(length: Length) -> int:
    """A bound on its size while each symbol is 1."""
    if isinstance(length, _Function):
        return max(map(magnitude, length.operands))
    if isinstance(length, _Sum):
        return sum(abs(count) * math.prod(map(magnitude, product)) for product, count in length.terms)
    return abs(length) if isinstance(length, int) else 1


def least(a: Length, b: Length) -> Length:
    if isinstance(a, int) and isinstance(b, int):
        return min(a, b)
    return a if is_nonnegative(b - a) else b if is_nonnegative(a - b) else _unordered(least, a, b)


def greatest(a: Length, b: Length) -> Length:
    if isinstance(a, int) and isinstance(b, int):
        return max(a, b)
    return a if is_nonnegative(a - b) else b if is_nonnegative(b - a) else _unordered(greatest, a, b)


def stretched(a: Length, b: Length) -> Length:
    """What two lengths broadcast to. Either of two symbols may turn out to be 1, so it can be said to equal neither."""
    if a == 1 or b == 1:
        return b if a == 1 else a
    return a if a == b or isinstance(a, int) else b if isinstance(b, int) else _unordered(stretched, a, b)


def is_nonnegative(length: Length, steps: int = _PROOF_STEPS) -> bool:
    """Whether it is sure to be 0 or more, whatever the symbols are."""
    if isinstance(length, int):
        return length >= 0
    terms = _terms(length)
    if all(count > 0 and all(map(_has_no_sign, product)) for product, count in terms):
        return True
    functions = [(p[0], count) for p, count in terms if len(p) == 1 and isinstance(p[0], _Function)][:steps]
    bounds = (bound for function, count in functions for bound in _lower_bounds(length, function, count))
    return any(is_nonnegative(bound, steps - 1) for bound in bounds)


def _has_no_sign(factor: Expression) -> bool:
    if not isinstance(factor, _Function):
        return not isinstance(factor, SignedSymbol)
    signs = (is_nonnegative(operand, steps=0) for operand in factor.operands)
    return factor.function is stretched or (any(signs) if factor.function is greatest else all(signs))


def _lower_bounds(length: Length, term: _Function, count: int) -> Iterator[Length]:
    """Lengths without `count * term`, of which any that is not negative shows that `length` is not."""
    rest = length - count * term
    if term.function is floordiv and isinstance(divisor := term.operands[1], int) and divisor > 0:
        # An integer above -1 is at least 0.
        yield divisor * rest + count * (term.operands[0] - (divisor - 1) * (count > 0)) + divisor - 1
    elif term.function is (greatest if count > 0 else least):
        yield from (rest + count * operand for operand in term.operands)


_interned: WeakValueDictionary[Hashable, Expression] = WeakValueDictionary()


def _terms(length: Length) -> tuple[_Term, ...]:
    if isinstance(length, Expression):
        return length.terms if isinstance(length, _Sum) else (((length,), 1),)
    return (((), length.__index__()),)


@lru_cache(_REMEMBERED, typed=True)
def _added(a: Expression, b: Length) -> Length:
    return _sum([*_terms(a), *_terms(b)])


@lru_cache(_REMEMBERED, typed=True)
def _multiplied(a: Expression, b: Length) -> Length:
    return _sum((_product(*p, *q), m * n) for p, m in _terms(a) for q, n in _terms(b))


def _product(*factors: Expression) -> _Product:
    return tuple(sorted(factors, key=id))


def _evaluated(terms: Iterable[tuple[Iterable[Length], int]]) -> Length:
    return sum(count * math.prod(factors) for factors, count in terms)


def _sum(terms: Iterable[_Term]) -> Length:
    counts: dict[_Product, int] = {}
    for product, count in terms:
        counts[product] = counts.get(product, 0) + count
    kept = [term for term in counts.items() if term[1]]
    match kept:
        case [] | [((), _)]:
            return counts.get((), 0)
        case [((alone,), 1)]:
            return alone
    if any(abs(count) > _LARGEST_FACTOR for _, count in kept):
        return SignedSymbol()
    return _interned.get(key := frozenset(kept)) or _intern(key, _Sum(kept))


def _intern(key: Hashable, new: _Compound) -> Expression:
    return _interned.setdefault(key, new) if new.size <= _MOST_PARTS else SignedSymbol()


def _operands(length: Length, function: object) -> tuple[Length, ...]:
    return length.operands if isinstance(length, _Function) and length.function is function else ()


def _unordered(function: Callable[[Length, Length], Length], a: Length, b: Length) -> Length:
    operands = frozenset([*(_operands(a, function) or [a]), *(_operands(b, function) or [b])])
    return _intern((function, operands), _Function(function, operands))


@lru_cache(_REMEMBERED, typed=True)
def _floor_divide(top: Length, bottom: Length) -> Length:
    if not isinstance(bottom, int):
        quotient = exact_quotient(top, bottom)
        return _intern((top, bottom), _Function(floordiv, [top, bottom])) if quotient is None else quotient
    if isinstance(top, int) or bottom == 1:
        return top if bottom == 1 else top // bottom
    if bottom < 0:
        return -top // -bottom
    terms = _terms(top)
    if all(count < 0 for product, count in terms if product):
        return -((bottom - 1 - top) // bottom)
    whole = _sum((product, count // bottom) for product, count in terms)
    rest = {product: count % bottom for product, count in terms if count % bottom}
    shared = math.gcd(bottom, *(count for product, count in rest.items() if product))
    top, bottom = _sum((product, count // shared) for product, count in rest.items()), bottom // shared
    if isinstance(top, int):
        return whole
    for product, count in _terms(top):
        # Five halvings are one division by 32.
        inner = _operands(product[0], floordiv) if len(product) == count == 1 else ()
        if inner and isinstance(inner[1], int):
            return whole + (inner[0] + (top - product[0]) * inner[1]) // (inner[1] * bottom)
    return whole + _intern((top, bottom), _Function(floordiv, [top, bottom]))


@lru_cache(_REMEMBERED, typed=True)
def exact_quotient(top: Length, bottom: Length) -> Length | None:
    """The length that gives `top` when multiplied by `bottom`, if there is one. This is long division."""

    def leading(length: Length) -> _Term:
        return max(_terms(length), key=lambda term: (len(term[0]), [*map(id, term[0])]))

    divisor, size = leading(bottom)
    quotient: Length = 0
    for _ in range(_MOST_PARTS if size else 0):
        if top == 0:
            return quotient
        product, count = leading(top)
        if count % size or Counter(divisor) - Counter(product):
            break
        step = count // size * math.prod((Counter(product) - Counter(divisor)).elements())
        quotient, top = quotient + step, top - step * bottom
    return None
