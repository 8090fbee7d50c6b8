"""Inputs and outputs that are maps. Inside a graph, and in files, a map is a row of its values."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from itertools import repeat, starmap
from operator import setitem
from typing import Any, NamedTuple

import numpy as np

from ngcore.ir.arrays import to_array
from ngcore.support.dtypes import FLOAT32, Array, DType
from ngcore.support.errors import Error
from ngcore.support.gc_pause import collector_paused


class MapRow(dict[Any, Any]):
    """A dict that NumPy takes for its values, so that it can be held against a recording or an .npz file."""

    __slots__ = ()

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        return np.array(list(self.values()), dtype or FLOAT32)


class MapColumns(NamedTuple):
    """Which of a map's keys each column of its row stands for."""

    # None for whichever integers the map has, in ascending order.
    keys: tuple[int, ...] | tuple[str, ...] | None
    # For a key that the map lacks.
    absent: object = 0

    def row(self, given: Mapping[Any, Any], dtype: DType | None) -> Array:
        """Keys that have no column are passed over."""
        kind = type(self.keys[0]) if self.keys else int
        if wrong := [key for key in given if not (isinstance(key, str) if kind is str else hasattr(key, "__index__"))]:
            raise Error(f"its keys must be of type {kind.__name__}, and one is {wrong[0]!r:.80}")
        values = [given.get(key, self.absent) for key in self.keys or sorted(given)]
        if len({isinstance(value, str | bytes) for value in values}) > 1:
            raise Error(f"its values must all be {'text' if isinstance(self.absent, str) else 'numbers'}")
        return to_array([values], dtype)

    def dicts(self, rows: Array) -> list[MapRow]:
        keys = self.keys or ()
        if len(rows) == 1:
            return [MapRow(zip(keys, rows.tolist()[0]))]  # noqa: B905 (`strict` would double the time)
        # Column by column and without a loop in Python, which would take longer than a small model does.
        with collector_paused():
            dicts = list(starmap(MapRow, repeat((), len(rows))))
            for key, column in zip(keys, rows.T.tolist(), strict=True):
                deque(map(setitem, dicts, repeat(key), column), maxlen=0)
        return dicts
