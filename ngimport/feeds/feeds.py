"""Arrays by input name, with an account of where they came from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ngcore.support.errors import Error


class Feeds(dict[str, Any]):
    """`notes` say what was done to make the arrays, and `files` lists what was read."""

    def __init__(
        self,
        arrays: Mapping[str, Any] = {},
        notes: Iterable[str] = (),
        files: Iterable[object] = (),
        steps: Iterable[str] = (),
    ) -> None:
        super().__init__(arrays)
        self.notes = list(notes)
        self.files = list(map(str, files))
        # What was done, in words that name no file, so that a job can count the items that each was done to.
        self.steps = list(steps)


class TooManyItems(Error):
    """For one run of a model that takes `room` at a time. A job can take any number, and so also fewer."""

    def __init__(self, message: str, *hints: str, room: int) -> None:
        super().__init__(message, *hints)
        self.room = room


class UnreadableRow(Error):
    """Which a job would report, and go on."""

    @classmethod
    def raise_first(cls, faults: Mapping[int, Error]) -> None:
        for fault in faults.values():
            raise cls(": ".join([*fault.places, fault.message]), *fault.hints)


def notes_of(feeds: object) -> list[str]:
    return list(feeds.notes) if isinstance(feeds, Feeds) else []


def files_of(feeds: object) -> list[str]:
    return list(feeds.files) if isinstance(feeds, Feeds) else []


def steps_of(feeds: object) -> list[str]:
    return feeds.steps if isinstance(feeds, Feeds) else []
