"""A file's nodes and the tensors between them, in terms common to all frameworks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ngcore.ir.graph import Value, constant
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import Array

# The operators of the nodes that have no translator.
INPUT = "<input>"
WEIGHT = "<weight>"


@dataclass(eq=False, repr=False)
class SourceNode:
    name: str
    op: str
    # None stands for an optional operand that is left out.
    inputs: list[Port | None] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    # How many outputs the file lists, in the formats that list them.
    output_count: int = 1
    # The version of the operator set, in the formats that have one.
    version: int = 0
    # For a weight: reads or maps its contents. It is called only if the weight is needed.
    load: Callable[[], Array] | None = None
    # For a tensor that the file declares without storing it, as a sparse one: what filling it in takes.
    unstored_bytes: int = 0

    @cached_property
    def weight(self) -> Value:
        """One constant for all the cuts and translations that read it, so that they share what is packed from it."""
        assert self.load
        return constant(self.load(), name=self.name)

    @property
    def aliases(self) -> Sequence[str]:
        """The names beside `op` by which a user's translator may be given for it."""
        return ()

    def __repr__(self) -> str:
        return f"{self.op[1:-1]} {self.name!r}" if self.op in (INPUT, WEIGHT) else f"node {self.name!r} ({self.op})"


class Port(NamedTuple):
    """A tensor: one output of a source node."""

    node: SourceNode
    output: int = 0


def input_port(name: str) -> Port:
    return Port(SourceNode(name, INPUT))


def weight_port(name: str, load: Callable[[], Array], unstored_bytes: int = 0) -> Port:
    return Port(SourceNode(name, WEIGHT, load=load, unstored_bytes=unstored_bytes))
