"""Writing a table that comes in pieces, each with the same columns."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngimport.feeds.tabular.arrow import as_strings, from_texts, is_list, literal
from ngimport.feeds.tabular.prefetching import overlapped

# As Python's objects, values take many times their room.
_JSON_ROWS = 4096


def write_delimited(path: Path, pieces: Iterator[pa.Table], delimiter: str) -> None:
    """Arrow's own writer quotes all text, and writes 1.0 as 1, which a reader then takes for an integer."""
    first = next(pieces)
    headings = delimiter.join(_spelled(from_texts(first.column_names), delimiter).to_pylist())
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    with path.open("wb") as file:
        file.write(f"{headings}\r\n".encode("utf-8-sig"))
        file.writelines(overlapped(partial(_lines, delimiter=delimiter), chain([first], pieces), threads=2))


def _lines(piece: pa.Table, delimiter: str) -> pa.Buffer:
    cells = [_spelled(column.combine_chunks(), delimiter) for column in piece.columns]
    cells[-1] = _joined(cells[-1], literal("\r\n"))
    _, offsets, characters = (lines := _joined(*cells, separator=delimiter)).buffers()
    return characters[: np.frombuffer(offsets, np.int32)[len(lines)]]


def _joined(*parts: pa.Array | pa.Scalar, separator: str = "") -> pa.Array:
    return pc.binary_join_element_wise(*parts, literal(separator), null_handling="replace")


def _spelled(column: pa.Array, delimiter: str) -> pa.Array:
    """A float has the fewest digits that give it back exactly."""
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, literal("True"), literal("False"))
    text = as_strings(column)
    if pa.types.is_integer(column.type) or column.null_count == len(column):
        return text
    if pa.types.is_floating(column.type):
        is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
        return pc.if_else(is_whole, _joined(text, literal(".0")), text) if is_whole.true_count else text
    if not (is_special := pc.match_substring_regex(text, f'[{delimiter}"\r\n]')).true_count:
        return text
    return pc.if_else(is_special, _joined(literal('"'), pc.replace_substring(text, '"', '""'), literal('"')), text)


def write_parquet(path: Path, pieces: Iterator[pa.Table]) -> None:
    import pyarrow.parquet as pq

    first = next(pieces)
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema) as writer:
        for piece in chain([first], pieces):
            writer.write_table(piece)


def write_json_lines(path: Path, pieces: Iterable[pa.Table]) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_as_text).encode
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


def _as_text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _with_shortest_floats(column: pa.Array) -> pa.Array:
    """A float32 that is widened by way of its digits stays 0.1, and does not become 0.10000000149011612."""

    def swapped(type: pa.DataType, old: pa.DataType, new: pa.DataType) -> pa.DataType:
        if pa.types.is_struct(type):
            return pa.struct([each.with_type(swapped(each.type, old, new)) for each in type])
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
