"""How much a model may ask of the machine. A few bytes of a file can ask for terabytes.

The limits are the process's policy and no model's own, so they hold for every way of opening and running one.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import fields, replace
from numbers import Integral

from ngcore.support.errors import Error, Unsupported, listing
from ngcore.support.records import record

_UNITS = {"": 1, "b": 1} | {
    f"{prefix}{suffix}": base**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_AMOUNT = re.compile(r"(\d[\d_]*(?:\.\d+)?)\s*([a-z]*)")
# Of any one loop, unless a model is loaded or compiled with another limit.
MAX_ITERATIONS = 100_000
_SIZES = ("tensor", "memory")
# The depth that real models reach with any number of bodies, and what each level of the limit allows beyond it.
_USUAL_DEPTH, _WORK_PER_LEVEL = 2, 128


def _machine_memory() -> int:
    """Python cannot ask Windows, which gets more than most machines have."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 2**38


@record
class Limits:
    # The bytes of one tensor or list that is computed, or that a file declares without storing it.
    tensor: int = max(8 * 2**30, _machine_memory() // 4)
    # The bytes of all the computed tensors that one run needs at one time.
    memory: int = _machine_memory()
    # The nodes of a model, the results that they have, and the parts of any one list, split or scan.
    nodes: int = 2_000_000
    # Branches and loops inside each other.
    nesting: int = 64
    # The nodes that calls of a file's functions add.
    inlining: int = 1_000_000
    # Those calls inside each other.
    call_depth: int = 2_000


class LimitExceeded(Unsupported):
    def __init__(self, limit: str, what: str, amount: int) -> None:
        """`what` reads on into the amount, as in "its result needs"."""
        allowed = _shown(limit, getattr(current(), limit))
        super().__init__(
            f"{what} {_shown(limit, amount)}, and the limit {limit!r} is {allowed}",
            f"If you trust the file, raise it: --limit {limit}=AMOUNT, or ngimport.set_limits({limit}=AMOUNT).",
        )


_current = Limits()


def current() -> Limits:
    return _current


def set_limits(**amounts: int | str) -> dict[str, int]:
    """Change some of this process's limits, as in `memory="2GiB"`.

    They are `tensor`, `memory`, `nodes`, `nesting`, `inlining` and `call_depth`.
    Returns all of them as they were before, which `set_limits(**before)` restores.
    """
    global _current
    names = [field.name for field in fields(Limits)]
    if unknown := amounts.keys() - names:
        raise Error(f"there is no limit {min(unknown)!r}; the limits are {listing(names)}")
    before, _current = _current, replace(_current, **{name: _parsed(name, given) for name, given in amounts.items()})
    return {name: getattr(before, name) for name in names}


def require_within(limit: str, what: str, amount: int) -> None:
    if amount > getattr(_current, limit):
        raise LimitExceeded(limit, what, amount)


def require_bytes(size: int) -> None:
    require_within("memory", "the tensors that it holds at one time need", size)


def require_parts(count: int) -> None:
    """For a count that a file states, before a Python object is made for each."""
    require_within("nodes", "the number of its parts is", count)


def declared_bytes(shape: Iterable[object], item_size: int) -> int:
    """The least that a tensor with some free lengths takes. An empty axis counts as 1: loops still walk the others."""
    for length in shape:
        if isinstance(length, int) and length > 1:
            item_size *= length
    return item_size


def require_tensor(shape: Iterable[int], item_size: int, what: str = "a tensor") -> None:
    """For an array that is about to be made outside the graph's own checks."""
    lengths = list(map(int, shape))
    if (size := declared_bytes(lengths, item_size)) > _current.tensor:
        raise LimitExceeded("tensor", f"{what} of shape {lengths!s:.200} needs", size)


class _Nest:
    depth = work = 0


# Ambient, since bodies are built by translators and users' functions, and one that did not pass it on would reset it.
_nest: ContextVar[_Nest | None] = ContextVar("nest", default=None)


@contextmanager
def nested() -> Iterator[None]:
    """Around building the body of a branch or a loop.

    A body is built again whenever one around it learns something, so the work can double with each level. The sum of
    the depths of all the builds is therefore bounded too, which only such doubling comes near.
    """
    nest = _nest.get() or _Nest()
    token = _nest.set(nest)
    nest.depth += 1
    nest.work += max(nest.depth - _USUAL_DEPTH, 0)
    try:
        require_within("nesting", "its branches and loops nest to a depth of at least", nest.depth)
        if nest.work > _WORK_PER_LEVEL * _current.nesting:
            what = f"building loops and branches {nest.depth} deep takes as much work as nesting of at least"
            raise LimitExceeded("nesting", what, _current.nesting + 1)
        yield
    finally:
        nest.depth -= 1
        _nest.reset(token)


# For a loop on constants alone. Ambient, since any type rule may need its result; a plan is handed its own limit.
_folded_iterations = ContextVar("folded iterations", default=MAX_ITERATIONS)


def folded_iterations() -> int:
    return _folded_iterations.get()


@contextmanager
def folding_at_most(iterations: int) -> Iterator[None]:
    token = _folded_iterations.set(iterations)
    try:
        yield
    finally:
        _folded_iterations.reset(token)


def _parsed(name: str, given: int | str) -> int:
    from fractions import Fraction  # slow to import, and seldom needed

    parts = _AMOUNT.fullmatch(given.strip().lower()) if isinstance(given, str) else None
    amount = int(Fraction(parts[1].replace("_", "")) * _UNITS.get(parts[2], 0)) if parts else given
    if not isinstance(amount, Integral) or int(amount) < 1:
        raise Error(f"the limit {name!r} must be a positive amount, such as 5000 or 16GiB, not {given!r}")
    return int(amount)


def _shown(limit: str, amount: int) -> str:
    if amount.bit_length() > 64:
        return f"about 2^{amount.bit_length() - 1}{' bytes' * (limit in _SIZES)}"
    if limit not in _SIZES:
        return f"{amount:,}"
    power = min((amount.bit_length() - 1) // 10, 4)
    return f"{amount / 1024**power:,.1f} {'KMGT'[power - 1]}iB" if power > 0 else f"{amount} bytes"
