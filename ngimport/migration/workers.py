"""Processes that take one model after another, so that a crash or a hang costs only that model."""

from __future__ import annotations

import json
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from queue import LifoQueue
from tempfile import TemporaryFile
from typing import IO

from ngcore.support import limits
from ngcore.support.errors import Error, Unforeseen
from ngcore.support.termination import temporary_folder
from ngimport.migration.results import Verdict, verdict_of
from ngimport.migration.task import Outcome, Task
from ngimport.support import processes

# Unlike `multiprocessing`, this does not import the caller's script again. With -P no file of the user's is a module.
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); from ngimport.migration.workers import serve; serve()"
)
_READY = "ready"
_STANDARD_OUTPUT, _STANDARD_ERROR = 1, 2
_KEPT_BYTES = 2**14


def serve() -> None:
    """The worker's side. Whatever a library prints goes to the log, and not among the answers."""
    answers = os.fdopen(os.dup(_STANDARD_OUTPUT), "wb")
    os.dup2(_STANDARD_ERROR, _STANDARD_OUTPUT)
    # The process that only hands tasks out has no use for the exporter.
    from ngimport.export.verification import host_runtime
    from ngimport.migration.proving import prove

    host_runtime()
    _send(answers, _READY)
    with suppress(EOFError):
        while True:
            task, amounts = pickle.load(sys.stdin.buffer)
            limits.set_limits(**amounts)
            try:
                outcome = prove(task)
            except MemoryError:
                outcome = Outcome(verdict_of(Error("there is not enough memory for it", "Try again with --jobs 1.")))
            except OSError as error:
                outcome = Outcome(verdict_of(Error(str(error))))
            except Exception as error:
                outcome = Outcome(verdict_of(Unforeseen(f"a bug in ngimport itself: {type(error).__name__}: {error}")))
            _send(answers, outcome)


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


class _Worker:
    """Its process starts with the first task, and again after one that ended it."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._ending = ExitStack()
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._is_dismissed = self._is_new = False

    def do(self, task: Task) -> Outcome:
        is_late = threading.Event()
        process = self._process or self._start(task.threads)
        assert process.stdin and process.stdout

        def give_up() -> None:
            is_late.set()
            process.kill()

        timer = threading.Timer(min(task.timeout, threading.TIMEOUT_MAX), give_up)
        self._log.truncate(0)
        outcome: Outcome | None = None
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            _send(process.stdin, (task, asdict(limits.current())))
            if self._is_new:  # the time to start is not the model's
                self._is_new = pickle.load(process.stdout) != _READY
            timer.start()
            try:
                outcome = pickle.load(process.stdout)
            finally:
                timer.cancel()
                timer.join()
        if outcome is None:
            outcome = Outcome(_too_slow(task.timeout) if is_late.is_set() else self._crash(process))
        if is_late.is_set() or process.poll() is not None:
            self.stop()
        return outcome

    def dismiss(self) -> None:
        """From another thread: end the task under way, and take no other."""
        with self._lock:
            self._is_dismissed = True
            if self._process:
                self._process.kill()

    def stop(self) -> None:
        with self._lock, suppress(OSError):  # its input may hold a task that it never read
            self._process = None
            self._ending.close()

    def _start(self, threads: int) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-P", "-c", _START, json.dumps(list(map(os.fspath, sys.path)))]
        # What a killed worker leaves in the temporary folder goes when the migration ends.
        variables = {"OPENBLAS_NUM_THREADS": str(threads), **os.environ, "TMPDIR": str(self._scratch)}
        with self._lock:
            if self._is_dismissed:
                raise Error("the migration was stopped")
            self._log = self._ending.enter_context(TemporaryFile("a+b", buffering=0))  # noqa: SIM115
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
            self._process = self._ending.enter_context(processes.started(command, env=variables, **pipes))
            self._is_new = True
            return self._process

    def _crash(self, process: subprocess.Popen[bytes]) -> Verdict:
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        process.kill()
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _KEPT_BYTES))
        ended = processes.Outcome(process.wait(), self._log.read().decode(errors="replace"))
        how = f"was ended by {ended.signal.name}" if ended.signal else f"exited with status {ended.status}"
        advice = "Converting it alone shows whether ngimport or onnxruntime is the cause."
        if ended.signal and ended.signal.name == "SIGKILL":
            advice = "The system sends that signal when memory runs out. --jobs 1 (jobs=) takes one model at a time."
        return Verdict(
            status="crashed", message=f"the process that converted it {how}", hints=[*ended.last_words, advice]
        )


def _too_slow(seconds: float) -> Verdict:
    return Verdict(
        status="timed out",
        message=f"it was not done within {seconds:g} s, and was stopped",
        hints=["If it is only slow, allow it more time with --timeout (timeout=)."],
    )


class Workers:
    """Any thread may hand them a task."""

    def __init__(self, count: int, scratch: Path) -> None:
        self._all = [_Worker(scratch) for _ in range(count)]
        # The last to finish takes the next task, so that none is started that is not needed.
        self._idle: LifoQueue[_Worker] = LifoQueue()
        for worker in self._all:
            self._idle.put(worker)

    def do(self, task: Task) -> Outcome:
        worker = self._idle.get()
        try:
            return worker.do(task)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        for worker in self._all:
            worker.dismiss()
        for worker in [self._idle.get() for _ in self._all]:
            worker.stop()
            self._idle.put(worker)


@contextmanager
def hired(count: int) -> Iterator[Workers]:
    with temporary_folder() as scratch:
        workers = Workers(count, scratch)
        try:
            yield workers
        finally:
            workers.close()
