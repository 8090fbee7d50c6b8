"""Keeping the user informed, on standard error."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from ngcore.support.errors import printable


class Reporter:
    def __init__(self, is_shown: bool) -> None:
        self._console = Console(stderr=True, quiet=not is_shown)

    def say(self, line: str) -> None:
        """Above the bar. A file's name is neither markup nor a control sequence."""
        self._console.out(printable(line), highlight=False)

    @contextmanager
    def bar(self, done: int, total: int, unit: str = "items") -> Iterator[Callable[[int], None]]:
        """A function to call with the number of items that are done."""
        times = TimeElapsedColumn(), TextColumn("so far,"), TimeRemainingColumn(), TextColumn("left")
        columns = BarColumn(), MofNCompleteColumn(), TextColumn(f"{unit},"), *times
        with Progress(*columns, console=self._console, disable=self._console.quiet, redirect_stdout=False) as bar:
            task = bar.add_task("", completed=done, total=total)
            yield lambda count: bar.update(task, completed=count)
