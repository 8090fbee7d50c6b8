"""What would make an install fail late and obscurely, checked before anything is downloaded."""

from __future__ import annotations

import ctypes
import sys

from frontends.common.frontend import LINUX, WINDOWS, Build, Recipe
from ngcore.support.errors import Error
from ngimport.environments.store import ROOT_VARIABLE, Environment, this_platform

RECORD_ELSEWHERE = "Record the model on a machine where the framework runs: `ngimport recorder` says how."
# Windows' MAX_PATH, less the null at the end.
_SHORT_PATH = 259


def build_for(target: Environment, recipe: Recipe) -> Build:
    """This platform's build, if the machine can take it."""
    if not (build := recipe.builds.get(this_platform())):
        has_wsl = this_platform() == WINDOWS and LINUX in recipe.builds
        raise Error(
            f"there is no build of {recipe.title} to install on {this_platform()}",
            f"It installs on {', '.join(recipe.builds)}.",
            "Run ngimport under WSL, or pass `compare --python` an installation of your own." if has_wsl else "",
            RECORD_ELSEWHERE,
        )
    for library, source in build.system_libraries.items():
        try:
            ctypes.CDLL(library)
        except OSError:
            raise Error(
                f"{recipe.title} needs {library}, which this machine lacks",
                f"Install {source}, then run the same command again.",
            ) from None
    if (length := len(str(target.folder)) + 1 + build.longest_path) > _SHORT_PATH and not _allows_long_paths():
        raise Error(
            f"{recipe.title} would have paths of {length} characters in {target.folder}, "
            f"and Windows allows {_SHORT_PATH}",
            rf"Set {ROOT_VARIABLE} to a shorter folder, such as C:\ngimport, or turn on Windows' LongPathsEnabled.",
        )
    return build


def _allows_long_paths() -> bool:
    if sys.platform != "win32":
        return True
    import winreg

    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, r"SYSTEM\CurrentControlSet\Control\FileSystem") as key:
            return bool(winreg.QueryValueEx(key, "LongPathsEnabled")[0])
    except OSError:
        return False
