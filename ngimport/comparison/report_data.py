"""What a comparison found, apart from how it is shown."""

from __future__ import annotations

from dataclasses import dataclass, field

from ngimport.comparison.differences import Difference, is_blank
from ngimport.comparison.provenance import Provenance
from ngimport.pages.links import Links


@dataclass(frozen=True)
class Quantization:
    """What a layer of a quantised model loses on its own, when it is fed the source's values."""

    bits: int
    # The signal-to-noise ratio that it has, and the one that rounding to so many bits explains, in decibels.
    snr: float
    expected_snr: float
    # The share of the source's values that lie outside `range`. The three are None if its result stays in floats.
    clipped: float | None = None
    # What its codes can stand for, and the range that would have held the source's values.
    range: tuple[float, float] | None = None
    needed_range: tuple[float, float] | None = None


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
    links: Links = field(default_factory=Links, kw_only=True)
    # Against another model: the layer there that computes the same, and its operator.
    partner: str | None = None
    partner_operator: str | None = None
    # If the other model has no tensor for its result, as after folding or fusing: the layer whose `own` covers it.
    compared_with: str | None = None
    quantization: Quantization | None = None

    def __post_init__(self) -> None:
        # A layer that only passes NaN on is neither to blame nor shown to be right.
        if self.own and is_blank(self.own):
            object.__setattr__(self, "skipped", "all values are NaN on both sides")
            object.__setattr__(self, "own", None)

    @property
    def is_compared(self) -> bool:
        return self.own is not None or self.compared_with is not None

    @property
    def is_culprit(self) -> bool:
        return self.own is not None and not self.own.passed


@dataclass(frozen=True, repr=False)
class ReportData:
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
