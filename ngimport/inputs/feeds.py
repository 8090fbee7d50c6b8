"""Arrays by input name, with an account of where they came from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any


class Feeds(dict[str, Any]):
    """`notes` say what was done to make the arrays, and `files` lists what was read."""

    def __init__(self, arrays: Mapping[str, Any] = {}, notes: Iterable[str] = (), files: Iterable[object] = ()) -> None:
        super().__init__(arrays)
        self.notes = list(notes)
        self.files = list(map(str, files))


def notes_of(feeds: object) -> list[str]:
    return list(feeds.notes) if isinstance(feeds, Feeds) else []


def files_of(feeds: object) -> list[str]:
    return list(feeds.files) if isinstance(feeds, Feeds) else []
