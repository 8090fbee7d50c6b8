"""Recognising a weight in another model, whatever order its elements are stored in."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ngcore.ir.graph import Node, Value, static_value, stored_arrays
from ngcore.support.dtypes import Array, is_float
from ngimport.comparison.partners.arrangements import distance, tamed

# Weights nearer than the first are the same, and those nearer than the second are one weight, changed.
_SAME, _RELATED = 1e-6, 0.25
_QUANTILES = 1024


@dataclass(eq=False)
class Weight:
    reader: Node
    # The reader's operand, or an array inside its branch or loop.
    held: Value | Array

    @property
    def array(self) -> Array:
        return static_value(self.held) if isinstance(self.held, Value) else self.held

    @cached_property
    def size(self) -> int:
        return self.array.size

    @cached_property
    def quantiles(self) -> Array:
        return tamed(np.sort(self.array, axis=None)[:: math.ceil(self.size / _QUANTILES) or 1])

    def gap_to(self, others: Iterable[Weight]) -> float:
        gaps = (distance(self.quantiles, other.quantiles) for other in others if other.size == self.size)
        return min(gaps, default=math.inf)

    def is_among(self, others: Iterable[Weight]) -> bool:
        return self.gap_to(others) <= _SAME

    def is_changed_in(self, others: Iterable[Weight]) -> bool:
        return self.size > 1 and _SAME < self.gap_to(others) <= _RELATED


Weights = list[Weight]


def weights_of(nodes: Iterable[Node]) -> Weights:
    return [Weight(node, each) for node in nodes if not node.is_static for each in _held_by(node)]


def _held_by(node: Node) -> Iterator[Value | Array]:
    for x in node.inputs:
        if x.is_static and (is_float(x.dtype) or (node.primitive.quantizes and x.rank)):
            yield x
    for body in node.subgraphs:
        yield from (array for array in stored_arrays(body) if is_float(array.dtype))


def shared_among(ours: Iterable[Value], theirs: Iterable[Value]) -> set[Value]:
    """The stored ones that both models hold alike."""
    sides = [[Weight(x.node, x) for x in side if x.is_static] for side in (ours, theirs)]
    if not all(sides):
        return set()
    both = (each.held for side, rest in (sides, sides[::-1]) for each in side if each.is_among(rest))
    return {x for x in both if isinstance(x, Value)}
