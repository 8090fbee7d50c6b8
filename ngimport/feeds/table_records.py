"""A table's rows as the records that a model parses."""

from __future__ import annotations

import math
from ast import literal_eval
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from frontends.common.input_rows import RecordType, counted, kind_of
from ngcore.ops.decoding.records import Entry, Field
from ngcore.ops.text.numbers import number_parser
from ngcore.support.dtypes import STRING, is_integer, limits
from ngcore.support.errors import Error, listing, near_matches
from ngcore.support.strings import to_bytes
from ngimport.feeds.tabular.blocks import Table
from ngimport.feeds.tabular.rows import Rows, Selection


class RecordWriter:
    """For one input. `asked` has the columns that the user chose for fields, and `rest` those that go by position."""

    def __init__(
        self, name: str, type: RecordType, table: Table, asked: Mapping[str, Sequence[str]], rest: list[int]
    ) -> None:
        self._name, self._type = name, type
        width = type.codec.width
        self.columns = _by_name(type, table, asked, rest) if width is None else _by_position(type, width, rest)
        self.used_columns = sorted({column for each in self.columns.values() for column in each})
        absent = [field.key for field in type.fields if field not in self.columns]
        self.notes = [f"has no column for {listing(absent)}, so the model's default is used"] * bool(absent)

    @property
    def selections(self) -> dict[str, Selection]:
        return {
            self._key(field): Selection(columns, kind_of(field.dtype), _width(field), may_lack=True)
            for field, columns in self.columns.items()
        }

    def _key(self, field: Field) -> str:
        return f"{self._name}\0{field}"

    def write(self, rows: Rows) -> None:
        """Put the input's array, [row, 1], in place of those of its fields."""
        fields, records = list(self.columns), np.full((rows.size, 1), b"", STRING)
        columns = [rows.arrays.pop(self._key(field)).tolist() for field in fields]
        for row, cells in enumerate(zip(*columns, strict=True)):
            try:
                entries = [_entry(field, cell) for field, cell in zip(fields, cells, strict=True)]
                records[row, 0] = self._type.codec.write(entries, fields)
            except Error as error:
                rows.faults.setdefault(row, error)
        rows.arrays[self._name] = records


def _width(field: Field) -> int | None:
    return field.size if field.steps == "none" else None


def _by_name(
    type: RecordType, table: Table, asked: Mapping[str, Sequence[str]], rest: list[int]
) -> dict[Field, list[int]]:
    """Those that were asked for; or that of the field's name, or its name and a number; or, for a lone field, all."""
    found = {x: table.select(asked[x.key]) if x.key in asked else table.numbered(x.key) for x in type.fields}
    if len(type.fields) == 1 and not any(found.values()) and _width(type.fields[0]) in (None, len(rest)):
        return {type.fields[0]: rest}
    lacking = [field.key for field in type.fields if not found[field] and (field.required or not any(found.values()))]
    if lacking:
        titles = list(map(table.title, range(len(table.headings))))
        raise Error(
            f"it has no column for the {type.codec.title} field{'s' * (len(lacking) > 1)} {listing(lacking)}",
            near_matches(lacking[0], titles),
            f"Its columns are {listing(titles)}. --columns {lacking[0]}=COLUMN chooses one, by name or by number.",
        )
    return {field: columns for field, columns in found.items() if columns}


def _by_position(type: RecordType, width: int, columns: list[int]) -> dict[Field, list[int]]:
    has_gaps = len(type.fields) < width
    if len(columns) < width or (len(columns) > width and not has_gaps):
        raise Error(
            f"it has {counted(len(columns), 'column')}, and the model's {type.codec.title} has {width}",
            "--columns chooses some, and --keep sets ids aside.",
        )
    return {field: [columns[int(field.key) - 1]] for field in type.fields}


def _entry(field: Field, cell: Any) -> Entry:
    """From a row's cells for one field, or from its list."""
    try:
        if _width(field) != 1 and isinstance(cell, list) and len(cell) == 1 and str(cell[0]).startswith("["):
            cell = literal_eval(cell[0])  # a list, as CSV files spell one
        values = [_value(field, each) for each in _leaves(cell)]
    except (Error, ValueError, TypeError, SyntaxError, OverflowError, RecursionError, MemoryError):
        raise Error(f"field {field.key!r}: {cell!r:.60} is not of type {field.type_name}") from None
    if not values and not field.required:
        return None
    if not values and field.dtype == STRING and _width(field) == 1:
        return [b""]
    size = field.size
    if size is not None and (len(values) != size if field.steps == "none" else len(values) % max(size, 1)):
        raise Error(f"field {field.key!r} has {counted(len(values), 'value')}, and its type is {field.type_name}")
    if field.steps != "listed":
        return values
    if size is None and any(isinstance(step, list) for step in cell):
        return [[_value(field, each) for each in _leaves(step)] for step in cell]
    return [values[start : start + (size or 1)] for start in range(0, len(values), size or 1)]


def _leaves(cell: Any) -> Iterator[Any]:
    """Without those that are missing."""
    if isinstance(cell, list):
        for each in cell:
            yield from _leaves(each)
    elif cell is not None and not (isinstance(cell, float) and math.isnan(cell)):
        yield cell


def _value(field: Field, value: Any) -> Any:
    if field.dtype == STRING:
        return to_bytes(value if isinstance(value, bytes) else str(value))
    value = number_parser(dtype=field.dtype)(to_bytes(value)) if isinstance(value, str | bytes) else value
    if not is_integer(field.dtype):
        return float(value)
    if int(value) != value or not limits(field.dtype).min <= value <= limits(field.dtype).max:
        raise ValueError
    return int(value)
