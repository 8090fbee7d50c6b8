"""Where a job's results go. They gather in a folder beside the output, which appears only when it is whole."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ngcore.errors import Error
from ngcore.files import PathLike
from ngimport.batches.arrays import write_npy, write_npz
from ngimport.batches.folders import PROGRESS_SUFFIX
from ngimport.batches.job import Job, Trial
from ngimport.batches.journal import Journal, discard_journal, open_journal
from ngimport.batches.options import NotRowwise, is_csv, is_npy
from ngimport.batches.spreadsheet import write_csv

# Any other name gets an .npz archive, which whoever chose one of these would not expect.
_OTHER_TABLES = (".tsv", ".txt", ".json", ".jsonl", ".xls", ".xlsx", ".parquet")


class Destination:
    def __init__(self, output: PathLike) -> None:
        self._name, self._target = os.fspath(output), Path(os.path.realpath(output))
        self._folder = Path(f"{self._target}{PROGRESS_SUFFIX}")
        self._journal, self._draft = self._folder / "progress.sqlite", self._folder / "draft"

    @property
    def written(self) -> list[PathLike]:
        return [self._name, self._journal, self._draft]

    def require_fitting(self, trial: Trial) -> None:
        """Before the job, and not after it."""
        if self._target.exists() and not self._target.is_file():
            raise Error(f"cannot write {self._name!r}: it is not a regular file")
        if Path(self._name).suffix.lower() in _OTHER_TABLES:
            raise Error(f"cannot write {self._name!r}: a job's results go in a .csv, .npz or .npy file")
        forms = sorted({f"{name!r} {list(result.shape)}" for row in trial.rows for name, result in row.items()})
        if is_npy(self._name) and (trial.job.top or len(forms) != 1):
            results = "indices and scores" if trial.job.top else ", ".join(forms)
            raise Error(f"{self._name} can hold one array, and the results are {results}", "Write .npz or .csv.")

    @contextmanager
    def journal(self, identity: Mapping[str, str], restart: bool) -> Iterator[Journal]:
        """It is kept if the block is interrupted, for the next job with the same identity."""
        with self._writing():
            self._folder.mkdir(exist_ok=True)
            if restart:
                discard_journal(self._journal)
        is_spent = False
        try:
            with open_journal(self._journal, identity) as journal:
                try:
                    yield journal
                    is_spent = True
                except BaseException as error:
                    is_spent = isinstance(error, NotRowwise) or not journal.done
                    raise
        finally:
            if is_spent:
                self._remove_progress()

    def write(self, journal: Journal, job: Job) -> None:
        with self._writing():
            if is_csv(self._name):
                write_csv(self._draft, journal, job)
            elif is_npy(self._name):
                write_npy(self._draft, journal)
            else:
                write_npz(self._draft, journal, job.found.names)
            with self._draft.open("r+b") as file:
                os.fsync(file)
            os.replace(self._draft, self._target)

    def _remove_progress(self) -> None:
        with self._writing():
            self._draft.unlink(missing_ok=True)
            discard_journal(self._journal)
        # Whatever else it holds is not ours.
        with suppress(OSError):
            self._folder.rmdir()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Error(f"cannot write {self._name!r}: {error.strerror}") from None
