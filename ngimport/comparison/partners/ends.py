"""Fitting another model's inputs and outputs to the source's, where a converter has changed them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice, permutations
from typing import Any

import numpy as np

from frontends.common.specs import TensorSpec
from ngcore.support.dtypes import FLOAT32, is_float
from ngcore.support.errors import listing
from ngimport.comparison.counterpart import Other
from ngimport.comparison.lineage import selects
from ngimport.comparison.partners.arrangements import Probe, distance
from ngimport.comparison.partners.grids import Grid, grids_of
from ngimport.comparison.ragged_batches import Arrays
from ngimport.execution.runner import Runner

_MOST_ASSIGNMENTS = 24
_ALIKE = 0.6

# The inputs or the outputs that are known to hold real numbers, each with its grid if it holds them as codes.
Ends = dict[str, Grid | None]


def ends_of(runner: Runner) -> tuple[Ends, Ends]:
    cut = runner.whole
    if not cut.is_general:
        # Quantised models state their types.
        floats = (name for name, port in cut.inputs.items() if is_float(runner.spec(port).dtype or FLOAT32))
        return dict.fromkeys(floats), dict.fromkeys(cut.outputs)
    graph = cut.general().graph
    grids = grids_of([node for node in graph.nodes if not node.is_static])
    inputs, outputs = (
        {name: grids.get(x) for name, x in zip(names, values, strict=False) if x in grids or is_float(x.dtype)}
        for names, values in ((cut.inputs, graph.inputs), (cut.outputs, graph.outputs))
    )
    return inputs, outputs


def calibrated_ranges(runner: Runner) -> dict[str, tuple[float, float]]:
    """For the inputs that hold codes, or are quantised as they come."""
    if not runner.whole.is_general:
        return {}
    graph = runner.whole.general().graph
    grids = grids_of([node for node in graph.nodes if not node.is_static])
    names = dict(zip(graph.inputs, runner.whole.inputs, strict=False))
    for node in graph.nodes:
        is_step = selects(node) or (node.primitive.quantizes and node.inputs[0] not in grids)
        if is_step and node.inputs[0] in names:
            names[node.outputs[0]] = names[node.inputs[0]]
    return {name: grids[value].range for value, name in reversed(names.items()) if value in grids}


def unlike_ends(
    pairs: Mapping[str, str], ours: Ends, theirs: Ends
) -> Iterator[tuple[str, str, tuple[Grid | None, Grid | None]]]:
    """The pairs that hold the same numbers in different forms. Codes of unknown meaning are taken as they are."""
    for x, y in pairs.items():
        if x in ours and y in theirs and ours[x] != theirs[y]:
            yield x, y, (ours[x], theirs[y])


def assignments(ours: Mapping[str, TensorSpec], theirs: Mapping[str, TensorSpec]) -> list[dict[str, str]]:
    """The ways to pair these inputs that their types allow, starting from their order."""
    if len(ours) < len(theirs) or len(theirs) > 8:
        return []
    ways = (dict(zip(chosen, theirs, strict=True)) for chosen in permutations(ours, len(theirs)))
    fitting = (way for way in ways if all(_may_be_one(ours[x], theirs[y]) for x, y in way.items()))
    return list(islice(fitting, _MOST_ASSIGNMENTS))


def _may_be_one(ours: TensorSpec, theirs: TensorSpec) -> bool:
    """Bytes may be either side's codes for the other's floats."""
    kinds = {is_float(spec.dtype) for spec in (ours, theirs) if spec.dtype is not None and spec.dtype.itemsize > 1}
    if ours.shape is None or theirs.shape is None or len(ours.shape) != len(theirs.shape):
        return len(kinds) < 2 and None in (ours.shape, theirs.shape)
    shapes = ([ours.shape[axis] for axis in order] for order in _orders(len(ours.shape)))
    return len(kinds) < 2 and any(_fits(shape[1:], theirs.shape[1:]) for shape in shapes)


def outputs_by_values(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> dict[str, tuple[str, float]]:
    """Each with its partner and their distance: the nearest first, and then those that alone have their size."""
    first, second = ({name: x for name, x in side.items() if _is_numeric(x)} for side in (ours, theirs))
    gaps = {
        (x, y): Probe(second[y]).nearest(first[x])[0] if first[x].size else 0.0
        for x in first
        for y in second
        if first[x].size == second[y].size
    }
    pairs: dict[str, tuple[str, float]] = {}
    while gaps:
        x, y = min(gaps, key=gaps.__getitem__)
        rivals = [pair for pair in gaps if pair[0] == x or pair[1] == y]
        if gaps[x, y] <= _ALIKE or len(rivals) == 1 or len(first) == len(second):
            pairs[x] = y, gaps[x, y]
        gaps = {pair: gap for pair, gap in gaps.items() if pair not in rivals}
    return pairs


def _is_numeric(result: Any) -> bool:
    return isinstance(result, np.ndarray) and not result.dtype.hasobject and result.dtype.kind not in "SUc"


class Adapter:
    """Another model that takes the source's arrays: in its layout, at its batch size, and as floats for codes."""

    def __init__(self, other: Other, may_transpose: bool, notes: list[str]) -> None:
        self._other, self._may_transpose, self._notes = other, may_transpose, notes
        self.other = replace(other, calls=self._calls)
        # By the other's names: the source's grid and then its own, where they differ.
        self.inputs: dict[str, tuple[Grid | None, Grid | None]] = {}
        self.outputs: dict[str, Grid] = {}
        # What it was really fed, run after run.
        self.fed: list[Arrays] = []
        self._has_transposed = False

    def as_expected(self, name: str, result: Any, expected: Any) -> Any:
        """A model that takes its channels at the other end may give them there too."""
        if not (self._has_transposed and _is_numeric(result) and _is_numeric(expected)):
            return result
        moved = (result.transpose(order) for order in _orders(result.ndim))
        fitting = [each for each in moved if each.shape == expected.shape]
        best = min(fitting, key=lambda each: distance(each, expected), default=result)
        if best.strides != result.strides:
            self._note(f"output {name!r} has its channels at the other end in the other model, and was transposed")
        return best

    def _calls(self, feeds_by_call: Iterable[Arrays], outputs: list[str]) -> Iterator[Arrays]:
        fitted = ({name: self._fitted(name, x) for name, x in feeds.items()} for feeds in feeds_by_call)
        first = next(fitted)
        batched, count = self._parts(first)
        if count == 1:
            return map(self._decoded, self._other.calls(map(self._kept, chain([first], fitted)), outputs))
        fresh = ", each from its first state" * self._other.keeps_state(outputs)
        self._note(f"the other model has a fixed batch size, so it ran on the batch in {count} parts{fresh}")
        return (self._decoded(self._joined(parts_of(x, batched, count), outputs)) for x in chain([first], fitted))

    def _kept(self, feeds: Arrays) -> Arrays:
        self.fed.append(feeds)
        return feeds

    def _parts(self, feeds: Arrays) -> tuple[list[str], int]:
        """The inputs that hold a multiple of its batch, and that multiple."""
        arrays = (
            {} if self._other.takes_lists else {name: x for name, x in feeds.items() if _is_numeric(x) and x.ndim > 1}
        )
        sizes = {name: (self._other.inputs[name].shape or (None,))[0] for name in arrays}
        larger = {name: len(feeds[name]) / size for name, size in sizes.items() if size and len(feeds[name]) != size}
        count = max(larger.values(), default=0)
        return ([], 1) if len({*larger.values()}) != 1 or count % 1 or count < 2 else (list(larger), int(count))

    def _joined(self, parts: Iterable[Arrays], outputs: list[str]) -> Arrays:
        runs = [next(self._other.calls([self._kept(part)], outputs)) for part in parts]
        return {name: np.concatenate([np.atleast_1d(run[name]) for run in runs]) for name in runs[0]}

    def _fitted(self, name: str, feed: Any) -> Any:
        if not _is_numeric(feed):
            return feed
        if name in self.inputs:
            ours, theirs = self.inputs[name]
            feed = ours.decoded(feed) if ours else feed
            feed = theirs.encoded(feed) if theirs else feed
            self._note(f"input {name!r} was converted to the other model's {'codes' if theirs else 'floats'}")
        shape = self._other.inputs[name].shape
        if self._may_transpose and shape and (len(shape) == feed.ndim or self._other.takes_lists):
            moved = [feed.transpose(order) for order in _orders(feed.ndim)]
            fitting = [each for each in moved if _fits(each.shape[:0:-1], shape[:0:-1])]
            if fitting and fitting[0] is not moved[0]:
                self._has_transposed = True
                self._note(f"input {name!r} has its channels at the other end in the other model, and was transposed")
                return np.ascontiguousarray(fitting[0])
        return feed

    def _decoded(self, results: Arrays) -> Arrays:
        if coded := [name for name in results if name in self.outputs]:
            self._note(f"the codes in the other model's {listing(coded)} were compared as the numbers they stand for")
        return results | {name: self.outputs[name].decoded(results[name]) for name in coded}

    def _note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.append(note)


def parts_of(feeds: Arrays, batched: Collection[str], count: int) -> Iterator[Arrays]:
    for part in range(count):
        sizes = {name: len(feeds[name]) // count for name in batched}
        yield feeds | {name: feeds[name][part * size : (part + 1) * size] for name, size in sizes.items()}


def _orders(rank: int) -> list[tuple[int, ...]]:
    """As it is, with the channels moved first, and with them moved last."""
    same = tuple(range(rank))
    return [same, (0, rank - 1, *range(1, rank - 1)), (0, *range(2, rank), 1)] if rank > 2 else [same]


def _fits(ours: Iterable[int | None], theirs: Iterable[int | None]) -> bool:
    return all(x is None or y is None or x == y for x, y in zip(ours, theirs, strict=False))
