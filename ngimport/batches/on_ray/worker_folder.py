"""A temporary folder for a process that will be killed, which is how Ray ends its workers."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from ngcore.support.files import scratch_parent

# Its input closes when the worker ends. It forks because Ray also kills a worker's children.
_KEEPER = """
import os, shutil, sys, tempfile
if hasattr(os, "fork") and os.fork():
    os._exit(0)
folder = os.path.abspath(tempfile.mkdtemp(prefix="ngimport-", dir=sys.argv[1] or None))
try:
    os.write(1, os.fsencode(folder) + b"\\n")
    sys.stdin.read()
finally:
    shutil.rmtree(folder)
"""


class WorkerFolder:
    """Another process makes it, and removes it once this object or this process is gone."""

    def __init__(self) -> None:
        command = [sys.executable, "-I", "-S", "-c", _KEEPER, scratch_parent() or ""]
        pipe = subprocess.PIPE
        self._keeper = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, start_new_session=True
        )
        assert self._keeper.stdout
        self.path = Path(os.fsdecode(self._keeper.stdout.readline().removesuffix(b"\n")))
        if not self.path.is_absolute():
            raise OSError(os.fsdecode(self._keeper.communicate()[0]).strip().rpartition("\n")[2])
