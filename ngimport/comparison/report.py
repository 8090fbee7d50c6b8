"""The outcome of a comparison."""

from __future__ import annotations

from dataclasses import dataclass

from ngcore.printing import printable
from ngimport.comparison.differences import Difference
from ngimport.tables import table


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

    @property
    def passed(self) -> bool:
        return all(output.passed for output in self.outputs.values())

    def __bool__(self) -> bool:
        """So that `assert compare(...)` can fail."""
        return self.passed

    def __repr__(self) -> str:
        rows = [
            (
                name,
                list(output.shape),
                *(
                    "-" if error is None else f"{error:.2e}"
                    for error in (output.max_absolute_error, output.max_relative_error)
                ),
                "match" if output.passed else f"MISMATCH: {output.problem}",
            )
            for name, output in self.outputs.items()
        ]
        matching = sum(output.passed for output in self.outputs.values())
        lines = [
            printable(f"{self.path} against {', recorded by '.join(filter(None, [self.against, self.framework]))}"),
            *table([("output", "shape", "max abs error", "max rel error", "verdict"), *rows], right=(2, 3)),
            *(printable(f"note: {note}") for note in self.notes),
            f"{'PASSED' if self.passed else 'FAILED'}: {matching} of {len(rows)} outputs match",
        ]
        return "\n".join(lines)
