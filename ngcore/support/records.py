"""Dataclasses that are quick to define and to build, for all that running a model imports."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

_Class = TypeVar("_Class")


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def record(cls: type[_Class]) -> type[_Class]:
    """Fields that never change, which the type checker enforces. An instance equals only itself.

    A frozen dataclass compiles six methods on every import, which takes a millisecond. This compiles one.
    """
    return dataclass(cls, eq=False, repr=False)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def value_record(cls: type[_Class]) -> type[_Class]:
    """A record that equals any other of its class with equal fields, and prints them unless it has its own way."""
    made: Any = record(cls)
    names = [each.name for each in fields(made) if each.compare]
    contents = attrgetter(*names)
    made.__eq__ = lambda self, other: contents(self) == contents(other) if type(other) is type(self) else NotImplemented
    made.__hash__ = lambda self: hash(contents(self))
    if "__repr__" not in vars(cls):
        made.__repr__ = lambda self: f"{cls.__name__}({', '.join(f'{x}={getattr(self, x)!r}' for x in names)})"
    return cls
