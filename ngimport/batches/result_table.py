"""A finished job's results as a table, with a row for each item."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from ngcore.support.dtypes import STRING, Array
from ngcore.support.errors import Error
from ngimport.batches.job import Job
from ngimport.batches.journal import Column, Journal
from ngimport.batches.ranking import TOP_INDICES, TOP_LABELS, TOP_SCORES
from ngimport.batches.spreadsheet import as_text, spelled_out
from ngimport.feeds.tabular.arrow import from_numbers, from_texts
from ngimport.feeds.tabular.writing import write_delimited, write_json_lines, write_parquet

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_VALUES_AT_ONCE = 1 << 19
_FEWEST_ROWS, _MOST_ROWS = 32, 1 << 15


def write_table(path: Path, extension: str, journal: Journal, job: Job) -> None:
    pieces = _Results(journal, job, for_spreadsheets=extension in _DELIMITERS).pieces()
    try:
        if extension in _DELIMITERS:
            write_delimited(path, pieces, _DELIMITERS[extension])
        elif extension == ".parquet":
            write_parquet(path, pieces)
        else:
            write_json_lines(path, pieces)
    except pa.ArrowException as error:
        raise Error(f"the results cannot be written as {extension}: {error}", "Keep other columns.") from None


class _Results:
    def __init__(self, journal: Journal, job: Job, for_spreadsheets: bool) -> None:
        self._journal, self._job, self._for_spreadsheets = journal, job, for_spreadsheets
        self._outputs, self._failures = journal.columns(), journal.failures()
        self._text = as_text if for_spreadsheets else spelled_out

    def pieces(self) -> Iterator[pa.Table]:
        width = sum(map(_width, self._outputs.values()))
        step = min(max(_VALUES_AT_ONCE // max(1, width), _FEWEST_ROWS), _MOST_ROWS)
        names, failed = self._job.found.names, np.array(list(self._failures), np.int64)
        for start in range(0, self._journal.done, step):
            items = range(start, min(start + step, self._journal.done))
            first = ("row", from_numbers(np.arange(start, items.stop)))
            if names is not None:
                first = ("file", self._array(np.array(names[start : items.stop], STRING)))
            here = failed[slice(*np.searchsorted(failed, [start, items.stop]))]
            reasons = self._array(np.array([self._failures[item] for item in here.tolist()], STRING))
            places = np.full(len(items), -1)
            places[here - start] = range(len(here))
            error = ("error", reasons.take(from_numbers(places, places < 0)))
            owners, results = self._by_step(items) if self._job.by_step else (None, list(self._columns(items)))
            kept = self._job.found.kept(items, taken=[first[0], *(title for title, _ in (*results, error))])
            *front, error = (
                (title, column if owners is None else column.take(owners))
                for title, column in (first, *kept.items(), error)
            )
            titles, columns = zip(*front, *results, error, strict=True)
            yield pa.table(list(columns), names=list(titles))

    def _ranks(self, columns: Callable[[str], list[pa.Array]]) -> Iterator[tuple[str, pa.Array]]:
        kind, output = ("label", TOP_LABELS) if self._job.labels else ("index", TOP_INDICES)
        for rank, (named, scores) in enumerate(zip(columns(output), columns(TOP_SCORES), strict=True), 1):
            yield from [(f"{kind}_{rank}", named), (f"score_{rank}", scores)]

    def _by_step(self, items: range) -> tuple[pa.Array, list[tuple[str, pa.Array]]]:
        """A row for each step, and one for an item that failed: the item of each row, and the results."""
        ranks, counts = self._outputs[TOP_SCORES].shapes[0][-1], np.zeros(len(items), np.int64)
        for _, start, results in self._journal.runs(TOP_SCORES, items):
            counts[start - items.start :][: len(results)] = results.shape[-2]
        owners = np.repeat(np.arange(len(items)), np.maximum(counts, 1))
        steps = np.arange(len(owners)) - np.searchsorted(owners, owners)
        cells = from_numbers(steps * len(items) + owners)

        def columns(output: str) -> list[pa.Array]:
            spread = self._spread(output, items)
            return [pa.concat_arrays(spread[rank::ranks]).take(cells) for rank in range(ranks)]

        return from_numbers(owners), [("step", from_numbers(steps, counts[owners] == 0)), *self._ranks(columns)]

    def _columns(self, items: range) -> Iterator[tuple[str, pa.Array]]:
        labels = self._job.labels
        if self._job.top:
            yield from self._ranks(lambda output: self._spread(output, items))
            return
        for name, column in self._outputs.items():
            if not labels and name in self._job.keys:
                yield from self._by_key(name, items)
                continue
            if (width := _width(column)) > 1 and not (labels or self._for_spreadsheets):
                yield self._text(name), self._nested(name, items)
                continue
            titles: Sequence[str] = [name] if width == 1 else [f"{name}[{i}]" for i in range(width)]
            if labels:
                labels.require_count(name, width)
            yield from zip(map(self._text, labels.names if labels else titles), self._spread(name, items), strict=True)

    def _by_key(self, output: str, items: range) -> Iterable[tuple[str, pa.Array]]:
        """A map is a record, or in a spreadsheet a column for each key."""
        keys, columns = self._job.keys[output].names, self._spread(output, items)
        if self._for_spreadsheets:
            return zip((self._text(f"{output}[{key}]") for key in keys), columns, strict=True)
        records = pa.StructArray.from_arrays(columns, list(map(self._text, keys)), mask=columns[0].is_null())
        return [(self._text(output), records)]

    def _spread(self, output: str, items: range) -> list[pa.Array]:
        """A column for each of a result's values, in row-major order."""
        column = self._outputs[output]
        values = np.full((_width(column), len(items)), "" if column.dtype == STRING else 0, column.dtype)
        is_absent = np.ones(values.shape, bool)
        for _, start, results in self._journal.runs(output, items):
            flat = results.reshape(len(results), results[0:1].size).T
            place = np.s_[: len(flat), start - items.start : start - items.start + len(results)]
            values[place], is_absent[place] = flat, False
        whole = self._array(values.ravel(), is_absent.ravel())
        return [whole[start : start + len(items)] for start in range(0, len(whole), len(items))]

    def _nested(self, output: str, items: range) -> pa.Array:
        """A list for each item, or lists of lists."""
        column = self._outputs[output]
        ranks = {len(shape) - column.batch_axes for shape in column.shapes}
        parts, next_item = [], items.start

        def lists(results: Array) -> pa.Array:
            # A column has one depth, so results that differ in rank are flat.
            row = results.shape[1 + column.batch_axes :] if len(ranks) == 1 else (math.prod(results.shape[1:]),)
            array = self._array(results.astype(column.dtype, copy=False).ravel())
            for axis in reversed(range(len(row))):
                offsets = np.arange(len(results) * math.prod(row[:axis]) + 1, dtype=np.int32) * row[axis]
                array = pa.ListArray.from_arrays(from_numbers(offsets), array)
            return array

        type = lists(np.empty((0, *column.shapes[0]), column.dtype)).type
        for run in self._journal.runs(output, items):
            parts += [pa.nulls(run.start - next_item, type), lists(run.results)]
            next_item = run.start + len(run.results)
        return pa.concat_arrays([*parts, pa.nulls(items.stop - next_item, type)])

    def _array(self, values: Array, is_absent: Array | None = None) -> pa.Array:
        # Arrow has no complex numbers, and does little with float16.
        if values.dtype == np.float16:
            values = values.astype(str).astype(np.float32)
        if values.dtype.kind not in "Oc":
            return from_numbers(values, is_absent)
        numbers: dict[str, int] = {}
        places = np.array([numbers.setdefault(str(each), len(numbers)) for each in values], np.int64)
        texts = map(self._text, numbers) if values.dtype == STRING else numbers
        return from_texts(list(texts)).take(from_numbers(places, is_absent))


def _width(column: Column) -> int:
    return max(map(math.prod, column.shapes))
