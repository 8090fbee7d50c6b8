"""A finished job's results as CSV, a row for each item, in which text stays text when a spreadsheet opens it."""

from __future__ import annotations

import csv
import math
import re
import unicodedata
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from ngcore.dtypes import Array
from ngimport.batches.job import Job
from ngimport.batches.journal import Column, Journal
from ngimport.batches.ranking import TOP_INDICES, TOP_LABELS, TOP_SCORES

# What starts a formula or an error value, and the mark itself, so that it can always be taken off again.
_SPECIAL_START = re.compile(r"[\s=+\-@#']")
# The only letters in a number, a date or a time: after a digit, as in 1e5, 3 pm or 4th, and as days and months.
_AFTER_A_DIGIT = re.compile(r"(?<=\d) ?([etz]|[ap]m?|st|nd|rd|th)(?![a-z])")
_DAY_OR_MONTH = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
    r"|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"
)


def as_text(text: str) -> str:
    """With an apostrophe in front if a spreadsheet would compute or convert it. Quoting stops neither.

    The bytes of a file's name that are not UTF-8 are spelled out, as \\xff.
    """
    text = re.sub("[\udc80-\udcff]", lambda escaped: f"\\x{ord(escaped[0]) & 0xFF:x}", text)
    plain = unicodedata.normalize("NFKC", text).lower()
    words = re.findall(r"[^\W\d]+", _AFTER_A_DIGIT.sub(" ", plain))
    is_value = re.search(r"\d", plain) and all(map(_DAY_OR_MONTH.fullmatch, words))
    return f"'{text}" if is_value or _SPECIAL_START.match(plain) or plain.rstrip() in ("true", "false") else text


def write_csv(path: Path, journal: Journal, job: Job) -> None:
    names, failures = job.found.names, journal.failures()
    headings, rows = (_ranks if job.top else _values)(journal, job)
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["row" if names is None else "file", *headings, "error"])
        for item, cells in enumerate(rows):
            reason = as_text(failures[item]) if item in failures else ""
            writer.writerow([item if names is None else as_text(names[item]), *cells, reason])


def _ranks(journal: Journal, job: Job) -> tuple[list[str], Iterator[list[str]]]:
    kind, output = ("label", TOP_LABELS) if job.labels else ("index", TOP_INDICES)
    width = _width(journal.columns()[TOP_SCORES])
    pairs = zip(journal.results(output), journal.results(TOP_SCORES), strict=True)
    rows = (list(chain(*zip(_cells(named, width), _cells(scores, width), strict=True))) for named, scores in pairs)
    return [f"{word}_{rank}" for rank in range(1, width + 1) for word in (kind, "score")], rows


def _values(journal: Journal, job: Job) -> tuple[list[str], Iterator[list[str]]]:
    widths = {name: _width(column) for name, column in journal.columns().items()}
    headings = [name if width == 1 else f"{name}[{i}]" for name, width in widths.items() for i in range(width)]
    if job.labels:
        job.labels.require_count(next(iter(widths)), len(headings))
    results = zip(*map(journal.results, widths), strict=True)
    rows = (list(chain(*map(_cells, each, widths.values()))) for each in results)
    return list(map(as_text, job.labels.names if job.labels else headings)), rows


def _width(column: Column) -> int:
    return max(map(math.prod, column.shapes))


def _cells(result: Array | None, width: int) -> list[str]:
    """In row-major order. A float has the fewest digits that give it back exactly."""
    cells: list[str] = [] if result is None else result.astype(str).reshape(-1).tolist()
    if result is not None and result.dtype.kind == "U":
        cells = list(map(as_text, cells))
    return cells + [""] * (width - len(cells))
