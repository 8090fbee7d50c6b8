"""What a user can say about a table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ngcore.support.errors import Error

# Headings or numbers from 1, in a list or apart by commas. FIRST:LAST is a range.
Columns: TypeAlias = str | Sequence[str | int]

PARQUET_MAGIC = b"PAR1\x15"
# No text has this character, so that each line is one cell.
NO_DELIMITER = "\x1f"
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "none": NO_DELIMITER}


@dataclass(frozen=True)
class TableOptions:
    """None stands for what the file shows."""

    # For the only input, or by input. There, "" stands for the only one.
    columns: Columns | Mapping[str, Columns] | None = None
    keep: Columns | None = None
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    quotes: bool | None = None
    totals: bool | None = None
    skip_blank_lines: bool | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise Error(f"--decimal takes . or , and not {self.decimal!r}")
        if (own := self.delimiter_character) is not None and (len(own) != 1 or not own.isascii() or own in '"\r\n\0'):
            raise Error(f"--delimiter takes one ASCII character, tab, space or none, and not {self.delimiter!r}")

    @property
    def delimiter_character(self) -> str | None:
        return self.delimiter and _DELIMITERS.get(self.delimiter, self.delimiter)

    @property
    def columns_by_input(self) -> dict[str, list[str]]:
        given = self.columns if isinstance(self.columns, Mapping) else {"": self.columns} if self.columns else {}
        return {name: _listed(columns) for name, columns in given.items()}

    @property
    def kept(self) -> list[str]:
        return _listed(self.keep or [])


def _listed(columns: Columns) -> list[str]:
    return [columns] if isinstance(columns, str) else list(map(str, columns))
