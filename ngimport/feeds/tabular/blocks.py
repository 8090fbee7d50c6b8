"""A table as every reader gives it."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from ngcore.support.dtypes import Array
from ngcore.support.errors import Error, listing, near_matches

# Roughly the most of a file that is parsed at once.
BLOCK_BYTES = 4 << 20


class Block(NamedTuple):
    """Consecutive rows. An empty cell is null."""

    columns: list[pa.Array]
    # Where each row is in the file, from 1.
    places: Array
    # Why a row cannot be read, by its position in the block.
    faults: dict[int, Error]


@dataclass
class Table:
    # A column without a heading has "".
    headings: list[str]
    blocks: Iterator[Block]
    # What a row's place is called.
    unit: str = "line"
    # Columns that hold no data: empty ones on the left, and the row labels of pandas and R.
    margins: int = 0
    # The columns whose cells are lists.
    lists: Collection[int] = ()
    # Set for text with columns, which people write too.
    delimiter: str | None = None
    is_western: bool = False
    # Whether its first column holds each row whole, as the bytes that a model may parse.
    has_records: bool = False
    # Whether a spreadsheet may have saved it where the comma is the decimal mark.
    may_be_local: bool = False
    # A reader of text may give these columns as floats with this decimal mark, which is faster, where all cells are.
    float_columns: Collection[int] = ()
    decimal_mark: str = "."
    # What was done, for the user, and how often. It is complete once the blocks have been read.
    remarks: Counter[str] = field(default_factory=Counter)

    def title(self, column: int) -> str:
        return self.headings[column] or str(column + 1)

    def headed(self, name: str) -> int | None:
        """The column of this heading, in any letter case."""
        found = [i for i, heading in enumerate(self.headings) if heading == name]
        found = found or [i for i, heading in enumerate(self.headings) if folded(heading) == folded(name)]
        if len(found) > 1:
            raise Error(f"it has several columns called {name!r}", "Choose by number, from 1, with --columns.")
        return found[0] if found else None

    def numbered(self, name: str) -> list[int]:
        """That column, or else those such as NAME_1 and NAME[2], in the order of their numbers."""
        if (column := self.headed(name)) is not None:
            return [column]
        pattern = re.compile(rf"{re.escape(folded(name))}[_.\[ ](\d{{1,9}})\]?")
        matches = ((pattern.fullmatch(folded(heading)), i) for i, heading in enumerate(self.headings))
        return [column for _, column in sorted((int(found[1]), i) for found, i in matches if found)]

    def select(self, asked: Sequence[str]) -> list[int]:
        """Each is a heading, a number from 1, a range FIRST:LAST, or several of those apart by commas."""
        return [column for each in asked for column in self._select(each)]

    def _select(self, asked: str) -> Sequence[int]:
        if (column := self.headed(asked)) is not None:
            return [column]
        if "," in asked:
            return self.select(asked.split(","))
        if asked.count(":") == 1:
            first, last = self.select(asked.split(":"))
            return range(first, last + 1) if first <= last else range(first, last - 1, -1)
        if asked.strip().isdecimal() and 0 < int(asked) <= len(self.headings):
            return [int(asked) - 1]
        titles = list(map(self.title, range(len(self.headings))))
        raise Error(f"it has no column {asked!r}, only {listing(titles)}", near_matches(asked, titles))


def folded(heading: str) -> str:
    """NumPy writes its header as a comment."""
    return unicodedata.normalize("NFKC", heading).strip().casefold().removeprefix("# ")
