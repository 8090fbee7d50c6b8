"""A pass's basis: all that it depends on, as JSON. A later run keeps the pass only if the basis is the same."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Mapping
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from ngcore.support.caching import cached_property
from ngcore.support.errors import Error
from ngimport import environments
from ngimport.comparison.provenance import own_version
from ngimport.migration.inventory import Item, relative
from ngimport.migration.results import Reference
from ngimport.migration.task import Settings
from ngimport.support.fingerprints import sha256


def digests_of(files: Iterable[Path]) -> dict[Path, str]:
    """Contents decide, since a copy changes a file's times and an edit need not. An unreadable file has none."""
    return {file: _digest(file) for file in files}


def _digest(file: Path) -> str:
    try:
        return sha256(file) if os.path.isfile(file) else ""
    except Error:
        return ""


class Bases:
    """Paths go from the folder that is searched, so that it can be moved."""

    def __init__(self, root: Path, settings: Settings) -> None:
        self._root, self._settings = root, settings

    def of(self, item: Item, digests: Mapping[Path, str], reference: Reference | None) -> dict[str, Any]:
        # A framework that has been installed since would give a better proof.
        awaits_framework = reference == "imported model" and self._settings.frameworks
        return {
            "engine": own_version(),
            "settings": self._settings._asdict(),
            "weights": item.model.weights and relative(item.model.weights, self._root),
            "evidence": {relative(each.path, self._root): each.is_own for each in item.evidence},
            "files": {relative(file, self._root): digest for file, digest in digests.items()},
            "reference": reference,
            "installed": self._installed if awaits_framework else None,
        }

    def still_holds(self, basis: Mapping[str, Any], item: Item) -> bool:
        files = {self._root / name for name in basis["files"]}
        try:
            now = self.of(item, digests_of(files | set(item.files())), basis["reference"])
        except (Error, OSError):
            return False
        return all(basis.get(key) == value for key, value in now.items())

    @cached_property
    def _installed(self) -> str:
        ready = [name for name, environment in environments.available().items() if environment.python]
        packages = sorted(str(package.name) for package in distributions())
        return hashlib.sha256(repr([ready, packages]).encode()).hexdigest()
