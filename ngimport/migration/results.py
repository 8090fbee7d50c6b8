"""What a migration found, apart from how it is shown. docs/migrating.md describes the fields."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from ngcore.support.errors import Error

Status = Literal["passed", "mismatch", "inconclusive", "error", "crashed", "timed out", "not run"]
# What an ONNX file can be held to, the strongest first.
Reference = Literal["recording", "saved outputs", "framework", "imported model"]
SAVED = ("recording", "saved outputs")
REFERENCES: dict[Reference, str] = {
    "recording": "against a recording",
    "saved outputs": "against saved outputs",
    "framework": "against the framework",
    "imported model": "only against ngimport's own run",
}


@dataclass(frozen=True, kw_only=True)
class Verdict:
    status: Status
    # What was proved, or what went wrong.
    message: str
    # What to try.
    hints: list[str] = field(default_factory=list)
    # What a pass does not cover.
    caveats: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # None if nothing was compared.
    reference: Reference | None = None
    max_absolute_error: float | None = None
    # Converts this model alone.
    command: str = ""

    @property
    def passed(self) -> bool:
        return self.status == "passed"


def verdict_of(error: Error, *known_places: object) -> Verdict:
    places = [place for place in error.places if place not in map(str, known_places)]
    return Verdict(status="error", message=": ".join([*places, error.message]), hints=list(error.hints))


@dataclass(frozen=True, kw_only=True)
class MigratedModel(Verdict):
    # Its path, and the name of its weights if the path is shared.
    name: str
    format: str
    # From the folder that was searched.
    path: str
    weights: str | None = None
    # From the output folder. There is no ONNX file unless the model passed, and no report unless it was compared.
    output: str | None = None
    report: str | None = None
    seconds: float = 0.0
    # Whether this is an earlier run's result, since nothing that it rests on has changed.
    unchanged: bool = False


@dataclass(frozen=True, repr=False)
class MigrationData:
    folder: str
    output: str
    engine: str
    models: list[MigratedModel]
    # From the paths that are no models, though they might be taken for some, to the reasons.
    ignored: dict[str, str]
    # The ONNX files that earlier runs wrote for models that are no longer found.
    left_over: list[str]

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def failures(self) -> list[MigratedModel]:
        return [model for model in self.models if not model.passed]

    @property
    def counts(self) -> dict[str, int]:
        """Of the models, by status."""
        return dict(Counter(model.status for model in self.models))

    @property
    def references(self) -> dict[Reference, int]:
        """Of the models that passed, by what they were held to."""
        found = Counter(model.reference for model in self.models if model.passed)
        return {reference: found[reference] for reference in REFERENCES if found[reference]}

    def __bool__(self) -> bool:
        return self.passed
