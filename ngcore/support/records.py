"""Dataclasses that are quick to define and to build, for all that running a model imports."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

_Class = TypeVar("_Class")


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def record(cls: type[_Class]) -> type[_Class]:
    """Fields that never change, which the type checker enforces. An instance equals only itself.

    A frozen dataclass compiles six methods on every import, which takes a millisecond. This compiles one.
    """
    return dataclass(cls, eq=False, repr=False)
