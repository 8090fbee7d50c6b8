"""Writing a table that comes in pieces, each with the same columns."""

from __future__ import annotations

import codecs
import json
import math
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngimport.tabular.blocks import as_strings, is_list

# As Python's objects, values take many times their room.
_JSON_ROWS = 4096


def write_delimited(path: Path, pieces: Iterable[pa.Table], delimiter: str) -> None:
    """Arrow's own writer quotes all text, and writes 1.0 as 1, which a reader then takes for an integer."""
    with path.open("wb") as file:
        # Without the byte-order mark, Excel reads UTF-8 as the local code page.
        file.write(codecs.BOM_UTF8)
        for number, piece in enumerate(pieces):
            if not number:
                file.write(
                    f"{delimiter.join(_spelled(pa.array(piece.column_names), delimiter).to_pylist())}\r\n".encode()
                )
            cells = [_spelled(column.combine_chunks(), delimiter) for column in piece.columns]
            cells[-1] = pc.binary_join_element_wise(cells[-1], "\r\n", "", null_handling="replace")
            _write_joined(file, pc.binary_join_element_wise(*cells, delimiter, null_handling="replace"))


def _spelled(column: pa.Array, delimiter: str) -> pa.Array:
    """A float has the fewest digits that give it back exactly."""
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")
    text = as_strings(column)
    if pa.types.is_floating(column.type):
        is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
        return pc.binary_join_element_wise(text, pc.if_else(is_whole, ".0", ""), "") if is_whole.true_count else text
    if (
        pa.types.is_integer(column.type)
        or not (special := pc.match_substring_regex(text, f'[{delimiter}"\r\n]')).true_count
    ):
        return text
    return pc.if_else(special, pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', ""), text)


def _write_joined(file: BinaryIO, lines: pa.Array) -> None:
    _, offsets, characters = lines.buffers()
    start, stop = np.frombuffer(offsets, np.int32)[[lines.offset, lines.offset + len(lines)]].tolist()
    file.write(characters[start:stop])


def write_parquet(path: Path, pieces: Iterator[pa.Table]) -> None:
    import pyarrow.parquet as pq

    first = next(pieces)
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema) as writer:
        for piece in chain([first], pieces):
            writer.write_table(piece)


def write_json_lines(path: Path, pieces: Iterable[pa.Table]) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str).encode
    with path.open("w", encoding="utf-8", newline="") as file:
        for piece in pieces:
            for batch in piece.to_batches(_JSON_ROWS):
                columns = [_with_shortest_floats(column).to_pylist() for column in batch.columns]
                for values in zip(*columns, strict=True):
                    record = dict(zip(piece.column_names, values, strict=True))
                    try:
                        file.write(encode(record) + "\n")
                    except ValueError:
                        file.write(encode(_finite(record)) + "\n")


def _with_shortest_floats(column: pa.Array) -> pa.Array:
    """A float32 that is widened by way of its digits stays 0.1, and does not become 0.10000000149011612."""

    def swapped(type: pa.DataType, old: pa.DataType, new: pa.DataType) -> pa.DataType:
        return pa.list_(swapped(type.value_type, old, new)) if is_list(type) else new if type == old else type

    digits = swapped(column.type, pa.float32(), pa.string())
    return column.cast(digits).cast(swapped(column.type, pa.float32(), pa.float64()))


def _finite(value: Any) -> Any:
    """JSON has no such numbers. The infinities are spelled as in protobuf's JSON."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    if not isinstance(value, float) or math.isfinite(value):
        return value
    return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
