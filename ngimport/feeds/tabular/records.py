"""A framework's file of records as a table: the records whole, and then a column for each of their fields."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from frontends.common.frontend import RecordFormat
from ngcore.support.errors import Error
from ngimport.feeds.tabular import blocks
from ngimport.feeds.tabular.blocks import Block, Table

# What an object in a list takes besides its bytes, so that empty records fill a block too.
_OVERHEAD = 64


def read_records(file: BinaryIO, format: RecordFormat, needs_fields: bool) -> Table:
    """The fields are those of the first block. Where its first record has none, the records are just bytes."""
    parts = _parts(format.read(file))
    if (first := next(parts, None)) is None:
        raise Error("it has no records")
    samples = [_fields(format, record, {}, 0) for record in first] if needs_fields else []
    keys = list(dict.fromkeys(key for fields in samples for key in fields))
    lists = {key for fields in samples for key, values in fields.items() if not _is_single(values)}

    def read() -> Iterator[Block]:
        start = 1
        for part in chain([first], parts):
            faults = {row: record for row, record in enumerate(part) if isinstance(record, Error)}
            rows = [_fields(format, record, faults, row) for row, record in enumerate(part)] if keys else []
            columns = [pa.array([b"" if isinstance(x, Error) else x for x in part], pa.large_binary())]
            columns += [_column([row.get(key) for row in rows], key, key in lists, faults) for key in keys]
            yield Block(columns, np.arange(start, start := start + len(part)), faults)

    listed = {place for place, key in enumerate(keys, 1) if key in lists}
    return Table(["", *keys], read(), "record", margins=bool(keys), lists=listed, has_records=True)


def _parts(records: Iterable[bytes | Error]) -> Iterator[list[bytes | Error]]:
    part, size = [], 0
    for record in records:
        part.append(record)
        if (size := size + _OVERHEAD + (len(record) if isinstance(record, bytes) else 0)) >= blocks.BLOCK_BYTES:
            yield part
            part, size = [], 0
    if part:
        yield part


def _fields(format: RecordFormat, record: bytes | Error, faults: dict[int, Error], row: int) -> dict[str, Any]:
    try:
        return format.fields(record) if isinstance(record, bytes) else {}
    except Error as error:
        faults[row] = error
        return {}


def _is_single(values: Any) -> bool:
    return not values or (len(values) == 1 and not isinstance(values[0], list))


def _column(cells: list[Any], key: str, is_list: bool, faults: dict[int, Error]) -> pa.Array:
    if not is_list:
        for row, values in enumerate(cells):
            if not _is_single(values):
                faults.setdefault(row, Error(f"field {key!r} has {len(values)} values, and earlier records have one"))
        cells = [values[0] if values and _is_single(values) else None for values in cells]
    if len({type(_first(cell)) for cell in cells} - {type(None)}) > 1:
        raise Error(f"its records differ in the type of field {key!r}")
    column = pa.array(cells)
    if column.type == pa.binary():
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.string())
    return column


def _first(cell: Any) -> Any:
    return next((x for x in map(_first, cell) if x is not None), None) if isinstance(cell, list) else cell
