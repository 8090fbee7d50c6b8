"""The search for input types that translate. It tries dtypes and ranks, and solves for the lengths of each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, count, groupby, islice, product

import numpy as np

from frontends.common.driver import needed_nodes
from frontends.common.nodes import Port, SourceNode
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from ngcore.ir.axes import unnamed
from ngcore.support.dtypes import BOOL, FLOAT32, DType
from ngimport.feeds.shapes.attempts import Attempt, attempt
from ngimport.feeds.shapes.lengths import LengthProblem

_DTYPES: Sequence[DType] = [FLOAT32, np.dtype(np.int32), np.dtype(np.uint8), np.dtype(np.int64), BOOL]
_RANKS = (2, 4, 3, 1, 5, 0)
# The search ends once it has translated or built so many nodes, which takes a few seconds, beside those of a few
# whole translations. An attempt costs a few by itself.
_EFFORT, _WHOLE_TRANSLATIONS, _OVERHEAD = 35_000, 8, 40
_MOST_REWARDS = 6

_Specs = dict[Port, TensorSpec]


def fit(source: Source, nodes: Sequence[SourceNode], declared: Mapping[Port, TensorSpec]) -> Attempt:
    """The best attempt found. Its specs agree with the `declared` ones, and leave nothing open."""
    return _Search(source, nodes, declared).run()


def loosened(
    source: Source, nodes: Sequence[SourceNode], declared: Mapping[Port, TensorSpec], found: Attempt
) -> _Specs:
    """The specs that were `found`, with those lengths free again that could be others."""
    outlines = {port: _outline_of(spec, declared[port]) for port, spec in found.specs.items()}
    return LengthProblem(source, nodes, outlines).loosened(found.specs)


class _Search:
    def __init__(self, source: Source, nodes: Sequence[SourceNode], declared: Mapping[Port, TensorSpec]) -> None:
        self._source, self._nodes, self._declared = source, nodes, declared
        self._effort = self._largest = 0

    def run(self) -> Attempt:
        for specs in self._typical():
            if (found := self._solve(self._problem(specs))).is_sound:
                return found
        # After the first, an input without a rank is most often a setting such as a dropout rate, or else a vector.
        best = self._climb(other_rank=0)
        if not best.fits and any(spec.axes is None for spec in list(self._declared.values())[1:]):
            self._effort = 0
            best = max(best, self._climb(other_rank=1), key=lambda found: found.progress)
        return best

    def _typical(self) -> Iterator[_Specs]:
        """The shapes that the file suggests: for one sample, and as they are."""
        typical = self._source.typical
        for rows in (1, None) if typical.keys() & self._declared.keys() else ():
            yield {port: _outlines(_like(spec, typical.get(port), rows))[0] for port, spec in self._declared.items()}

    def _climb(self, other_rank: int) -> Attempt:
        first = {
            port: _outlines(replace(spec, axes=unnamed([None] * other_rank)) if i and spec.axes is None else spec)[0]
            for i, (port, spec) in enumerate(self._declared.items())
        }
        best = self._solve(self._problem(first))
        for steps in count():
            if best.is_sound or (better := self._improved(best)) is best:
                break
            # A search that gets somewhere has earned more effort.
            best, self._effort = better, 0 if steps < _MOST_REWARDS else self._effort
        return best

    def _improved(self, best: Attempt) -> Attempt:
        """The first attempt that gets further by changing one input, or one node's inputs."""
        attempts = (self._solve(each) for ports in self._groups(best) for each in self._problems(ports, best))
        return next((found for found in attempts if found.progress > best.progress), best)

    def _problems(self, ports: Sequence[Port], best: Attempt) -> Iterator[LengthProblem]:
        """For each dtype the ranks that may do better, first those for which the weights leave the least to choose."""
        others = {port: _outline_of(spec, self._declared[port]) for port, spec in best.specs.items()}
        forms = zip(*(_outlines(self._declared[port]) for port in ports), strict=False)
        for _, ranks in groupby(forms, key=lambda form: form[0].dtype):
            outlines = (others | dict(zip(ports, form, strict=True)) for form in ranks)
            problems = [self._problem(each) for each in outlines if not self._is_spent()]
            hopeful = [each for each in problems if each.is_guessed or each.outline.progress > best.progress]
            hopeful.sort(key=lambda each: (-len(each.outline.values), each.open_count))
            yield from (each for each in hopeful if not self._is_spent())

    def _groups(self, found: Attempt) -> Iterator[Sequence[Port]]:
        """Each input that the failing node reads; several of those together; and then each further behind it."""
        choices = [port for port, spec in self._declared.items() if len(_outlines(spec)) > 1]
        failed = [node for node in self._nodes if Port(node) not in found.values][: 1 if found.error else None]
        behind = {port for node in needed_nodes(map(Port, failed), self._declared) for port in node.inputs}
        suspects = [port for port in choices if failed and port in failed[0].inputs]
        for size in sorted({1, 2, len(suspects) or 1}):
            yield from combinations(suspects, size)
        yield from ([port] for port in choices if port not in suspects and (port in behind or not failed))

    def _problem(self, outlines: _Specs) -> LengthProblem:
        problem = LengthProblem(self._source, self._nodes, outlines)
        self._counted(problem.outline)
        return problem

    def _solve(self, problem: LengthProblem) -> Attempt:
        """A translation at the lengths that were found checks them, since not every length is an expression."""
        attempts = []
        for specs in islice(problem.solutions(), None if problem.outline.fits or problem.is_guessed else 1):
            is_built = specs == problem.outline.specs
            attempts.append(problem.outline if is_built else self._counted(attempt(self._source, self._nodes, specs)))
            if attempts[-1].is_sound:
                break
        return max(attempts, key=lambda found: found.progress)

    def _counted(self, found: Attempt) -> Attempt:
        size = len(found.values) + len(found.nodes)
        # What the node that failed had built is lost, and may be as much again.
        self._effort += size * (1 if found.fits else 2) + _OVERHEAD
        self._largest = max(self._largest, size)
        return found

    def _is_spent(self) -> bool:
        return self._effort > _EFFORT + _WHOLE_TRANSLATIONS * self._largest


def _outlines(declared: TensorSpec) -> list[TensorSpec]:
    """The dtypes and ranks to choose from, with their lengths still free."""
    dtypes = _DTYPES if declared.dtype is None else [declared.dtype]
    # A lone boolean is a switch, which TensorFlow takes only as a scalar.
    ranks = sorted(_RANKS, key=bool) if declared.dtype == BOOL else _RANKS
    forms = [unnamed([None] * rank) for rank in ranks] if declared.axes is None else [declared.axes]
    return [replace(declared, dtype=dtype, axes=axes) for dtype, axes in product(dtypes, forms)]


def _outline_of(found: TensorSpec, declared: TensorSpec) -> TensorSpec:
    return replace(found, axes=declared.axes or unnamed([None] * len(found.axes or ())))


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
