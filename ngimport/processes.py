"""Running another program so that nothing it starts outlives the call."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile

_KEPT_BYTES = 8192
_KEPT_LINES = 15
_STANDARD_ERROR = 2
# A shell reports a command that a signal ended as this plus the signal's number.
_SHELL_OFFSET = 128
# Leads the process group. Its input closes when this process ends, even by SIGKILL, and it then ends the group.
_GUARD = ["/bin/sh", "-c", "read line; kill -s KILL 0"]


@dataclass(frozen=True)
class Outcome:
    # None if the time ran out.
    status: int | None
    # The end of what it wrote, marked as a quotation for an error's hints.
    last_words: list[str]

    @property
    def signal(self) -> signal.Signals | None:
        """The signal that ended the program, if one did."""
        status = self.status or 0
        with suppress(ValueError):
            return signal.Signals(-status if status < 0 else status - _SHELL_OFFSET)
        return None


def run(
    command: Sequence[str | os.PathLike[str]],
    *,
    timeout: float | None = None,
    variables: Mapping[str, str] | None = None,
    shown: bool = False,
) -> Outcome:
    """Run `command` in a process group of its own, which is killed however this call ends.

    What it writes goes to standard error if it is to be `shown`, and otherwise ends up in the outcome.
    """
    # A file, because a pipe would stay open for as long as any grandchild held it.
    with TemporaryFile() as log, subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0) as guard:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=_STANDARD_ERROR if shown else log,
            stderr=subprocess.STDOUT,
            env={**os.environ, **(variables or {})},
            process_group=guard.pid,
        )
        try:
            status = child.wait(timeout)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            os.killpg(guard.pid, signal.SIGKILL)
            child.kill()  # It may have left the group.
            child.wait()
        log.seek(max(0, log.seek(0, os.SEEK_END) - _KEPT_BYTES))
        lines = log.read().decode(errors="replace").strip().splitlines()
    return Outcome(status, [f"| {line}" for line in lines[-_KEPT_LINES:]])
