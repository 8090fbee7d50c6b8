"""Telling a spreadsheet's rows of totals from samples."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngcore.dtypes import Array
from ngcore.errors import Error
from ngimport.tabular.arrow import to_numbers

_LABEL = r"(?i)^((grand |sub-?)?total(s|es|e)?|sum(me|a)?|gesamt|totaal|итого|合计|合計|average|mean)[ :.]*$"
# Fewer numbers than these add up to the next by chance too often.
_FEWEST_TERMS = 6
_COUNTED_ROWS = 1000


class Totals:
    """A row with both the label and the sums is one of totals. A last row with only one of them is in doubt."""

    def __init__(self, is_stated: bool) -> None:
        self._is_stated = is_stated
        # By column: the sums of all the samples so far, and of those since the latest totals; and how many are not 0.
        self._sums: Array | float = 0.0
        self._recent_sums: Array | float = 0.0
        self._terms: Array | int = 0

    def find(
        self, arrays: list[Array], others: list[pa.Array], size: int, is_last: bool
    ) -> tuple[list[int], Error | None]:
        """A block's rows of totals, by its numbers and its other cells; and any doubt about the table's last row."""
        numbers = arrays[0] if len(arrays) == 1 else np.hstack([np.empty((size, 0)), *arrays])
        texts = [cells for cells in others if cells.type == pa.string()]
        is_labelled: Any = np.zeros(size, bool)
        if texts:
            is_labelled = to_numbers(pc.match_substring_regex(pa.concat_arrays(texts), _LABEL)).reshape(-1, size).any(0)
        found, start, doubt = [], 0, None
        for row in sorted({*np.flatnonzero(is_labelled).tolist(), *[size - 1] * is_last}):
            self._add(numbers[start:row])
            is_end, terms = is_last and row == size - 1, self._terms_behind(numbers[row])
            if (is_labelled[row] and terms) or (is_end and self._is_stated):
                found.append(row)
                start, self._recent_sums = row + 1, 0.0
                continue
            start = row
            if is_end and (is_labelled[row] or terms >= _FEWEST_TERMS):
                sign = "is labelled as totals" if is_labelled[row] else "holds the sums of the rows above"
                hint = "Leave it out with --totals, or score it with --no-totals (totals=)."
                doubt = Error(f"this last row {sign}", hint)
        self._add(numbers[start:])
        return found, doubt

    def _add(self, numbers: Array) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            sums = numbers.sum(0, float, where=np.isfinite(numbers))
            self._sums, self._recent_sums = self._sums + sums, self._recent_sums + sums
        self._terms = self._terms + np.count_nonzero(np.abs(numbers[:_COUNTED_ROWS]) > 0, 0)

    def _terms_behind(self, row: Array) -> int:
        """How many numbers add up to this row's; none unless all that it states are sums."""
        is_stated = np.isfinite(row) & (row != 0)
        sums = (np.isclose(row, each, rtol=1e-9, atol=0)[is_stated].all() for each in (self._sums, self._recent_sums))
        return int((self._terms * is_stated).sum()) if any(sums) else 0
