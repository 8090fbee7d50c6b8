"""Plain-text tables, the same in a terminal, a log and a notebook."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence

from ngcore.printing import printable


def table(rows: Iterable[Sequence[object]], right: Container[int] = (), indent: int = 2) -> list[str]:
    """The rows as lines, with the columns numbered in `right` aligned to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]

    def line(row: list[str]) -> str:
        padded = (cell.rjust(widths[i]) if i in right else cell.ljust(widths[i]) for i, cell in enumerate(row))
        return " " * indent + "  ".join(padded).rstrip()

    return list(map(line, cells))
