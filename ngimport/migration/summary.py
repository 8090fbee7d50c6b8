"""What `migrate` returns, as text, a page, JSON and JUnit XML."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cache
from urllib.parse import quote
from xml.etree import ElementTree

from ngcore.support.errors import printable
from ngimport.comparison.rendering import wording
from ngimport.migration.results import REFERENCES, MigratedModel, MigrationData
from ngimport.pages.templating import Templates
from ngimport.support.text_tables import table

# Keys may be added under one format. It changes when one is removed or changes its meaning.
FORMAT = 1
PAGE, JSON, JUNIT = SUMMARIES = ("summary.html", "summary.json", "junit.xml")
_PLURALS = {"error": "errors", "mismatch": "mismatches"}


@dataclass(frozen=True, repr=False)
class Migration(MigrationData):
    """What became of each of the `models`. It is true if all `passed`, and prints as the command does."""

    def to_html(self) -> str:
        """One page that needs no network. Its links hold from the output folder."""
        return _templates().page("summary.html", migration=self, tally=self._tally())

    def to_json(self) -> str:
        models = [{"name": model.name, "passed": model.passed, **asdict(model)} for model in self.models]
        stated = {"format": FORMAT, "passed": self.passed, "counts": self.counts, **asdict(self), "models": models}
        return json.dumps(stated, indent=2, allow_nan=False) + "\n"

    def to_junit(self) -> str:
        """A model that was not run is an error and not skipped, which CI would take for a success."""
        cases = list(map(_test_case, self.models))
        totals = {"tests": len(cases), "time": f"{sum(map(_seconds_now, self.models)):.3f}", "skipped": 0}
        totals |= {f"{tag}s": sum(case.find(tag) is not None for case in cases) for tag in ("failure", "error")}
        root = _element("testsuites", name="ngimport migrate", **totals)
        root.append(suite := _element("testsuite", name=self.folder, **totals))
        suite.extend(cases)
        ElementTree.indent(root)
        return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'

    def _tally(self) -> str:
        others = [
            f"{count} {_PLURALS.get(status, status) if count > 1 else status}"
            for status, count in self.counts.items()
            if status != "passed"
        ]
        passed = f"{self.counts.get('passed', 0)} of {wording.counted(len(self.models), 'model')} passed"
        return "; ".join([passed, *filter(None, [", ".join(others)])])

    def __repr__(self) -> str:
        return "\n\n".join("\n".join(map(printable, lines)) for lines in self._paragraphs() if lines)

    def _paragraphs(self) -> Iterator[list[str]]:
        rows = (
            (x.name, x.status if x.passed else x.status.upper(), x.reference or "-", x.output or "-")
            for x in self.models
        )
        yield table([("model", "status", "reference", "ONNX file"), *rows], indent=0)
        yield [f"note: {x.name}: {caveat}" for x in self.models if x.passed for caveat in x.caveats]
        yield [f"ignored {path}: {reason}" for path, reason in self.ignored.items()]
        yield [f"left over {path}: its model is no longer found" for path in self.left_over]
        for model in self.failures:
            yield [f"{model.name}: {model.message}", *(f"  {line}" for line in (*model.caveats, *_advice(model)))]
        unchanged = sum(model.unchanged for model in self.models)
        yield [
            f"{'PASSED' if self.passed else 'FAILED'}: {self._tally()}",
            *(f"  {count} {REFERENCES[reference]}" for reference, count in self.references.items()),
            *[f"{unchanged} unchanged since an earlier run"] * bool(unchanged),
            f"summary: {os.path.join(self.output, PAGE)}",
        ]


@cache
def _templates() -> Templates:
    return Templates("ngimport.migration", wording=wording, references=REFERENCES, link=_link)


def _advice(model: MigratedModel) -> list[str]:
    """The flags that hints name are mostly those of `convert`."""
    return [
        *model.hints,
        *["This converts it alone, and takes further flags:", f"  {model.command}"] * bool(model.command),
    ]


def _link(name: str) -> str:
    return quote(os.fsencode(name))


def _seconds_now(model: MigratedModel) -> float:
    return 0 if model.unchanged else model.seconds


def _test_case(model: MigratedModel) -> ElementTree.Element:
    case = _element("testcase", name=model.name, classname=model.format, time=f"{_seconds_now(model):.3f}")
    if not model.passed:
        tag = "failure" if model.status in ("mismatch", "inconclusive") else "error"
        case.append(_element(tag, model.message, *_advice(model), type=model.status, message=model.message))
    files = (f"{role}: {name}" for role, name in (("ONNX file", model.output), ("report", model.report)) if name)
    case.append(_element("system-out", *[model.message] * model.passed, *model.caveats, *model.notes, *files))
    return case


def _element(tag: str, /, *lines: str, **attributes: object) -> ElementTree.Element:
    """XML has no way to write most control characters, and CI systems act on the rest."""
    element = ElementTree.Element(tag, {name: printable(str(value)) for name, value in attributes.items()})
    element.text = "\n".join(map(printable, lines))
    return element
