"""The recorders as files, to run here or to carry to a machine where the framework still runs."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from frontends.formats import PathLike


def recorder_path(framework: str) -> Path:
    return Path(__file__).parent / "recorders" / f"{framework}_recorder.py"


def recorder_flags(
    inputs: PathLike,
    output: PathLike,
    weights: PathLike | None = None,
    signature: str | None = None,
    fetched: Iterable[str] = (),
    layers: bool = False,
) -> list[str]:
    """With "=", no name from a model or a user can be taken for a flag."""
    return [
        f"--inputs={os.fspath(inputs)}",
        f"--output={os.fspath(output)}",
        *([f"--weights={os.fspath(weights)}"] if weights else []),
        *([f"--signature={signature}"] if signature else []),
        *(f"--fetch={name}" for name in fetched),
        *(["--layers"] if layers else []),
    ]
