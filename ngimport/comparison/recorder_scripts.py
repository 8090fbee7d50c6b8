"""The recorders as files, to run here or to carry to a machine where the framework still runs."""

from __future__ import annotations

import os
from pathlib import Path

from frontends.registry import FRAMEWORKS, PathLike
from ngcore.support.errors import Error, listing, near_matches
from ngcore.support.files import drafted


def recorder_path(framework: str) -> Path:
    return Path(__file__).parent / "recorders" / f"{framework}_recorder.py"


def write_recorder(framework: str, path: PathLike = ".") -> Path:
    """Write the recorder for "onnx", "tensorflow", "caffe2" or "cntk" to a file or into a folder, and say where.

    It is one script, for Python 2.7 or 3, that needs only NumPy and its framework.
    """
    if framework not in FRAMEWORKS:
        raise Error(
            f"there is no recorder for {framework!r}; there is one for each of {listing(FRAMEWORKS)}",
            near_matches(framework.lower(), FRAMEWORKS),
        )
    original = recorder_path(framework)
    target = Path(path, original.name) if os.path.isdir(path) else Path(path)
    script = original.read_bytes()
    with drafted(target) as draft:
        if target.exists() and target.read_bytes() != script:
            raise Error(f"{str(target)!r} exists and is not this recorder", "Delete it, or name another file with -o.")
        draft.write_bytes(script)
    return target
