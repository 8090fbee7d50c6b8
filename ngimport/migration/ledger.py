"""What a later run needs to know: which files ngimport wrote, and what each pass rested on.

SQLite keeps it, so that it is whole whenever a run dies, and so that two runs cannot share a folder.
"""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ngcore.support.errors import Error

FORMAT = 1
LEDGER = "migration.sqlite"

# "ngmi", which tells it from any other database of that name.
_APPLICATION = 0x6E676D69
# Names are JSON strings, since a file's need not be UTF-8.
_TABLES = {"files": "name TEXT PRIMARY KEY, digests TEXT", "models": "name TEXT PRIMARY KEY, entry TEXT"}
_ELSEWHERE = "Choose another output folder."


class Entry(NamedTuple):
    """One model, as it was last dealt with."""

    # Its outputs' path from the output folder, without their suffixes.
    stem: str
    # The real path of the folder that was searched.
    folder: str
    # The rest is there only after a pass: all that the result depends on, and the result.
    basis: dict[str, Any] | None = None
    result: dict[str, Any] | None = None


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        # By path from the output folder: the contents that ngimport may have left there. Two, while it replaces one.
        self.files: dict[str, list[str]] = dict(self._rows("files"))
        self.models = {name: Entry(**entry) for name, entry in self._rows("models")}

    def note_file(self, name: str, digests: list[str]) -> None:
        self._store("files", name, digests)
        self.files[name] = digests

    def forget_file(self, name: str) -> None:
        if self.files.pop(name, None) is not None:
            self._database.execute("DELETE FROM files WHERE name = ?", [json.dumps(name)])

    def note_model(self, name: str, entry: Entry) -> None:
        self._store("models", name, entry._asdict())
        self.models[name] = entry

    def _rows(self, table: str) -> Iterator[tuple[str, Any]]:
        return (
            (json.loads(name), json.loads(value)) for name, value in self._database.execute(f"SELECT * FROM {table}")
        )

    def _store(self, table: str, name: str, value: object) -> None:
        self._database.execute(f"REPLACE INTO {table} VALUES (?, ?)", [json.dumps(name), json.dumps(value)])


@contextmanager
def open_ledger(path: Path) -> Iterator[Ledger]:
    """No other process can open it meanwhile."""
    if path.is_symlink():
        raise Error(f"{path}: this is a link, and ngimport keeps its own file under that name", _ELSEWHERE)
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            with database:
                database.execute("BEGIN EXCLUSIVE")
                _prepare(database, path)
            try:
                ledger = Ledger(database)
            except (ValueError, TypeError) as error:
                raise sqlite3.DatabaseError(error) from None
            yield ledger
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise Error(f"{path.parent}: another migration is writing to this folder") from None
        if isinstance(error, sqlite3.OperationalError):
            raise Error(f"{path}: the migration's progress cannot be saved: {error}") from None
        raise Error(f"{path}: this is damaged, or is not a migration's progress: {error}", _ELSEWHERE) from None


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    application, version, schema = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version", "schema_version")
    )
    if not (application or version or schema):
        for table, columns in _TABLES.items():
            database.execute(f"CREATE TABLE {table} ({columns})")
        database.execute(f"PRAGMA application_id = {_APPLICATION}")
        database.execute(f"PRAGMA user_version = {FORMAT}")
    elif application != _APPLICATION:
        raise sqlite3.DatabaseError("it is another program's database")
    elif version > FORMAT:
        raise Error(f"{path}: it has format {version}, and this ngimport reads formats up to {FORMAT}", _ELSEWHERE)
