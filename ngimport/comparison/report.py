"""What `compare` returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from frontends.registry import protected_files
from ngcore.support.files import PathLike, drafted
from ngimport.comparison.differences import Difference, over_trials, worst
from ngimport.comparison.rendering.data import as_json
from ngimport.comparison.rendering.text import as_complaint, as_text
from ngimport.comparison.report_data import ComparedLayer, ReportData


@dataclass(frozen=True, repr=False)
class Report(ReportData):
    """What a comparison found: `passed`, `outputs`, `culprits` and more. It prints as the command does."""

    def assert_passed(self) -> None:
        """Raise an AssertionError that says what differs and why."""
        __tracebackhide__ = True  # so that pytest points at the caller
        if not self.passed:
            raise AssertionError(as_complaint(self))

    def to_json(self) -> str:
        return as_json(self)

    def to_html(self) -> str:
        """The report as one HTML page that needs no other file and no network."""
        # Only HTML needs jinja2, which is slow to import.
        from ngimport.comparison.rendering.page import as_page

        return as_page(self)

    def write_json(self, path: PathLike) -> None:
        self._write(path, self.to_json())

    def write_html(self, path: PathLike) -> None:
        self._write(path, self.to_html())

    def _write(self, path: PathLike, text: str) -> None:
        files = self.provenance.files if self.provenance else ()
        with drafted(path, protected_files([self.path, self.against, *(file.path for file in files)])) as draft:
            draft.write_text(text, "utf-8")

    def _repr_html_(self) -> str:
        from ngimport.comparison.rendering.page import as_fragment

        return as_fragment(self)

    def __repr__(self) -> str:
        return as_text(self)


def merged(trials: Sequence[Report]) -> Report:
    """One report for several trials of one model, in which whatever failed once has failed."""

    def by_name(each: list[dict[str, Difference]]) -> dict[str, Difference]:
        names = dict.fromkeys(name for found in each for name in found)
        return {name: over_trials([found[name] for found in each if name in found]) for name in names}

    return replace(
        trials[0],
        outputs=by_name([trial.outputs for trial in trials]),
        notes=list(dict.fromkeys(note for trial in trials for note in trial.notes)),
        layers=merged_layers([trial.layers for trial in trials]),
        unoptimised=by_name([trial.unoptimised for trial in trials]),
        inconclusive=[each for each in trials[0].inconclusive if all(each in trial.inconclusive for trial in trials)],
    )


def merged_layers(trials: Sequence[Sequence[ComparedLayer]]) -> list[ComparedLayer]:
    by_name: dict[str, list[ComparedLayer]] = {}
    for layers in sorted(trials, key=len, reverse=True):
        for layer in layers:
            by_name.setdefault(layer.name, []).append(layer)

    def one_layer(runs: list[ComparedLayer]) -> ComparedLayer:
        own = [run.own for run in runs if run.own]
        accumulated = [run.accumulated for run in runs if run.accumulated]
        gravest = next(run for run in runs if not own or run.own is worst(own))
        return replace(
            gravest,
            accumulated=over_trials(accumulated) if accumulated else None,
            own=over_trials(own) if own else None,
        )

    return list(map(one_layer, by_name.values()))
