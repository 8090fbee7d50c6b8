"""The program that starts an environment's Python, with its libraries and out of reach of the caller's packages."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

SUFFIX = ".exe" if sys.platform == "win32" else ""

# It runs in the environment's own Python, isolated, and starts that Python again as the caller asked.
_RELAY = """
import os, signal, subprocess, sys
os.environ.pop("PYTHONHOME", None)
os.environ.pop("PYTHONPATH", None)
os.environ["PYTHONNOUSERSITE"] = "1"
os.environ["PATH"] = os.pathsep.join({libraries!a} + [os.environ.get("PATH", "")])
os.environ.update((name, os.environ.get(name) or value) for name, value in {defaults!a}.items())
signal.signal(signal.SIGINT, lambda number, frame: None)  # The program gets Ctrl-C too, and decides.
status = subprocess.call([sys.executable] + sys.argv[1:], close_fds=False)
sys.exit(status - 2**32 if status >= 2**31 else status)  # A crash's status fits a C long only with a sign.
"""
# Where conda's packages keep their DLLs and programs on Windows.
_CONDA_FOLDERS = (".", "Library/bin", "Scripts")


class Launcher(NamedTuple):
    prefix: Path
    # Folders of the prefix.
    libraries: Sequence[str]
    defaults: Mapping[str, str]

    def write(self, path: Path) -> None:
        if sys.platform == "win32":
            self._write_executable(path)
        else:
            path.write_bytes(os.fsencode(self._shell_script()))
            path.chmod(0o755)

    def relay_script(self) -> str:
        libraries = [str(self.prefix / folder) for folder in (*self.libraries, *_CONDA_FOLDERS)]
        return _RELAY.format(libraries=libraries, defaults=dict(self.defaults))

    def _write_executable(self, path: Path) -> None:
        """As pip makes a package's commands. A batch file would have cmd.exe interpret the arguments."""
        from distlib.scripts import ScriptMaker

        maker = ScriptMaker(None, str(path.parent))
        maker.executable, maker.variants = f'"{self.prefix / "python.exe"}"', {""}
        maker.script_template = self.relay_script().replace("%", "%%")
        maker.make(f"{path.stem} = unused:unused", {"interpreter_args": ["-I", "-S"]})

    def _shell_script(self) -> str:
        libraries = ":".join(str(self.prefix / folder) for folder in self.libraries)
        lines = [
            "#!/bin/sh",
            "unset PYTHONHOME PYTHONPATH",
            "export PYTHONNOUSERSITE=1",
            *([f"export LD_LIBRARY_PATH={shlex.quote(libraries)}"] if libraries else []),
            *(f'export {name}="${{{name}:-{value}}}"' for name, value in self.defaults.items()),
            f'exec {shlex.quote(str(self.prefix / "bin" / "python"))} "$@"',
        ]
        return "\n".join(lines) + "\n"
