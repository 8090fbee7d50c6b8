"""`migrate`: finding the models, handing out those that have changed, and putting the results in place."""

from __future__ import annotations

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from frontends.registry import FRONTENDS
from ngcore.support.errors import Error, located
from ngcore.support.files import PathLike
from ngcore.support.limits import usable_cpus
from ngcore.support.termination import unwinding_on_termination
from ngimport.batches.progress import Reporter
from ngimport.comparison.comparing import check_count
from ngimport.comparison.live import TIME_LIMIT
from ngimport.comparison.provenance import own_version
from ngimport.comparison.rendering.wording import counted
from ngimport.comparison.tolerances import check_tolerances
from ngimport.export.saving import require_utf8
from ngimport.migration import summary
from ngimport.migration.bases import Bases, digests_of
from ngimport.migration.inventory import Inventory, Item, relative, take_inventory
from ngimport.migration.ledger import LEDGER, Entry
from ngimport.migration.output_folder import ONNX, PAGE, SUFFIXES, OutputFolder, open_output
from ngimport.migration.results import MigratedModel, Verdict, verdict_of
from ngimport.migration.summary import Migration
from ngimport.migration.task import Outcome, Settings, Task
from ngimport.migration.workers import Workers, hired
from ngimport.support.fingerprints import sha256

# Each holds a whole model several times over, so memory runs out before the cores do.
_MOST_JOBS = 8
_NOT_RUN = Verdict(
    status="not run", message="the migration has not come to it", hints=["If it was stopped, run it again to go on."]
)


def migrate(
    folder: PathLike,
    output: PathLike,
    *,
    jobs: int | None = None,
    timeout: float = TIME_LIMIT,
    frameworks: bool = True,
    force: bool = False,
    opset: int | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    progress: bool = False,
) -> Migration:
    """Convert every model below `folder` to a verified ONNX file in `output`, and write a summary there.

    Each file is held to the model's recording; else to its framework, if that is installed and `frameworks` allows it
    to run, with whatever it lets a model file do; else to the imported model. So many `jobs` run at once, each for at
    most `timeout` seconds a model. A model that passed in an earlier run and has not changed is skipped, unless one
    uses `force`. `convert` explains `opset`, `rtol` and `atol`. `progress` is shown on standard error.
    """
    root, destination = Path(folder), Path(output)
    _check_arguments(root, destination, jobs, timeout)
    check_tolerances(rtol, atol)
    with unwinding_on_termination(), ExitStack() as closing:
        # Nothing is created for a folder that turns out to hold no model.
        earlier = closing.enter_context(open_output(destination)) if os.path.lexists(destination / LEDGER) else None
        inventory = take_inventory(root, destination, earlier.ledger.files if earlier else ())
        if not inventory.items:
            reasons = [f"{path}: {reason}" for path, reason in inventory.ignored.items()]
            formats = f"The formats are those of {', '.join(frontend.title for frontend in FRONTENDS.values())}."
            raise Error(f"{root}: there is no model in this folder or below it", *reasons[:12], formats)
        outputs = earlier or closing.enter_context(open_output(destination))
        run = _Run(root, outputs, inventory, Settings(opset, rtol, atol, frameworks), Reporter(progress))
        return run.finish(jobs, timeout, force)


def _check_arguments(root: Path, destination: Path, jobs: int | None, timeout: float) -> None:
    with located(root):
        if not os.path.lexists(root):
            raise Error("no such folder")
        if not root.is_dir():
            raise Error("this is not a folder", "`ngimport convert` takes one model.")
    require_utf8(destination)
    if jobs is not None:
        check_count("jobs", jobs, 1)
    if not timeout > 0:
        raise Error(f"the time limit must be a positive number of seconds, not {timeout}")
    if not find_spec("onnxruntime"):
        raise Error(
            "each file is verified in onnxruntime, which is not installed", "`pip install onnxruntime` adds it."
        )


class _Run:
    def __init__(
        self, root: Path, outputs: OutputFolder, inventory: Inventory, settings: Settings, reporter: Reporter
    ) -> None:
        self._root, self._outputs, self._inventory = root, outputs, inventory
        self._settings, self._reporter = settings, reporter
        self._stems = outputs.stems_for({item.name: item.namesake for item in inventory.items})
        self._results = {item.name: self._result(item, _NOT_RUN) for item in inventory.items}
        self._bases = Bases(root, settings)

    def finish(self, jobs: int | None, timeout: float, force: bool) -> Migration:
        items, cores = self._inventory.items, usable_cpus()
        try:
            waiting = [item for item in items if force or not self._take_over(item)]
            kept = f", {len(items) - len(waiting)} unchanged" * (len(waiting) < len(items))
            self._reporter.say(f"found {counted(len(items), 'model')}{kept}")
            if waiting:
                # Should this process be killed outright, the summary that stays must not be an earlier run's.
                self._write_summary()
                jobs = min(jobs or min(cores, _MOST_JOBS), len(waiting))
                self._convert(waiting, jobs, timeout, max(1, cores // jobs))
        finally:
            migration = self._write_summary()
        return migration

    def _take_over(self, item: Item) -> bool:
        """Keep an earlier pass, if its files are as they were left and all that it rested on is the same."""
        entry = self._outputs.ledger.models.get(item.name)
        if not (entry and entry.basis and entry.result and entry.stem == self._stems[item.name]):
            return False
        is_intact = all(self._outputs.intact_digest(name) == x for name, x in entry.basis["outputs"].items())
        if not (is_intact and self._bases.still_holds(entry.basis, item)):
            return False
        self._results[item.name] = replace(MigratedModel(**entry.result), unchanged=True)
        return True

    def _convert(self, items: list[Item], jobs: int, timeout: float, threads: int) -> None:
        total = len(self._results)
        done = total - len(items)
        with ExitStack() as ending:
            advance = ending.enter_context(self._reporter.bar(done, total, "models"))
            # The workers end first, which frees the threads that wait for them.
            pool = ThreadPoolExecutor(jobs)
            ending.callback(pool.shutdown, cancel_futures=True)
            workers = ending.enter_context(hired(jobs))
            ending.callback(pool.shutdown, wait=False, cancel_futures=True)
            tasks = [(item, self._task(item, number, timeout, threads)) for number, item in enumerate(items)]
            futures = {pool.submit(self._attempt, workers, *pair): pair for pair in tasks}
            for future in as_completed(futures):
                item, task = futures[future]
                self._results[item.name] = result = self._put_in_place(item, task, *future.result())
                advance(done := done + 1)
                self._reporter.say(f"[{done}/{total}] {result.status}: {item.name}")

    def _task(self, item: Item, number: int, timeout: float, threads: int) -> Task:
        final = self._outputs.path / self._stems[item.name]
        draft = self._outputs.drafts / str(number) / final.name
        return Task(item.model, item.evidence, draft, final, self._settings, timeout, threads)

    def _attempt(self, workers: Workers, item: Item, task: Task) -> tuple[Outcome, float]:
        """In a thread. After a pass, the outcome has the digests of all the files that it rests on."""
        start = time.monotonic()
        try:
            before = digests_of(item.files())
            task.draft.parent.mkdir()
            outcome = workers.do(task)
            if outcome.verdict.passed:
                read = digests_of(outcome.digests) == outcome.digests and digests_of(item.files()) == before
                if not read:
                    raise Error("its files changed while it was being converted", "Run the migration again.")
                outcome = outcome._replace(digests={**before, **outcome.digests})
        except (Error, OSError) as error:
            outcome = Outcome(verdict_of(error if isinstance(error, Error) else Error(str(error))))
        return outcome, time.monotonic() - start

    def _put_in_place(self, item: Item, task: Task, outcome: Outcome, seconds: float) -> MigratedModel:
        outputs, stem, verdict = self._outputs, self._stems[item.name], outcome.verdict
        verdict = replace(verdict, command=verdict.command or task.command("convert"))
        # A worker that was cut short may have left anything.
        is_whole = verdict.status in ("passed", "mismatch", "inconclusive")
        drafts = {stem + x: task.drafted(x) for x in SUFFIXES if is_whole and task.drafted(x).is_file()}
        entry = Entry(stem, os.path.realpath(self._root))
        try:
            digests = {name: sha256(draft) for name, draft in drafts.items()}
            moves = outputs.replace_files(item.name, entry, drafts)
        except Error as error:
            return self._result(item, replace(verdict_of(error), command=verdict.command), seconds=seconds)
        finally:
            shutil.rmtree(task.draft.parent, ignore_errors=True)
        moved = [f"the earlier {old!r} was kept as {new!r}" for old, new in moves.items()]
        files = {"output": stem + ONNX, "report": stem + PAGE}
        named: Any = {role: name for role, name in files.items() if name in drafts}
        result = self._result(item, verdict, seconds=round(seconds, 3), **named)
        if result.passed:
            basis = self._bases.of(item, outcome.digests, result.reference) | {"outputs": digests}
            outputs.ledger.note_model(item.name, entry._replace(basis=basis, result=asdict(result)))
        return replace(result, caveats=[*result.caveats, *moved])

    def _result(self, item: Item, verdict: Verdict, **rest: Any) -> MigratedModel:
        path = relative(item.model.path, self._root)
        weights = relative(item.model.weights, self._root) if item.model.weights else None
        title = FRONTENDS[item.model.format].title
        return MigratedModel(**asdict(verdict), name=item.name, format=title, path=path, weights=weights, **rest)

    def _write_summary(self) -> Migration:
        outputs, ledger = self._outputs, self._outputs.ledger
        current = {stem + ONNX for stem in self._stems.values()}
        left_over = sorted(
            x for x in ledger.files if x.endswith(ONNX) and x not in current and (outputs.path / x).exists()
        )
        # External data goes by any name.
        bases = (entry.basis for name, entry in ledger.models.items() if name in self._results and entry.basis)
        read = {name for basis in bases for name in basis["files"]}
        ignored = {path: reason for path, reason in self._inventory.ignored.items() if path not in read}
        models = list(self._results.values())
        migration = Migration(str(self._root), str(outputs.path), own_version(), models, ignored, left_over)
        texts = {summary.JSON: migration.to_json, summary.JUNIT: migration.to_junit, summary.PAGE: migration.to_html}
        for name, text in texts.items():
            outputs.write(name, text())
        return migration
