"""What a worker must have in common with the driver, and what it should."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from ngcore.support.limits import usable_cpus
from ngimport.comparison.provenance import own_version
from ngimport.execution.runner import Runner

_PACKAGES = ("ngcore", "frontends", "ngimport")


def installed_version() -> str:
    """With a digest of the source, since checkouts that differ may have one number."""
    folders = (Path(import_module(name).__path__[0]) for name in _PACKAGES)
    files = (file for folder in folders for file in sorted(folder.rglob("[!.]*.py"), key=Path.as_posix))
    return f"{own_version()} (source {_digest(files)})"


def module_digests(names: Iterable[str]) -> dict[str, str]:
    """A translator is pickled as its name, under which a worker may have other code."""
    files = {name: getattr(import_module(name), "__file__", None) for name in names}
    return {name: _digest([Path(file)]) for name, file in files.items() if file and file.endswith(".py")}


def kernels_of(runner: Runner) -> str:
    """Each kind rounds in its own way, and so does NumPy's BLAS with each number of threads."""
    if machine := getattr(runner.compiler.backend, "machine", None):
        return f"{machine.instruction_set} kernels"
    threads = os.environ.get("OPENBLAS_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS") or usable_cpus()
    return f"NumPy (OMP_NUM_THREADS={threads})"


def _digest(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]
