"""How much a model may ask of the machine. A few bytes of a file can ask for terabytes.

The limits are the process's policy and no model's own, so they hold for every way of opening and running one.
"""

from __future__ import annotations

import math
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import fields, replace
from numbers import Integral
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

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


class Allowance(NamedTuple):
    """What a container may use. Infinity where it has no limit."""

    memory: float
    cpus: float


def cgroup_allowance(process: Path = Path("/proc/self")) -> Allowance:
    """The least that the process's control groups and those above them allow, in either version of cgroups."""
    memory, cpus = [math.inf], [math.inf]
    for controller, group in _cgroups(process):
        if controller == "memory":
            # The second covers the groups above, which a container does not see.
            memory += _numbers(group / "memory.limit_in_bytes", r"^\d+")
            memory += _numbers(group / "memory.stat", r"(?<=^hierarchical_memory_limit )\d+")
            continue
        if controller == "cpu":
            share = [n for name in ("quota", "period") for n in _numbers(group / f"cpu.cfs_{name}_us", r"^\d+")]
        else:
            memory += _numbers(group / "memory.max", r"^\d+")
            share = _numbers(group / "cpu.max", r"\d+")
        # No quota is written as "max" or -1, which leaves only the period.
        cpus += [share[0] / share[1]] if len(share) == 2 and all(share) else []
    return Allowance(min(filter(None, memory)), min(cpus))


def _cgroups(process: Path) -> Iterator[tuple[str, Path]]:
    """Each group's folder, with its controller in version 1, and with "" in version 2."""
    memberships = re.findall(r"(?m)^\d+:([^:\n]*):(/.*)$", _text(process / "cgroup"))
    own = {name: Path(path) for names, path in memberships for name in names.split(",")}
    mounts = re.findall(r"(?m)^\S+ \S+ \S+ (\S+) (\S+) .* - cgroup(2?) \S+ (\S+)$", _text(process / "mountinfo"))
    for root, mount, is_unified, options in mounts:
        for controller in own.keys() & ({""} if is_unified else {"cpu", "memory"} & set(options.split(","))):
            # A mount shows only the groups from its root down, and that may be another branch.
            if own[controller].is_relative_to(top := _unescaped(root)):
                inner = own[controller].relative_to(top)
                groups = () if ".." in inner.parts else (inner, *inner.parents)
                yield from ((controller, _unescaped(mount) / group) for group in groups)


def _unescaped(path: str) -> Path:
    return Path(re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), path))


def _numbers(file: Path, pattern: str) -> list[int]:
    return list(map(int, re.findall(pattern, _text(file), re.MULTILINE)))


def _text(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""


ALLOWANCE = cgroup_allowance()


def usable_cpus() -> int:
    """The number of CPUs that this process may run on, or as many as its container's quota keeps busy."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cpus, ALLOWANCE.cpus))


def _machine_memory() -> int:
    if sys.platform == "win32":
        import ctypes

        # MEMORYSTATUSEX, in 64-bit words. It starts with its own size, and the second is the physical memory.
        status = (ctypes.c_uint64 * 8)(64)
        if not ctypes.windll.kernel32.GlobalMemoryStatusEx(status):
            raise ctypes.WinError()
        return int(status[1])
    return int(min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), ALLOWANCE.memory))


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
    # Of one run, or of one translation, by the clock on the wall.
    seconds: float = math.inf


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


def set_limits(**amounts: float | str) -> dict[str, Any]:
    """Change some of this process's limits, as in `memory="2GiB"`.

    They are `tensor`, `memory`, `nodes`, `nesting`, `inlining`, `call_depth` and `seconds`.
    Returns all of them as they were before, which `set_limits(**before)` restores.
    """
    global _current
    names = [field.name for field in fields(Limits)]
    if unknown := amounts.keys() - names:
        raise Error(f"there is no limit {min(unknown)!r}; the limits are {listing(names)}")
    parsed: dict[str, Any] = {name: _parsed(name, given) for name, given in amounts.items()}
    before, _current = _current, replace(_current, **parsed)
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


class _OutOfTime(BaseException):
    """It unwinds as Ctrl-C does. An Error might be taken for the fault of one node, and be kept in a plan."""


# Of this thread's run.
_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


def check_time() -> None:
    """Called between steps, and by the kernels every tenth of a second."""
    if (deadline := _deadline.get()) is not None and monotonic() > deadline:
        raise _OutOfTime


def needs_clock() -> bool:
    """Whether `timed` has a clock to start, which is far quicker to ask than to enter it. A running one is checked."""
    if _current.seconds == math.inf:
        return False
    check_time()
    return _deadline.get() is None


@contextmanager
def timed() -> Iterator[None]:
    """Around work that the limit `seconds` covers. Inside other such work, the outer clock runs on."""
    if not needs_clock():
        yield
        return
    token = _deadline.set(monotonic() + (seconds := _current.seconds))
    try:
        yield
    except _OutOfTime:
        raise Error(
            f"it was stopped unfinished, since the limit 'seconds' is {seconds:g}",
            "If you trust the file, raise it: --limit seconds=AMOUNT, or ngimport.set_limits(seconds=AMOUNT).",
        ) from None
    finally:
        _deadline.reset(token)


def _parsed(name: str, given: float | str) -> float:
    from fractions import Fraction  # slow to import, and seldom needed

    if name == "seconds":
        with suppress(TypeError, ValueError, OverflowError):
            if float(given) > 0:
                return float(given)
        raise Error(f"the limit 'seconds' must be a positive number, such as 30, 0.5 or inf, not {given!r}")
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
