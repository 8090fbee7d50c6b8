"""What `convert` returns, as an object, as text, as JSON and as HTML."""

from __future__ import annotations

import json
from dataclasses import KW_ONLY, dataclass

from frontends.common.specs import TensorSpec
from frontends.registry import protected_files
from ngcore.support.errors import printable
from ngcore.support.files import PathLike, drafted
from ngimport.comparison.rendering.data import FORMAT
from ngimport.comparison.report import Report
from ngimport.export.saving import data_path
from ngimport.support.text_tables import table

INEXACT = (
    "its quantised layers round as ONNX does, so results can be a few steps from the source's; "
    "--rounding source (rounding=) writes a slower file that is exact"
)


@dataclass(frozen=True, repr=False)
class Conversion:
    path: str
    opset: int
    # By their names in the ONNX file.
    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]
    notes: list[str]
    # The comparison that verified the file, or failed to; None if there was none.
    report: Report | None = None
    _: KW_ONLY
    # The model that was converted, and all the files that were read.
    source: str
    _read: tuple[PathLike, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether the file was written. It is, unless verification fails."""
        return self.report is None or self.report.passed

    @property
    def verified(self) -> bool:
        return self.report is not None and self.report.passed

    def __bool__(self) -> bool:
        return self.passed

    def to_json(self) -> str:
        stated = {
            "format": FORMAT,
            "passed": self.passed,
            "verified": self.verified,
            "source": self.source,
            "path": self.path,
            "opset": self.opset,
            "inputs": self.inputs,
            "outputs": self.outputs,
            "notes": self.notes,
            "report": None if self.report is None else json.loads(self.report.to_json()),
        }
        return json.dumps(stated, indent=2, default=TensorSpec.as_data) + "\n"

    def to_html(self) -> str:
        """One HTML page that needs no other file and no network."""
        # Only HTML needs jinja2, which is slow to import.
        from ngimport.comparison.rendering.page import templates

        return templates("ngimport.export").page("conversion.html", conversion=self, verdict=self._verdict())

    def write_json(self, path: PathLike) -> None:
        self._write(path, self.to_json())

    def write_html(self, path: PathLike) -> None:
        self._write(path, self.to_html())

    def _write(self, path: PathLike, text: str) -> None:
        with drafted(path, [*protected_files(self._read), self.path, data_path(self.path)]) as draft:
            draft.write_text(text, "utf-8")

    def _verdict(self) -> str:
        if self.report is None:
            return f"wrote {self.path}, UNVERIFIED"
        if not self.passed:
            return f"{self.path} was not written"
        return f"wrote {self.path}, verified" + " but for its rounding" * (INEXACT in self.notes)

    def __repr__(self) -> str:
        sides = {"input": self.inputs, "output": self.outputs}
        lines = [
            f"{self.path}: ONNX, opset {self.opset}",
            *table((side, name, spec) for side, specs in sides.items() for name, spec in specs.items()),
            *(f"note: {note}" for note in self.notes),
        ]
        comparison = [] if self.report is None else [repr(self.report)]
        return "\n\n".join(["\n".join(map(printable, lines)), *comparison, printable(self._verdict())])
