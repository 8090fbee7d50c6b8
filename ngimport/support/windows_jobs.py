"""Windows' job objects, which end a program and all that it starts, even if this process is killed."""

from __future__ import annotations

import ctypes
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from ctypes import wintypes
from os import PathLike
from typing import Any

if sys.platform != "win32":
    raise ImportError("only Windows has job objects")

_CREATE_SUSPENDED = 0x4
_PROCESS_ALL_ACCESS = 0x1FFFFF
_ACCOUNTING, _LIMITS = 1, 9
# Without the second, a crash may wait for someone to close a dialog.
_KILL_ON_JOB_CLOSE, _DIE_ON_UNHANDLED_EXCEPTION = 0x2000, 0x400
_SECONDS_TO_END = 10

_kernel32, _ntdll = ctypes.WinDLL("kernel32", use_last_error=True), ctypes.WinDLL("ntdll")
_kernel32.CreateJobObjectW.restype = _kernel32.OpenProcess.restype = wintypes.HANDLE


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, as 64-bit Windows lays it out."""

    _fields_ = (("times", ctypes.c_int64 * 2), ("flags", wintypes.DWORD), ("others", ctypes.c_int64 * 15))


class _Accounting(ctypes.Structure):
    """JOBOBJECT_BASIC_ACCOUNTING_INFORMATION."""

    _fields_ = (("times", ctypes.c_int64 * 4), ("totals", wintypes.DWORD * 2), ("active", wintypes.DWORD))


@contextmanager
def started_in_job(command: Sequence[str | PathLike[str]], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Only this process holds the job, so Windows closes it, and kills what is in it, when this process ends."""
    with ExitStack() as ending:
        job = ending.enter_context(_handle(_kernel32.CreateJobObjectW(None, None)))
        limits = _Limits(flags=_KILL_ON_JOB_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION)
        _checked(_kernel32.SetInformationJobObject(job, _LIMITS, ctypes.byref(limits), ctypes.sizeof(limits)))
        # Suspended, or it could start another program before it is in the job.
        child = ending.enter_context(subprocess.Popen(command, creationflags=_CREATE_SUSPENDED, **options))
        ending.callback(child.kill)
        ending.callback(_end, job)
        with _handle(_kernel32.OpenProcess(_PROCESS_ALL_ACCESS, False, child.pid)) as process:
            _checked(_kernel32.AssignProcessToJobObject(job, process))
            # Popen has closed the thread's handle, which ResumeThread would need.
            if status := _ntdll.NtResumeProcess(process):
                raise ctypes.WinError(_ntdll.RtlNtStatusToDosError(status))
        yield child


def _end(job: wintypes.HANDLE) -> None:
    """It waits, because the files that a dying process has open cannot be deleted."""
    _checked(_kernel32.TerminateJobObject(job, 1))
    deadline = time.monotonic() + _SECONDS_TO_END
    while _active_processes(job) and time.monotonic() < deadline:
        time.sleep(0.01)


def _active_processes(job: wintypes.HANDLE) -> int:
    counts = _Accounting()
    _checked(_kernel32.QueryInformationJobObject(job, _ACCOUNTING, ctypes.byref(counts), ctypes.sizeof(counts), None))
    return int(counts.active)


@contextmanager
def _handle(value: int | None) -> Iterator[wintypes.HANDLE]:
    handle = wintypes.HANDLE(_checked(value))
    try:
        yield handle
    finally:
        _kernel32.CloseHandle(handle)


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result
