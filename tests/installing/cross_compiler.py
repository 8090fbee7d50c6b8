"""Lets Python under Wine build with a Linux cross compiler: CC="python cross_compiler.py x86_64-w64-mingw32-gcc".

Wine starts a Linux program but cannot wait for it, so the status and the output come back in files.
"""

import re
import shlex
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

DRIVES = "$WINEPREFIX/dosdevices"


def for_linux(word):
    """A word for the shell, in which a path may follow an option's letter."""
    word = str(word).replace("\\", "/")
    if path := re.fullmatch(r"(-[IL])?([A-Za-z]:)(/.*)", word):
        return f'{path[1] or ""}"{DRIVES}"/{path[2].lower()}{shlex.quote(path[3])}'
    return shlex.quote(word)


with TemporaryDirectory() as folder:
    script, output, draft, status = (Path(folder, name) for name in ("script", "output", "draft", "status"))
    command = " ".join(map(for_linux, sys.argv[1:]))
    lines = [
        f"cd {for_linux(Path.cwd())}",
        f"PATH=/usr/bin:/bin TMPDIR={for_linux(folder)} {command} >{for_linux(output)} 2>&1",
        f"echo $? >{for_linux(draft)}",
        f"mv {for_linux(draft)} {for_linux(status)}",
    ]
    script.write_text("\n".join(lines), "utf-8", newline="\n")
    subprocess.run(["start.exe", "/unix", "/bin/sh", "-c", f". {for_linux(script)}"])
    while not status.exists():
        time.sleep(0.05)
    sys.stdout.buffer.write(output.read_bytes())
    sys.exit(int(status.read_text("ascii")))
