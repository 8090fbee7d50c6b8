"""An item's highest scores, and the labels that name them."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from frontends.common.folders import contents
from frontends.common.foreign_files import explain_lfs_pointer
from frontends.common.input_rows import counted
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import INT64, STRING, Array
from ngcore.support.errors import Error, listing, located
from ngcore.support.files import PathLike, storable
from ngimport.batches.scoring import Row
from ngimport.feeds.file_headers import read_head, refuse_foreign
from ngimport.feeds.tabular.decoding import ENCODING_HINT, garbled, is_taken_for_western, open_text

TOP_INDICES, TOP_SCORES, TOP_LABELS = "top_indices", "top_scores", "top_labels"

# How a spreadsheet saves a cell that holds a comma or a quotation mark.
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
# A label with its number in front, or behind.
_NUMBERED = re.compile(r'"?(\d{1,9})"?[\s,;:]+\S.*'), re.compile(r'.*[,;:\t] *"?(\d{1,9})"?')


@dataclass(frozen=True)
class Labels:
    names: Sequence[str]
    # For messages.
    origin: str = "the list of labels"

    @cached_property
    def array(self) -> Array:
        return np.array(self.names, STRING)

    def require_count(self, output: str, count: int) -> None:
        if len(self.names) == count:
            return
        blank = [line for line, name in enumerate(self.names, 1) if not name]
        cause = {
            1: f"Is the first, {self.names[0]!r}, a header, or a background class that this model lacks?",
            -1: "Some models have a background class in front of the others; it needs a line too.",
        }.get(len(self.names) - count, "Give one label on each line, in the order of the scores.")
        labels, scores = counted(len(self.names), "label"), counted(count, "score")
        raise Error(
            f"{self.origin} has {labels}, and output {output!r} has {scores}",
            f"Empty lines count as labels: {listing(blank, 4)}." if blank else cause,
        )


def read_labels(given: PathLike | Sequence[str], encoding: str | None = None) -> Labels:
    """A file has one on each line."""
    if not isinstance(given, str | os.PathLike):
        if not len(given):
            raise Error("the list of labels is empty")
        return Labels(list(map(str, given)))
    with located(given):
        try:
            explain_lfs_pointer(contents(Path(given)))
            refuse_foreign(read_head(Path(given)))
            with open_text(Path(given), encoding) as file:
                text, wrong = file.read().removeprefix("\ufeff"), garbled(is_taken_for_western(file, encoding))
        except OSError as error:
            raise Error(f"it cannot be read: {error.strerror}") from None
        if not (text := text.rstrip("\x1a").rstrip()):
            raise Error("it has no labels")
        lines = [line.strip() for line in text.split("\n")]
        if bad := [number for number, line in enumerate(lines, 1) if re.search(f"{wrong}|\0", line)]:
            raise Error(f"line {bad[0]} is not text, or is in an encoding that was not recognised", ENCODING_HINT)
        _require_in_order(lines)
    # A spreadsheet pads its rows with empty cells.
    if all(line.endswith((",", ";")) for line in lines):
        lines = [line.rstrip(",;") for line in lines]
    return Labels(list(map(_unquoted, lines)), os.fspath(given))


def _require_in_order(lines: list[str]) -> None:
    """Lines that state their own numbers, in another order, would give every score a wrong label."""
    for pattern in _NUMBERED:
        numbers = [int(match[1]) for line in lines if (match := pattern.fullmatch(line))]
        in_order = list(range(first := min(numbers, default=0), first + len(lines)))
        if first <= 1 and numbers != in_order == sorted(numbers):
            line = next(place for place, number in enumerate(numbers) if number != in_order[place])
            raise Error(
                f"labels are matched by line number, but line {line + 1} is {lines[line]!r}",
                "Sort the lines by their numbers.",
            )


def _unquoted(line: str) -> str:
    return quoted[1].replace('""', '"') if (quoted := _QUOTED.fullmatch(line)) else line


def scores_of(row: Row, labels: Labels | None) -> Array:
    """The only output, which must be a vector of numbers, and as long as the labels."""
    if len(row) != 1:
        raise Error(
            f"--top and --labels are for one output, and there are {listing(row)}", "Choose with --fetch (outputs=)."
        )
    ((name, array),) = row.items()
    scores = storable(array).reshape(-1)
    if scores.dtype.kind not in "biuf" or not scores.size or scores.size != max(array.shape, default=1):
        raise Error(
            "--top needs one row of scores for each item, "
            f"but output {name!r} is {array.dtype}{list(array.shape)} for one item"
        )
    if labels:
        labels.require_count(name, len(scores))
    return scores


def first_step(row: Row) -> Row:
    """Of scores [1, steps, classes]."""
    return {name: array[:, :1] if array.ndim == 3 else array for name, array in row.items()}


def ranked(row: Row, top: int, labels: Labels | None, by_step: bool) -> Row:
    results, faults = ranked_rows({name: array[None] for name, array in row.items()}, top, labels, by_step)
    if faults:
        raise faults[0]
    return {name: rows[0] for name, rows in results.items()}


def ranked_rows(stacked: Row, top: int, labels: Labels | None, by_step: bool) -> tuple[Row, dict[int, Error]]:
    """Each item's highest scores first, and the items that have no order. Of equal scores, the earlier one leads."""
    first = {name: rows[0, ...] for name, rows in stacked.items()}
    count, scores = len(scores_of(first_step(first) if by_step else first, labels)), storable(*stacked.values())
    scores = scores.reshape(len(scores), 1, *[-1] * by_step, count)
    unordered = np.flatnonzero(np.isnan(scores).reshape(len(scores), -1).any(1)).tolist()
    # Negating would wrap unsigned scores round.
    indices = count - 1 - np.argsort(scores[..., ::-1], stable=True)[..., ::-1][..., :top]
    named = {TOP_LABELS: labels.array[indices]} if labels else {}
    results = {TOP_INDICES: indices.astype(INT64), TOP_SCORES: np.take_along_axis(scores, indices, -1), **named}
    return results, {place: Error("its scores include NaN, so they have no order") for place in unordered}
