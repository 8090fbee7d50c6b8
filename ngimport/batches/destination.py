"""Where a job's results go. They gather in a folder beside the output, which appears only when it is whole."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ngcore.support.errors import Error
from ngcore.support.files import PathLike, drafted, require_replaceable, writing
from ngcore.support.termination import unwinding_on_termination
from ngimport.batches.arrays import write_npy, write_npz
from ngimport.batches.folders import PROGRESS_SUFFIX
from ngimport.batches.job import Job, TriedJob
from ngimport.batches.journal import Identity, Journal, discard_journal, open_journal
from ngimport.batches.options import extension_of, is_npy, is_table

_UNFINISHED = "first_rows"


class Destination:
    def __init__(self, output: PathLike, protected: Callable[[], Iterable[PathLike]]) -> None:
        self._name, self._protected = os.fspath(output), protected
        for path in (output, journal := Path(f"{os.path.realpath(output)}{PROGRESS_SUFFIX}", "progress.sqlite")):
            require_replaceable(path, protected())
        self._extension = extension_of(output)
        self._folder, self._journal, self._drafts = journal.parent, journal, journal.parent / "drafts"

    def require_fitting(self, tried: TriedJob) -> None:
        """Before the job, and not after it."""
        forms = sorted({f"{name!r} {list(result.shape)}" for row in tried.rows for name, result in row.items()})
        if is_npy(self._name) and (tried.job.top or len(forms) != 1):
            results = "indices and scores" if tried.job.top else ", ".join(forms)
            raise Error(f"{self._name} can hold only one array, but the results are {results}", "Write .npz or .csv.")
        if is_npy(self._name) and tried.job.found.reading.tables.kept:
            raise Error(
                f"{self._name} can hold only one array, so it cannot include the columns of --keep",
                "Write .npz or .csv.",
            )

    @contextmanager
    def journal(self, identity: Identity, restart: bool) -> Iterator[Journal]:
        """It is kept if the block is interrupted, for the next job with the same identity."""
        with writing(self._name):
            # The results are as private as the output may be.
            self._folder.mkdir(0o700, exist_ok=True)
            if restart:
                discard_journal(self._journal)
        is_spent = False
        with unwinding_on_termination():
            try:
                with open_journal(self._journal, identity) as journal:
                    try:
                        yield journal
                        is_spent = True
                    except BaseException:
                        is_spent = not journal.done
                        raise
            finally:
                if is_spent:
                    self._remove_progress()

    def write(self, journal: Journal, job: Job) -> None:
        # What a kill leaves of a draft is then among the progress, which the next job removes.
        with writing(self._name):
            self._drafts.mkdir(exist_ok=True)
        with drafted(self._name, self._protected(), self._drafts) as draft:
            self._write(draft, journal, job)

    def write_unfinished(self, journal: Journal, job: Job) -> Path:
        """The rows that are done, for a job that cannot go on. They go when the progress does."""
        path = self._folder / f"{_UNFINISHED}{self._extension}"
        with drafted(path) as draft:
            self._write(draft, journal, job)
        return path

    def _write(self, path: Path, journal: Journal, job: Job) -> None:
        if is_table(self._name):
            from ngimport.batches.result_table import write_table  # which brings Arrow

            write_table(path, self._extension, journal, job)
        elif is_npy(self._name):
            write_npy(path, journal, self._folder)
        else:
            write_npz(path, journal, job.found)

    def _remove_progress(self) -> None:
        with writing(self._name):
            shutil.rmtree(self._drafts, ignore_errors=True)
            (self._folder / f"{_UNFINISHED}{self._extension}").unlink(missing_ok=True)
            discard_journal(self._journal)
        # Whatever else it holds is not ours.
        with suppress(OSError):
            self._folder.rmdir()
