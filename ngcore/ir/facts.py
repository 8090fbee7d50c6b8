"""Asking for a value's contents while a graph is being built.

Most requests are answered from constants. The rest go to whoever is building the graph, who may hold
sample inputs to work the answer out from, and who must then remember that the graph depends on it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

import numpy as np

from ngcore.ir.graph import Value, static_value
from ngcore.ir.lengths import Symbol, substituted
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error
from ngcore.support.records import record

# Ambient, since any operation may ask, however deep inside a translator it is called.
_witness: ContextVar[Callable[[Value], Array] | None] = ContextVar("witness", default=None)


class MissingFact(Error):
    """The graph cannot be built without something that only the inputs can tell."""

    def __init__(self, message: str, *hints: str, value: Value | None = None) -> None:
        super().__init__(message, *hints)
        self.value = value

    def __getstate__(self) -> dict[str, object]:
        """The value means nothing in another process, and would take its graph and the weights along."""
        return vars(self) | {"value": None}


@record
class _Guess:
    """A witness that answers only what follows from these lengths."""

    lengths: Mapping[Symbol, int]

    def __call__(self, value: Value) -> Array:
        if value.entries is not None:
            answer = [substituted(entry, self.lengths) for entry in value.entries.flat]
            if all(isinstance(entry, int) for entry in answer):
                return np.array(answer, value.dtype).reshape(value.entries.shape)
        raise MissingFact(
            "the graph's structure depends on a shape or a value that is known only at run time", value=value
        )


def known(value: Value, likely: int | None = None) -> Array:
    """The contents of `value`. Prefer passing it on as an operand: a graph holds only while its facts do.

    What is `likely` serves while `guessing`.
    """
    if value.is_static:
        return static_value(value)
    witness = _witness.get()
    return np.array(likely) if isinstance(witness, _Guess) and likely is not None else (witness or _Guess({}))(value)


def known_equal(value: Value, number: int) -> bool:
    """Whether an integer is `number`. As a fact, that holds for more inputs than the integer itself does."""
    return bool(known(value) == number if isinstance(_witness.get(), _Guess) else known(value == number))


@contextmanager
def consulting(witness: Callable[[Value], Array] | None) -> Iterator[None]:
    token = _witness.set(witness)
    try:
        yield
    finally:
        _witness.reset(token)


def guessing(lengths: Mapping[Symbol, int] | None = None) -> AbstractContextManager[None]:
    """For a graph that is built only to see what it asks of its inputs, and is never run."""
    return consulting(_Guess(lengths or {}))
