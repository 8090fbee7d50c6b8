"""Name scopes: a path in front of the names given inside, which errors also show."""

from __future__ import annotations

from collections.abc import Container, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count

from ngcore.ir.graph import originating
from ngcore.support.errors import Error

# Ambient, since `name_scope` is a `with` block around users' own code.
_prefix: ContextVar[str] = ContextVar("prefix", default="")


def scoped(name: str) -> str:
    """`name` behind the path of the current scope. What has no name stays without one."""
    return name and _prefix.get() + name


def current_scope() -> str:
    return _prefix.get().removesuffix("/")


def unused_name(stem: str, taken: Container[str], separator: str) -> str:
    """`stem`, or if that is taken, `stem` with the lowest number that is not."""
    if stem not in taken:
        return stem
    return next(name for number in count(1) if (name := f"{stem}{separator}{number}") not in taken)


@contextmanager
def name_scope(name: str) -> Iterator[None]:
    """Inside, a tensor or variable named "w" is called "name/w". Scopes nest."""
    if not name or not isinstance(name, str):
        raise Error(f"a scope needs a name, not {name!r}")
    path = scoped(name)
    token = _prefix.set(f"{path}/")
    try:
        with originating(path):
            yield
    except Error as error:
        # An inner scope's path already spells this one out.
        if any(place.startswith(f"{path}/") for place in error.places):
            error.places.remove(path)
        raise
    finally:
        _prefix.reset(token)
