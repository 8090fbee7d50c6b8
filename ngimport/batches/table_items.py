"""A table's rows as a job's items.

The table is read once, before the job, into a file of arrays that has no name. So whatever is ambiguous anywhere in it
is known before any work is done, and any rows can then be had at the cost of a read.
"""

from __future__ import annotations

import pickle
import weakref
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa

from ngcore.support.dtypes import FLOAT32, FLOAT64, Array, Ints
from ngcore.support.errors import Error, located
from ngcore.support.files import scratch_file, writing
from ngimport.feeds.feeds import UnreadableRow
from ngimport.feeds.tables import TableFeeder
from ngimport.feeds.tabular.arrow import as_strings
from ngimport.feeds.tabular.rows import Rows


class StoredTable:
    def __init__(self, feeder: TableFeeder) -> None:
        self.feeder = feeder
        # Each block's first row, and its place in the file.
        self._starts: list[int] = []
        self._offsets: list[int] = []
        self._latest: tuple[int, Rows] | None = None
        self._kept_types: dict[str, set[pa.DataType]] = {}
        self.ragged: set[str] = set()
        with writing(f"a temporary copy of {feeder.path}"):
            self._file: IO[bytes] = scratch_file()
            weakref.finalize(self, self._file.close)
            self._fill()

    def _fill(self) -> None:
        start = 0
        for rows in self.feeder.blocks():
            self._starts.append(start)
            self._offsets.append(self._file.tell())
            arrays = {name: self._narrowed(name, array) for name, array in rows.arrays.items()}
            pickle.dump(rows._replace(arrays=arrays), self._file, pickle.HIGHEST_PROTOCOL)
            start += rows.size
            self.ragged = {name for name, array in rows.arrays.items() if array.ndim == 1}
            for title, column in rows.kept.items():
                self._kept_types.setdefault(title, set()).add(column.type)
        self._file.flush()

    def _narrowed(self, name: str, array: Array) -> Array:
        """Once and for all, and to half the size. A value that does not fit is left to fail its own row."""
        if array.dtype == FLOAT64 and self.feeder.targets[name].spec.dtype == FLOAT32:
            with suppress(FloatingPointError), np.errstate(over="raise", under="ignore"):
                return array.astype(FLOAT32, order="C")
        return np.ascontiguousarray(array)

    def values(self, name: str, span: range) -> Array:
        parts = [rows.arrays[name] for _, rows in self._parts(span)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def faults(self, span: range) -> dict[int, Error]:
        """By position in the span."""
        return {at + row: fault for at, rows in self._parts(span) for row, fault in rows.faults.items()}

    def kept(self, span: range) -> dict[str, pa.Array]:
        """A column of JSON whose blocks differ in type is text."""
        parts, kept = [rows.kept for _, rows in self._parts(span)] if self._kept_types else [], {}
        for title, types in self._kept_types.items():
            own = list(types - {pa.null()})
            columns = [part[title] for part in parts]
            if len(types) > 1:
                columns = [column.cast(own[0]) if len(own) == 1 else as_strings(column) for column in columns]
            kept[title] = pa.concat_arrays(columns) if len(columns) > 1 else columns[0]
        return kept

    def _parts(self, span: range) -> Iterator[tuple[int, Rows]]:
        """Each with its position in the span."""
        for number in range(bisect_right(self._starts, span.start) - 1, bisect_right(self._starts, span.stop - 1)):
            if self._latest is None or self._latest[0] != number:
                self._file.seek(self._offsets[number])
                self._latest = number, pickle.load(self._file)
            start = self._starts[number]
            yield max(start - span.start, 0), self._latest[1].part(max(span.start - start, 0), span.stop - start)


@dataclass(frozen=True)
class TableInput:
    """What one input takes from a table, as an array that is read when it is sliced."""

    table: StoredTable
    name: str

    @property
    def shape(self) -> Ints:
        return self.table.feeder.shapes[self.name]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_ragged(self) -> bool:
        return self.name in self.table.ragged

    def __getitem__(self, rows: slice) -> Array:
        span = range(self.shape[0])[rows]
        return self.table.values(self.name, span).reshape(len(span), *self.shape[1:])

    def whole(self) -> Array | list[Array]:
        span = range(self.table.feeder.count)
        with located(self.table.feeder.path):
            UnreadableRow.raise_first(self.table.faults(span))
        return self.table.feeder.arranged(self.name, self.table.values(self.name, span))
