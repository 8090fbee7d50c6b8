"""The errors that a graph, a file or an input can cause."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class Error(Exception):
    """Base of every error that a file or an input can cause.

    The text says where and what on its first line. Hints, which say what to do next, follow indented.
    """

    def __init__(self, message: str, *hints: str) -> None:
        super().__init__(message)
        self.message = message
        self.hints = [hint for hint in hints if hint]
        self.places: list[str] = []

    def within(self, place: object) -> None:
        """Record an enclosing place, such as a source node or a file."""
        if place is not None and str(place) not in ("", *self.places):
            self.places.insert(0, str(place))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle would call the class with `args`, which a subclass's constructor need not take."""
        return type(self).__new__, (type(self), *self.args), self.__getstate__()

    def __str__(self) -> str:
        return "\n  ".join(map(printable, [": ".join([*self.places, self.message]), *self.hints]))


class ShapeError(Error):
    """Operands whose shapes or dtypes do not fit the operation."""


class Unsupported(Error):
    """Something valid in its framework that ngimport does not handle."""


class Unforeseen(Error):
    """Stands for another kind of exception, which a file caused in a way that no check foresaw."""


@contextmanager
def last_resort(activity: str) -> Iterator[None]:
    """Around work that a file steers, so that a caller need catch nothing but Error. To the fuzzer these are faults."""
    try:
        yield
    except RecursionError as error:
        raise Unforeseen(f"it is nested too deeply for {activity}") from error
    except MemoryError as error:
        raise Unforeseen(f"there is not enough memory for {activity}") from error
    except (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise Unforeseen(
            f"{activity} failed with {type(error).__name__}: {error!s:.200}",
            "Either the file is damaged, or this is a bug in ngimport.",
        ) from error


class located:
    """Put `place` in front of any Error raised inside. Not a generator, since every node and every run enters one."""

    __slots__ = ("_place",)

    def __init__(self, place: object) -> None:
        self._place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Error):
            error.within(self._place)


def printable(text: str) -> str:
    """Escape control characters, which a name from a file could otherwise send to a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest or "none"


def near_matches(name: str, candidates: Iterable[str]) -> str:
    """A hint that offers the candidates most like `name`, or an empty string."""
    from difflib import get_close_matches  # slow to import, and needed only for errors

    matches = get_close_matches(name, list(candidates), n=3)
    return f"did you mean {' or '.join(map(repr, matches))}?" if matches else ""
