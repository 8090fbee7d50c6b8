"""Finding the weights that were saved beside a configuration."""

from __future__ import annotations

import re
from pathlib import Path

from frontends.common.file_names import words_of

_HDF5 = (".h5", ".hdf5")
_NAMESAKE = re.compile(r"([._-]weights)?\.(h5|hdf5)")
_ROLE = re.compile(r"architecture|arch|structure|config|weights?|model|json|ya?ml")


def weights_beside(path: Path) -> Path | None:
    """A namesake, or else a file whose name differs as `cats_weights.h5` does from `cats_model.json`; if just one."""
    files = [each for each in path.parent.glob("*") if each.suffix.lower() in _HDF5 and each != path and each.is_file()]
    stem = path.stem.lower()
    namesakes = [each for each in files if _is_namesake(each.name.lower(), stem)]
    found = namesakes or [each for each in files if words_of(each.stem, _ROLE) == words_of(stem, _ROLE)]
    return found[0] if len(found) == 1 else None


def _is_namesake(name: str, stem: str) -> bool:
    return name.startswith(stem) and _NAMESAKE.fullmatch(name, len(stem)) is not None
