"""Cells as numbers, however a country writes them."""

from __future__ import annotations

import re
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngcore.support.dtypes import Array
from ngcore.support.errors import Error
from ngimport.feeds.tabular.arrow import from_texts, literal, to_numbers

# What spreadsheets, databases and statistics programs write in place of a number.
_MISSING = ["", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "none", "\\N"]
_SPREADSHEET_ERROR = "#[a-z/0]+[!?]"
# By the decimal mark, what may stand between thousands.
_SEPARATORS = {".": "[, '\u2019\u00a0\u202f]", ",": "[. '\u2019\u00a0\u202f]"}
_NUMBER = {
    mark: rf"(?i:[-+−]?((([0-9]+|[1-9][0-9]{{0,2}}({apart}[0-9]{{2,3}})*{apart}[0-9]{{3}})([{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+)(e[-+]?[0-9]+)?|inf|infinity|nan)|true|false)"
    for mark, apart in _SEPARATORS.items()
}
_VALUE = re.compile("|".join([*_NUMBER.values(), *map(re.escape, _MISSING[1:]), f"(?i:{_SPREADSHEET_ERROR})"]))
_EXACT_IN_FLOATS = 2**53


def is_value(cell: str) -> bool:
    """Whether it is a number, or stands for one."""
    return _VALUE.fullmatch(cell.strip()) is not None


class Numbers(NamedTuple):
    values: Array
    is_missing: Array
    # Not a number, or not one of the kind that was asked for.
    is_bad: Array


class NumberReader:
    """One table has one decimal mark: that of the first block that shows any."""

    def __init__(self, mark: str | None, may_be_local: bool) -> None:
        self.mark = mark
        # There, 1.250 is as likely a whole number.
        self._doubtful = ",." if may_be_local else ","

    @property
    def presumed_mark(self) -> str | None:
        """That with which a block may be read if all its cells allow."""
        return self.mark or (None if "." in self._doubtful else ".")

    def find_mark(self, columns: list[pa.Array]) -> None:
        marked = [cells for cells in columns if cells.type == pa.string() and (_has(cells, b",") or _has(cells, b"."))]
        if not any(_has(cells, mark.encode()) for cells in marked for mark in self._doubtful):
            floats = (to_numbers(cells) for cells in columns if cells.type == pa.float64())
            self.mark = "." if marked or any((each != np.trunc(each)).any() for each in floats) else None
            return
        cells = pc.utf8_trim_whitespace(pa.concat_arrays(marked))
        point, comma = (to_numbers(pc.match_substring_regex(cells, f"^{_NUMBER[mark]}$")) for mark in ".,")
        if (point != comma).any():
            self.mark = "." if point.sum() >= comma.sum() else ","
        elif (doubtful := point & to_numbers(pc.match_substring_regex(cells, f"[{self._doubtful}]"))).any():
            cell = cells[int(doubtful.argmax())].as_py()
            raise Error(
                f"the {'comma' if ',' in cell else 'point'} in {cell!r} could mark decimals or thousands",
                "Give the decimal mark with --decimal . or --decimal , (decimal=).",
            )

    def read(self, cells: pa.Array, whole: bool) -> Numbers:
        """As int64 if they are to be `whole`, and otherwise as float64."""
        is_text, is_bad = cells.type == pa.string(), np.zeros(len(cells), bool)
        if is_text:
            cells, floats, is_bad = self._parsed(cells)
        else:
            floats = cells.cast(pa.float64(), safe=False)
        values = to_numbers(floats, np.nan)
        is_missing = to_numbers(cells.is_null()) & ~is_bad if cells.null_count else np.zeros_like(is_bad)
        if not whole:
            return Numbers(values, is_missing, is_bad)
        is_whole = (values == np.trunc(values)) & (np.abs(values) <= 2**63)
        integers = np.where(is_whole & (np.abs(values) < _EXACT_IN_FLOATS), values, 0).astype(np.int64)
        large = np.flatnonzero(is_whole & (np.abs(values) >= _EXACT_IN_FLOATS))
        for place in large.tolist():
            exact = Decimal(cells[place].as_py())
            is_whole[place] = -(2**63) <= exact < 2**63 and exact == int(exact)
            integers[place] = int(exact) * int(is_whole[place])
        return Numbers(integers, is_missing, ~is_whole & ~is_missing)

    def _parsed(self, cells: pa.Array) -> tuple[pa.Array, pa.Array, Array]:
        """The cells as Arrow spells numbers, those numbers, and which cells are none. The usual ways come first."""
        is_bad, mark = np.zeros(len(cells), bool), self.mark or "."
        if mark == ".":
            with suppress(pa.ArrowInvalid):
                return cells, cells.cast(pa.float64()), is_bad
        cells = _without(cells, pc.is_in(cells, from_texts(_MISSING)))
        if mark == "." or not _has(cells, b"."):
            with suppress(pa.ArrowInvalid):
                plain = cells if mark == "." else pc.replace_substring(cells, ",", ".")
                return plain, plain.cast(pa.float64()), is_bad
        cells = pc.utf8_trim_whitespace(cells)
        cells = _without(cells, pc.is_in(cells, from_texts(_MISSING)))
        misfits = pc.invert(pc.match_substring_regex(cells, f"^{_NUMBER[mark]}$"))
        cells = pc.replace_substring_regex(pc.ascii_lower(_without(cells, misfits)), _SEPARATORS[mark], "")
        for spelling, plain in {mark: ".", "−": "-", "true": "1", "false": "0"}.items():
            cells = pc.replace_substring(cells, spelling, plain)
        return cells, cells.cast(pa.float64()), to_numbers(misfits)


def _has(cells: pa.Array, character: bytes) -> bool:
    return character in bytes(cells.buffers()[2] or b"")


def _without(cells: pa.Array, unwanted: pa.Array) -> pa.Array:
    return pc.if_else(unwanted, literal(None), cells)
