"""A job's results so far. SQLite keeps them, so a batch is either all there or not at all, whenever the job dies."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from ngcore.support.dtypes import STRING, Array, DType, Ints
from ngcore.support.errors import Error, located
from ngimport.batches.job import Outcome, Run

# Format 1 had no steps, held text at a fixed width, and knew a table by its values.
FORMAT = 2
# What tells a job from others, as progress of some format states it.
Identity: TypeAlias = Callable[[int], Mapping[str, str]]

_TABLES = {
    "job": "identity TEXT, done INTEGER",
    "runs": "output TEXT, start INTEGER, count INTEGER, dtype TEXT, shape TEXT, data BLOB, PRIMARY KEY (output, start)",
    # A reason is a JSON string, since a file's name in it need not be UTF-8.
    "failures": "item INTEGER PRIMARY KEY, reason TEXT",
    # What was done in reading the items, to how many, and to which first. The step is a JSON string too.
    "steps": "step TEXT PRIMARY KEY, count INTEGER, first INTEGER",
}
# Well under SQLite's limit of a gigabyte for one value.
_LARGEST_RUN = 64 << 20
_RESTART = "Repeat that job's command to finish it, or add --restart (restart=) to discard its progress."


class Column(NamedTuple):
    """One output, over all the items that have it."""

    dtype: DType
    # Of the items' results, each shape once.
    shapes: list[Ints]
    items: int

    @property
    def batch_axes(self) -> int:
        """1 if every item's result has an axis of length 1 in front, which its row leaves out."""
        return int(all(shape[:1] == (1,) for shape in self.shapes))


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    @property
    def done(self) -> int:
        """How many items, from the first, have been dealt with."""
        return int(self._database.execute("SELECT done FROM job").fetchone()[0])

    def add(self, outcome: Outcome) -> None:
        assert outcome.items.start == self.done
        with self._database as database:
            database.execute("BEGIN")
            database.executemany(
                "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)",
                (
                    (output, start, len(part), part.dtype.str, json.dumps(part.shape[1:]), _encoded(part))
                    for run in outcome.runs
                    for output, start, part in _cut(run)
                ),
            )
            reasons = ((item, json.dumps(reason)) for item, reason in outcome.failures.items())
            database.executemany("INSERT INTO failures VALUES (?, ?)", reasons)
            database.executemany(
                "INSERT INTO steps VALUES (?, ?, ?) ON CONFLICT (step) DO UPDATE SET count = count + excluded.count",
                ((json.dumps(step), len(items), items[0]) for step, items in outcome.steps.items()),
            )
            database.execute("UPDATE job SET done = ?", [outcome.items.stop])

    def failures(self) -> dict[int, str]:
        return {item: json.loads(text) for item, text in self._database.execute("SELECT * FROM failures ORDER BY item")}

    def steps(self) -> list[tuple[str, int, int]]:
        """Each with the number of its items, and the first of those."""
        return [
            (json.loads(step), *rest)
            for step, *rest in self._database.execute("SELECT * FROM steps ORDER BY first, rowid")
        ]

    def columns(self) -> dict[str, Column]:
        """In the model's order."""
        query = "SELECT output, dtype, shape, sum(count) FROM runs GROUP BY output, dtype, shape ORDER BY min(rowid)"
        columns: dict[str, Column] = {}
        for output, dtype, shape, count in self._database.execute(query):
            dtype = STRING if np.dtype(dtype).kind == "U" else dtype
            known = columns.get(output, Column(np.dtype(dtype), [], 0))
            shapes = list(dict.fromkeys([*known.shapes, tuple(json.loads(shape))]))
            columns[output] = Column(np.result_type(known.dtype, dtype), shapes, known.items + count)
        return columns

    def runs(self, output: str, items: range | None = None) -> Iterator[Run]:
        """In the items' order, and cut to these."""
        items = range(self.done) if items is None else items
        query = (
            "SELECT start, count, dtype, shape, data FROM runs WHERE output = :output AND start < :stop AND start >= "
            "(SELECT coalesce(max(start), 0) FROM runs WHERE output = :output AND start <= :start) ORDER BY start"
        )
        bounds = {"output": output, "start": items.start, "stop": items.stop}
        for start, count, dtype, shape, data in self._database.execute(query, bounds):
            if (first := max(start, items.start)) < start + count:
                results = _decoded(data, np.dtype(dtype)).reshape(count, *json.loads(shape))
                yield Run(output, first, results[first - start : items.stop - start])

    def results(self, output: str) -> Iterator[Array | None]:
        """Each item's, or None where it has none."""
        next_item = 0
        for _, start, results in self.runs(output):
            yield from (None for _ in range(next_item, start))
            yield from (results[place, ...] for place in range(len(results)))
            next_item = start + len(results)
        yield from (None for _ in range(next_item, self.done))


def _encoded(results: Array) -> bytes:
    return json.dumps(results.reshape(-1).tolist()).encode() if results.dtype == STRING else results.tobytes()


def _decoded(data: bytes, dtype: DType) -> Array:
    values = np.array(json.loads(data), STRING) if dtype == STRING else np.frombuffer(data, dtype)
    return values.astype(STRING) if dtype.kind == "U" else values


def _cut(run: Run) -> Iterator[Run]:
    step = max(1, _LARGEST_RUN // max(1, run.results[:1].nbytes))
    return (Run(run.output, run.start + at, run.results[at : at + step]) for at in range(0, len(run.results), step))


@contextmanager
def open_journal(path: Path, identity: Identity) -> Iterator[Journal]:
    """The journal of the job that `identity` describes, which no other process can open meanwhile."""
    try:
        with _locked(path) as database:
            with database, located(path.parent):
                database.execute("BEGIN EXCLUSIVE")
                if version := database.execute("PRAGMA user_version").fetchone()[0]:
                    _require_same(database, version, identity)
                for table, columns in _TABLES.items():
                    database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
                record = "UPDATE job SET identity = ?" if version else "INSERT INTO job VALUES (?, 0)"
                database.execute(record, [json.dumps(identity(FORMAT))])
                database.execute(f"PRAGMA user_version = {FORMAT}")
            yield Journal(database)
    except sqlite3.Error as error:
        raise _explained(error, path) from None


def discard_journal(path: Path) -> None:
    """Even a damaged one, but not one that a job has open."""
    try:
        with _locked(path):
            pass
    except sqlite3.Error as error:
        if _is_busy(error):
            raise _explained(error, path) from None
    for suffix in ("-wal", "-journal", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


@contextmanager
def _locked(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as database:
        # With these a commit waits for no disk, and a power cut loses only the latest ones.
        for setting in ("locking_mode = EXCLUSIVE", "journal_mode = WAL", "synchronous = NORMAL"):
            database.execute(f"PRAGMA {setting}")
        yield database


def _require_same(database: sqlite3.Connection, version: int, identity: Identity) -> None:
    if version > FORMAT:
        raise Error(f"this progress has format {version}, and this ngimport reads formats up to {FORMAT}", _RESTART)
    earlier = json.loads(database.execute("SELECT identity FROM job").fetchone()[0])
    if changed := [part for part, digest in identity(version).items() if earlier.get(part) != digest]:
        raise Error(f"the saved progress is from a job with another {' and another '.join(changed)}", _RESTART)


def _is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY


def _explained(error: sqlite3.Error, path: Path) -> Error:
    if _is_busy(error):
        return Error(f"{path.parent}: another job is writing this output")
    if isinstance(error, sqlite3.OperationalError | sqlite3.DataError):
        return Error(f"{path.parent}: the job's progress cannot be saved: {error}")
    return Error(f"{path.parent}: the job's progress is damaged: {error}", "Add --restart (restart=) to discard it.")
