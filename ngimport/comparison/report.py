"""The outcome of a comparison."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from frontends.registry import protected_files
from ngcore.support.files import PathLike, drafted
from ngimport.comparison.differences import Difference, is_blank, over_trials
from ngimport.comparison.provenance import Provenance
from ngimport.comparison.rendering.data import as_json
from ngimport.comparison.rendering.text import as_complaint, as_text


@dataclass(frozen=True)
class ComparedLayer:
    """One source node, or one block or loop of them, against what the framework recorded for it."""

    name: str
    operator: str
    # With all that went wrong before it, from a run of the whole model.
    accumulated: Difference | None = None
    # From running it alone on the recorded inputs.
    own: Difference | None = None
    # Why there is no `own`.
    skipped: str | None = None

    def __post_init__(self) -> None:
        # A layer that only passes NaN on is neither to blame nor shown to be right.
        if self.own and is_blank(self.own):
            object.__setattr__(self, "skipped", "all values are NaN on both sides")
            object.__setattr__(self, "own", None)

    @property
    def is_culprit(self) -> bool:
        return self.own is not None and not self.own.passed


@dataclass(frozen=True, repr=False)
class Report:
    path: str
    # Who computed the expected values, with the version; None if a plain file does not say.
    framework: str | None
    # The file that they came from; None for a live run.
    against: str | None
    # The outputs that were compared: at least one.
    outputs: dict[str, Difference]
    notes: list[str]
    # In graph order; empty unless they were asked for.
    layers: list[ComparedLayer] = field(default_factory=list)
    # The outputs as the plan without optimisations computes them, if it was run too.
    unoptimised: dict[str, Difference] = field(default_factory=dict)
    provenance: Provenance | None = None
    # Why it proves nothing, whatever matches.
    inconclusive: list[str] = field(default_factory=list)

    @property
    def culprits(self) -> list[str]:
        """The layers whose own error is out of tolerance, in graph order."""
        return [layer.name for layer in self.layers if layer.is_culprit]

    @property
    def passed(self) -> bool:
        return all(output.passed for output in self.outputs.values()) and not (self.culprits or self.inconclusive)

    def __bool__(self) -> bool:
        """So that `assert compare(...)` can fail."""
        return self.passed

    def assert_passed(self) -> None:
        """Raise an AssertionError that says what differs and why."""
        __tracebackhide__ = True  # so that pytest points at the caller
        if not self.passed:
            raise AssertionError(as_complaint(self))

    def to_json(self) -> str:
        return as_json(self)

    def to_html(self) -> str:
        """One page that needs no other file and no network."""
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

    def one_layer(runs: tuple[ComparedLayer, ...]) -> ComparedLayer:
        own = [run.own for run in runs if run.own]
        accumulated = [run.accumulated for run in runs if run.accumulated]
        return replace(
            runs[0],
            accumulated=over_trials(accumulated) if accumulated else None,
            own=over_trials(own) if own else None,
            skipped=None if own else runs[0].skipped,
        )

    return replace(
        trials[0],
        outputs=by_name([trial.outputs for trial in trials]),
        notes=list(dict.fromkeys(note for trial in trials for note in trial.notes)),
        layers=list(map(one_layer, zip(*(trial.layers for trial in trials), strict=True))),
        unoptimised=by_name([trial.unoptimised for trial in trials]),
        inconclusive=[each for each in trials[0].inconclusive if all(each in trial.inconclusive for trial in trials)],
    )
