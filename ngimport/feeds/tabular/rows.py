"""From a table's cells to arrays with a row for each of its rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, groupby, pairwise
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngcore.support.dtypes import FLOAT64, STRING, Array
from ngcore.support.errors import Error
from ngimport.feeds.tabular.arrow import BYTES, from_numbers, is_list, to_numbers, to_texts
from ngimport.feeds.tabular.blocks import Block, Table
from ngimport.feeds.tabular.decoding import ENCODING_HINT, garbled
from ngimport.feeds.tabular.numbers import NumberReader, Numbers
from ngimport.feeds.tabular.options import TableOptions
from ngimport.feeds.tabular.prefetching import read_ahead
from ngimport.feeds.tabular.totals import Totals

_CHOOSE = "--keep and --columns leave out other columns; --header and --decimal say how the file is written."


class Selection(NamedTuple):
    """Columns that make one array."""

    columns: list[int]
    kind: Literal["text", "float", "integer", "boolean"]
    # How many values a row should give, if that is known. Where it is not, lists may differ in length.
    width: int | None
    # Whether a cell may be empty. It is then masked, and a column of lists gives them as Python's.
    may_lack: bool = False


class Rows(NamedTuple):
    size: int
    # Each is [row, value], or else holds an array for each row. A row with a fault holds anything.
    arrays: dict[str, Array]
    # Columns as they are, by their titles.
    kept: dict[str, pa.Array]
    faults: dict[int, Error]

    def part(self, start: int, stop: int) -> Rows:
        return Rows(
            len(range(self.size)[start:stop]),
            {name: array[start:stop] for name, array in self.arrays.items()},
            {title: column[start:stop] for title, column in self.kept.items()},
            {row - start: fault for row, fault in self.faults.items() if start <= row < stop},
        )

    def without(self, rows: list[int]) -> Rows:
        left = np.delete(np.arange(self.size), rows)
        return Rows(
            len(left),
            {name: array[left] for name, array in self.arrays.items()},
            {title: column.take(from_numbers(left)) for title, column in self.kept.items()},
            {place: self.faults[row] for place, row in enumerate(left.tolist()) if row in self.faults},
        )


def read_rows(
    table: Table,
    wanted: Mapping[str, Selection],
    kept: list[int],
    options: TableOptions,
    complete: Callable[[Rows], None] = lambda rows: None,
) -> Iterator[Rows]:
    """`complete` may change a block's arrays and add to its faults."""
    converter, totals = _Converter(table, wanted, kept, options.decimal), Totals(bool(options.totals))
    for block, following in pairwise(chain(read_ahead(table.blocks), [None])):
        assert block
        rows, missing = converter.rows(block)
        left_out: list[int] = []
        if table.delimiter and options.totals is not False:
            arrays = (np.asarray(rows.arrays[name]) for name, each in wanted.items() if each.kind != "text")
            numbers = [array for array in arrays if array.dtype != object]
            others = [cells for column, cells in enumerate(block.columns) if column not in converter.text_columns]
            left_out, doubts = totals.find(numbers, others, rows.size, is_last=following is None)
            rows.faults.update(doubts)
        complete(rows)
        for row, fault in rows.faults.items():
            fault.within(f"{table.unit} {block.places[row]}")
        missing[[*rows.faults, *left_out]] = 0
        table.remarks["empty cells read as NaN"] += int(missing.sum())
        table.remarks["rows of totals left out"] += len(left_out)
        if len(left_out) < rows.size:
            yield rows.without(left_out) if left_out else rows._replace(faults=dict(sorted(rows.faults.items())))


class _Converter:
    def __init__(self, table: Table, wanted: Mapping[str, Selection], kept: list[int], decimal: str | None) -> None:
        self._table, self._wanted, self._kept = table, wanted, kept
        self._numbers = NumberReader(decimal, table.may_be_local)
        self.text_columns = {column for each in wanted.values() if each.kind == "text" for column in each.columns}
        self._number_columns = [column for each in wanted.values() if each.kind != "text" for column in each.columns]
        # Of the columns of lists.
        self._widths: dict[int, int] = {}
        self._ask_for_floats()

    def _ask_for_floats(self) -> None:
        if mark := self._numbers.presumed_mark:
            exact = {column for each in self._wanted.values() if each.kind != "float" for column in each.columns}
            self._table.decimal_mark = mark
            self._table.float_columns = {*self._number_columns} - {*exact, *self._kept}

    def rows(self, block: Block) -> tuple[Rows, Array]:
        """And the number of missing values in each."""
        size, arrays, kept = len(block.places), {}, self._kept
        missing = np.zeros(size, np.int64)
        for column in sorted({*kept, *self.text_columns}):
            self._check_text(block, column)
        if not self._numbers.mark:
            self._numbers.find_mark([block.columns[column] for column in self._number_columns])
            self._ask_for_floats()
        for name, selection in self._wanted.items():
            if selection.may_lack:
                arrays[name] = self._with_gaps(block, selection)
                continue
            if selection.width is None and len(selection.columns) == 1 and selection.columns[0] in self._table.lists:
                arrays[name] = self._each_by_itself(block, selection)
                continue
            parts = []
            for cells, owners in self._cells(block, selection):
                if selection.kind == "text":
                    parts.append(_texts(cells).reshape(-1, size))
                    self._table.remarks["empty cells read as empty text"] += cells.null_count
                    continue
                numbers = self._checked_numbers(block, cells, owners, selection.kind)
                parts.append(numbers.values.reshape(-1, size))
                missing += numbers.is_missing.reshape(-1, size).sum(0) if numbers.is_missing.any() else 0
            arrays[name] = (parts[0] if len(parts) == 1 else np.concatenate(parts)).T
        return Rows(size, arrays, {self._table.title(i): block.columns[i] for i in kept}, block.faults), missing

    def _with_gaps(self, block: Block, selection: Selection) -> Array:
        columns = [_decoded(block.columns[column]) for column in selection.columns]
        if any(column in self._table.lists for column in selection.columns):
            cells = zip(*(each.to_pylist() for each in columns), strict=True)
            return np.fromiter((row[0] if len(row) == 1 else list(row) for row in cells), object)
        spells_lists = selection.width != 1 and len(columns) == 1 and _has_brackets(columns[0])
        parts, gaps = [], []
        for cells, column in zip(columns, selection.columns, strict=True):
            if selection.kind == "text" or spells_lists:
                parts.append(_texts(cells))
                gaps.append(to_numbers(cells.is_null()))
            else:
                numbers = self._checked_numbers(block, cells, [column], selection.kind, may_lack=True)
                parts.append(numbers.values)
                gaps.append(numbers.is_missing)
        return np.ma.masked_array(np.stack(parts, 1), np.stack(gaps, 1))

    def _fault(self, block: Block, row: int, column: int, message: str, hint: str = "") -> None:
        if row not in block.faults:
            block.faults[row] = Error(f"column {self._table.title(column)!r}: {message}", hint)

    def _check_text(self, block: Block, column: int) -> None:
        if (cells := block.columns[column]).type == pa.string():
            wrong = pc.match_substring_regex(cells, garbled(self._table.is_western))
            for row in pc.indices_nonzero(wrong).to_pylist():
                self._fault(block, row, column, "its text is in an encoding that was not recognised", ENCODING_HINT)

    def _cells(self, block: Block, selection: Selection) -> Iterator[tuple[pa.Array, list[int]]]:
        """Neighbouring columns of one type, end to end, with the column that each stretch of cells is from."""
        expected = selection.width if len(selection.columns) == 1 else None
        columns = []
        for column in selection.columns:
            cells = self._spread(block, column, expected) if column in self._table.lists else block.columns[column]
            columns.append((_decoded(cells), column))
        for _, alike in groupby(columns, lambda each: each[0].type):
            group = list(alike)
            owners = [column for cells, column in group for _ in range(len(cells) // len(block.places))]
            yield pa.concat_arrays([cells for cells, _ in group]), owners

    def _spread(self, block: Block, column: int, expected: int | None) -> pa.Array:
        """Lists, at any depth, as if their values were so many columns."""
        cells, rows = block.columns[column], np.arange(len(block.places))
        while is_list(cells.type):
            cells, rows = cells.flatten(), rows.repeat(to_numbers(pc.list_value_length(cells)))
        counts = np.bincount(rows, minlength=len(block.places))
        width = self._widths.setdefault(column, expected or max(1, int(np.median(counts))))
        for row in np.flatnonzero(counts != width).tolist():
            self._fault(block, row, column, f"it has {counts[row]} values instead of {width}")
        places = np.cumsum(counts) - counts + np.arange(width)[:, None]
        return cells.take(from_numbers(places.ravel(), np.tile(counts != width, width)))

    def _each_by_itself(self, block: Block, selection: Selection) -> Array:
        (column,), arrays = selection.columns, np.full(len(block.places), None)
        dtype = {"text": STRING, "float": FLOAT64}.get(selection.kind)
        for row, values in enumerate(block.columns[column].to_pylist()):
            try:
                array = np.array(values, dtype)
            except (ValueError, TypeError):
                array = np.array(None)
            arrays[row] = array
            if not array.ndim or (array.dtype == STRING and not all(isinstance(x, str | bytes) for x in array.flat)):
                self._fault(block, row, column, "it holds no array of the input's type")
        return arrays

    def _checked_numbers(
        self, block: Block, cells: pa.Array, owners: Sequence[int], kind: str, may_lack: bool = False
    ) -> Numbers:
        try:
            numbers = self._numbers.read(cells, whole=kind == "integer")
        except pa.ArrowException:
            title = self._table.title(owners[0])
            raise Error(f"column {title!r} holds {cells.type}, and not numbers", _CHOOSE) from None
        is_faulty = numbers.is_bad if kind == "float" or may_lack else numbers.is_bad | numbers.is_missing
        for place in np.flatnonzero(is_faulty).tolist():
            stretch, row = divmod(place, len(block.places))
            if numbers.is_missing[place]:
                self._fault(block, row, owners[stretch], "it has no value, and only an input of floats can take NaN")
            elif row not in block.faults:
                what = "an integer of 64 bits" if kind == "integer" else "a plain number"
                self._fault(block, row, owners[stretch], f"{cells[place].as_py()!r:.40} is not {what}", _CHOOSE)
        return numbers


def _decoded(cells: pa.Array) -> pa.Array:
    cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    return cells.cast(pa.string()) if cells.type in (pa.large_string(), pa.string_view()) else cells


def _has_brackets(cells: pa.Array) -> bool:
    return bool(cells.type == pa.string() and pc.any(pc.starts_with(cells, "[")).as_py())


def _texts(cells: pa.Array) -> Array:
    """Bytes stay bytes, since a model may take encoded images as text."""
    if cells.type in BYTES:
        return np.array([each or b"" for each in cells.to_pylist()], STRING)
    return to_texts(cells)
