"""A line of CSV as DecodeCSV reads it, which is stricter about quotes than Python's `csv`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from ngcore.ops.decoding.records import Entry, Field
from ngcore.ops.text.numbers import number_parser
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import STRING
from ngcore.support.errors import Error, located

_parser = cache(number_parser)


@dataclass(frozen=True, repr=False)
class CsvCodec:
    delimiter: bytes
    quotes: bool
    missing: bytes
    width: int
    # Whether the fields are chosen from a line that may have more.
    selects: bool
    title = "CSV"

    def __repr__(self) -> str:
        return self.title

    @cached_property
    def _cell(self) -> re.Pattern[bytes]:
        end = re.escape(self.delimiter)
        body = rb'"((?:[^"]|"")*+)"|([^"\r\n%s]*+)' % end if self.quotes else rb"()([^\r\n%s]*+)" % end
        return re.compile(rb"[\r\n]*+(?:%s)(%s|\Z)" % (body, end))

    def _cells(self, line: bytes) -> list[bytes]:
        cells: list[bytes] = []
        at = 0
        while line[at:].strip(b"\r\n") and not (self.selects and len(cells) == self.width):
            if not (found := self._cell.match(line, at)):
                raise Error(f"field {len(cells) + 1} of {line!r:.60} has a stray quote or line break")
            cells.append(found[2] if found[2] is not None else found[1].replace(b'""', b'"'))
            at = found.end()
        return cells + [b""] * (line.endswith(self.delimiter) and not (self.selects and len(cells) == self.width))

    def read(self, record: bytes, fields: Sequence[Field]) -> list[Entry]:
        if len(cells := self._cells(record)) != self.width:
            raise Error(f"{record!r:.60} has {len(cells)} fields, and {self.width} are expected")
        entries: list[Entry] = []
        for field in fields:
            cell = cells[int(field.key) - 1]
            if cell in (b"", self.missing):
                entries.append(None)
                continue
            with located(f"field {field.key}"):
                entries.append([cell if field.dtype == STRING else _parser(dtype=field.dtype)(cell)])
        return entries

    def write(self, entries: Sequence[Entry], fields: Sequence[Field]) -> bytes:
        cells = [b""] * self.width
        for entry, field in zip(entries, fields, strict=True):
            if entry:
                cells[int(field.key) - 1] = self._quoted(entry[0]) if field.dtype == STRING else b"%r" % entry[0]
        return self.delimiter.join(cells) or (b'""' if self.quotes else self.missing)

    def _quoted(self, text: bytes) -> bytes:
        is_plain = not any(mark in text for mark in (self.delimiter, b'"', b"\r", b"\n"))
        return text if is_plain or not self.quotes else b'"%s"' % text.replace(b'"', b'""')
