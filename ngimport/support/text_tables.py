"""Plain-text tables, the same in a terminal, a log and a notebook."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from unicodedata import combining, east_asian_width

from ngcore.support.errors import printable


def table(rows: Iterable[Sequence[object]], right: Container[int] = (), indent: int = 2) -> list[str]:
    """The rows as lines, with the columns numbered in `right` aligned to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def line(row: list[str]) -> str:
        gaps = (" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        padded = (gap + row[i] if i in right else row[i] + gap for i, gap in enumerate(gaps))
        return " " * indent + "  ".join(padded).rstrip()

    return list(map(line, cells))


def shortened(name: str, width: int) -> str:
    """Without its middle if it is too long, since a scoped name differs from its neighbours at the end."""
    name, front = printable(name), width // 3
    return name if len(name) <= width else f"{name[:front]}...{name[front + 3 - width :]}"


def _width(text: str) -> int:
    """The columns that a terminal gives it."""
    if text.isascii():
        return len(text)
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)
