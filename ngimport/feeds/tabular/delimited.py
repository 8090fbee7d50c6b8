"""CSV and its relatives, as programs and spreadsheets save them, and plain text with an item on each line."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ngcore.support.errors import Error
from ngimport.feeds.tabular import blocks
from ngimport.feeds.tabular.arrow import from_numbers, from_texts, literal
from ngimport.feeds.tabular.blocks import Block, Table
from ngimport.feeds.tabular.dialect import (
    TOP_ROWS,
    Expectation,
    Record,
    find_delimiter,
    find_header,
    naming_row,
    width_of,
)
from ngimport.feeds.tabular.options import NO_DELIMITER, TableOptions

_HEAD_CHARACTERS = 1 << 14
# A quotation mark that is not closed within so many characters is a stray one.
_LONGEST_CELL = 1 << 24
_COMMENTS = ("# ", "#\n")
_ROW_LABEL_HEADINGS = ("", "Unnamed: 0")


class _Dialect(NamedTuple):
    delimiter: str
    has_quotes: bool
    # None where a blank line may as well be an empty cell.
    skips_blank_lines: bool | None = True

    def records(self, text: str, is_whole: bool = True) -> Iterator[Record]:
        """Spaces around a cell are no part of it. Unless the text `is_whole`, it ends before an open quotation."""
        mark = re.escape(self.delimiter)
        quoted = rf'(?:^|(?<={mark})) *+"(?:[^"]++|"")*+"' if self.has_quotes else "(?!)"
        if f" {self.delimiter}" in text or " \n" in text:
            text = re.sub(rf"(?m)({quoted})|(?<! ) ++(?={mark}|$)", r"\1", text)
        lines, start = re.findall(".*\n", text), 0
        quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE
        csv.field_size_limit(max(csv.field_size_limit(), len(text)))
        while (first := start) < len(lines):
            rest = map(lines.__getitem__, range(first, len(lines)))
            reader = csv.reader(rest, delimiter=self.delimiter, quoting=quoting, skipinitialspace=True, strict=True)
            try:
                for cells in reader:
                    is_comment = lines[start].startswith(_COMMENTS)
                    yield Record(start, start := first + reader.line_num, cells, is_comment)
            except csv.Error:
                if not is_whole and first + reader.line_num == len(lines):
                    return
                cells, is_comment = lines[start][:-1].split(self.delimiter), lines[start].startswith(_COMMENTS)
                yield Record(start, start + 1, cells, is_comment, is_well_quoted=False)
                start += 1

    def is_regular(self, text: str) -> bool:
        """Whether Arrow reads it as `records` does. It would take a stray quotation mark, and merge rows."""
        if '"' not in text and " " not in text:
            return True
        mark, quote = rf"\x{ord(self.delimiter):02x}\n", '"' * self.has_quotes
        cell = rf"[^{mark} {quote}]([^{mark}]*[^{mark} ])?" + r'|"([^"\n]|"")*"' * self.has_quotes
        return bool(pc.match_substring_regex(literal(text), rf"^(({cell})?[{mark}])*$").as_py())


def read_delimited(file: TextIO, options: TableOptions, expected: Expectation) -> Table:
    head = "".join([*islice(file, TOP_ROWS), *file.readlines(_HEAD_CHARACTERS)]).removeprefix("\ufeff").rstrip("\x1a")
    head += "\n" * (not head.endswith("\n"))
    delimiter = options.delimiter_character
    if stated := re.match(r'"?sep=([\t -~])"?.*', head):  # Excel's own hint
        head, delimiter = head[stated.end() :], delimiter or stated[1]

    @cache
    def rows_with(delimiter: str) -> list[Record]:
        records = _Dialect(delimiter, options.quotes is not False).records(head)
        return [row for row in records if row.filled or row.cells == [""]]

    commas = "," * (options.decimal != "," or '"' in head)
    found = delimiter or find_delimiter(rows_with, f"\t;{commas}|" + " " * (not expected.takes_text), expected)
    if not (rows := rows_with(found)):
        raise Error("it has no rows")
    if not delimiter and _is_plain_text(Path(file.name), found, rows, options, expected):
        dialect = _Dialect(NO_DELIMITER, bool(options.quotes), bool(options.skip_blank_lines))
        table = Table([""], iter(()), remarks=Counter({"header rows left out": int(bool(options.header))}))
        return _with_blocks(table, file, head, int(bool(options.header)), dialect, 1)
    header, start = find_header(rows, expected, options.header)
    if header and len(header.cells) == 1 and expected.takes_one_value and not delimiter:
        # Under one heading is one column, whatever its cells hold.
        found, rows = NO_DELIMITER, rows_with(NO_DELIMITER)
    if not header and start == rows[0].start and head.startswith(found) and found != " ":
        start = 0  # rows of empty cells, which are samples with nothing above them
    data = [row for row in rows if row.start >= start]
    width = width_of(data or rows)
    is_quoted = header is not None and head.split("\n")[header.start].startswith('"')
    table = _headed(header, [row.cells for row in data if len(row.cells) == width], width, found != "," or is_quoted)
    table.delimiter = found
    # Excel's "Unicode text" has tabs in every country.
    table.may_be_local = found == ";" or file.encoding.lower().startswith("utf-16")
    table.remarks["header rows left out"] = len(rows) - len(data)
    # In one column, a blank line is also how a spreadsheet saves an empty cell.
    skips = options.skip_blank_lines if options.skip_blank_lines is not None or width == 1 else True
    return _with_blocks(table, file, head, start, _Dialect(found, options.quotes is not False, skips), width)


def _is_plain_text(path: Path, found: str, rows: list[Record], options: TableOptions, expected: Expectation) -> bool:
    if not (expected.takes_text and expected.takes_one_value) or path.suffix.lower() in (".csv", ".tsv"):
        return False
    return found != "\t" and not (options.columns or options.keep or naming_row(rows[:1], expected))


def _headed(header: Record | None, data: list[list[str]], width: int, may_be_from_r: bool) -> Table:
    """Spreadsheets pad rows with empty cells, on either side."""
    has_values = [any(column) for column in zip(*data, strict=True)] or [False] * width
    headings = header.cells if header else [""] * width
    if may_be_from_r and len(headings) == width - 1 > 1 and has_values[-1]:
        headings = ["", *headings]  # R gives its row labels no heading
    used = [i for i, heading in enumerate(headings) if heading or any(has_values[i : i + 1])] or [0]
    headings = [heading.strip() for heading in headings[: used[-1] + 1]]
    has_labels = len(used) > 1 and headings[used[0]] in _ROW_LABEL_HEADINGS and all(headings[used[0] + 1 :])
    remarks = Counter({"columns of row labels left out": int(has_labels)})
    return Table(headings, iter(()), margins=used[0] + has_labels, remarks=remarks)


def _with_blocks(table: Table, file: TextIO, head: str, start: int, dialect: _Dialect, width: int) -> Table:
    table.blocks = _blocks(table, file, "".join(head.split("\n", start)[start:]), start, dialect, width)
    return table


def _blocks(table: Table, file: TextIO, text: str, line: int, dialect: _Dialect, width: int) -> Iterator[Block]:
    """`text` is what has been read of the data, and starts after so many lines."""
    is_whole = False
    while not is_whole:
        more = (file.read(blocks.BLOCK_BYTES) + file.readline()).rstrip("\x1a")
        text += more + "\n" * (more[-1:] not in "\n")
        is_whole = not more
        # Empty rows count only once another follows them.
        if not (end := len(text.rstrip(f" \n{dialect.delimiter}"))):
            continue
        body = text[: text.index("\n", end) + 1]
        text = text[len(body) :]
        if (block := _by_arrow(body, dialect, width, table)) is None:
            block, count = _by_record(body, dialect, len(table.headings), is_whole or len(body) > _LONGEST_CELL)
            text = body.split("\n", count)[count] + text
        else:
            count = int(block.places[-1]) + 1
        if len(block.places):
            yield block._replace(places=block.places + line + 1)
        line += count
    table.remarks["rows of empty cells at the end left out"] = sum(dialect.delimiter in x for x in text.split("\n"))


def _by_arrow(text: str, dialect: _Dialect, width: int, table: Table) -> Block | None:
    """None unless each line is a row that has nothing wrong with it."""
    if '"' not in text and " " in text and dialect.delimiter != " ":
        text = text.replace(f"{dialect.delimiter} ", dialect.delimiter)
    if width < (used := len(table.headings)) or not dialect.is_regular(text):
        return None
    data, names, floats = pa.py_buffer(text.encode()), list(map(str, range(width))), table.float_columns
    reading = pa.csv.ReadOptions(column_names=names)
    quote = '"' if dialect.has_quotes else False
    parsing = pa.csv.ParseOptions(delimiter=dialect.delimiter, quote_char=quote, ignore_empty_lines=False)
    for as_floats in [floats, ()] if floats else [()]:
        types = {name: pa.float64() if int(name) in as_floats else pa.string() for name in names}
        converting = pa.csv.ConvertOptions(
            column_types=types, null_values=[""], strings_can_be_null=True, decimal_point=table.decimal_mark
        )
        with suppress(pa.ArrowInvalid):
            parsed = pa.csv.read_csv(data, reading, parsing, converting)
            empty = [column.null_count for column in parsed.columns]
            places = np.arange(len(parsed))
            has_blank_lines = all(empty) and "\n\n" in f"\n{text}"
            if any(count < len(parsed) for count in empty[used:]) or (
                has_blank_lines and dialect.skips_blank_lines is None
            ):
                return None
            if has_blank_lines and dialect.skips_blank_lines:
                places = np.flatnonzero(list(map(len, text.split("\n"))))
                parsed = parsed.take(from_numbers(places))
            return Block([column.combine_chunks() for column in parsed.columns[:used]], places, {})
    return None


def _by_record(text: str, dialect: _Dialect, used: int, is_whole: bool) -> tuple[Block, int]:
    """And the number of lines that were read."""
    rows: list[list[str]] = []
    places, faults, stop = [], {}, 0
    for record in dialect.records(text, is_whole):
        cells, stop = record.cells or [""] * used, record.stop
        if not record.cells and dialect.skips_blank_lines:
            continue
        if not record.cells and dialect.skips_blank_lines is None:
            hint = "Say which with --keep-blank-lines or --skip-blank-lines (skip_blank_lines=)."
            faults[len(rows)] = Error("this blank line could be an empty cell, or no row at all", hint)
        elif not record.is_well_quoted:
            hint = "If quotation marks are part of the text, add --no-quotes (quotes=False)."
            faults[len(rows)] = Error("a quotation mark is not closed at the end of its cell", hint)
        elif len(cells) < used or any(cells[used:]):
            hint = f"The delimiter was taken to be {dialect.delimiter!r}; --delimiter (delimiter=) sets another."
            faults[len(rows)] = Error(f"it has {len(cells)} cell{'s' * (len(cells) > 1)} instead of {used}", hint)
        rows.append(cells if len(cells) == used else [*cells, *[""] * used][:used])
        places.append(record.start)
    columns = [from_texts([cell or None for cell in column]) for column in zip(*rows, strict=True)]
    return Block(columns, np.array(places, np.int64), faults), stop
