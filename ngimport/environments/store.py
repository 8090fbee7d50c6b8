"""Where environments live, and what state each is in.

ROOT/NAME/python      the launcher (python.exe on Windows). Written last and removed first, it alone means "ready".
ROOT/NAME/env/        the packages
ROOT/NAME/.ngimport   says that ngimport made the folder, and so may delete it
ROOT/.NAME.lock       held while the environment is created or removed
"""

from __future__ import annotations

import os
import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path

from ngimport.environments.launchers import SUFFIX
from ngimport.environments.recipes import recipe_for, recipes

ROOT_VARIABLE = "NGIMPORT_ENVIRONMENTS"
LAUNCHER = f"python{SUFFIX}"
OWNER_MARK = ".ngimport"


@dataclass(frozen=True)
class Environment:
    """A framework's environment, whether or not it has been created."""

    name: str
    framework: str
    folder: Path

    @property
    def python(self) -> Path | None:
        """The interpreter that has the framework, once the environment is ready."""
        return self.folder / LAUNCHER if os.path.isfile(self.folder / LAUNCHER) else None

    @property
    def state(self) -> Literal["ready", "incomplete", "not installed", "no build"]:
        """An environment is "incomplete" while it is being created, and after that process was killed."""
        if self.python:
            return "ready"
        if os.path.exists(self.folder / OWNER_MARK):
            return "incomplete"
        return "not installed" if this_platform() in recipe_for(self.name).builds else "no build"


def environment(name: str) -> Environment:
    # Without the two further folders that Windows would get, where TensorFlow's paths are near the limit.
    root = os.environ.get(ROOT_VARIABLE) or user_cache_path("ngimport", appauthor=False, opinion=False) / "environments"
    return Environment(name, recipe_for(name).title, Path(root).absolute() / name)


def available() -> dict[str, Environment]:
    """Every environment that ngimport knows, by name. This downloads and writes nothing."""
    return {name: environment(name) for name in recipes()}


def this_platform() -> str:
    return f"{platform.system()} {platform.machine()}"
