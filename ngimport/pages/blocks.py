"""Grouping layers into nested blocks, so that an unfolded block shows about a dozen things at most.

Scopes in the names come first. What is still too long is grouped by its structure: stretches that repeat, and then
even parts that are cut where the fewest tensors cross. A block never both feeds and reads another, unless the layers
themselves form a cycle.
"""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ngcore.support.traversal import post_order

MOST_PARTS, _USUAL_PARTS = 12, 7
# The fewest layers of a part that is worth keeping in view.
_LEAST_LARGE = 4
_DEEPEST_SCOPE = 16
# In parts: the longest stretch whose copies are looked for, and the least that the copies must cover.
_LONGEST_PERIOD, _SHORTEST_RUN = 400, 6
# Of equally narrow places, people cut in front of these.
_OPENS_A_BLOCK = re.compile("conv|dense|matmul|gemm|fully|inner_?product|times|^fc$|lstm|gru", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Block:
    """A layer is a block without parts."""

    # Positions of layers, in the order of drawing.
    layers: list[int]
    parts: Sequence[Block] = ()
    # The last part of the scope that its layers' names share, if that is why they are together.
    scope: str | None = None
    # How many copies of one stretch it is made of.
    copies: int = 1


class _Run(NamedTuple):
    start: int
    period: int
    copies: int


def fold(names: Sequence[str], operators: Sequence[str], reads: Sequence[Sequence[int]]) -> list[Block]:
    """The outermost blocks. `reads` has, for each layer, the positions of those that it reads."""
    parts = _Folding(names, operators, reads).by_scope(_branch_by_branch(reads), 0)
    # A scope around nearly the whole model, such as a SavedModel's call, says nothing.
    while wrapper := next((part for part in parts if part.scope and len(part.layers) >= 0.9 * len(names)), None):
        if len(parts) + len(wrapper.parts) > 1.5 * MOST_PARTS:
            break
        parts = [inner for part in parts for inner in (part.parts if part is wrapper else [part])]
    return parts


def evenly(parts: list[Block]) -> list[Block]:
    """Bundles of things that have no edges between them."""
    while len(parts) > MOST_PARTS:
        parts = [joined(parts[start : start + MOST_PARTS]) for start in range(0, len(parts), MOST_PARTS)]
    return parts


def joined(parts: Sequence[Block], scope: str | None = None, copies: int = 1) -> Block:
    if len(parts) == 1 and not (scope and parts[0].parts):
        return parts[0]
    if len(parts) == 1:
        [only] = parts
        return Block(only.layers, only.parts, "/".join(filter(None, [scope, only.scope])), only.copies)
    return Block([layer for part in parts for layer in part.layers], parts, scope, copies)


def _branch_by_branch(reads: Sequence[Sequence[int]]) -> list[int]:
    """An order in which each branch is contiguous, and a side branch comes just before the layer that reads it."""
    depths = [0] * len(reads)
    for layer in post_order(range(len(reads)), reads.__getitem__):
        depths[layer] = 1 + max((depths[maker] for maker in reads[layer]), default=0)

    def deepest_first(layers: Iterable[int]) -> list[int]:
        return sorted(layers, key=depths.__getitem__, reverse=True)

    return post_order(deepest_first(range(len(reads))), lambda layer: deepest_first(reads[layer]))


def _scopes(name: str) -> list[str]:
    # TensorFlow Lite lists the names of all that it fused.
    first = name.partition(";")[0]
    return [part for part in first.split("/" if "/" in first else ".")[:-1] if part][:_DEEPEST_SCOPE]


class _Folding:
    def __init__(self, names: Sequence[str], operators: Sequence[str], reads: Sequence[Sequence[int]]) -> None:
        self._scopes, self._operators, self._reads = list(map(_scopes, names)), operators, reads
        self._readers: list[list[int]] = [[] for _ in reads]
        for layer, makers in enumerate(reads):
            for maker in makers:
                self._readers[maker].append(layer)

    def by_scope(self, layers: list[int], depth: int) -> list[Block]:
        """The parts of layers whose names agree in `depth` scopes."""
        groups: dict[Hashable, list[int]] = {}
        for layer in layers:
            scopes = self._scopes[layer]
            groups.setdefault(scopes[depth] if depth < len(scopes) else layer, []).append(layer)
        if len(groups) == len(layers):
            return self._by_structure([Block([layer]) for layer in layers])
        parts = [
            joined(self.by_scope(group, depth + 1), self._scopes[group[0]][depth]) if group[1:] else Block(group)
            for group in self._untangled(layers, list(groups.values()))
        ]
        return self._by_structure(parts)

    def _untangled(self, layers: list[int], groups: list[list[int]]) -> list[list[int]]:
        """Each group after those that it reads. Groups that read each other are split where they take turns."""
        owners = {layer: index for index, group in enumerate(groups) for layer in group}
        edges = [(owners[x], owners[maker]) for x in layers for maker in self._reads[x] if maker in owners]
        ends = np.array(edges, int).reshape(-1, 2).T
        _, tangles = connected_components(
            coo_array((np.ones(len(edges)), ends), [len(groups)] * 2), connection="strong"
        )
        members: dict[int, list[int]] = {}
        for layer in layers:
            members.setdefault(tangles[owners[layer]], []).append(layer)

        def read_by(tangle: int) -> list[int]:
            return [tangles[owners[x]] for layer in members[tangle] for x in self._reads[layer] if x in owners]

        order = post_order(members, read_by)
        return [list(turn) for tangle in order for _, turn in groupby(members[tangle], owners.__getitem__)]

    def _by_structure(self, parts: list[Block]) -> list[Block]:
        if len(parts) <= MOST_PARTS:
            return parts
        grouped, done = [], 0
        for start, period, copies in self._runs(parts):
            end = start + period * copies
            each = [joined(self._by_structure(parts[at : at + period])) for at in range(start, end, period)]
            grouped += [*parts[done:start], joined(self._at_narrows(each, are_copies=True), copies=copies)]
            done = end
        grouped += parts[done:]
        return self._around_the_large(grouped) if grouped[1:] else list(grouped[0].parts)

    def _around_the_large(self, parts: list[Block]) -> list[Block]:
        """Large parts stay in view, and the longest stretches of small ones between them fold until all fits."""
        least = sum(len(part.layers) for part in parts) / (2 * MOST_PARTS)
        stretches: list[list[Block]] = []
        for is_large, group in groupby(parts, lambda part: len(part.layers) >= max(least, _LEAST_LARGE)):
            alike = list(group)
            stretches += [[part] for part in alike] if is_large else [alike]
        if not 1 < len(stretches) <= MOST_PARTS:
            return self._at_narrows(parts)
        while sum(map(len, stretches)) > MOST_PARTS:
            longest = max(stretches, key=len)
            longest[:] = [joined(self._at_narrows(longest.copy()))]
        return [part for stretch in stretches for part in stretch]

    def _runs(self, parts: list[Block]) -> list[_Run]:
        """Stretches that repeat, in order. The longest is taken first, and then the longest on each side of it."""
        kinds: dict[tuple[str, ...], int] = {}
        codes = np.array([kinds.setdefault(tuple(self._operators[x] for x in p.layers), len(kinds)) for p in parts])
        costs = self._cut_costs(parts)
        runs, ranges = [], [(0, len(parts))]
        while ranges:
            low, high = ranges.pop()
            start, length, period = _longest_repetition(codes[low:high])
            if length < _SHORTEST_RUN:
                continue
            start += low
            # A repetition may be cut anywhere in its period.
            shift = min(range(period), key=lambda by: (costs[start + period + by], by))
            run = _Run(start + shift, period, (length - shift) // period)
            runs.append(run)
            ranges += [(low, run.start), (run.start + period * run.copies, high)]
        return sorted(runs)

    def _at_narrows(self, parts: list[Block], are_copies: bool = False) -> list[Block]:
        """Few enough blocks of about equal length."""
        if len(parts) <= MOST_PARTS:
            return parts
        levels = math.ceil(math.log(len(parts), MOST_PARTS))
        count = min(math.ceil(len(parts) ** (1 / levels)), math.ceil(len(parts) / _USUAL_PARTS))
        step, costs = len(parts) / count, self._cut_costs(parts)

        def near(place: float) -> int:
            reach = range(math.floor(place - step / 2) + 1, math.floor(place + step / 2) + 1)
            return min(reach, key=lambda cut: (0 if are_copies else costs[cut], abs(cut - place)))

        cuts = sorted({0, *(near(step * index) for index in range(1, count)), len(parts)})
        return [
            joined(self._at_narrows(parts[low:high], are_copies), copies=high - low if are_copies else 1)
            for low, high in pairwise(cuts)
        ]

    def _cut_costs(self, parts: list[Block]) -> list[float]:
        """For a cut in front of each part: how many layers' results cross it."""
        places = {layer: place for place, part in enumerate(parts) for layer in part.layers}
        changes = np.zeros(len(parts) + 2)
        for maker in {*places, *(maker for layer in places for maker in self._reads[layer])}:
            elsewhere = len(parts) if maker in places else -1
            first = places.get(maker, -1)
            last = max((places.get(reader, elsewhere) for reader in self._readers[maker]), default=first)
            if last > first:
                changes[first + 1] += 1
                changes[last + 1] -= 1
        opens = [bool(_OPENS_A_BLOCK.search(self._operators[part.layers[0]])) for part in parts]
        return list(np.cumsum(changes)[: len(parts)] - 0.5 * np.array(opens))


def _longest_repetition(codes: np.ndarray) -> tuple[int, int, int]:
    """The start, length and period of the stretch in which the most codes equal the one a period before."""
    best, most = (0, 0, 1), 0
    for period in range(1, min(len(codes) // 2, _LONGEST_PERIOD) + 1):
        breaks = np.flatnonzero(np.concatenate([[True], codes[period:] != codes[:-period], [True]]))
        spans = np.diff(breaks) - 1
        # A longer period that explains little more is a coincidence, such as two stages of the same unit.
        if (span := int(spans.max())) > 1.5 * most and span >= period:
            best, most = (int(breaks[spans.argmax()]), span + period, period), span
    return best
