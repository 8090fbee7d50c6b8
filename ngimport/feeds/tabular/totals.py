"""Telling a spreadsheet's rows of totals from samples."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngcore.support.dtypes import Array
from ngcore.support.errors import Error
from ngimport.feeds.tabular.arrow import to_numbers

_WORDS = "(sub-?)?total(s|es|e)?|sum(me|a)?|gesamt(ergebnis)?|ergebnis|totaal|итого?|合计|合計"
_LABEL = rf"(?i)^((grand )?({_WORDS})|total g[eé]n[eé]ral|average|mean)[ :.]*$"
# These may as well be a sample's, so they count only with the sums, or after one of the others.
_LOOSE_LABEL = rf"(?i)(^| )({_WORDS})( |:|$)|^(all|m(in|ax)(imum)?|median|count|std(ev)?)[ :.]*$"
# Fewer numbers than these add up to the next by chance too often.
_FEWEST_TERMS = 6
_COUNTED_ROWS = 1000


class Totals:
    """A row with both the label and the sums is one of totals. At the end, one with only either is in doubt."""

    def __init__(self, is_stated: bool) -> None:
        self._is_stated = is_stated
        # By column: the sums of all the samples so far, and of those since the latest totals; and how many are not 0.
        self._sums: Array | float = 0.0
        self._recent_sums: Array | float = 0.0
        self._terms: Array | int = 0

    def find(
        self, arrays: list[Array], others: list[pa.Array], size: int, is_last: bool
    ) -> tuple[list[int], dict[int, Error]]:
        """A block's rows of totals, by its numbers and its other cells; and any doubts about the table's last rows."""
        numbers = arrays[0] if len(arrays) == 1 else np.hstack([np.empty((size, 0)), *arrays])
        texts = [cells for cells in others if cells.type == pa.string()]
        is_labelled = _has(_LABEL, texts, size)
        is_candidate = is_labelled | _has(_LOOSE_LABEL, texts, size)
        footer = range(_footer_start(numbers, is_labelled, is_candidate) if is_last else size, size)
        found, start, doubts = [], 0, dict[int, Error]()
        for row in sorted({*np.flatnonzero(is_candidate).tolist(), *footer}):
            self._add(numbers[start:row])
            terms = self._terms_behind(numbers[row])
            if (is_candidate[row] and terms) or (row in footer and self._is_stated):
                found.append(row)
                start, self._recent_sums = row + 1, 0.0
                continue
            start = row
            if row in footer and (is_labelled[footer.start] or terms >= _FEWEST_TERMS):
                sign = (
                    "is labelled as totals, or follows such a row"
                    if is_labelled[footer.start]
                    else "holds the sums of those above"
                )
                hint = "Leave it out with --totals, or score it with --no-totals (totals=)."
                doubts[row] = Error(f"this row at the end {sign}", hint)
        self._add(numbers[start:])
        return found, doubts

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


def _has(pattern: str, texts: list[pa.Array], size: int) -> Array:
    """For each row, whether one of its cells matches."""
    matches = [to_numbers(pc.match_substring_regex(cells, pattern)) for cells in texts]
    return np.asarray(np.array(matches, bool).reshape(-1, size).any(0))


def _footer_start(numbers: Array, is_labelled: Array, is_candidate: Array) -> int:
    """The first labelled row that only other statistics and notes follow; or else the last row."""
    is_sample = ~is_candidate & (np.isfinite(numbers).any(1) | (not numbers.size))
    after = int(np.flatnonzero(is_sample).max(initial=-1)) + 1
    return after + int(np.argmax(is_labelled[after:])) if is_labelled[after:].any() else len(numbers) - 1
