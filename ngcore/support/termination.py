"""Cleaning up when the process is told to end. Left to itself, Python then dies without unwinding."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


class _Terminated(BaseException):
    pass


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """SIGTERM and SIGHUP leave the block as an exception does, and then end the process as they would have.

    A signal that the program handles or ignores is its own affair, and only the main thread can catch one.
    """
    received: list[int] = []

    def unwind(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # another must not cut the cleaning short
            raise _Terminated

    is_main = threading.current_thread() is threading.main_thread()
    known = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if is_main and hasattr(signal, name)]
    fatal = [number for number in known if signal.getsignal(number) is signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, unwind)
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    """Only its owner can enter it, and only SIGKILL leaves it behind."""
    with unwinding_on_termination(), TemporaryDirectory(dir=parent) as folder:
        yield Path(folder)
