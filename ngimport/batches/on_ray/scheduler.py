"""Giving tasks to Ray's actors, and their results back in order, whichever of the actors die."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from ngcore.support.errors import Error

# A task's result, a note for the user, or None as a sign of life.
Event: TypeAlias = bytes | str | None

_MOST_DEATHS = 3
# One that runs, and one that is on its way.
_TASKS_PER_WORKER = 2
# How far the other workers may get ahead of a slow one, in tasks each. This bounds the memory.
_LEAD_PER_WORKER = 4
_SECONDS_UNTIL_NOTE = 60


class Staffing(NamedTuple):
    # None for as many as the CPUs allow.
    workers: int | None
    most_workers: int
    threads: int
    # Of ngimport, as every worker must report it.
    version: str


class Task(NamedTuple):
    # For messages.
    title: str
    data: bytes


@dataclass
class _Unfinished:
    number: int
    task: Task
    # The nodes of the workers that died in it.
    deaths: list[str] = field(default_factory=list)


@dataclass
class _Worker:
    actor: Any
    # Of those before it, in a row, while they loaded the model.
    deaths: int
    # The calls that it has not answered, in order. One without a task is a step of its start.
    calls: deque[tuple[Any, _Unfinished | None]]
    # Empty until Ray has placed it.
    node: str = ""
    is_ready: bool = False


def results_of(staffing: Staffing, setup: Iterator[bytes], tasks: Iterator[Task]) -> Generator[Event, None, None]:
    """On the Ray that this process is connected to. A task is not taken from `tasks` until a worker has room for it."""
    import ray

    try:
        scheduler = _Scheduler(ray, staffing, list(map(ray.put, setup)), tasks)
        try:
            yield from scheduler.events()
        finally:
            scheduler.dismiss()
    except ray.exceptions.RayError as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise Error(f"the job failed on Ray: {cause}") from error


class _Scheduler:
    def __init__(self, ray: Any, staffing: Staffing, setup: list[Any], tasks: Iterator[Task]) -> None:
        self._ray, self._staffing, self._setup, self._tasks = ray, staffing, setup, tasks
        self._actor_class = ray.remote(num_cpus=staffing.threads, max_restarts=0)(_actor_class())
        self._workers: list[_Worker] = []
        # The tasks that wait for a worker, and the results that wait for an earlier one.
        self._queue: list[_Unfinished] = []
        self._results: dict[int, bytes] = {}
        self._taken = self._delivered = 0

    def events(self) -> Iterator[Event]:
        # A cluster that scales itself may have no nodes yet, so workers that are asked for are waited for.
        for _ in range(min(self._staffing.workers or max(1, self._capacity()), self._staffing.most_workers)):
            self._workers.append(self._new_worker(deaths=0))
        last_staffed, has_told = time.monotonic(), False
        while self._hand_out():
            yield from self._answers()
            while self._delivered in self._results:
                self._delivered += 1
                yield self._results.pop(self._delivered - 1)
            if any(worker.node for worker in self._workers):
                last_staffed, has_told = time.monotonic(), False
            elif not has_told and (not self._capacity() or time.monotonic() - last_staffed > _SECONDS_UNTIL_NOTE):
                has_told = True
                yield f"waiting for a worker, which needs a Ray node with {self._staffing.threads} CPU free"
            yield None

    def dismiss(self) -> None:
        for worker in self._workers:
            self._ray.kill(worker.actor)

    def _capacity(self) -> int:
        cpus = (int(node["Resources"].get("CPU", 0)) for node in self._ray.nodes() if node["Alive"])
        return sum(count // self._staffing.threads for count in cpus)

    def _new_worker(self, deaths: int) -> _Worker:
        actor = self._actor_class.remote()
        return _Worker(actor, deaths, deque([(actor.identify.remote(), None)]))

    def _hand_out(self) -> bool:
        """Whether any work is left. A worker that Ray has not placed gets none, as it may never be."""
        while self._queue or self._take():
            free = [each for each in self._workers if each.is_ready and len(each.calls) < _TASKS_PER_WORKER]
            if not free:
                break
            unfinished = self._queue.pop(0)
            # A dead worker's idle neighbours may be dead too, and would count against the task.
            worker = min(free, key=lambda each: (each.node in unfinished.deaths, len(each.calls)))
            worker.calls.append((worker.actor.run.remote(unfinished.task.data), unfinished))
        return self._delivered < self._taken

    def _take(self) -> bool:
        is_too_far = self._taken - self._delivered >= _LEAD_PER_WORKER * len(self._workers)
        if is_too_far or (task := next(self._tasks, None)) is None:
            return False
        self._queue.append(_Unfinished(self._taken, task))
        self._taken += 1
        return True

    def _answers(self) -> Iterator[str]:
        """Deal with those that come within a second."""
        ray, faults = self._ray, self._ray.exceptions
        awaited = {worker.calls[0][0]: place for place, worker in enumerate(self._workers) if worker.calls}
        ray.wait(list(awaited), timeout=1)
        for call in ray.wait(list(awaited), num_returns=len(awaited), timeout=0)[0]:
            worker = self._workers[awaited[call]]
            try:
                answer = ray.get(call)
            # A large result stays on its node until it is fetched, and is lost with it.
            except (
                faults.RayActorError,
                faults.ObjectLostError,
                faults.OutOfMemoryError,
                faults.NodeDiedError,
            ) as error:
                self._workers[awaited[call]] = self._successor(worker, error)
                continue
            if isinstance(answer, Error):
                answer.within(f"the Ray worker on {worker.node}")
                raise answer
            if unfinished := worker.calls.popleft()[1]:
                self._results[unfinished.number] = answer
            elif not worker.node:
                self._admit(worker, *answer)
            else:
                worker.is_ready = True
                yield from filter(None, [answer])

    def _admit(self, worker: _Worker, node: str, version: str) -> None:
        if version != self._staffing.version:
            raise Error(
                f"the Ray worker on {node} has {version}, and this is {self._staffing.version}",
                "Install the same ngimport on every node, in the Python that runs Ray.",
            )
        worker.node = node
        worker.calls.append((worker.actor.load.remote(self._setup), None))

    def _successor(self, dead: _Worker, error: Exception) -> _Worker:
        # It may only be out of reach. What it still computes is never asked for.
        self._ray.kill(dead.actor)
        if not dead.is_ready:
            if dead.deaths + 1 == _MOST_DEATHS:
                raise Error(
                    f"{_MOST_DEATHS} workers in a row have died while they loaded the model",
                    "If they ran out of memory, start fewer with --workers (workers=).",
                    f"Ray says: {' '.join(str(error).split()):.500}",
                )
            return self._new_worker(dead.deaths + 1)
        running, *_ = held = [unfinished for _, unfinished in dead.calls if unfinished]
        running.deaths.append(dead.node)
        if len(running.deaths) == _MOST_DEATHS:
            raise Error(
                f"{_MOST_DEATHS} workers in a row have died in {running.task.title}",
                "If they ran out of memory, start again with a lower --batch-size (batch_size=).",
            )
        self._queue = sorted(self._queue + held, key=lambda each: each.number)
        return self._new_worker(deaths=0)


def _actor_class() -> type:
    """Ray sends a local class whole, so it starts even on a node without ngimport if it uses no name from here."""

    class NgimportWorker:
        def identify(self) -> tuple[str, str]:
            import ray

            try:
                from ngimport.batches.on_ray.remote_worker import RemoteWorker
                from ngimport.batches.on_ray.versions import installed_version

                self._worker, version = RemoteWorker(), installed_version()
            except ImportError as error:
                version = f"no ngimport that can take the job ({error})"
            return ray.util.get_node_ip_address(), version

        def load(self, setup: list[Any]) -> Any:
            import ray

            return self._answer(self._worker.load, map(ray.get, setup))

        def run(self, task: bytes) -> Any:
            return self._answer(self._worker.run, task)

        def _answer(self, method: Any, argument: Any) -> Any:
            """An Error goes back as a result, since Ray would wrap it in a traceback."""
            from ngcore.support import errors

            try:
                return method(argument)
            except errors.Error as error:
                return error

    return NgimportWorker
