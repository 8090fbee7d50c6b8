"""Writing a recorder out, to carry to a machine where the framework still runs."""

from __future__ import annotations

import os
from pathlib import Path

from frontends.registry import FRONTENDS
from ngcore.support.errors import Error, listing, near_matches
from ngcore.support.files import PathLike, drafted


def write_recorder(framework: str, path: PathLike = ".") -> Path:
    """Write the recorder for a format, such as "cntk", to a file or into a folder, and say where.

    It is one script, for Python 2.7 or 3, that needs only NumPy and its framework.
    """
    if framework not in FRONTENDS:
        raise Error(
            f"there is no recorder for {framework!r}; there is one for each of {listing(FRONTENDS)}",
            near_matches(framework.lower(), FRONTENDS),
        )
    original = FRONTENDS[framework].reference.recorder
    target = Path(path, original.name) if os.path.isdir(path) else Path(path)
    script = original.read_bytes()
    with drafted(target) as draft:
        if target.exists() and target.read_bytes() != script:
            raise Error(f"{str(target)!r} exists and is not this recorder", "Delete it, or name another file with -o.")
        draft.write_bytes(script)
    return target
