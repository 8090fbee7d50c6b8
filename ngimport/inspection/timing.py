"""Timing a model, as a whole and step by step."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, Unpack

from ngcore.ir.assumptions import estimate
from ngcore.runtime.availability import backend_in_effect, backend_notes
from ngcore.runtime.executable import timed_run
from ngcore.runtime.plan import Task
from ngcore.support.errors import Error, located, printable
from ngcore.support.files import PathLike
from ngimport.execution.options import DEFAULTS, LoadOptions, as_feeds, make_runner, read_source
from ngimport.feeds.feeds import notes_of
from ngimport.feeds.seeding import Ranges, seeded_feeds
from ngimport.support.text_tables import table

_FEWEST_RUNS = 3
_SHOWN_STEPS = 12
_PEAK = "measured peak {:.0f} GFLOP/s; a Winograd step is counted as a direct convolution, so it may exceed the peak"
_Result = TypeVar("_Result")


@dataclass(frozen=True, repr=False)
class Benchmark:
    """Times are in seconds."""

    path: str
    shapes: dict[str, tuple[int, ...]]
    load: float
    # The first run also plans, and packs the weights.
    first_run: float
    median: float
    runs: int
    _steps: list[tuple[Task, float]]
    # How the inputs were read or generated, and whether the kernels are missing.
    notes: list[str]
    # The floating-point operations a second that the threads reach on this machine; None for the NumPy backend.
    _peak: float | None

    def __repr__(self) -> str:
        total = sum(seconds for _, seconds in self._steps) or 1.0
        slowest = sorted(self._steps, key=lambda step: -step[1])[:_SHOWN_STEPS]
        rows = [
            (
                f"{1e3 * seconds:.3f}",
                f"{seconds / total:.0%}",
                f"{estimate(task.flops) / seconds / 1e9:.1f}" if task.flops and seconds else "",
                f"{estimate(task.flops) / seconds / self._peak:.0%}" if task.flops and seconds and self._peak else "",
                task.name,
                task,
            )
            for task, seconds in slowest
        ]
        inputs = ", ".join(f"{name} {list(shape)}" for name, shape in self.shapes.items())
        lines = [
            printable(f"{self.path}: {inputs or 'no inputs'}"),
            f"median {1e3 * self.median:.3f} ms over {self.runs} runs; "
            f"loading {1e3 * self.load:.0f} ms, first run {1e3 * self.first_run:.0f} ms",
            *([_PEAK.format(self._peak / 1e9)] if self._peak else []),
            f"the slowest {len(slowest)} of {len(self._steps)} steps:",
            *table([("ms", "share", "GFLOP/s", "of peak", "tensor", "step"), *rows], right=(0, 1, 2, 3)),
            *(printable(f"note: {note}") for note in self.notes),
        ]
        return "\n".join(lines)


def bench(
    path: PathLike,
    feeds: Mapping[str, Any] | None = None,
    *,
    seconds: float = 1.0,
    ranges: Ranges | None = None,
    **options: Unpack[LoadOptions],
) -> Benchmark:
    """Time runs for about `seconds`. Inputs that are not in `feeds` are random, and a dynamic batch has size 1."""
    if not 0 <= seconds < float("inf"):
        raise Error(f"seconds must be a finite time, not {seconds}")
    notes, feeds = notes_of(feeds), as_feeds(feeds)
    start = time.perf_counter()
    source = read_source(path, options)
    with located(path):
        runner = make_runner(source, options, feeds)
        load = time.perf_counter() - start
        seeded = seeded_feeds(runner, feeds, batch=1, ranges=ranges)
        feeds |= seeded

        def timed_call() -> float:
            start = time.perf_counter()
            runner.run(feeds)
            return time.perf_counter() - start

        first_run, times = timed_call(), _repeat(timed_call, seconds)
        call = runner.prepare(feeds)
        profiles = _repeat(lambda: timed_run(call.executable, call.arrays)[1:], seconds / 4)
    shapes = {name: array.shape for name, array in zip(call.cut.inputs, call.arrays, strict=False)}
    times_by_task = zip(*(seconds for _, seconds in profiles), strict=True)
    steps = list(zip(profiles[0][0], map(statistics.median, times_by_task), strict=True))
    backend = (DEFAULTS | options)["backend"]
    return Benchmark(
        str(path),
        shapes,
        load,
        first_run,
        statistics.median(times),
        len(times),
        steps,
        backend_notes(backend) + runner.interface.notes + notes + seeded.notes,
        _peak(options.get("threads")) if backend_in_effect(backend) == "native" else None,
    )


def _peak(threads: int | None) -> float:
    # Imported here so that the NumPy backend works where the extension is not built.
    from ngcore import kernels

    return kernels.measure_peak(kernels.instruction_sets()[0], threads or kernels.default_threads())


def _repeat(measure: Callable[[], _Result], seconds: float) -> list[_Result]:
    deadline = time.perf_counter() + seconds
    results: list[_Result] = []
    while len(results) < _FEWEST_RUNS or time.perf_counter() < deadline:
        results.append(measure())
    return results
