"""What a reviewer needs in order to repeat a comparison."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from glob import escape
from pathlib import Path

import numpy as np

from frontends.registry import model_files
from ngcore.support.files import PathLike
from ngimport.comparison.tolerances import Setting
from ngimport.support.fingerprints import sha256

_MOST_ITEMS = 12
_OF_MODELS = ("model", "weights", "other model", "other weights")


@dataclass(frozen=True)
class File:
    role: str  # "model", "weights", "inputs", "recording", "other model" or "other weights"
    path: str
    sha256: str


def own_version() -> str:
    # Importing this takes longer than many a model takes to run.
    from importlib.metadata import version

    return f"ngimport {version('ngimport')}"


@dataclass(frozen=True)
class Provenance:
    """The other side's name and version are the report's `framework`."""

    files: tuple[File, ...]
    # The command line, or the Python call.
    command: str
    seed: int = 0
    trials: int = 1
    # As they were given. Each Difference has the numbers that came of them.
    rtol: Setting = None
    atol: Setting = None
    # How ngimport was set to run, such as {"backend": "native"}.
    settings: Mapping[str, str | int | float | bool | None] = field(default_factory=dict)
    # The Python that ran the framework; None where a recording stood in for it.
    interpreter: str | None = None
    engine: str = field(default_factory=own_version)


def python_call(path: PathLike, function: str = "compare", /, **arguments: object) -> str:
    """The call of ngimport's `function` with these arguments. An array is given by its dtype and shape."""
    stated = [f"{name}={_spelled(value)}" for name, value in arguments.items() if value is not None]
    return f"ngimport.{function}({', '.join([_spelled(path), *stated])})"


def _spelled(value: object) -> str:
    match value:
        case os.PathLike():
            return repr(os.fspath(value))
        case np.ndarray():
            return f"<{value.dtype}{list(value.shape)}>"
        case Mapping():
            return f"{{{', '.join(f'{key!r}: {_spelled(item)}' for key, item in value.items())}}}"
        case list():
            rest = ["..."] * (len(value) > _MOST_ITEMS)
            return f"[{', '.join([*map(_spelled, value[:_MOST_ITEMS]), *rest])}]"
    return repr(value)


def hashed(**paths_by_role: Iterable[PathLike | None]) -> tuple[File, ...]:
    """Each file once. A model's folder or prefix stands for the files that it is made of, another for all in it."""
    roles: dict[Path, str] = {}
    for role, paths in paths_by_role.items():
        for path in filter(None, paths):
            for file in (model_files if role in _OF_MODELS else files_at)(Path(path)):
                roles.setdefault(file, role)
    return tuple(File(role, os.fspath(file), sha256(file)) for file, role in roles.items())


def files_at(path: Path) -> list[Path]:
    if path.exists():
        found = path.rglob("*") if path.is_dir() else [path]
    else:
        found = path.parent.glob(f"{escape(path.name)}.*")
    return sorted(file for file in found if file.is_file())
