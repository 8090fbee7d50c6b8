"""The `ngimport` command on Linux, under those of Windows's rules that can be copied.

It has no kernels and no POSIX-only calls, its output is in a code page, and a file that is open or mapped can be
neither replaced nor deleted. Several commands may be given, apart by "--then".
"""

import errno
import mmap
import os
import signal
import subprocess
import sys
import sysconfig
import warnings
from contextlib import suppress
from importlib import import_module
from itertools import groupby
from pathlib import Path

# These choose their own code by the platform, and must find the real one.
LIBRARIES = (
    "asyncio concurrent.futures.thread onnx onnxruntime PIL.Image platformdirs rich.progress typer.rich_utils uuid"
)
POSIX_ONLY = {
    os: "fork register_at_fork killpg sched_getaffinity sysconf getuid pread pwrite O_NOFOLLOW O_NONBLOCK",
    signal: "SIGKILL SIGALRM SIGHUP alarm",
    mmap: "MADV_DONTNEED",
}


def files_in_use():
    with open("/proc/self/maps", "rb") as maps:
        yield from (os.fsdecode(line.rstrip(b"\n").split(None, 5)[-1]) for line in maps)
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            yield os.readlink(descriptor)


def refuse_files_in_use(event, arguments):
    match event, arguments:
        case "os.rename", (source, target, *_):
            paths = [source, target]
        case "os.remove", (path, folder):
            paths = [path if folder == -1 else Path(f"/proc/self/fd/{folder}", path)]
        case _:
            return
    if busy := {os.path.realpath(path) for path in paths} & set(files_in_use()):
        raise PermissionError(errno.EACCES, "The file is being used by another process", min(busy))


def imitate():
    for name in LIBRARIES.split():
        import_module(name)
    sysconfig.get_config_vars()
    sys.platform = "win32"
    for module, names in POSIX_ONLY.items():
        for name in names.split():
            delattr(module, name)
    subprocess.Popen.kill = subprocess.Popen.terminate
    sys.modules |= dict.fromkeys(["fcntl", "resource", "termios", "ngcore.kernels._native"])
    import_module("ngcore.runtime.availability").has_kernels = lambda: False
    sys.stdout.reconfigure(encoding="cp1252", errors="strict")
    warnings.filterwarnings("error", category=EncodingWarning, module="ngimport|ngcore|frontends")
    sys.addaudithook(refuse_files_in_use)


if __name__ == "__main__":
    imitate()
    from ngimport.cli import main

    for is_separator, arguments in groupby(sys.argv[1:], "--then".__eq__):
        try:
            is_separator or main(list(arguments))
        except SystemExit as stopped:
            if stopped.code:
                raise
