"""A job's batches on Ray Data. Workers read the items themselves, and send back only results."""

from __future__ import annotations

import logging
import os
import pickle
import socket
from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from ngcore.support.errors import Error
from ngcore.support.limits import set_limits
from ngimport.batches.job import Job, Outcome, Worker
from ngimport.execution.opening import reopen
from ngimport.execution.origin import PickledModel

LOCAL = "local"

# A task, which is what a worker's death wastes, is at least this many items: sending one takes milliseconds.
_ITEMS_PER_TASK = 64
# The driver holds every task from the start.
_MOST_TASKS = 2000
_MOST_ATTEMPTS = 3
_SECONDS_TO_CONNECT = 10
_ON_EVERY_NODE = "Every node needs this version of ngimport, and enough memory for a batch."


def require_ray() -> None:
    if not all(map(find_spec, ("ray", "pyarrow", "pandas"))):
        raise Error("--ray (ray=) needs Ray Data", "Install it with `pip install 'ngimport[ray]'`.")


def outcomes_on_ray(
    model: PickledModel, job: Job, numbers: range, address: str, workers: int | None
) -> Generator[Outcome, None, None]:
    """In order. Ray starts a worker that has died again, and gives its task to another."""
    threads = model.options["threads"] or 1
    model = model._replace(options=model.options | {"threads": threads})
    step = max(_ITEMS_PER_TASK // job.batch_size, -(-len(numbers) // _MOST_TASKS))
    tasks = [{"start": start, "stop": min(start + step, numbers.stop)} for start in numbers[::step]]
    with connected(address, workers and workers * threads) as ray:
        # A cluster that scales itself may have no workers yet, so a number that is asked for is waited for.
        count = min(workers or max(1, int(ray.cluster_resources().get("CPU", 0)) // threads), len(tasks))
        attempts = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(_Attempts).remote()
        dataset = ray.data.from_items(tasks, override_num_blocks=len(tasks))
        dataset.context.execution_options.preserve_order = True
        dataset.context.enable_progress_bars = False
        dataset = dataset.map_batches(
            _Actor,
            fn_constructor_args=[ray.put(pickle.dumps((model, job, set_limits()))), attempts],
            batch_size=1,
            compute=ray.data.ActorPoolStrategy(min_size=count, max_size=count, max_tasks_in_flight_per_actor=2),
            num_cpus=threads,
        )
        try:
            for row in dataset.iter_rows():
                if isinstance(outcome := pickle.loads(row["outcome"]), Error):
                    raise outcome
                yield outcome
        except ray.exceptions.RayError as error:
            cause = str(error).strip().rpartition("\n")[2]
            raise Error(f"the job failed on Ray: {cause}", _ON_EVERY_NODE) from error


class _Attempts:
    """Ray gives a dead worker's task to another without end, even if the task is what kills them."""

    def __init__(self) -> None:
        self._counts = Counter[int]()

    def count(self, task: int) -> int:
        self._counts[task] += 1
        return self._counts[task]


class _Actor:
    """It loads the model once. An Error goes back as a result, since Ray would wrap it and might try again."""

    def __init__(self, shared: Any, attempts: Any) -> None:
        self._shared, self._attempts = shared, attempts

    @cached_property
    def _worker(self) -> Worker:
        import ray

        model, job, limits = pickle.loads(ray.get(self._shared))
        set_limits(**limits)
        return Worker(reopen(model).runner, job)

    def __call__(self, tasks: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        import ray

        as_row = partial(np.array, dtype=object)
        try:
            for start, stop in zip(tasks["start"].tolist(), tasks["stop"].tolist(), strict=True):
                if ray.get(self._attempts.count.remote(start)) > _MOST_ATTEMPTS:
                    raise Error(
                        f"{_MOST_ATTEMPTS} workers in a row have died in batches {start} to {stop - 1}",
                        "If they ran out of memory, start again with a lower --batch-size (batch_size=).",
                    )
                for number in range(start, stop):
                    yield {"outcome": as_row([pickle.dumps(self._worker.run(number))])}
        except Error as error:
            error.within("on a Ray worker")
            yield {"outcome": as_row([pickle.dumps(error)])}


@contextmanager
def connected(address: str, cpus: int | None = None) -> Iterator[Any]:
    """The `ray` module, on the caller's own Ray if there is one. Otherwise `LOCAL` starts one with so many CPUs."""
    if "://" in address:
        raise Error(
            f"Ray Data does not work through a client's address, such as {address!r}",
            "Run ngimport on a node of the cluster, with the HOST:PORT that `ray start` printed.",
        )
    from unittest.mock import patch

    import ray
    import ray.data

    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"))
        # At the level of errors, Ray's core warns every user of Ray Data about how that builds its own actors.
        os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
        if not ray.is_initialized():
            logging.getLogger("ray.data").setLevel(logging.ERROR)
            if address == LOCAL:
                stack.enter_context(_on_loopback())
            stack.callback(ray.shutdown)
            own = {"num_cpus": cpus, "include_dashboard": False} if address == LOCAL else {}
            try:
                _require_listener(address)
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
            except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                raise Error(f"cannot connect to Ray at {address!r}: {error}") from None
        yield ray


def _require_listener(address: str) -> None:
    """Ray itself would go on trying a mistyped address for many minutes."""
    host, colon, port = address.rpartition(":")
    if colon:
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()


@contextmanager
def _on_loopback() -> Iterator[None]:
    """A Ray that starts in this block contacts nothing beyond this machine. Its public options do not ensure that."""
    from unittest.mock import patch  # which is slow to import, like Ray

    with (
        # Despite its name this holds on Linux too. Ray reads it on import, which this process is past.
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Even without a dashboard or statistics, this server would ask the clouds' metadata addresses where it runs.
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield
