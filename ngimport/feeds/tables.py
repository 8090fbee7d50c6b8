"""Which columns of a table feed which inputs."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from frontends.common.input_rows import Target, shape_for
from ngcore.support.dtypes import STRING, Array, Ints
from ngcore.support.errors import Error, listing, located
from ngcore.support.limits import require_within
from ngimport.feeds.feeds import Feeds, TooManyItems, UnreadableRow
from ngimport.feeds.table_records import RecordWriter
from ngimport.feeds.tabular.blocks import Table, folded
from ngimport.feeds.tabular.dialect import Expectation
from ngimport.feeds.tabular.options import TableOptions
from ngimport.feeds.tabular.reading import open_table
from ngimport.feeds.tabular.rows import Rows, Selection, read_rows

_CHOOSING = "--columns chooses others, --keep sets ids aside, and --delimiter none makes each line one cell."


def _takes_whole_records(target: Target) -> bool:
    return target.records is not None and target.records.codec.width is None


@dataclass
class TableFeeder:
    """Reads a table for whichever of the `targets` it can feed. Its other fields are known once it has."""

    path: Path
    targets: Mapping[str, Target]
    options: TableOptions
    most_rows: int | None = None
    count: int = 0
    # Of each input that it feeds: the shape of all its rows, and which columns those are, in words.
    shapes: dict[str, Ints] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    remarks: dict[str, int] = field(default_factory=dict)
    omissions: list[str] = field(default_factory=list)
    # The hints of the rows that cannot be read, each once.
    advice: dict[str, None] = field(default_factory=dict)
    # Those of the columns to keep that it lacks, which another table may have.
    lacking: dict[str, Error] = field(default_factory=dict)
    _is_western: bool = False

    def blocks(self) -> Iterator[Rows]:
        with located(self.path), open_table(self.path, self.options, self._expectation()) as table:
            kept = self._kept(table)
            whole, writers = self._records(table, kept)
            columns = whole | {name: writer.used_columns for name, writer in writers.items()}
            columns |= self._columns_by_input(table, kept, columns)
            selections = {
                x: Selection(each, self.targets[x].kind, self.targets[x].width)
                for x, each in columns.items()
                if x not in writers
            }
            selections |= {key: each for writer in writers.values() for key, each in writer.selections.items()}

            def complete(rows: Rows) -> None:
                for writer in writers.values():
                    writer.write(rows)

            self.count, row_shapes = 0, {}
            for rows in read_rows(table, selections, kept, self.options, complete):
                rows = rows if self.most_rows is None else rows.part(0, self.most_rows - self.count)
                self.count += rows.size
                self.advice |= {hint: None for fault in rows.faults.values() for hint in fault.hints}
                row_shapes = {name: array.shape[1:] for name, array in rows.arrays.items()}
                yield rows
                if self.count == self.most_rows:
                    break
            if not self.count:
                raise Error("it has no rows of data")
            for name, each in columns.items():
                self.sources[name] = f"column{'s' * (len(each) > 1)} {listing(map(table.title, each), 4)}"
                if table.has_records and each == [0]:
                    self.sources[name] = "records"
                self.shapes[name] = self._shape(name, row_shapes[name])
            self.omissions = [note for writer in writers.values() for note in writer.notes]
            self.remarks, self._is_western = +table.remarks, table.is_western

    def read(self) -> Feeds:
        """All of it. A row that cannot be read is an error."""
        parts, size, faults = [], 0, dict[int, Error]()
        for rows in self.blocks():
            parts.append(rows.arrays)
            size += sum(array.nbytes for array in rows.arrays.values())
            require_within("memory", f"reading all of {self.path} needs", size)
            faults = faults or rows.faults
        with located(self.path):
            UnreadableRow.raise_first(faults)
        return self.described({x: self.arranged(x, np.concatenate([part[x] for part in parts])) for x in self.shapes})

    def arranged(self, name: str, rows: Array) -> Array | list[Array]:
        """Lists of different lengths stay a list."""
        if rows.ndim > 1:
            return np.ascontiguousarray(rows).reshape(self.shapes[name])
        return np.stack(list(rows)) if len({row.shape for row in rows}) == 1 else list(rows)

    def described(self, values: Mapping[str, object]) -> Feeds:
        notes = [f"input {x!r} {list(self.shapes[x])} is {self.sources[x]} of {self.path}" for x in self.shapes]
        notes += [f"{self.path} {omission}" for omission in self.omissions]
        notes += [f"{self.path}: {remark}: {count}" for remark, count in self.remarks.items()]
        notes += [f"{self.path} is taken to be in Windows-1252; --encoding names another"] * self._is_western
        notes += [f"{self.path} has rows that cannot be read. {hint}" for hint in self.advice]
        return Feeds(values, notes, steps=self.remarks)

    def _shape(self, name: str, row: Ints) -> Ints:
        try:
            return shape_for(self.count, row[0], self.targets[name]) if row else (self.count,)
        except Error as error:
            if self.lacking:  # a column that was meant to be set aside is then the likelier cause
                raise next(iter(self.lacking.values())) from None
            error.within(f"input {name!r}")
            error.hints.append(f"It was given the {self.sources[name]}. {_CHOOSING}")
            shape = self.targets[name].spec.shape or ()
            if (room := shape[0] if shape else 1) and row[0] == math.prod(length or 1 for length in shape[1:]):
                raise TooManyItems(": ".join([*error.places, error.message]), *error.hints, room=room) from None
            raise

    def _expectation(self) -> Expectation:
        asked = [*self.options.kept, *(each for given in self.options.columns_by_input.values() for each in given)]
        names = {folded(part) for each in asked for part in (each, *re.split("[,:]", each))}
        names.update(map(folded, self.targets))
        plain = [target for target in self.targets.values() if not target.records]
        fields = [field for target in self.targets.values() if target.records for field in target.records.fields]
        names.update(folded(field.key) for field in fields)
        takes_text = any(x.kind == "text" for x in plain) or {field.dtype for field in fields} == {STRING}
        takes_one = all(x.width == 1 for x in plain) and sum(field.size or 2 for field in fields) <= 1
        takes_records = not plain and all(_takes_whole_records(x) for x in self.targets.values())
        return Expectation({x for x in names if x and not x.isdecimal()}, takes_text, takes_one, takes_records)

    def _records(self, table: Table, kept: list[int]) -> tuple[dict[str, list[int]], dict[str, RecordWriter]]:
        """For the inputs that the model parses: a column that holds the records already, or else what makes them."""
        asked, whole, writers = self.options.columns_by_input, {}, {}
        taken = {*kept, *(table.headed(name) for name in self.targets)}
        rest = [column for column in range(table.margins, len(table.headings)) if column not in taken]
        for name, target in self.targets.items():
            if not (type := target.records):
                continue
            chosen = table.select(asked.get(name) or asked.get("") or [])
            own = table.headed(name)
            if table.has_records and _takes_whole_records(target):
                whole[name] = [0]
            elif not chosen and own is not None and not any(table.headed(field.key) == own for field in type.fields):
                whole[name] = [own]
            elif len(chosen or rest) == 1 < (type.codec.width or 0):
                whole[name] = chosen or rest
            else:
                lone = [own] if own is not None else []
                writers[name] = RecordWriter(name, type, table, asked, chosen or lone or rest)
        return whole, writers

    def _kept(self, table: Table) -> list[int]:
        kept = []
        for asked in self.options.kept:
            try:
                kept += table.select([asked])
            except Error as error:
                self.lacking[asked] = error
        return list(dict.fromkeys(kept))

    def _columns_by_input(self, table: Table, kept: list[int], settled: dict[str, list[int]]) -> dict[str, list[int]]:
        """Those that were asked for; or that of the input's name; or, for the one input that is left, the rest."""
        asked = {name: each for name, each in self.options.columns_by_input.items() if name or not settled}
        columns = {name: table.select(asked[name]) for name in self.targets if name in asked} | settled
        for name, target in self.targets.items():
            column = None if name in columns else table.headed(name)
            if column is not None and (target.width in (1, None) or column in table.lists):
                columns[name] = [column]
        left = [name for name in self.targets if name not in columns]
        if "" in asked and len(left or self.targets) == 1:
            columns[next(iter(left or self.targets))] = table.select(asked[""])
        elif "" in asked or (len(left) > 1 and not columns):
            raise Error(
                f"say which input it is for, as in -i NAME=FILE; the inputs are {listing(self.targets)}",
                "Or name a column after each input, or give each its columns with --columns NAME=A,B.",
            )
        elif len(left) == 1:
            taken = {*kept, *(column for each in columns.values() for column in each)}
            rest = [column for column in range(table.margins, len(table.headings)) if column not in taken]
            # Beside inputs that go by name, one of one value lacks its column, and must not get a stranger's.
            if not columns or (len(rest) == self.targets[left[0]].width != 1):
                columns[left[0]] = rest
        if not all(columns.values()):
            raise Error("no column is left for the model", "--columns can choose one that is kept too.")
        return columns
