"""`ngimport run` for many items."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from frontends.common.input_rows import counted
from ngcore.support.errors import Error, located, printable
from ngimport.batches.memory_budget import has_folder_of_items, has_large_array
from ngimport.batches.options import DEFAULT_BATCH_SIZE, BatchOptions, check_options, is_npy
from ngimport.cli.previews import show_arrays
from ngimport.cli.terminal import show, tell
from ngimport.execution.opening import OpenedModel, open_model
from ngimport.execution.options import LoadOptions, choose_interface, read_source
from ngimport.feeds.options import ReadOptions

# The rest of `batches` brings SQLite and the progress bar, which one run does without.
if TYPE_CHECKING:
    from ngimport.batches.find_inputs import Found
    from ngimport.batches.results import BatchResults


@dataclass
class JobCommand:
    path: str
    loading: LoadOptions
    inputs: list[str]
    reading: ReadOptions
    output: str | None
    options: BatchOptions

    def is_called_for(self) -> bool:
        """By the inputs alone. An array's size must not change what the command gives."""
        if has_folder_of_items(self.inputs, 0 if is_npy(self.output) else DEFAULT_BATCH_SIZE):
            from ngimport.batches.job import is_one_input

            if is_whole := is_one_input(self._model.runner, self._found):
                tell("note: the model's results do not have one row per item, so all the items run as one batch")
            return not is_whole
        if not has_large_array(self.inputs):
            return False
        from ngimport.batches.job import is_like_one_run

        with suppress(Error):
            if is_like_one_run(self._model.runner, self._found):
                return True
        tell("note: a large file is read whole; --batch-size would run it a few rows at a time")
        return False

    def run(self) -> None:
        from ngimport.batches.running import failed, run_job

        check_options(self.options)
        try:
            results = run_job(self._model, self._found, self.output, self.options | {"progress": True})
        except KeyboardInterrupt:
            tell(f"interrupted{'; the same command resumes the job' * (self.output is not None)}")
            raise
        if self.output is not None:
            show(printable(f"{counted(results.count, 'row')} in {self.output}"))
        elif self.options["top"]:
            _show_ranks(results)
        else:
            show_arrays(results)
        if results.failures:
            raise Error(f"{failed(results)}; the other items have their results")

    @cached_property
    def _found(self) -> Found:
        from ngimport.batches.find_inputs import find_inputs

        reading = replace(self.reading, tables=replace(self.reading.tables, keep=self.options["keep"]))
        return find_inputs(self.path, self.loading, self.inputs, reading, self.options)

    @cached_property
    def _model(self) -> OpenedModel:
        """Cut at whichever inner tensors are fed."""
        fed = [*filter(None, self._found.varying), *self._found.constants]
        with located(self.path):
            cut = choose_interface(read_source(self.path, self.loading), self.loading, fed)
        return open_model(self.path, self.loading | {"inputs": cut.inputs})


def _show_ranks(results: BatchResults) -> None:
    from ngimport.batches.ranking import TOP_INDICES, TOP_LABELS, TOP_SCORES

    ranks = zip(results.get(TOP_LABELS, results[TOP_INDICES]), results[TOP_SCORES], strict=True)
    kept = [column for name, column in results.items() if name not in (TOP_INDICES, TOP_LABELS, TOP_SCORES)]
    for item, (named, scores) in enumerate(ranks):
        best = ", ".join(f"{name} {score:.4g}" for name, score in zip(named, scores.tolist(), strict=True))
        name = ", ".join(
            [str(item) if results.names is None else results.names[item], *(str(column[item]) for column in kept)]
        )
        show(printable(f"{name}: {'no result' if item in results.failures else best}"))
