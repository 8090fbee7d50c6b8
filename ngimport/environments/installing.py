"""Creating and removing environments, so that one is either ready or plainly not."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from frontends.common.frontend import Build, Recipe
from ngcore.support.errors import Error, located
from ngimport.environments.launchers import SUFFIX, Launcher
from ngimport.environments.prerequisites import RECORD_ELSEWHERE, build_for
from ngimport.environments.recipes import recipe_for
from ngimport.environments.store import LAUNCHER, OWNER_MARK, ROOT_VARIABLE, Environment, environment
from ngimport.support import processes

_CONDA_FORGE = Path(__file__).with_name("conda_forge.py")
# Compiling every module would take longer than the download, and few are ever imported.
_PIP = ("--no-compile", "--prefer-binary", "--no-user", "--no-cache-dir", "--no-warn-script-location")
_QUIET_PIP = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_ROOT_USER_ACTION": "ignore"}
_NETWORK = "Check the network, any proxy and the free disk space, then run the same command again."


def create(name: str, *, progress: bool = True) -> Environment:
    """Download and install a framework, unless it is ready already. It needs no root and no conda.

    `name` is one of those that `available` gives. `progress` goes to standard error.
    """
    target, recipe = environment(name), recipe_for(name)
    if target.python:
        return target
    build = build_for(target, recipe)
    with located(f"environment {name!r}"), _exclusively(target, progress):
        if target.python:  # Another process made it while this one waited.
            return target
        _delete(target.folder)
        try:
            _install(recipe, build, target.folder, progress)
        except BaseException:
            # What cannot be deleted now has no launcher, and the next attempt starts by deleting it.
            with suppress(OSError):
                _delete(target.folder)
            raise
    return target


def remove(name: str) -> bool:
    """Delete an environment, ready or incomplete. Returns whether there was one."""
    target = environment(name)
    if not target.folder.exists():
        return False
    with located(f"environment {name!r}"), _exclusively(target, progress=True):
        _delete(target.folder)
    return True


@contextmanager
def _exclusively(target: Environment, progress: bool) -> Iterator[None]:
    """Hold the environment's lock, which the system releases however this process ends."""
    from filelock import FileLock, Timeout

    try:
        target.folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(target.folder.with_name(f".{target.name}.lock"))
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            _tell(f"Waiting for another process that is working on {target.name}", progress)
            held = lock.acquire()
        with held:
            yield
    except OSError as error:
        raise Error(
            f"cannot write {str(error.filename or target.folder)!r}: {error.strerror}",
            "Windows cannot delete the files of a program that is running." if sys.platform == "win32" else "",
            f"{ROOT_VARIABLE} names another folder for the environments.",
        ) from None


def _install(recipe: Recipe, build: Build, folder: Path, progress: bool) -> None:
    prefix, downloads, draft = folder / "env", folder / "downloads", folder / f"draft{SUFFIX}"
    folder.mkdir()
    (folder / OWNER_MARK).touch()
    downloads.mkdir()
    Launcher(prefix, build.libraries, recipe.defaults).write(draft)
    # Temporary files stay in the folder, where an interruption cannot strand them.
    variables = dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(downloads)) | _QUIET_PIP

    numbers = count(1)

    def step(doing: str, command: list[str | Path], advice: str) -> None:
        _tell(f"[{next(numbers)}/{3 if build.pip else 2}] {doing[0].upper()}{doing[1:]}", progress)
        outcome = processes.run(command, variables=variables, shown=progress)
        if outcome.status:
            cause = outcome.crash or f"exit status {outcome.status}"
            raise Error(f"{doing} failed ({cause}), and nothing was kept", *outcome.last_words, advice)

    _tell(f"Creating {recipe.title} in {folder} (about {build.gigabytes} GB)", progress)
    conda: list[str | Path] = [sys.executable, "-P", _CONDA_FORGE, prefix, downloads, *build.conda]
    step("installing Python from conda-forge", conda, _NETWORK)
    for link, library in build.links.items():
        (prefix / link).symlink_to(library)
    if build.pip:
        step("installing packages from PyPI", [draft, "-m", "pip", "install", *_PIP, *build.pip], _NETWORK)
    step(f"running {recipe.title}", [draft, "-c", recipe.check], RECORD_ELSEWHERE)
    shutil.rmtree(downloads)
    draft.rename(folder / LAUNCHER)


def _delete(folder: Path) -> None:
    """The launcher goes first and the mark last, so that being interrupted here does no harm either."""
    if not folder.exists():
        return
    if any(folder.iterdir()) and not (folder / OWNER_MARK).exists():
        raise Error(
            f"ngimport did not create {str(folder)!r}, so it leaves that folder alone",
            f"Move it away, or name another folder for the environments with {ROOT_VARIABLE}.",
        )
    (folder / LAUNCHER).unlink(missing_ok=True)
    for inner in set(folder.iterdir()) - {folder / OWNER_MARK}:
        if inner.is_dir() and not inner.is_symlink():
            shutil.rmtree(inner)
        else:
            inner.unlink()
    shutil.rmtree(folder)


def _tell(line: str, progress: bool) -> None:
    if progress:
        print(line, file=sys.stderr, flush=True)
