"""Solving constraints on lengths. Nothing here knows of models.

What is linear in one symbol is solved outright. The rest has floor divisions, and so runs of solutions or none: each
constraint in turn that does not hold is mended by bisection, without breaking those before it.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, groupby, islice

from ngcore.ir.constraints import Constraint, Relation
from ngcore.ir.lengths import Length, Symbol, substituted

Values = dict[Symbol, int]

# Where several lengths will do, these come first.
_USUAL = (224, 227, 299, 256, 28, 32, 64, 96, 112, 128, 160, 192, 300, 320, 384, 416, 512)
_ROUND = (16, 32, 8, 64, 4, 128, 2, 256, 512, 1024)
_SIDES = range(1, 2049)
_LENGTHS = range(1, 2**20)
_SMALL = range(1, 257)
_MOST_OF_A_RUN = 64
# So many clashes mean a wrong rank, and each takes a whole search.
_MOST_GIVEN_UP = 6


def dictated(constraints: Sequence[Constraint], symbols: Sequence[Symbol]) -> dict[Symbol, Length]:
    """The number, or the earlier one of `symbols`, that each must equal. Of two that clash, the first wins."""
    found: dict[Symbol, Length] = {}
    # A length that broadcasts could also be 1, so such a constraint only settles what nothing else does.
    ordered = [each for kind in (Relation.EQUAL, Relation.BROADCASTS) for each in constraints if each.relation is kind]
    while ordered:
        bindings = chain(filter(None, map(_as_number, ordered)), filter(None, (_as_alias(c, symbols) for c in ordered)))
        if not (binding := next(bindings, None)):
            break
        found = {symbol: substituted(length, binding) for symbol, length in found.items()} | binding
        ordered = reduced(ordered, binding)
    return found


def _as_number(constraint: Constraint) -> dict[Symbol, Length] | None:
    if len(constraint.symbols) != 1:
        return None
    (symbol,), gap = constraint.symbols, constraint.left - constraint.right
    if (offset := evaluated(gap, {symbol: 0})) is None or not (slope := (evaluated(gap, {symbol: 1}) or 0) - offset):
        return None
    is_solved = gap == slope * symbol + offset and offset % slope == 0 and -offset // slope > 0
    return {symbol: -offset // slope} if is_solved else None


def _as_alias(constraint: Constraint, symbols: Sequence[Symbol]) -> dict[Symbol, Length] | None:
    if len(constraint.symbols) != 2 or constraint.left == constraint.right:
        return None
    first, second = sorted(constraint.symbols, key=symbols.index)
    is_same = substituted(constraint.left, {second: first}) == substituted(constraint.right, {second: first})
    return {second: first} if is_same else None


def reduced(constraints: Iterable[Constraint], known: Mapping[Symbol, Length]) -> list[Constraint]:
    """Those that are still open, with what is `known` put in."""
    found = (Constraint(substituted(a, known), relation, substituted(b, known)) for a, relation, b in constraints)
    return list(dict.fromkeys(each for each in found if each.symbols and each.left != each.right))


def holds(constraint: Constraint, values: Values) -> bool:
    left, right = evaluated(constraint.left, values), evaluated(constraint.right, values)
    return left is not None and right is not None and not Constraint(left, constraint.relation, right).is_broken


def evaluated(length: Length, values: Values) -> int | None:
    try:
        return found if isinstance(found := substituted(length, values), int) else None
    except ZeroDivisionError:
        return None


def solved(constraints: Iterable[Constraint], start: Values, counts: Collection[Symbol]) -> Values:
    """Values near `start` for which the constraints hold, but for those that clash with earlier ones.

    The symbols that are `counts`, of samples or of steps, change only if the others cannot help.
    """
    values, kept = start, list[Constraint]()
    for count, constraint in enumerate(constraints):
        if count - len(kept) == _MOST_GIVEN_UP:
            break
        kept.append(constraint)
        if not holds(constraint, values):
            changes = (values | change for change in _changes(constraint, values, counts))
            if mended := next((each for each in changes if all(holds(c, each) for c in reversed(kept))), None):
                values = mended
            else:
                kept.pop()
    return values


def _changes(constraint: Constraint, values: Values, counts: Collection[Symbol]) -> Iterator[Values]:
    """The likeliest first: a square image, then a nearly square one, and then one length at a time."""
    involved = [symbol for symbol in values if symbol in constraint.symbols]
    sizes = [symbol for symbol in involved if symbol not in counts]

    def gap(change: Values) -> int:
        return evaluated(constraint.left - constraint.right, values | change) or 0

    def alike(symbols: Sequence[Symbol]) -> Iterator[Values]:
        roots = _roots(lambda n: gap(dict.fromkeys(symbols, n)), _SIDES if len(symbols) > 1 else _LENGTHS)
        if len(symbols) > 1:
            lengths = chain(_USUAL, roots, _SMALL)
        elif constraint.relation is Relation.AT_LEAST:
            lengths = chain(_ROUND, roots)
        else:
            lengths = chain(roots, (values[symbols[0]] + more for more in _SIDES), _SMALL)
        return (dict.fromkeys(symbols, length) for length in lengths)

    if len(sizes) > 1:
        yield from alike(sizes)
        height, width = sizes[-2:]
        yield from ({height: h, width: w} for h, w in _oblongs(lambda h, w: gap({height: h, width: w})))
    for symbol in sorted(involved, key=counts.__contains__):
        yield from alike([symbol])


def _roots(function: Callable[[int], int], lengths: range) -> list[int]:
    """Of a function that rises or falls through 0. Strides give a run of them, and people choose a round one."""
    if not (sign := function(lengths[-1])) or sign * function(lengths[0]) > 0:
        return []
    first, end = (find(lengths, 0, key=lambda n: sign * function(n)) for find in (bisect_left, bisect_right))
    return sorted(lengths[first:end][:_MOST_OF_A_RUN], key=_roundness, reverse=True)


def _roundness(length: int) -> int:
    return length & -length


def _oblongs(gap: Callable[[int, int], int]) -> Iterator[tuple[int, int]]:
    """The height shrinks from a square's, a row of features at a time, and each time the width is solved for."""
    sign = 1 if gap(_SIDES[-1], _SIDES[-1]) >= gap(1, 1) else -1
    side = bisect_left(_SIDES, 0, key=lambda n: sign * gap(n, n))
    for _, run in islice(groupby(range(side, 0, -1), key=lambda height: gap(height, side)), _MOST_OF_A_RUN):
        height = max(run, key=_roundness)
        yield from ((height, width) for width in _roots(partial(gap, height), _SIDES)[:1])
