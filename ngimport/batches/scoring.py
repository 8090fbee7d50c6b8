"""Running items together, for rows that are what the model gives for each of them alone.

Nothing in a model's file promises that it keeps the items of a batch apart, and no test could show it: a model may
rescale a batch only if some value in it is large. So items run together only where the graph proves it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

from frontends.common.cut import Translation
from ngcore.ir.axes import TensorType
from ngcore.ir.containers import type_of
from ngcore.ir.graph import Graph
from ngcore.passes.independence import ItemAxis, item_axes
from ngcore.support.caching import Recent
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error, last_resort
from ngimport.batches.items import Item, Stack
from ngimport.execution.interface import find_input
from ngimport.execution.runner import PreparedRun, Runner
from ngimport.feeds.array_files import flattened
from ngimport.feeds.reading import target_of

Row: TypeAlias = dict[str, Array]
# For each output, where it has the items, or None if it is the same for all.
_Axes: TypeAlias = list[ItemAxis | None]

_CACHED_PROOFS = 256


class Scorer:
    def __init__(self, runner: Runner, constants: Mapping[str, Any], outputs: Sequence[str] | None = None) -> None:
        self._runner, self._constants, self._outputs = runner, constants, outputs
        self._target = cache(partial(target_of, runner))
        self._proofs: Recent[Hashable, _Axes | None] = Recent(runner.compiler.lock, _CACHED_PROOFS)

    def rows(self, items: Sequence[Item | Error]) -> list[Row | Error]:
        """An item that the model refuses does not take the others with it."""
        rows: list[Row | Error] = list(items)
        for places, group in self._groups(items):
            stacked = self._together(group) if len(group) > 1 else None
            for row, (place, item) in enumerate(zip(places, group, strict=True)):
                rows[place] = {name: x[row, ...] for name, x in stacked.items()} if stacked else self.alone(item)
        return rows

    def stacked(self, stack: Stack) -> Row | None:
        """What `rows` gives, stacked, at no cost for each item. None wherever it takes `rows` to tell."""
        return None if len(stack) == 1 or self.fixed_length(stack[0]) else self._split(stack.arrays, len(stack))

    def item_axes(self, item: Item, count: int) -> _Axes | None:
        """Where the outputs would have so many items like this one; None if those would have to run alone."""
        count = self.fixed_length(item) or count
        try:
            return self._proof(self._prepare(_joined([item] * count)), item, count)
        except Error:
            return None

    def pools(self, item: Item, row: Row) -> bool:
        """Whether two items give no more results than the one that gave this `row`."""
        try:
            pair = self._arrays(self._run(_joined([item] * 2)))
        except Error:
            return False
        return all(name in row and result.size == row[name].size > 0 for name, result in pair.items())

    def alone(self, item: Item) -> Row | Error:
        try:
            if (length := self.fixed_length(item)) in (None, 1):
                return self._arrays(self._run(item))
            # Copies of an item are valid wherever it is, which zeros need not be.
            copies = _joined([item] * length)
            stacked = self._split(copies, length) or _by_length(self._arrays(self._run(copies)), length)
            return {name: rows[0, ...] for name, rows in stacked.items()}
        except Error as error:
            return error

    def fixed_length(self, item: Item) -> int | None:
        """How many such items the model takes at a time, unless that is free. 1 if they have no batch axis."""
        if not all(isinstance(value, np.ndarray) and value.shape[:1] == (1,) for value in item.values()):
            return 1
        lengths = ((self._target(name).spec.shape or (None,))[0] for name in item)
        return min(filter(None, lengths), default=None)

    def _groups(self, items: Sequence[Item | Error]) -> Iterator[tuple[list[int], list[Item]]]:
        """The items that can run as one batch, with their places."""
        by_form: dict[Hashable, dict[int, Item]] = defaultdict(dict)
        for place, item in enumerate(items):
            if not isinstance(item, Error):
                by_form[tuple([(name, _form(value)) for name, value in item.items()])][place] = item
        for alike in by_form.values():
            places, group = list(alike), list(alike.values())
            step = self.fixed_length(group[0]) or len(group)
            for start in range(0, len(group), step):
                yield places[start : start + step], group[start : start + step]

    def _together(self, group: list[Item]) -> Row | None:
        length = self.fixed_length(group[0]) or len(group)
        return self._split(_joined(group + group[-1:] * (length - len(group))), length)

    def _split(self, feeds: Item, count: int) -> Row | None:
        """The results for so many items, with a new first axis for those. None if they have to run alone."""
        try:
            call = self._prepare(feeds)
            if (axes := self._proof(call, feeds, count)) is None:
                return None
            results = self._arrays(call())
        except Error:
            return None
        return {
            name: place.split(result, count) if place else np.broadcast_to(result, (count, *result.shape))
            for (name, result), place in zip(results.items(), axes, strict=True)
        }

    def _proof(self, call: PreparedRun, feeds: Item, count: int) -> _Axes | None:
        varying = {find_input(self._runner.source, name) for name in feeds}
        batched = tuple(place for place, port in enumerate(call.cut.specs) if port in varying)
        key = (call.translation, tuple(map(type_of, call.arrays)), batched, count)
        return self._proofs.get(key, lambda _: self._prove(len(call.cut.outputs), *key))

    def _prove(
        self, outputs: int, translation: Translation, types: Sequence[TensorType], batched: Sequence[int], count: int
    ) -> _Axes | None:
        """What the translation took for a fact must be the same for any items."""
        graph = Graph(translation.graph.inputs, [*translation.graph.outputs[:outputs], *translation.facts])
        with self._runner.compiler.building(), last_resort("checking whether its items are independent"):
            axes = item_axes(graph, types, batched, count)
        return None if axes is None or any(axes[outputs:]) else axes[:outputs]

    def _prepare(self, feeds: Item) -> PreparedRun:
        return self._runner.prepare({**self._constants, **feeds}, self._outputs)

    def _run(self, feeds: Item) -> dict[str, Any]:
        return self._runner.run({**self._constants, **feeds}, self._outputs)

    def _arrays(self, results: dict[str, Any]) -> Row:
        if not self._runner.source.packing.takes_ragged_batches:
            return flattened(results)
        return {name: np.stack(x) if isinstance(x, list) else x for name, x in results.items()}


def _form(value: Any) -> Hashable:
    if not isinstance(value, np.ndarray):
        return None
    return value.shape, "text" if value.dtype.kind in "OU" else value.dtype


def _joined(items: Sequence[Item]) -> Item:
    return items[0] if len(items) == 1 else {name: np.concatenate([item[name] for item in items]) for name in items[0]}


def _by_length(results: Row, count: int) -> Row:
    """For copies of one item, where the graph does not show which axis has them."""
    stacked = {}
    for name, result in results.items():
        if count not in result.shape:
            raise Error(
                f"output {name!r} does not have one row per item: for {count} items it is {list(result.shape)}",
                "Choose other outputs with --fetch (outputs=).",
            )
        stacked[name] = ItemAxis(result.shape.index(count)).split(result, count)
    return stacked
