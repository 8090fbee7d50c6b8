"""The state that a model keeps from one run to the next."""

from __future__ import annotations

from collections.abc import Mapping

from ngcore.support.caching import BuildLock
from ngcore.support.dtypes import Array


class Stream:
    """One series of runs. They take turns, since each starts from what the last one left."""

    def __init__(self, values: Mapping[str, Array] | None = None) -> None:
        # Of the variables that have been written. It is replaced whole, so readers need no lock.
        self.values: Mapping[str, Array] = values or {}
        self.turn = BuildLock()

    def reset(self) -> None:
        with self.turn.held():
            self.values = {}
