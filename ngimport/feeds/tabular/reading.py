"""Opening a table of any format."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from ngcore.support.errors import Error
from ngimport.feeds.file_headers import read_head
from ngimport.feeds.record_files import record_format_of
from ngimport.feeds.tabular.blocks import Table
from ngimport.feeds.tabular.decoding import is_taken_for_western, open_text
from ngimport.feeds.tabular.delimited import read_delimited
from ngimport.feeds.tabular.dialect import Expectation
from ngimport.feeds.tabular.options import PARQUET_MAGIC, TableOptions
from ngimport.feeds.tabular.records import read_records
from ngimport.feeds.tabular.typed import read_json_lines, read_parquet


@contextmanager
def open_table(path: Path, options: TableOptions, expected: Expectation) -> Iterator[Table]:
    try:
        with path.open("rb") as binary:
            if format := record_format_of(path, read_head(path)):
                yield read_records(binary, format, bool(options.kept) or not expected.takes_records)
                return
            if binary.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC:
                yield read_parquet(binary)
                return
        with open_text(path, options.encoding) as file:
            suffix, start = path.suffix.lower(), file.read(64)
            file.seek(0)
            is_json = suffix in (".jsonl", ".ndjson", ".json") or (
                suffix != ".txt" and re.match(r'\ufeff?\{ ?"', start)
            )
            table = read_json_lines(file) if is_json else read_delimited(file, options, expected)
            table.is_western = is_taken_for_western(file, options.encoding)
            yield table
    except (OSError, UnicodeError, pa.ArrowException) as error:
        raise Error(f"it cannot be read: {getattr(error, 'strerror', None) or error}") from None
