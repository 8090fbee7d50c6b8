"""Tables whose cells have types of their own: Parquet and JSON Lines."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO, TextIO

import numpy as np
import pyarrow as pa

from ngcore.support.errors import Error
from ngimport.feeds.tabular import blocks
from ngimport.feeds.tabular.arrow import is_list
from ngimport.feeds.tabular.blocks import Block, Table


def read_parquet(file: BinaryIO) -> Table:
    import pyarrow.parquet as pq

    parquet = pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
    # pandas stores its index after the columns. It goes in front, as in CSV.
    index = [x for x in (parquet.schema_arrow.pandas_metadata or {}).get("index_columns", ()) if isinstance(x, str)]
    names = parquet.schema_arrow.names
    order = sorted(range(len(names)), key=lambda column: names[column] not in index)

    def read() -> Iterator[Block]:
        groups, start = map(parquet.metadata.row_group, range(parquet.num_row_groups)), 1
        for number, group in enumerate(groups):
            # A dictionary can make the stored bytes far fewer than the values.
            values = sum(group.column(i).num_values for i in range(group.num_columns))
            rows = max(1, blocks.BLOCK_BYTES * group.num_rows // max(1, 8 * values, group.total_byte_size))
            for batch in parquet.iter_batches(rows, [number]):
                yield Block([batch[i] for i in order], np.arange(start, start := start + len(batch)), {})

    lists = {place for place, i in enumerate(order) if is_list(parquet.schema_arrow.field(i).type)}
    return Table([names[i] for i in order], read(), "row", sum(name in index for name in names), lists)


def read_json_lines(file: TextIO) -> Table:
    """The columns are the keys of the first block. A line that is no object is one cell without a heading.

    Arrow's own reader would turn text into dates, and give up a whole block for one bad line.
    """
    parts = _json_parts(file)
    if (first := next(parts, None)) is None:
        raise Error("it has no rows")
    keys = list(dict.fromkeys(key for record in first[0] for key in record)) or [""]
    read = (
        Block([_column([record.get(key) for record in records]) for key in keys], np.array(places), faults)
        for records, places, faults in chain([first], parts)
    )
    lists = {i for i, key in enumerate(keys) if any(isinstance(record.get(key), list) for record in first[0])}
    return Table(keys, read, lists=lists)


def _json_parts(file: TextIO) -> Iterator[tuple[list[dict[str, Any]], list[int], dict[int, Error]]]:
    start = 1
    while lines := file.readlines(blocks.BLOCK_BYTES):
        records: list[dict[str, Any]] = []
        places, faults = [], {}
        for place, line in enumerate(lines, start):
            if not (line := line.strip().removeprefix("\ufeff")):
                continue
            try:
                value = json.loads(line)
            except (ValueError, RecursionError) as error:
                hint = "JSON Lines has one whole object on each line."
                value, faults[len(records)] = {}, Error(f"it is not JSON: {getattr(error, 'msg', error)}", hint)
            records.append(value if isinstance(value, dict) else {"": value})
            places.append(place)
        start += len(lines)
        if records:
            yield records, places, faults


def _column(values: list[Any]) -> pa.Array:
    """Values of several types become text, in which numbers are still read. Among lists, a misfit is missing."""
    if (column := _typed(values)) is not None:
        return column
    if model := next((_typed([value]) for value in values if value and isinstance(value, list)), None):
        return pa.array([x if _typed([model[0].as_py(), x]) is not None else None for x in values])
    texts = (x if x is None or isinstance(x, str) else json.dumps(x) for x in values)
    # JSON can spell half a character, and UTF-8 cannot.
    return pa.array([x and x.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for x in texts], pa.string())


def _typed(values: list[Any]) -> pa.Array | None:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return None
