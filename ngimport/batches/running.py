"""A job from start to end."""

from __future__ import annotations

import os
import warnings
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import cache, partial
from itertools import chain

from frontends.registry import protected_files
from ngcore.support.errors import Error
from ngcore.support.files import PathLike
from ngcore.support.termination import temporary_folder
from ngimport.batches.arrays import arrays_in_memory
from ngimport.batches.destination import Destination
from ngimport.batches.find_inputs import Found, find_inputs
from ngimport.batches.identity import identity_of
from ngimport.batches.job import Job, Outcome, Worker, try_job
from ngimport.batches.journal import FORMAT, Journal, open_journal
from ngimport.batches.on_ray.outcomes import outcomes_on_ray, require_ray
from ngimport.batches.options import BatchOptions, Inputs, check_options, is_table, require_known_extension
from ngimport.batches.progress import Reporter
from ngimport.batches.ranking import read_labels
from ngimport.batches.results import BatchResults
from ngimport.execution.opening import OpenedModel
from ngimport.feeds.options import ReadOptions
from ngimport.support.fingerprints import ChangedFile, require_same


def run_batches(model: OpenedModel, inputs: Inputs, output: PathLike | None, options: BatchOptions) -> BatchResults:
    check_options(options)
    require_known_extension(output)
    found = find_inputs(model.runner, {}, inputs, ReadOptions.among(options), options)
    results = run_job(model, found, output, options)
    if results.failures and not options.get("progress"):
        first = next(iter(results.failures.values()))
        warnings.warn(f"{failed(results)}; `failures` says why. The first is {first}", stacklevel=3)
    return results


def failed(results: BatchResults) -> str:
    count = len(results.failures)
    return f"{count} of the {results.count} items {'has' if count == 1 else 'have'} no result"


def run_job(model: OpenedModel, found: Found, output: PathLike | None, options: BatchOptions) -> BatchResults:
    top, labels = options.get("top"), options.get("labels")
    if labels is not None and not (top or is_table(output)):
        raise Error("--labels (labels=) names the scores of --top, or the columns of a table", "Add --top 5.")
    if options.get("ray"):
        require_ray()
    tried = try_job(
        model.runner,
        found,
        options.get("batch_size"),
        top,
        None if labels is None else read_labels(labels, found.reading.tables.encoding),
    )
    results = BatchResults(found.count, found.names, {}, [*found.notes, *tried.notes])
    if output is None:
        with temporary_folder() as folder, open_journal(folder / "progress", lambda _: {}) as journal:
            _complete(journal, model, tried.job, options, results)
            results.update(arrays_in_memory(journal, found))
        return results
    origin = model.origin
    if origin is None:
        raise Error(
            "a job that writes a file needs a model that was loaded from a path, so that it can resume",
            "Load the model from its file, or leave the output out to get the rows in memory.",
        )
    labels_file = [labels] if isinstance(labels, str | os.PathLike) else []
    destination = Destination(output, lambda: chain(protected_files([*origin.paths, *labels_file]), found.paths()))
    destination.require_fitting(tried)
    identity = cache(partial(identity_of, origin, tried.job))
    identity(FORMAT)  # which may refuse, before anything is written
    with destination.journal(identity, options.get("restart", False)) as journal:
        try:
            _complete(journal, model, tried.job, options, results)
        except ChangedFile as error:
            if journal.columns():
                with suppress(Error):
                    saved = destination.write_unfinished(journal, tried.job)
                    error.hints.insert(
                        0, f"The first {journal.done} rows are from the earlier file, and are in {saved}."
                    )
                error.hints.append("To score the new file, add --restart (restart=).")
            raise
        destination.write(journal, tried.job)
    return results


def _complete(journal: Journal, model: OpenedModel, job: Job, options: BatchOptions, results: BatchResults) -> None:
    """Run the batches that the journal lacks."""
    reporter = Reporter(options.get("progress", False))

    def report(failures: dict[int, str]) -> None:
        for item, reason in failures.items():
            results.failures[item] = f"{job.name_of(item)}: {reason}"
            reporter.say(f"failed: {results.failures[item]}")

    def note_from_ray(note: str) -> None:
        """It cannot wait for the results: the job may be stuck."""
        if note not in results.notes:
            results.notes.append(note)
            reporter.say(f"note: {note}")
            if not options.get("progress"):
                warnings.warn(note, stacklevel=1)

    if done := journal.done:
        results.notes.append(f"resuming an earlier job, which had done {done} of the {job.found.count} items")
    for note in results.notes:
        reporter.say(f"note: {note}")
    report(journal.failures())
    job = job.from_item(done)
    numbers, ray = job.batches_from(done), options.get("ray")
    if ray and numbers:
        outcomes = outcomes_on_ray(model, job, numbers, ray, options.get("workers"), note_from_ray)
    else:
        outcomes = _outcomes_here(model, job, numbers)
    with reporter.bar(done, job.found.count) as show, closing(outcomes):
        for outcome in _while_unchanged(outcomes, job.found):
            journal.add(outcome)
            report(outcome.failures)
            show(outcome.items.stop)
    for step, count, first in journal.steps():
        # The note on one item has covered what was done to all.
        if count < journal.done - len(results.failures):
            results.notes.append(f"{step}, for {job.name_of(first)!r}" + f" and {count - 1} more" * (count > 1))
            reporter.say(f"note: {results.notes[-1]}")
    if not journal.columns():
        raise Error(f"no item has a result. The first is {next(iter(results.failures.values()), 'empty')}")


def _while_unchanged(outcomes: Iterator[Outcome], found: Found) -> Iterator[Outcome]:
    """A file's time changes before its contents do, so a batch that passes was read from the earlier one."""
    check = partial(require_same, found.stamps, "{} was modified during the job, which has stopped")
    try:
        check()
        for outcome in outcomes:
            check()
            yield outcome
    except Error:
        check()  # a file that is half written causes other errors
        raise


def _outcomes_here(model: OpenedModel, job: Job, numbers: range) -> Generator[Outcome, None, None]:
    with closing(Worker(model.runner, job)) as worker:
        yield from map(worker.run, numbers)
