"""What the first rows of delimited text show: its delimiter, its header, and where its data start."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from ngcore.support.errors import Error, listing
from ngimport.feeds.tabular.blocks import folded
from ngimport.feeds.tabular.numbers import is_value
from ngimport.feeds.tabular.options import NO_DELIMITER

# How far down a header may be.
TOP_ROWS = 25
_WORD = re.compile(r"\W*[^\W\d]")
_WHOLE, _YEAR = re.compile("-?[0-9]{1,9}"), re.compile("(19|20)[0-9][0-9]")
# Above fewer, a row of whole numbers is nothing odd.
_FEWEST_FRACTIONS = 8
_HEADER_HINT = "Say which with --header or --no-header (header=)."


class Record(NamedTuple):
    # Its first line, and the one after its last, from 0.
    start: int
    stop: int
    cells: list[str]
    is_comment: bool
    is_well_quoted: bool = True

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


class Expectation(NamedTuple):
    """What the reader of a table is after, which settles much that the file alone does not."""

    # That a header may have, folded.
    names: Collection[str]
    takes_text: bool
    takes_one_value: bool
    # Whether a file's records can be fed as they are, without reading their fields.
    takes_records: bool = False


def width_of(rows: Sequence[Record]) -> int:
    """The commonest. Of two that are as common, the later, since titles come first."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def find_delimiter(rows_with: Callable[[str], list[Record]], candidates: str, expected: Expectation) -> str:
    """That which shows the expected headings, or else gives most rows one width.

    The earlier wins a tie, since cells hold commas more often than tabs. Spaces count only where nothing else does.
    """

    def fit(delimiter: str) -> tuple[bool, int]:
        rows = [row for row in rows_with(delimiter) if row.is_well_quoted and not row.is_comment]
        if not rows or (width := width_of(rows)) == 1:
            return False, 0
        header = naming_row(rows, expected)
        return header is not None and len(header.cells) == width, sum(len(row.cells) == width for row in rows)

    best = max(candidates.replace(" ", ""), key=fit)
    return best if fit(best)[1] else " " if " " in candidates and fit(" ")[1] else NO_DELIMITER


def find_header(rows: list[Record], expected: Expectation, stated: bool | None) -> tuple[Record | None, int]:
    """The header if there is one, and the first line of data. `rows` are those that are not empty."""
    width = width_of(rows)
    if stated is not False and (header := naming_row(rows, expected)):
        return header, header.stop
    above = [] if expected.takes_text else list(takewhile(lambda row: _is_above_data(row, width), rows))
    if len(above) == len(rows):
        raise Error("it has no rows of numbers")
    first = rows[len(above)]
    if stated is False:
        return None, first.start
    if header := _heading_among([row for row in above if not row.is_comment], width, expected):
        return header, header.stop
    if stated:
        has_titles = width > 1 and not (expected.takes_one_value and len(first.cells) == 1)
        header = next((row for row in rows[len(above) :] if row.filled > has_titles), first)
        return header, header.stop
    if expected.takes_text and _has_only_words(first):
        raise Error(f"its first row, {listing(first.cells, 4):.80}, could be a header or data", _HEADER_HINT)
    return (first, first.stop) if _is_numbered_header(rows[len(above) :]) else (None, first.start)


def naming_row(rows: list[Record], expected: Expectation) -> Record | None:
    """That with most of the expected headings. Below a row of data, such a word is just a cell."""
    width = width_of(rows)

    def is_title(above: Record, row: Record) -> bool:
        if width > 1:
            return above.filled < row.filled and (_has_only_words(above) or _has_only_words(row))
        return (_has_only_words(above) or not above.filled) and (above.stop < row.start or not expected.takes_text)

    def fit(place: int) -> tuple[int, int]:
        row = rows[place]
        # A comment that has the table's own form may be a header, as "# of rooms,price" is.
        if row.is_comment and (len(row.cells) != width or row.cells[0] == "#"):
            return 0, 0
        if not all(above.is_comment or is_title(above, row) for above in rows[:place]):
            return 0, 0
        return sum(folded(cell) in expected.names for cell in row.cells), row.filled

    best = max(range(min(len(rows), TOP_ROWS)), key=fit)
    return rows[best] if fit(best)[0] else None


def _has_only_words(row: Record) -> bool:
    """A number that is mistyped, formatted or missing must not pass for a heading."""
    return any(map(_WORD.match, row.cells)) and not any(map(is_value, row.cells))


def _is_above_data(row: Record, width: int) -> bool:
    is_caption = len(row.cells) < width and _WORD.match(row.cells[0]) and not is_value(row.cells[0])
    return bool(row.is_comment or _has_only_words(row) or is_caption)


def _heading_among(above: list[Record], width: int, expected: Expectation) -> Record | None:
    if above and (width == 1 or (expected.takes_one_value and len(above[-1].cells) == 1)):
        # In one column, a word under the heading is a bad value, and not another heading.
        return next(row for i, row in enumerate(above) if row.start + len(above) - i >= above[-1].stop)
    headings = [row for row in above if any(row.cells[1:]) and len(row.cells) >= width - 1]
    return max(reversed(headings), key=lambda row: row.filled, default=None)


def _stands_out(rows: list[Record]) -> bool:
    """Whether the first row has rising whole numbers, such as years, and the columns under them nothing like those."""
    tops = {column: cell for column, cell in enumerate(rows[0].cells) if is_value(cell)}
    if len(tops) < 2 or not all(map(_WHOLE.fullmatch, tops.values())):
        return False
    below = [cell for row in rows[1:] for column, cell in enumerate(row.cells) if column in tops and cell]
    is_rising = all(int(earlier) < int(later) for earlier, later in pairwise(tops.values()))
    kind, enough = (_YEAR, 1) if all(map(_YEAR.fullmatch, tops.values())) else (_WHOLE, _FEWEST_FRACTIONS)
    return is_rising and len(below) >= enough and sum(map(bool, map(kind.fullmatch, below))) <= len(below) // 10


def _is_numbered_header(rows: list[Record]) -> bool:
    """Unless it is told otherwise, pandas heads the columns with their numbers."""
    has_index = rows[0].cells[0] == ""
    cells = rows[0].cells[has_index:]
    if len(rows) < 2 or not cells or cells != list(map(str, range(len(cells)))):
        if _stands_out(rows):
            raise Error(f"its first row, {','.join(cells):.40}, could be data or a header of numbers", _HEADER_HINT)
        return False
    if has_index and rows[1].cells[0]:
        return True
    # pandas writes no float as a whole number, so among its floats this row is no sample.
    if len(cells) > 2 and not any(cell.lstrip("-").isdecimal() for row in rows[1:] for cell in row.cells):
        return True
    raise Error(f"its first row, {','.join(cells):.40}, could be data or the header that pandas writes", _HEADER_HINT)
