"""Consecutive items of a job, taken from its inputs. That needs no model, so a driver can do it for its workers."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from frontends.common.sparse_rows import densified
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error
from ngimport.batches.find_inputs import Found
from ngimport.batches.folders import FileItems
from ngimport.batches.stored_arrays import RowReader, StoredArray

# Files that are not read yet, a value for each item, or a row for each.
Values: TypeAlias = FileItems | list[Any] | Array


def as_array(value: Any) -> Array:
    return np.asarray(densified(value))


class Portion(NamedTuple):
    items: range
    # By input.
    values: dict[str, Values]
    # The rows of tables that cannot be read, by position in the portion.
    faults: dict[int, Error]

    def only(self, item: int) -> Portion:
        place = self.items.index(item)
        values = {name: _sliced(each, slice(place, place + 1)) for name, each in self.values.items()}
        return Portion(range(item, item + 1), values, {0: self.faults[place]} if place in self.faults else {})


class Portions:
    def __init__(self, found: Found) -> None:
        self._tables, self._open = found.tables, ExitStack()
        self._readers = {name: self._reader(values) for name, values in found.varying.items()}

    def read(self, items: range) -> Portion:
        values = {name: read(slice(items.start, items.stop)) for name, read in self._readers.items()}
        faults = {place: fault for table in self._tables for place, fault in table.faults(items).items()}
        return Portion(items, values, faults)

    def close(self) -> None:
        self._open.close()

    def _reader(self, values: Any) -> Callable[[slice], Values]:
        if isinstance(values, FileItems):
            if not values.root.is_dir():
                raise Error(f"the folder {os.fspath(values.root)!r} is missing")
            return lambda span: _sliced(values, span)
        if isinstance(values, list | tuple) or getattr(values, "is_ragged", False):
            return lambda span: list(values[span])
        rows = self._open.enter_context(closing(RowReader(values))) if isinstance(values, StoredArray) else values
        # NumPy's sums round by the order in memory, which a strided view would not keep on its way to a worker.
        return lambda span: np.ascontiguousarray(as_array(rows[span]))


def _sliced(values: Values, span: slice) -> Values:
    return replace(values, names=values.names[span]) if isinstance(values, FileItems) else values[span]
