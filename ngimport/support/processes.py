"""Running another program so that nothing it starts outlives the call."""

from __future__ import annotations

import math
import os
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import Any

_KEPT_BYTES = 2**18
_KEPT_LINES = 15
_LONGEST_LINE = 1000
_STANDARD_ERROR = 2
# A shell reports a command that a signal ended as this plus the signal's number.
_SHELL_OFFSET = 128
# Leads the process group. Its input closes when this process ends, even by SIGKILL, and it then ends the group.
_GUARD = ["/bin/sh", "-c", "read line; kill -s KILL 0"]
# The statuses with which Windows ends a program, from this one on.
_WINDOWS_ERRORS = 0xC0000000
_WINDOWS_CRASHES = {
    0xC0000005: "access violation",
    0xC0000017: "out of memory",
    0xC000001D: "illegal instruction",
    0xC0000094: "integer division by zero",
    0xC00000FD: "stack overflow",
    0xC0000135: "a DLL is missing",
    0xC000013A: "interrupted",
    0xC0000374: "heap corruption",
    0xC0000409: "aborted",
    0xC06D007E: "a DLL is missing",
    0xE06D7363: "uncaught C++ exception",
}
# A Python on Windows would write in the local code page, and fail on the letters that it lacks.
_UTF_8 = {"PYTHONIOENCODING": "utf-8:backslashreplace"}
# Windows does not interrupt a wait for Ctrl-C.
_LONGEST_WAIT = 0.2


@dataclass(frozen=True)
class Outcome:
    # None if the time ran out.
    status: int | None
    # The end of what it wrote.
    log: str

    @property
    def last_words(self) -> list[str]:
        return quoted(self.log.strip().splitlines()[-_KEPT_LINES:])

    @property
    def signal(self) -> signal.Signals | None:
        """The signal that ended the program, if one did."""
        status = self.status or 0
        if sys.platform != "win32":
            with suppress(ValueError):
                return signal.Signals(-status if status < 0 else status - _SHELL_OFFSET)
        return None

    @property
    def crash(self) -> str | None:
        """How the system ended the program, if it did."""
        if self.signal:
            return f"{self.signal.name} ({signal.strsignal(self.signal)})"
        if self.status and self.status >= _WINDOWS_ERRORS:
            meaning = _WINDOWS_CRASHES.get(self.status)
            return f"status 0x{self.status:X}" + (f" ({meaning})" if meaning else "")
        return None


def run(
    command: Sequence[str | os.PathLike[str]],
    *,
    timeout: float = math.inf,
    variables: Mapping[str, str] | None = None,
    shown: bool = False,
) -> Outcome:
    """Run `command`, which is killed with what it has started however this call ends.

    What it writes goes to standard error if it is to be `shown`, and otherwise ends up in the outcome.
    """
    # A file, because a pipe would stay open for as long as any grandchild held it.
    with TemporaryFile() as log:
        with started(
            command,
            stdin=subprocess.DEVNULL,
            stdout=_STANDARD_ERROR if shown else log,
            stderr=subprocess.STDOUT,
            env={**os.environ, **_UTF_8, **(variables or {})},
        ) as child:
            status = _wait(child, timeout)
        log.seek(max(0, log.seek(0, os.SEEK_END) - _KEPT_BYTES))
        return Outcome(status, log.read().decode(errors="replace").replace("\r\n", "\n"))


def run_here(arguments: Sequence[str]) -> Outcome:
    """A Python script with its arguments, in this process. That spares its imports, and shields from nothing."""
    from runpy import run_path

    own_arguments, sys.argv = sys.argv, list(arguments)
    try:
        run_path(arguments[0], run_name="__main__")
    except SystemExit as stop:
        return Outcome(stop.code or 0, "") if not isinstance(stop.code, str) else Outcome(1, stop.code)
    except Exception:
        return Outcome(1, traceback.format_exc())
    finally:
        sys.argv = own_arguments
    return Outcome(0, "")


def quoted(lines: Sequence[str]) -> list[str]:
    """Another program's words, as an error's hints."""
    return [f"| {line[:_LONGEST_LINE]}" for line in lines]


@contextmanager
def started(command: Sequence[str | os.PathLike[str]], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with ExitStack() as ending:
        if sys.platform == "win32":
            from ngimport.support.windows_jobs import started_in_job

            child = ending.enter_context(started_in_job(command, **options))
        else:
            guard = ending.enter_context(subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0))
            child = ending.enter_context(subprocess.Popen(command, process_group=guard.pid, **options))
            ending.callback(child.kill)  # It may have left the group.
            ending.callback(os.killpg, guard.pid, signal.SIGKILL)
        yield child


def _wait(child: subprocess.Popen[bytes], timeout: float) -> int | None:
    deadline = time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > 0:
        with suppress(subprocess.TimeoutExpired):
            return child.wait(min(left, _LONGEST_WAIT))
    return None
