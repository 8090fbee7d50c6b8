"""A job as plain data, and what runs its batches."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from ngcore.ir.containers import BOX, type_of
from ngcore.passes.independence import ItemAxis
from ngcore.runtime.executable import plan_of
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error
from ngcore.support.files import storable
from ngcore.support.strings import decoded
from ngimport.batches.find_inputs import SELF_NAMED, Found
from ngimport.batches.items import Item, Items
from ngimport.batches.options import DEFAULT_BATCH_SIZE
from ngimport.batches.portions import Portion, Portions
from ngimport.batches.ranking import Labels, first_step, ranked, ranked_rows, scores_of
from ngimport.batches.scoring import Row, Scorer
from ngimport.execution.interface import feeds_labels, prediction_note
from ngimport.execution.runner import Runner
from ngimport.feeds.feeds import notes_of, steps_of

# How many items a job is tried on before it starts, and how many may fail before it is given up.
_TRIED_ITEMS = 4
_MOST_FAILED_TRIES = 256
# The most that a table's batches may compute once they are joined, and the most of them.
_JOINED_BYTES = 16 << 20
_MOST_JOINED = 256


class Run(NamedTuple):
    """One output's results for consecutive items, stacked."""

    output: str
    start: int
    results: Array


class Outcome(NamedTuple):
    """All that came of one batch."""

    items: range
    runs: list[Run]
    failures: dict[int, str]
    # What was done in reading them, and to which.
    steps: dict[str, list[int]]


@dataclass(frozen=True)
class Job:
    found: Found
    batch_size: int
    top: int | None = None
    labels: Labels | None = None
    # What was chosen from a training graph for the user. None for the outputs that the model was loaded with.
    predictions: tuple[str, ...] | None = None
    # How many batches may run as one, where the user chose no size and one of them is too little work to pay its way.
    joinable: int = 1
    # For each output that is a map, its keys.
    keys: dict[str, Labels] = field(default_factory=dict)
    # Whether `top` ranks each step of a sequence.
    by_step: bool = False

    def from_item(self, done: int) -> Job:
        """With its batches joined, as far as that leaves one of them starting here."""
        joined = math.gcd(self.joinable, done // self.batch_size) if done < self.found.count else 1
        return replace(self, batch_size=self.batch_size * joined, joinable=1)

    def batches_from(self, item: int) -> range:
        """The numbers of the batches that are left when so many items are done."""
        return range(-(-item // self.batch_size), -(-self.found.count // self.batch_size))

    def name_of(self, item: int) -> str:
        return f"row {item}" if (names := self.found.names) is None else names[item]


class Worker:
    def __init__(self, runner: Runner, job: Job) -> None:
        self._job, self._portions, self._items = job, Portions(job.found), Items(runner, job.found)
        self._scorer = Scorer(runner, job.found.constants, job.predictions)

    def run(self, number: int) -> Outcome:
        return self.outcome_of(self.portion(number))

    def portion(self, number: int) -> Portion:
        job = self._job
        return self._portions.read(range(job.found.count)[number * job.batch_size :][: job.batch_size])

    def outcome_of(self, portion: Portion) -> Outcome:
        items, stack = portion.items, self._items.stack(portion)
        if stack is not None and (results := self._scorer.stacked(stack)):
            return self._from_stack(items, results, stack.faults)
        read = self._items.read(portion)
        rows = list(map(self._reduced, self._scorer.rows(read)))
        failures = {item: _reason(row) for item, row in zip(items, rows, strict=True) if isinstance(row, Error)}
        steps: dict[str, list[int]] = {}
        for item, feeds in zip(items, read, strict=True):
            for step in () if item in failures else dict.fromkeys(steps_of(feeds)):
                steps.setdefault(step, []).append(item)
        runs = _runs([{} if isinstance(row, Error) else row for row in rows], items)
        return Outcome(items, list(runs), failures, steps)

    def _from_stack(self, items: range, results: Row, faults: dict[int, Error]) -> Outcome:
        if top := self._job.top:
            results, unordered = ranked_rows(results, top, self._job.labels, self._job.by_step)
            faults = unordered | faults
        ends = [-1, *sorted(faults), len(items)]
        runs = [
            Run(output, items[before + 1], _for_the_journal(rows[before + 1 : after]))
            for output, rows in results.items()
            for before, after in pairwise(ends)
            if after > before + 1
        ]
        return Outcome(items, runs, {items[place]: _reason(faults[place]) for place in ends[1:-1]}, {})

    def close(self) -> None:
        self._portions.close()

    def _reduced(self, row: Row | Error) -> Row | Error:
        if isinstance(row, Error) or self._job.top is None:
            return row
        try:
            return ranked(row, self._job.top, self._job.labels, self._job.by_step)
        except Error as error:
            return error


def _reason(error: Error) -> str:
    """On one line, and without the hints."""
    return ": ".join([*error.places, error.message])


def _for_the_journal(results: Array) -> Array:
    return decoded(results) if results.dtype.kind in "OU" else storable(results)


def _runs(rows: list[Row], items: range) -> Iterator[Run]:
    for output in dict.fromkeys(name for row in rows for name in row):
        start = items.start
        results = (_for_the_journal(row[output]) if output in row else None for row in rows)
        for form, group in groupby(results, lambda x: None if x is None else (x.shape, x.dtype)):
            alike: list[Any] = list(group)
            if form is not None:
                yield Run(output, start, np.stack(alike))
            start += len(alike)


class TriedJob(NamedTuple):
    """A job that is known to start well, with some items' results, and notes for the user."""

    job: Job
    rows: tuple[Row, ...]
    notes: list[str]


def try_job(runner: Runner, found: Found, batch_size: int | None, top: int | None, labels: Labels | None) -> TriedJob:
    """Run a few items, so that whatever would go wrong for all of them does so now and once."""
    predictions = _predictions(runner, found, is_one=bool(top or labels))
    maps, outputs = runner.source.packing.maps, runner.interface.outputs
    keys = {name: Labels([*map(str, maps[port].keys or ())]) for name, port in outputs.items() if port in maps}
    if len(keys) == 1 and (top or labels):  # a classifier's scores, beside its label
        predictions, labels = tuple(keys) if len(outputs) > 1 else None, labels or next(iter(keys.values()))
    job = Job(found, int(batch_size or DEFAULT_BATCH_SIZE), top and int(top), labels, predictions, keys=keys)
    scorer = Scorer(runner, found.constants, predictions)
    with closing(Portions(found)) as portions:
        items, rows = zip(*_items_that_run(job, portions, Items(runner, found), scorer), strict=True)
    job = replace(job, by_step=bool(top) and _scores_steps(runner, rows))
    if top or labels:
        scores_of(first_step(rows[0]) if job.by_step else rows[0], labels)
    notes = [prediction_note(predictions)] if predictions and not keys else []
    notes += notes_of(items[0])
    if (fixed := scorer.fixed_length(items[0]) or 1) > 1:
        job = replace(job, batch_size=-(-job.batch_size // fixed) * fixed)
        notes.append(f"the model takes {fixed} items at a time, so a short batch is padded with copies")
    if runner.state:
        notes.append("the model has state; each item starts from the state saved in the file")
    count = min(job.batch_size, found.count)
    if count > 1 and scorer.fixed_length(items[0]) != 1 and scorer.item_axes(items[0], count) is None:
        notes.append("each item runs alone, since in a batch its results could depend on the others")
    elif found.tables and not batch_size and scorer.fixed_length(items[0]) is None:
        job = replace(job, joinable=_joinable(runner, {**found.constants, **items[0]}))
    return TriedJob(job, rows, notes)


def _predictions(runner: Runner, found: Found, is_one: bool) -> tuple[str, ...] | None:
    """Scores to rank or to label are the main prediction's. Labels that are fed call for a file's losses too."""
    interface = runner.interface
    if is_one and interface.main_prediction:
        return (interface.main_prediction,)
    fed = [*found.varying, *found.constants]
    # Files that name their own inputs may hold labels.
    has_losses = interface.predictions != interface.outputs and (SELF_NAMED in fed or feeds_labels(runner.source, fed))
    return None if has_losses else tuple(interface.predictions) or None


def _scores_steps(runner: Runner, rows: Sequence[Row]) -> bool:
    """Whether the output is [batch, steps, classes], with any number of steps. An unused axis of steps has length 1."""
    if len(rows[0]) != 1:
        return False
    ((name, scores),) = rows[0].items()
    if not (port := runner.interface.outputs.get(name)) or scores.ndim != 3 or scores.shape[-1] == 1:
        return False
    _, steps, classes = runner.spec(port).shape or (None,) * 3
    has_several = runner.source.packing.takes_sequences(port) or any(row[name].shape[1] > 1 for row in rows)
    return steps is None and classes is not None and has_several


def _joinable(runner: Runner, feeds: Item) -> int:
    """A power of two, by all that one item's run computes. What has no size in its plan may have any."""
    call = runner.prepare(feeds)
    plan = plan_of(call.executable, call.arrays)
    types = [*map(type_of, call.arrays), *(task.type for task in plan.tasks)]
    if any(type.dtype == BOX or type.fixed_shape is None for type in types):
        return 1
    batch_bytes = DEFAULT_BATCH_SIZE * max(1, plan.arena_bytes, sum(type.least_bytes for type in types))
    return min(1 << max(0, (_JOINED_BYTES // batch_bytes).bit_length() - 1), _MOST_JOINED)


def is_like_one_run(runner: Runner, found: Found) -> bool:
    """Whether a job would give the arrays that one run of all the items gives, where the model takes that many."""
    scorer, item, row = _first_item(runner, found)
    if fixed := scorer.fixed_length(item):
        return fixed != found.count
    axes = scorer.item_axes(item, DEFAULT_BATCH_SIZE)
    return axes is not None and all(x == ItemAxis(0) for x in axes) and all(len(x) == 1 for x in row.values())


def is_one_input(runner: Runner, found: Found) -> bool:
    """Whether the items are the parts of one whole, as a clip's frames are to a model that sums them up."""
    scorer, item, row = _first_item(runner, found)
    if fixed := scorer.fixed_length(item):
        return fixed == found.count > 1 and scorer.item_axes(item, fixed) is None
    return scorer.item_axes(item, 2) is None and scorer.pools(item, row)


def _first_item(runner: Runner, found: Found) -> tuple[Scorer, Item, Row]:
    scorer = Scorer(runner, found.constants)
    with closing(Portions(found)) as portions:
        return scorer, *_items_that_run(Job(found, DEFAULT_BATCH_SIZE), portions, Items(runner, found), scorer)[0]


def _items_that_run(job: Job, portions: Portions, reader: Items, scorer: Scorer) -> list[tuple[Item, Row]]:
    """From all over the job, since neighbours are often alike."""
    count = job.found.count
    tried: dict[int, tuple[Item, Row] | Error] = {}
    for tries in (_TRIED_ITEMS, _MOST_FAILED_TRIES):
        for position in dict.fromkeys(np.linspace(0, count - 1, tries, dtype=int).tolist()):
            (item,) = reader.read(portions.read(range(position, position + 1)))
            if isinstance(item, Error):
                tried[position] = item
            else:
                tried[position] = row if isinstance(row := scorer.alone(item), Error) else (item, row)
            if len(good := [each for each in tried.values() if not isinstance(each, Error)]) == _TRIED_ITEMS:
                break
        if good:
            return good
    error = tried[0]
    assert isinstance(error, Error)
    error.within(job.name_of(0))
    error.hints += [f"None of the {len(tried)} items that were tried could be run."] * (len(tried) > 1)
    raise error
