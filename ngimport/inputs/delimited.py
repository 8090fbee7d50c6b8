"""CSV as programs and spreadsheets save it: a row for each sample, under any headings."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

import numpy as np

from ngcore.dtypes import STRING, Array, DType, is_integer
from ngcore.errors import Error, listing

_DELIMITERS = "\t;,|"
_WORDS = {"true": "1", "false": "0"}
# What spreadsheets and statistics programs write in place of a number.
_MISSING = re.compile(r"(?i)n/?a|null|none|#[a-z/0]+[!?]|#n/a|[-?.]+")
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_ROW_NUMBER_HEADINGS = ("", "Unnamed: 0")


@dataclass(frozen=True)
class Table:
    """Cells as text, without the headings."""

    rows: list[list[str]]
    # Each row's line in the file, and each column's place there, from 1.
    lines: list[int]
    places: list[int]
    header: list[str] | None
    # What was taken for no data, for the user.
    left_out: list[str]

    def column(self, name: str) -> Table:
        assert self.header
        if self.header.count(name) > 1:
            raise Error(f"it has several columns called {name!r}")
        return self.columns([self.header.index(name)])

    def columns(self, chosen: Sequence[int]) -> Table:
        return replace(
            self,
            rows=[[row[i] for i in chosen] for row in self.rows],
            places=[self.places[i] for i in chosen],
            header=self.header and [self.header[i] for i in chosen],
        )

    def values(self, dtype: DType | None) -> Array:
        if dtype is not None and dtype == STRING:
            if any("\ufffd" in cell for row in self.rows for cell in row):
                raise Error("its text is not UTF-8", 'In a spreadsheet, save it as "CSV UTF-8".')
            return np.array(self.rows, str)
        whole = dtype is not None and is_integer(dtype)
        try:
            return np.array(self.rows, np.int64 if whole else np.float64)
        except (ValueError, OverflowError):
            numbers = [
                [self._number(cell, whole, line, place) for place, cell in zip(self.places, row, strict=True)]
                for line, row in zip(self.lines, self.rows, strict=True)
            ]
            return np.array(numbers)

    @cached_property
    def _has_decimal_commas(self) -> bool:
        cells = [cell.strip() for row in self.rows for cell in row]
        sure = any("," in cell and not _COULD_BE_THOUSANDS.fullmatch(cell) for cell in cells)
        return sure and not any("." in cell for cell in cells)

    def _number(self, cell: str, whole: bool, line: int, place: int) -> int | float:
        text = _plain(cell)
        where = f"line {line}, column {place}"
        if not text or _MISSING.fullmatch(text):
            raise Error(f"{where} has no value{f': {cell!r}' * bool(text)}", "Fill it in, or write nan.")
        if not _is_number(text):
            raise Error(f"{where}: {cell!r:.40} is not a plain number", "Leave out ids, labels, units and totals.")
        if "," in text and not self._has_decimal_commas:
            raise Error(
                f"{where}: the comma in {cell!r} could mark decimals or thousands",
                "Save the numbers with a decimal point, and without separators between thousands.",
            )
        number = Decimal(text.replace(",", "."))
        if whole and not (number.is_finite() and abs(number) < 2**63 and number == int(number)):
            raise Error(f"{where}: {cell!r} is not an integer that the input can hold")
        return int(number) if whole else float(number)


def parse_table(text: str, names: Collection[str], has_text: bool) -> Table:
    """`names` are those that a header may give the columns. Without them, nothing tells it from rows of text."""
    records = _records(text, has_text)
    filled = [(line, row) for line, row in records if any(cell.strip() for cell in row)]
    start = _start_of_data([row for _, row in filled], names, has_text)
    if start == len(filled):
        raise Error("it has no rows of numbers")
    lines, rows = [line for line, _ in filled[start:]], [row for _, row in filled[start:]]
    width = max(map(_width, rows))
    header = [cell.strip() for cell in filled[start - 1][1]] if start else None
    if header and len(header) == width - 1 and len(header) > 1:
        header = ["", *header]  # R gives its row names no heading
    for line, row in zip(lines, rows, strict=True):
        if len(row) < width:
            longest = lines[[_width(each) for each in rows].index(width)]
            raise Error(f"line {line} has {len(row)} values, and line {longest} has {width}")
    if header and _width(header) > width > 1 and "" not in header[: _width(header)]:
        raise Error(f"line {filled[start - 1][0]} has {_width(header)} headings, and the rows have {width} values")
    left_out = [f"the heading{'s' * (start > 1)} above line {lines[0]}"] if start else []
    blanks = sorted({line for line, _ in records if lines[0] < line < lines[-1]} - set(lines))
    if blanks and width == 1:
        raise Error(f"line {blanks[0]} has no value", "Fill it in, or remove the line.")
    left_out += [f"the empty lines {listing(blanks, 4)}"] if blanks else []
    header = header and [*header, *[""] * width][:width]
    return _without_margins(Table([row[:width] for row in rows], lines, list(range(1, width + 1)), header, left_out))


def _records(text: str, has_text: bool) -> list[tuple[int, list[str]]]:
    """Each row, with the number of its line."""
    text = text.rstrip("\x1a")
    if stated := re.match(r'"?sep=(.)"?.*', text):  # Excel's own hint
        text, delimiter = text[stated.end() :], stated[1]
    else:
        last = re.sub(r'"[^"]*"', "", text.rstrip().rpartition("\n")[2])
        delimiter = next((each for each in _DELIMITERS if each in last), "," if has_text else " ")
    if delimiter == " ":
        text = re.sub(r"(?m)^ +| +$", "", text)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=False)
    try:
        return [(reader.line_num, row) for row in reader]
    except csv.Error as error:
        raise Error(f"line {reader.line_num} cannot be read as CSV: {error}") from None


def _start_of_data(rows: list[list[str]], names: Collection[str], has_text: bool) -> int:
    if has_text:
        return next((i + 1 for i, row in enumerate(rows[:1]) if any(cell.strip() in names for cell in row)), 0)
    start = next((i for i, row in enumerate(rows) if not _is_heading(row)), len(rows))
    # Unless it is told otherwise, pandas heads the columns with their numbers.
    if start == 0 and len(rows) > 1:
        cells = rows[0][rows[0][0] == "" :]
        counts_up = cells == [str(number) for number in range(len(cells))]
        return int(counts_up and (rows[0][0] == "" or (len(cells) > 2 and all("." in cell for cell in rows[1]))))
    return start


def _is_heading(row: list[str]) -> bool:
    cells = [_plain(cell) for cell in row if cell.strip()]
    if cells[0].split()[0] == "#":
        return True
    # A number that is mistyped, formatted or missing must not pass for a word.
    return all(re.match(r"\W*[^\W\d]", cell) and not _is_number(cell) for cell in cells) and not all(
        map(_MISSING.fullmatch, cells)
    )


def _without_margins(table: Table) -> Table:
    """Without empty columns on the left, or the row numbers that pandas and R put there."""
    while len(table.places) > 1:
        first = [row[0].strip() for row in table.rows]
        heading = table.header[0] if table.header else None
        numbered = heading in _ROW_NUMBER_HEADINGS and table.header and all(table.header[1:])
        if not numbered and (any(first) or heading):
            break
        note = [f"the row labels in column {table.places[0]}"] if any(first) else []
        table = replace(table.columns(range(1, len(table.places))), left_out=[*table.left_out, *note])
    return table


def _width(row: list[str]) -> int:
    """Spreadsheets pad rows with empty cells."""
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def _plain(cell: str) -> str:
    text = cell.strip().replace("−", "-")
    return _WORDS.get(text.lower(), text)


def _is_number(text: str) -> bool:
    try:
        float(text.replace(",", ".", 1))
    except ValueError:
        return False
    return True
