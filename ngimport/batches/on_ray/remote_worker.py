"""What runs in one of Ray's workers."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ngcore.support.errors import Error, listing
from ngcore.support.limits import set_limits
from ngimport.batches.job import Job, Worker
from ngimport.batches.on_ray.model_copy import ModelCopy
from ngimport.batches.on_ray.versions import kernels_of, module_digests
from ngimport.batches.on_ray.worker_folder import WorkerFolder


class Setup(NamedTuple):
    """What a worker is sent first. The pieces of the model's files follow."""

    model: ModelCopy
    # Without its items.
    job: Job
    limits: dict[str, Any]
    # The digests of the modules that the user's translators are from.
    modules: dict[str, str]
    kernels: str


class RemoteWorker:
    def load(self, parcels: Iterator[bytes]) -> str | None:
        """Returns a note for the user, if there is one."""
        setup: Setup = pickle.loads(next(parcels))
        set_limits(**setup.limits)
        with _writing():
            self._folder = WorkerFolder()
            for parcel in parcels:
                pickle.loads(parcel).append_in(self._folder.path)
        runner = setup.model.opened_in(self._folder.path)
        if differing := dict(setup.modules.items() - module_digests(setup.modules).items()):
            raise Error(
                f"its module {listing(differing)}, which defines a translator, differs from the driver's",
                "Install the same one on every node.",
            )
        self._worker = Worker(runner, setup.job)
        if (kernels := kernels_of(runner)) == setup.kernels:
            return None
        return f"a worker computes with {kernels} and this machine with {setup.kernels}, so last digits may differ"

    def run(self, task: bytes) -> bytes:
        """From packed portions to their outcomes."""
        with _writing(), TemporaryDirectory(dir=self._folder.path) as folder:
            portions = [pickle.loads(packed).unpacked_in(Path(folder)) for packed in pickle.loads(task)]
            return pickle.dumps(list(map(self._worker.outcome_of, portions)))


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(
            f"cannot write a temporary file: {error.strerror or error}",
            "A worker needs room for the model and a batch, in the TMPDIR that Ray was started with or in /var/tmp.",
        ) from None
