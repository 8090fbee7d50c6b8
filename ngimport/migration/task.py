"""What a worker is told of one model, and what it answers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from frontends.common.frontend import FoundModel
from ngimport.migration.evidence_files import Evidence
from ngimport.migration.output_folder import ONNX
from ngimport.migration.results import Verdict
from ngimport.support.shell import as_operand, shell_line


class Settings(NamedTuple):
    """Those that a result depends on."""

    opset: int | None = None
    rtol: float | None = None
    atol: float | None = None
    frameworks: bool = True


class Task(NamedTuple):
    model: FoundModel
    evidence: list[Evidence]
    # The outputs' paths without their suffixes: where they are to be written, and where they will then be moved.
    draft: Path
    final: Path
    settings: Settings
    timeout: float
    threads: int

    def drafted(self, suffix: str) -> Path:
        return Path(f"{self.draft}{suffix}")

    def command(self, name: str, flags: Iterable[tuple[str, object]] = ()) -> str:
        """`convert` or `compare` for this model alone. A flag whose value is None is left out."""
        given = [
            ("--weights", self.model.weights),
            *flags,
            ("--rtol", self.settings.rtol),
            ("--atol", self.settings.atol),
        ]
        given += [("--opset", self.settings.opset), ("-o", as_operand(f"{self.final}{ONNX}"))] * (name == "convert")
        pairs = ((flag, str(value)) for flag, value in given if value is not None)
        # After a space, a value that starts with a dash would look like a flag.
        words = ([f"{flag}={value}"] if value.startswith("-") else [flag, value] for flag, value in pairs)
        return shell_line(["ngimport", name, as_operand(self.model.path), *(word for each in words for word in each)])


class Outcome(NamedTuple):
    verdict: Verdict
    # After a pass: the digests of the model's files, as they were read.
    digests: Mapping[Path, str] = {}
