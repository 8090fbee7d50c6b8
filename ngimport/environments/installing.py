"""Creating and removing environments, so that one is either ready or plainly not."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from frontends.common.frontend import Recipe
from ngcore.support.errors import Error, located
from ngimport.environments.recipes import recipe_for
from ngimport.environments.store import LAUNCHER, OWNER_MARK, ROOT_VARIABLE, Environment, environment, this_platform
from ngimport.support import processes

_CONDA_FORGE = Path(__file__).with_name("conda_forge.py")
# Compiling every module would take longer than the download, and few are ever imported.
_PIP = ("--no-compile", "--prefer-binary", "--no-user", "--no-cache-dir", "--no-warn-script-location")
_QUIET_PIP = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_ROOT_USER_ACTION": "ignore"}
_NETWORK = "Check the network, any proxy and the free disk space, then run the same command again."
_RECORD_ELSEWHERE = "Record the model on a machine where the framework runs: `ngimport recorder` says how."


def create(name: str, *, progress: bool = True) -> Environment:
    """Download and install a framework, unless it is ready already. It needs no root and no conda.

    `name` is one of those that `available` gives. `progress` goes to standard error.
    """
    target, recipe = environment(name), recipe_for(name)
    if target.python:
        return target
    if this_platform() not in recipe.platforms:
        raise Error(
            f"there is no build of {recipe.title} to install on {this_platform()}",
            f"It installs on {', '.join(recipe.platforms)}.",
            _RECORD_ELSEWHERE,
        )
    with located(f"environment {name!r}"), _exclusively(target, progress):
        if target.python:  # Another process made it while this one waited.
            return target
        _delete(target.folder)
        try:
            _install(recipe, target.folder, progress)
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
    if sys.platform == "win32":  # No recipe installs there, so another system made whatever is to be removed.
        raise Error("environments cannot be created or removed on Windows", _RECORD_ELSEWHERE)
    import fcntl

    try:
        target.folder.parent.mkdir(parents=True, exist_ok=True)
        with open(target.folder.with_name(f".{target.name}.lock"), "wb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                _tell(f"Waiting for another process that is working on {target.name}", progress)
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield
    except OSError as error:
        raise Error(
            f"cannot write {str(error.filename or target.folder)!r}: {error.strerror}",
            f"{ROOT_VARIABLE} names another folder for the environments.",
        ) from None


def _install(recipe: Recipe, folder: Path, progress: bool) -> None:
    prefix, downloads, draft = folder / "env", folder / "downloads", folder / "draft"
    folder.mkdir()
    (folder / OWNER_MARK).touch()
    downloads.mkdir()
    draft.write_bytes(os.fsencode(_launcher(recipe, prefix)))
    draft.chmod(0o755)

    numbers = count(1)

    def step(doing: str, command: list[str | Path], advice: str) -> None:
        _tell(f"[{next(numbers)}/{3 if recipe.pip else 2}] {doing[0].upper()}{doing[1:]}", progress)
        # Temporary files stay in the folder, where an interruption cannot strand them.
        outcome = processes.run(command, variables={"TMPDIR": str(downloads), **_QUIET_PIP}, shown=progress)
        if outcome.status:
            cause = outcome.signal.name if outcome.signal else f"exit status {outcome.status}"
            raise Error(f"{doing} failed ({cause}), and nothing was kept", *outcome.last_words, advice)

    _tell(f"Creating {recipe.title} in {folder} (about {recipe.gigabytes} GB)", progress)
    conda: list[str | Path] = [sys.executable, "-P", _CONDA_FORGE, prefix, downloads, *recipe.conda]
    step("installing Python from conda-forge", conda, _NETWORK)
    for link, library in recipe.links.items():
        (prefix / link).symlink_to(library)
    if recipe.pip:
        step("installing packages from PyPI", [draft, "-m", "pip", "install", *_PIP, *recipe.pip], _NETWORK)
    step(f"running {recipe.title}", [draft, "-c", recipe.check], _RECORD_ELSEWHERE)
    shutil.rmtree(downloads)
    draft.rename(folder / LAUNCHER)


def _launcher(recipe: Recipe, prefix: Path) -> str:
    """A script that starts the environment's Python, out of reach of the caller's own packages."""
    libraries = ":".join(str(prefix / folder) for folder in recipe.libraries)
    lines = [
        "#!/bin/sh",
        "unset PYTHONHOME PYTHONPATH",
        "export PYTHONNOUSERSITE=1",
        *([f"export LD_LIBRARY_PATH={shlex.quote(libraries)}"] if libraries else []),
        *(f'export {name}="${{{name}:-{value}}}"' for name, value in recipe.defaults.items()),
        f'exec {shlex.quote(str(prefix / "bin" / "python"))} "$@"',
    ]
    return "\n".join(lines) + "\n"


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
