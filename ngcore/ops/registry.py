"""All the primitives there are, for the checks that each has its rules."""

from __future__ import annotations

from importlib import import_module
from pkgutil import walk_packages

from ngcore import ops
from ngcore.ir.graph import PRIMITIVES, Primitive


def all_primitives() -> dict[str, Primitive]:
    """Every primitive and composite by name, including the families that are imported only when needed."""
    for module in walk_packages(ops.__path__, f"{ops.__name__}."):
        import_module(module.name)
    return dict(PRIMITIVES)
