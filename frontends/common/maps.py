"""Inputs and outputs that are maps. Inside a graph, and in files, a map is a row of its values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ngcore.ir.arrays import to_array
from ngcore.support.dtypes import Array, DType
from ngcore.support.errors import Error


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

    def dicts(self, rows: Array) -> list[dict[Any, Any]]:
        keys = self.keys or ()
        if len(rows) == 1:
            return [dict(zip(keys, rows.tolist()[0]))]  # noqa: B905 (`strict` would double the time)
        # Column by column, since a list for each row would take longer than a small model does.
        dicts: list[dict[Any, Any]] = [{} for _ in range(len(rows))]
        for key, column in zip(keys, rows.T.tolist(), strict=True):
            for each, value in zip(dicts, column, strict=True):
                each[key] = value
        return dicts
