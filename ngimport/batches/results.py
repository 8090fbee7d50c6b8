"""What `Model.run_batches` returns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


class BatchResults(dict[str, Any]):
    """Each output's rows, as an array, or as a list where their shapes differ. Empty if they went to a file.

    `count` is the number of items, and `names` their names if they are files. `failures` says, by position, why an
    item has no result; its rows keep their place, and hold NaN. `notes` say what was done to the inputs.
    """

    def __init__(self, count: int, names: Sequence[str] | None, failures: dict[int, str], notes: list[str]) -> None:
        super().__init__()
        self.count, self.names, self.failures, self.notes = count, names, failures, notes
