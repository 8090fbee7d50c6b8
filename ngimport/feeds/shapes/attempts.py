"""Translating a model for chosen input types, which checks them without computing anything."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from frontends.common.nodes import Port, SourceNode
from frontends.common.source import Source
from frontends.common.specs import TensorSpec, declared_type
from ngcore.ir.facts import MissingFact, guessing
from ngcore.ir.graph import Node, Value, ancestors, placeholder
from ngcore.ir.lengths import Symbol
from ngcore.support.caching import cached_property
from ngcore.support.errors import Error
from ngimport.feeds.shapes.flaws import count_flaws


@dataclass(frozen=True)
class Attempt:
    """How far translation got with these types for the inputs."""

    specs: dict[Port, TensorSpec]
    values: dict[Port, Any]
    error: Error | None
    # Those of the graph that it built.
    nodes: Sequence[Node]
    # Whether some node was left out, with all behind it, because its translator needs a free length as a number.
    needs_lengths: bool

    @property
    def fits(self) -> bool:
        return self.error is None

    @cached_property
    def flaws(self) -> int:
        is_complete = all(None not in (spec.shape or ()) for spec in self.specs.values())
        return count_flaws(self.nodes) if self.fits and is_complete else 0

    @property
    def is_sound(self) -> bool:
        return self.fits and not self.flaws

    @property
    def progress(self) -> tuple[bool, int, int]:
        return self.fits, -self.flaws, len(self.values)


def attempt(
    source: Source,
    nodes: Sequence[SourceNode],
    specs: dict[Port, TensorSpec],
    lengths: Mapping[Symbol, int] | None = None,
) -> Attempt:
    """`lengths` are for the translators that cannot do without a free length's value."""
    values: dict[Port, Any] = {}
    failure, missing = None, list[MissingFact]()
    try:
        with guessing(lengths):
            for port, spec in specs.items():
                if type := declared_type(spec):
                    values[port] = source.driver.enter(port, placeholder(type))
            source.driver.translate(nodes, values, missing)
    except Error as error:
        failure = error
    needs_lengths = any(fact.value is not None and fact.value.entries is not None for fact in missing)
    return Attempt(specs, values, failure, ancestors(graph_values(source, values).values()), needs_lengths)


def graph_values(source: Source, results: Mapping[Port, Any]) -> dict[Port, Value]:
    """Without a frontend's own objects that are no tensors, such as a variable's handle."""
    values = {}
    for port, result in results.items():
        with suppress(Error):
            values[port] = source.driver.leave(result)
    return values
