"""Telling a spreadsheet's row of totals from a last sample."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from ngcore.dtypes import Array
from ngcore.errors import Error

_LABEL = re.compile(r"(?i)((grand |sub-?)?total[es]?|sum(me|a)?|gesamt|totaal|итого|合计|合計|average|mean)\W*")
# Fewer numbers than these add up to the next by chance too often.
_FEWEST_TERMS = 6
_COUNTED_ROWS = 1000


class Totals:
    def __init__(self) -> None:
        self._sums: Array | float = 0.0
        self._terms: Array | int = 0

    def add(self, arrays: list[Array]) -> None:
        """Of some rows above the last, by row and column."""
        with np.errstate(over="ignore"):
            self._sums = self._sums + _joined(x.sum(0, float, where=np.isfinite(x)) for x in arrays)
        self._terms = self._terms + _joined(np.count_nonzero(np.abs(x[:_COUNTED_ROWS]) > 0, 0) for x in arrays)

    def are_in(self, last: list[Array], other_cells: Iterable[str]) -> bool:
        """Whether the last row has both the label and the sums. With only one of them, it raises."""
        numbers, has_label = _joined(last), any(map(_LABEL.fullmatch, other_cells))
        is_stated = np.isfinite(numbers) & (numbers != 0)
        is_sum = is_stated & np.isclose(numbers, self._sums, rtol=1e-6 if has_label else 1e-9, atol=0)
        if has_label and is_sum.any():
            return True
        if has_label or ((is_sum == is_stated).all() and (self._terms * is_sum).sum() >= _FEWEST_TERMS):
            sign = "is labelled as totals" if has_label else "holds the sums of the rows above"
            raise Error(f"this last row {sign}", "Leave it out with --totals, or score it with --no-totals (totals=).")
        return False


def _joined(arrays: Iterable[Array]) -> Array:
    return np.concatenate([np.empty(0), *arrays])
