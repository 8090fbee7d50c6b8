"""All the primitives there are, for the checks that each has its rules."""

from __future__ import annotations

from ngcore.ir.graph import PRIMITIVES, Primitive
from ngcore.support.importing import import_all


def all_primitives() -> dict[str, Primitive]:
    """Every primitive and composite by name, including the families that are imported only when needed."""
    import_all("ngcore.ops")
    return dict(PRIMITIVES)
