"""The search for input types that translate.

Translation checks types without computing anything, so a guess is cheap to try, and one that gets further through
the model is a better one. Lengths that the weights dictate, such as the channels, are read off instead of tried.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, islice, product
from typing import Any

import numpy as np

from frontends.common.driver import needed_nodes
from frontends.common.nodes import Port, SourceNode
from frontends.common.source import Source
from frontends.common.specs import TensorSpec, declared_type
from ngcore.ir.axes import Axis, Role, unnamed
from ngcore.ir.facts import guessing
from ngcore.ir.graph import Node, Value, ancestors, next_serial
from ngcore.ir.primitive import placeholder
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import BOOL, FLOAT32, DType, Ints
from ngcore.support.errors import Error
from ngimport.feeds.shapes.flaws import count_flaws
from ngimport.feeds.shapes.lengths import Dictates, open_positions
from ngimport.feeds.shapes.sizes import lengths_giving, planes_giving, usual_sizes

_DTYPES: Sequence[DType] = [FLOAT32, np.dtype(np.int32), np.dtype(np.uint8), np.dtype(np.int64), BOOL]
_COUNTS = (16, 256, 2, 8)
_RANKS = (2, 4, 3, 1, 5, 0)
# The search ends after translating this many nodes, which takes a few seconds. An attempt costs a few by itself.
_EFFORT, _OVERHEAD = 30_000, 20
# One source node can become thousands in the graph, so those are bounded too: so many, and those of a few whole
# translations. The count includes other threads' nodes, for which it leaves room.
_MOST_BUILT, _WHOLE_TRANSLATIONS = 80_000, 4
# A flaw that this many sizes have in common is the model's own.
_SIZES_AGAINST_A_FLAW = 12


@dataclass(frozen=True)
class Trial:
    """How far translation got with these types for the inputs."""

    specs: dict[Port, TensorSpec]
    values: dict[Port, Any]
    fits: bool
    error: Error | None = None
    # Those of the graph that it built.
    nodes: Sequence[Node] = ()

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


def graph_values(source: Source, results: Mapping[Port, Any]) -> dict[Port, Value]:
    """Without a frontend's own objects that are no tensors, such as a variable's handle."""
    values = {}
    for port, result in results.items():
        with suppress(Error):
            values[port] = source.driver.leave(result)
    return values


def fit(source: Source, nodes: Sequence[SourceNode], declared: Mapping[Port, TensorSpec]) -> Trial:
    """The best trial found. Its specs agree with the `declared` ones, and leave nothing open."""
    return _Search(source, nodes, declared).run()


def attempt(source: Source, nodes: Sequence[SourceNode], specs: dict[Port, TensorSpec]) -> Trial:
    values: dict[Port, Any] = {}
    failure = None
    try:
        with guessing():
            for port, spec in specs.items():
                if type := declared_type(spec):
                    values[port] = source.driver.enter(port, placeholder(type))
            source.driver.translate(nodes, values, [])
    except Error as error:
        failure = error
    return Trial(specs, values, failure is None, failure, ancestors(graph_values(source, values).values()))


class _Search:
    def __init__(self, source: Source, nodes: Sequence[SourceNode], declared: Mapping[Port, TensorSpec]) -> None:
        self._source, self._nodes, self._declared = source, nodes, declared
        self._effort = 0
        self._built = self._most_built_at_once = self._flawed = 0
        self._latest: Trial | None = None

    def run(self) -> Trial:
        for specs in self._typical():
            if (trial := self._attempt(specs)).is_sound:
                return trial
        # After the first, an input without a rank is most often a setting such as a dropout rate, or else a vector.
        best = self._climb(other_rank=0)
        if not best.fits and any(spec.axes is None for spec in list(self._declared.values())[1:]):
            self._effort = 0
            best = max(best, self._climb(other_rank=1), key=lambda trial: trial.progress)
        return best

    def _typical(self) -> Iterator[dict[Port, TensorSpec]]:
        """The shapes that the file suggests: for one sample, and as they are."""
        typical = self._source.typical
        for rows in (1, None) if typical.keys() & self._declared.keys() else ():
            specs = {port: _like(spec, typical.get(port), rows) for port, spec in self._declared.items()}
            yield {port: next(_usual(_outlines(spec)[0])) for port, spec in specs.items()}

    def _climb(self, other_rank: int) -> Trial:
        outlines = {
            port: _outlines(replace(spec, axes=unnamed([None] * other_rank)) if i and spec.axes is None else spec)[0]
            for i, (port, spec) in enumerate(self._declared.items())
        }
        first = {port: next(_usual(outline)) for port, outline in outlines.items()}
        # An image's size is worked out even if the first guess would pass: a reshape may hide a wrong one in the batch.
        best = Trial(first, {}, fits=False) if any(map(_is_image, outlines.values())) else self._attempt(first)
        for thorough in (False, True):
            while not best.is_sound and (better := self._improved(best, thorough)) is not best:
                best = better
        return best

    def _improved(self, best: Trial, thorough: bool) -> Trial:
        """The first trial that fits, or else the best that changing one input, or one node's inputs, leads to."""
        for ports in self._groups(best):
            for specs in self._candidates(ports, best, thorough) if not self._is_spent() else ():
                best = max(best, self._attempt(best.specs | specs), key=lambda trial: trial.progress)
                if best.is_sound or self._is_spent():
                    return best
        return best

    def _groups(self, trial: Trial) -> Iterator[Sequence[Port]]:
        """Each input behind the failing node; then several that it reads, which may only pass when changed together."""
        failed = [node for node in self._nodes if Port(node) not in trial.values][: 1 if trial.error else None]
        behind = {port for node in needed_nodes(map(Port, failed), self._declared) for port in node.inputs}
        yield from ([port] for port in self._declared if port in behind or not failed)
        read = failed[0].inputs if failed else []
        suspects = [port for port, spec in self._declared.items() if port in read and len(_outlines(spec)) > 1]
        yield from combinations(suspects, 2)
        if len(suspects) > 2:
            yield suspects

    def _candidates(self, ports: Sequence[Port], best: Trial, thorough: bool) -> Iterator[dict[Port, TensorSpec]]:
        # With every free length a symbol, only a wrong rank or dtype stops the translation.
        forms = zip(*(_outlines(self._declared[port]) for port in ports), strict=False)
        specs_tried = (best.specs | dict(zip(ports, form, strict=True)) for form in forms)
        trials = [self._attempt(specs) for specs in specs_tried if not self._is_spent()]
        furthest = max(trial.progress for trial in (best, *trials))
        if furthest <= best.progress:
            return
        leaders = [trial for trial in trials if trial.progress == furthest]
        dtype = leaders[0].specs[ports[0]].dtype
        narrowed = [self._narrowed(ports, trial) for trial in leaders if trial.specs[ports[0]].dtype == dtype]
        narrowed.sort(key=lambda each: len(open_positions(each[0][0])))
        if thorough:
            narrowed = [each for each in narrowed if open_positions(each[0][0])][:1]
        for outlines, dictates in narrowed:
            if len(ports) == 1 and not thorough:
                planes = dictates.stored_planes() if len(open_positions(outlines[0])) == 2 else []
                yield from ({ports[0]: _filled(outlines[0], plane)} for plane in planes)
                yield from ({ports[0]: spec} for spec in self._flattenable(ports[0], outlines[0], dictates, best))
            for specs in zip(*(_usual(outline, thorough, dictates.row_counts()) for outline in outlines), strict=False):
                yield dict(zip(ports, specs, strict=True))

    def _narrowed(self, ports: Sequence[Port], trial: Trial) -> tuple[list[TensorSpec], Dictates]:
        dictates = Dictates(trial.nodes)
        specs = (trial.specs[port] for port in ports)
        return [replace(spec, axes=tuple(map(dictates.applied, spec.axes or ()))) for spec in specs], dictates

    def _flattenable(self, port: Port, outline: TensorSpec, dictates: Dictates, best: Trial) -> Iterator[TensorSpec]:
        """The sizes of an image or a signal that give a dense layer as many features as it has weights for."""
        if len(open_positions(outline)) not in (1, 2) or not (flattening := dictates.flattening()):
            return
        maps, rows, columns = flattening
        batch, *others = outline.axes or ()
        outline = outline if isinstance(batch.length, int) else replace(outline, axes=(batch.resized(rows), *others))

        @cache
        def features(*sizes: int) -> int:
            if self._is_spent():
                return 0
            values = self._attempt(best.specs | {port: _filled(outline, sizes)}, is_probe=True).values
            return math.prod(self._source.driver.leave(values[maps]).type.fixed_shape or [0]) if maps in values else 0

        solve = planes_giving if len(open_positions(outline)) == 2 else lengths_giving
        yield from (_filled(outline, sizes) for sizes in solve(rows * columns, features))

    def _is_spent(self) -> bool:
        most_built = _MOST_BUILT + _WHOLE_TRANSLATIONS * self._most_built_at_once
        return self._effort > _EFFORT or self._built > most_built or self._flawed > _SIZES_AGAINST_A_FLAW

    def _attempt(self, specs: dict[Port, TensorSpec], is_probe: bool = False) -> Trial:
        # Only the latest is kept, since each holds a whole graph.
        if self._latest and specs == self._latest.specs:
            return self._latest
        first_serial = next_serial()
        trial = self._latest = attempt(self._source, self._nodes, specs)
        built = next_serial() - first_serial
        self._built, self._most_built_at_once = self._built + built, max(self._most_built_at_once, built)
        self._effort += len(trial.values) + _OVERHEAD
        self._flawed += not is_probe and bool(trial.flaws)
        return trial


def _outlines(declared: TensorSpec) -> list[TensorSpec]:
    """The dtypes and ranks to choose from, with their lengths still free."""
    dtypes = _DTYPES if declared.dtype is None else [declared.dtype]
    # A lone boolean is a switch, which TensorFlow takes only as a scalar.
    ranks = sorted(_RANKS, key=bool) if declared.dtype == BOOL else _RANKS
    forms = [unnamed([None] * rank) for rank in ranks] if declared.axes is None else [declared.axes]
    return [replace(declared, dtype=dtype, axes=axes) for dtype, axes in product(dtypes, forms)]


def _like(declared: TensorSpec, typical: TensorSpec | None, rows: int | None) -> TensorSpec:
    """With the typical lengths for the free ones, except for so many `rows` if that is given."""
    lengths = typical.shape if typical else None
    axes = unnamed([None] * len(lengths)) if declared.axes is None and lengths is not None else declared.axes
    if not typical or lengths is None or axes is None or len(axes) != len(lengths):
        return declared
    lengths = (rows or lengths[0], *lengths[1:]) if len(lengths) > 1 else lengths
    pairs = zip(axes, lengths, strict=True)
    filled = (axis if isinstance(axis.length, int) or n is None else axis.resized(n) for axis, n in pairs)
    return replace(declared, dtype=declared.dtype or typical.dtype, axes=tuple(filled))


def _is_image(outline: TensorSpec) -> bool:
    return sum(axis.role is not Role.SEQUENCE for axis in outline.axes or ()) == 4 and len(open_positions(outline)) > 1


def _usual(outline: TensorSpec, thorough: bool = False, likely_counts: Ints = ()) -> Iterator[TensorSpec]:
    choices = usual_sizes(len(open_positions(outline)), _is_image(outline), thorough)
    yield from (_filled(outline, sizes) for sizes in choices)
    # A window or a slice along a sequence needs more than one step, and a stored shape may need a larger batch.
    axes = outline.axes or ()
    counting = [
        i for i, axis in enumerate(axes) if not isinstance(axis.length, int) and i not in open_positions(outline)
    ]
    for count in dict.fromkeys([*likely_counts, *_COUNTS]) if counting else ():
        longer = tuple(axis.resized(count) if i == counting[-1] else axis for i, axis in enumerate(axes))
        yield from islice(_usual(replace(outline, axes=longer), thorough), None if thorough else 1)


def _filled(outline: TensorSpec, sizes: Ints) -> TensorSpec:
    axes, chosen = outline.axes or (), dict(zip(open_positions(outline), sizes, strict=True))
    lengths = (chosen.get(i, axis.length if isinstance(axis.length, int) else 1) for i, axis in enumerate(axes))
    return replace(outline, axes=tuple(map(Axis.resized, axes, lengths)))
