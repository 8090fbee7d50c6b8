"""A job's outcomes from Ray's workers. This process reads the model's files and the items, and sends them."""

from __future__ import annotations

import pickle
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from itertools import chain

from ngcore.support.errors import Error
from ngcore.support.limits import set_limits
from ngimport.batches.job import Job, Outcome, Worker
from ngimport.batches.on_ray.driver_process import results_at
from ngimport.batches.on_ray.model_copy import copy_of
from ngimport.batches.on_ray.parcels import PackedPortion
from ngimport.batches.on_ray.remote_worker import Setup
from ngimport.batches.on_ray.scheduler import Staffing, Task, results_of
from ngimport.batches.on_ray.versions import installed_version, kernels_of, module_digests
from ngimport.batches.portions import Portion
from ngimport.execution.opening import OpenedModel

# Sending a task takes a millisecond, so small batches are joined until one has so many items or bytes.
_ITEMS_PER_TASK = 64
_BYTES_PER_TASK = 4 << 20


def require_ray() -> None:
    if not find_spec("ray"):
        raise Error("--ray (ray=) needs Ray", "Install it with `pip install 'ngimport[ray]'`.")


def outcomes_on_ray(
    model: OpenedModel, job: Job, numbers: range, address: str, workers: int | None, note: Callable[[str], None]
) -> Generator[Outcome, None, None]:
    """In order. If the caller has connected to a Ray, that is the one."""
    threads = model.options.get("threads") or 1
    staffing = Staffing(workers and int(workers), len(numbers), int(threads), installed_version())
    setup, sent = _setup(model, job, threads), deque[Portion]()
    with closing(Worker(model.runner, job)) as here:
        tasks = _tasks(here, numbers, sent)
        is_connected = (ray := sys.modules.get("ray")) and ray.is_initialized()
        events = results_of(staffing, setup, tasks) if is_connected else results_at(address, staffing, setup, tasks)
        with closing(events):
            for event in events:
                if isinstance(event, str):
                    note(event)
                elif event:
                    for outcome in pickle.loads(event):
                        yield _confirmed(outcome, sent.popleft(), here, job)


def _setup(model: OpenedModel, job: Job, threads: int) -> Iterator[bytes]:
    copy, pieces = copy_of(model, threads)
    translators = (model.options["operators"] or {}).values()
    modules = module_digests(each.__module__ for each in translators if hasattr(each, "__module__"))
    without_items = replace(job, found=replace(job.found, varying={}, files=[], tables=[], stamps={}))
    return map(
        pickle.dumps, chain([Setup(copy, without_items, set_limits(), modules, kernels_of(model.runner))], pieces)
    )


def _tasks(here: Worker, numbers: range, sent: deque[Portion]) -> Iterator[Task]:
    packed: list[bytes] = []
    for number in numbers:
        sent.append(portion := here.portion(number))
        packed.append(pickle.dumps(PackedPortion.of(portion)))
        is_full = len(packed) * len(portion.items) >= _ITEMS_PER_TASK or sum(map(len, packed)) >= _BYTES_PER_TASK
        if is_full or number == numbers[-1]:
            yield Task(f"batches {number + 1 - len(packed)} to {number}", pickle.dumps(packed))
            packed = []


def _confirmed(outcome: Outcome, portion: Portion, here: Worker, job: Job) -> Outcome:
    """An item that failed runs again here. The reason then names this machine's paths, and is no fault of one node."""
    failures = dict(outcome.failures)
    for item, reason in outcome.failures.items():
        if item - portion.items.start not in portion.faults:
            if not (own := here.outcome_of(portion.only(item)).failures):
                raise Error(
                    f"{job.name_of(item)} fails on a Ray worker, but not on this machine: {reason}",
                    "Every node needs the same packages, such as Pillow, and enough memory for a batch.",
                )
            failures |= own
    return outcome._replace(failures=failures)
