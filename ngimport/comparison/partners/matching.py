"""Pairing the tensors of two models.

The other model is run node by node. Each result is looked for among the reference's, and once found is replaced by it,
so that no error is passed on and the next result can be recognised in its turn. A result that agrees with none is
either wrong, or a step that the reference does not take. What follows it tells which: only putting a wrong result right
brings the two models together again.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ngcore.ir.graph import PLACEHOLDER, Node, Value, ancestors
from ngcore.support.dtypes import Array, is_float
from ngimport.comparison.partners.arrangements import Arrangement, Probe, arrangements, tamed
from ngimport.comparison.partners.grids import Grid
from ngimport.comparison.partners.stretches import Side, Stretch
from ngimport.comparison.partners.traces import Arrays, Trace, is_product
from ngimport.comparison.partners.weights import shared_among

# By the models' coarseness: results this near are the same but for rounding.
_CLOSE = (2e-5, 3e-3, 0.08)
# Results this near are alike, and those further apart need what follows to vouch for them.
_ALIKE = 0.6
# How many of the reference's tensors are looked at, and how many of those are tried out.
_LOOKED_AT, _TRIED = 12, 4
# A trial follows a tensor through so many others at most, and up to the second product.
_HORIZON = 24
_MOST_DOUBT = 0.03


class Match(NamedTuple):
    """One of the reference's tensors, as a candidate for one of the other model's."""

    distance: float
    partner: Value
    arrangement: Arrangement


class _Step(NamedTuple):
    """A later tensor of the other model."""

    value: Value
    is_past_product: bool


@dataclass(frozen=True)
class Terms:
    rtol: float | None = None
    atol: float | None = None
    # From the other's values to the reference's: the outputs, and the pairs that the user gave.
    outputs: Mapping[Value, Value] = field(default_factory=dict)
    pinned: Mapping[Value, Value] = field(default_factory=dict)
    # Whether the outputs match when each model runs alone.
    outputs_agree: bool = False


class Matcher:
    def __init__(self, reference: Trace, other: Trace, terms: Terms) -> None:
        self._reference, self._other, self._terms = reference, other, terms
        reference.run(reference.nodes)
        self._coarseness = max(reference.coarseness, other.coarseness)
        self._close = _CLOSE[self._coarseness]
        self._shared = shared_among(reference.rounded, other.rounded)
        self._pinned = {other.root(x): reference.root(partner) for x, partner in terms.pinned.items()}
        self._ends = {other.root(x): reference.root(partner) for x, partner in terms.outputs.items()}
        # The reference's tensors as real numbers, and by their sizes.
        self._real: dict[Value, Array] = {}
        self._sized: dict[int, list[Value]] = defaultdict(list)
        for value in reference.values:
            if (array := reference.arrays[value]) is not None and self._may_pair(reference, value, array):
                self._real[value] = np.asarray(reference.real(value, array), order="C")
                self._sized[array.size].append(value)
        self._moments = {value: _moments(array) for value, array in self._real.items()}
        self.pairs: dict[Value, Match] = {}
        self._taken: set[Value] = set()
        # For each of the other's tensors, the nearest paired ones that it is computed from.
        self._bases: dict[Value, frozenset[Value]] = {}
        # For each paired one, the grids of those.
        self._grids_behind: dict[Value, set[Grid | None]] = {}
        self._doubts: dict[Value, float] = {}
        # Its results that were worked out before their turn.
        self._ahead: Arrays = {}

    def stretches(self) -> Iterator[Stretch]:
        """One for each pair, in the other model's order."""
        other = self._other
        for value in other.values:
            if value in self._ahead:
                other.arrays[value] = self._ahead.pop(value)
            elif value not in other.arrays:
                other.run([value.node])
            self._bases[value] = frozenset().union(*(self._bases.get(x, ()) for x in value.node.inputs))
            if (array := other.arrays[value]) is None:
                continue
            if self._may_pair(other, value, array) and (found := self._paired(value, array)):
                match, stretch = found
                yield stretch
                if stretch.is_lossy and stretch.passes and (value not in other.grids or stretch.is_noisy):
                    self._doubts[value] = min(2 * match.distance, _MOST_DOUBT)
                self._replace(value, match)
            elif value in self._terms.outputs and other.root(value) not in self.pairs:
                yield from self._as_output(value, array)

    @staticmethod
    def _may_pair(trace: Trace, value: Value, array: Array) -> bool:
        return trace.is_real(value) and bool(array.size) and not trace.is_alias(value)

    def _paired(self, value: Value, array: Array) -> tuple[Match, Stretch] | None:
        probe = self._probe(value, array)
        if (partner := self._pinned.get(value)) in self._real and self._real[partner].size == array.size:
            match = self._match(probe, partner)
            return match, self._stretch(value, match)
        matches = self._candidates(value, probe, array)
        is_coded = value in self._other.grids
        if matches and (best := matches[0]).distance <= _ALIKE / 2 and not (is_coded and probe.is_blank):
            stretch = self._stretch(value, best)
            if stretch.passes or stretch.fails_by_range:
                return best, stretch
        if is_coded:
            # A range may be so wrong that the codes show nothing, and only their place says what they stand for.
            for match in sorted(matches, key=lambda each: self._reference.places[each.partner])[:_TRIED]:
                if self._is_level(value, match):
                    stretch = self._stretch(value, match)
                    if stretch.fails_by_range or (probe.is_blank and stretch.passes):
                        return match, stretch
        if matches and (chosen := self._put_right(value, probe, matches)):
            return chosen, self._stretch(value, chosen)
        if (partner := self._ends.get(value)) in self._real and self._real[partner].size == array.size:
            match = self._match(probe, partner)
            return match, self._stretch(value, match)
        return None

    def _as_output(self, value: Value, array: Array) -> Iterator[Stretch]:
        """One that is not of real numbers, or has another size than the reference's."""
        partner = self._terms.outputs[value]
        theirs = self._reference.array(partner)
        if theirs is None or partner.is_static or array.dtype.hasobject or theirs.dtype.hasobject:
            return
        fits = theirs.size == array.size
        same = Arrangement(array.shape, array.shape, tuple(range(array.ndim)), array.shape)
        options = arrangements(theirs.shape, array.shape) if fits and array.size else [same]
        arrangement = max(options, key=lambda each: np.count_nonzero(each.to_reference(array) == theirs) if fits else 0)
        stretch = self._stretch(value, Match(math.inf, partner, arrangement))
        # An index or a count has no signal-to-noise ratio.
        if not fits or stretch.passes or not stretch.is_lossy:
            yield stretch

    def _replace(self, value: Value, match: Match) -> None:
        self._other.arrays[value] = self._forced(value, match)
        self._grids_behind[value] = {self._other.grids.get(base) for base in self._bases[value]}
        self.pairs[value], self._bases[value] = match, frozenset([value])
        self._taken.add(match.partner)
        stale = [value]
        for each in stale:
            stale += [y for y in self._other.readers.get(each, ()) if self._ahead.pop(y, self) is not self]

    def _forced(self, value: Value, match: Match) -> Array:
        return self._other.stored(value, match.arrangement.to_other(self._real[match.partner]))

    def _probe(self, value: Value, array: Array) -> Probe:
        grid = self._other.grids.get(value)
        return Probe(self._other.real(value, array), grid.range if grid else None)

    def _match(self, probe: Probe, partner: Value, array: Array | None = None) -> Match:
        gap, arrangement = probe.nearest(self._real[partner] if array is None else array)
        return Match(gap, partner, arrangement)

    def _candidates(self, value: Value, probe: Probe, array: Array) -> list[Match]:
        """The nearest first, and among equals the one of the same name, or else the earliest that is free."""
        reference, other = self._reference, self._other
        bases = {self.pairs[x].partner for x in self._bases[value]}
        sized = self._sized[array.size]
        if value.node.primitive is PLACEHOLDER:
            sized = [x for x in sized if x.node.primitive is PLACEHOLDER]
        # Rounding a tensor leaves it the same tensor.
        free = [x for x in sized if x not in self._taken or (x in bases and self._rounds_again(value))]
        later = [x for x in free if not bases or not reference.nodes or any(reference.follows(x, y) for y in bases)]
        if probe.is_blank:
            looked_at = later[:_TRIED]
        else:
            similar = self._similar(other.real(value, array), later)
            looked_at = [*later[:_LOOKED_AT], *similar, *(x for x in later if value.name and x.name == value.name)]
        matches = [self._match(probe, x) for x in dict.fromkeys(looked_at)]
        if not probe.is_blank and min((match.distance for match in matches), default=1) > _CLOSE[0]:
            # One model may compute twice what the other computes once.
            twins = (self._match(probe, x) for x in self._similar(other.real(value, array), sized))
            matches += [match for match in twins if match.distance <= _CLOSE[0]]
        if given := self._as_given(value):
            matches = list(self._on_same_inputs(value, probe, matches, given))

        def rank(match: Match) -> tuple[float, bool, bool, int]:
            partner = match.partner
            return match.distance, partner in self._taken, partner.name != value.name, reference.places[partner]

        return sorted(matches, key=rank)

    def _rounds_again(self, value: Value) -> bool:
        """Whether it only rounds, clamps or decodes a paired tensor."""
        other, operands = self._other, [x for x in value.node.inputs if not x.is_static]
        is_coded = other.is_narrow(value) or any(map(other.is_narrow, operands))
        return is_coded and len(operands) == 1 and other.root(operands[0]) in self.pairs and not is_product(value.node)

    def _similar(self, array: Array, values: Iterable[Value]) -> list[Value]:
        own = _moments(array)
        return heapq.nsmallest(_TRIED, values, key=lambda x: math.dist(own, self._moments[x]))

    def _as_given(self, value: Value) -> Arrays:
        """The reference's tensors as the other model got them, where that rounded or clipped them."""
        given: Arrays = {}
        for base in sorted(self._bases[value], key=self._other.places.__getitem__):
            if self._other.is_narrow(base) and (array := self._other.arrays[base]) is not None:
                _, partner, arrangement = self.pairs[base]
                given[partner] = self._reference.stored(
                    partner, arrangement.to_reference(self._other.real(base, array))
                )
        return given

    def _on_same_inputs(self, value: Value, probe: Probe, matches: Iterable[Match], given: Arrays) -> Iterator[Match]:
        """After a clipped tensor, the reference's own results may be far from the other's."""
        products = sum(map(is_product, self._other_side(value).nodes))
        for match in matches:
            nodes = self._reference_nodes(value, match.partner)
            if sum(map(is_product, nodes)) <= products:
                array = self._reference.rerun(nodes, given).get(match.partner)
                if array is not None and array.shape == self._real[match.partner].shape:
                    match = self._match(probe, match.partner, self._reference.real(match.partner, array))
            yield match

    def _other_side(self, value: Value) -> Side:
        return Side(self._other, value, self._other.leading_to(value, self.pairs.__contains__), {})

    def _reference_nodes(self, value: Value, partner: Value) -> list[Node]:
        reference, bases = self._reference, {self.pairs[x].partner for x in self._bases[value]}

        def is_start(x: Value) -> bool:
            return x in bases or (x in self._taken and not any(reference.follows(x, base) for base in bases))

        return [] if partner in bases else reference.leading_to(partner, is_start)

    def _stretch(self, value: Value, match: Match) -> Stretch:
        (_, partner, arrangement), terms = match, self._terms
        ours = Side(self._reference, partner, self._reference_nodes(value, partner), self._as_given(value))
        theirs = self._other_side(value)
        got, unrounded, want = theirs.result({}), Side(self._reference, partner, [], {}).result({}), ours.result({})
        assert got is not None
        assert unrounded is not None
        want = unrounded if want is None or want.shape != unrounded.shape else want
        got = arrangement.to_reference(got)
        doubt = max((self._doubts.get(base, 0) for base in self._bases[value]), default=0)
        if (grid := self._other.grids.get(value)) and is_float(want.dtype):
            # What a ReLU after it would cut off need not fit the range.
            (low, high), (least, most) = grid.range, self._reference.clamp_after(partner)
            bounds = low if least >= low - grid.scale else -math.inf, high if most <= high + grid.scale else math.inf
            want, unrounded = np.asarray(np.clip(want, *bounds)), np.asarray(np.clip(unrounded, *bounds))
        inherits = any(self._other.grids.get(value) in self._grids_behind[base] for base in self._bases[value])
        return Stretch(
            ours,
            theirs,
            got,
            want,
            unrounded,
            arrangement.to_reference,
            terms.rtol,
            terms.atol,
            self._shared,
            inherits,
            doubt,
        )

    def _put_right(self, value: Value, probe: Probe, matches: list[Match]) -> Match | None:
        """The tensor that this one should have been, if it is wrong."""
        steps = self._steps_after(value)
        as_it_is = self._outcomes(steps, self._ahead, value)
        is_healed = any(match.distance <= min(self._close, matches[0].distance / 4) for match in as_it_is.values())
        best, most = None, (-1, -math.inf)
        for match in self._worth_trying(value, probe, matches):
            stretch = self._stretch(value, match)
            has_changed_weight = any(each.is_changed_in(stretch.other.weights) for each in stretch.reference.weights)
            if is_healed and not has_changed_weight:
                continue
            trial = self._tried(steps, value, match)
            if self._harms(trial, as_it_is, match):
                continue
            mended = [
                step
                for step, outcome in self._outcomes(steps, trial).items()
                if outcome.distance <= self._close and outcome.partner is not match.partner
                if step not in as_it_is or outcome.distance < as_it_is[step].distance / 3
            ]
            is_sure = any(step.is_past_product or step.value in self._ends for step in mended)
            if match.distance > _ALIKE or (self._terms.outputs_agree and not has_changed_weight):
                is_borne_out = is_sure
            else:
                is_last = self._is_last_chance(match, as_it_is)
                is_borne_out = is_last if self._coarseness or not mended else True
            if is_borne_out and (len(mended), -match.distance) > most:
                best, most = match, (len(mended), -match.distance)
        return None if best and self._terms.outputs_agree and self._harms_outputs(value, best) else best

    def _harms_outputs(self, value: Value, match: Match) -> bool:
        """A converter may move a factor past any number of layers."""
        ends = [x for x in self._ends if x is not value and self._other.is_real(x) and self._other.follows(x, value)]
        steps = [_Step(x, True) for x in ends]
        as_it_is = self._outcomes(steps, self._ahead)
        return self._harms(self._tried(steps, value, match), as_it_is, match)

    def _worth_trying(self, value: Value, probe: Probe, matches: list[Match]) -> Iterator[Match]:
        """Those that are alike; failing that, those that are as many products on, in any layout."""
        level = [match for match in matches if self._is_level(value, match)]
        alike = [match for match in matches if match.distance <= _ALIKE]
        yield from dict.fromkeys([*alike[:2], *(match for match in level[:_TRIED] if match.distance <= _ALIKE)])
        if not self._terms.outputs_agree:
            apart = sorted((x for x in level if x.distance > _ALIKE), key=lambda x: self._reference.places[x.partner])
            for gap, partner, nearest in apart[: _TRIED * (not alike or alike[0].distance > _ALIKE / 4)]:
                plainest = arrangements(self._real[partner].shape, probe.shape)[:_TRIED]
                yield from (Match(gap, partner, each) for each in dict.fromkeys([nearest, *plainest]))

    def _is_level(self, value: Value, match: Match) -> bool:
        """Whether both models take as many products to get there."""
        ours, theirs = self._reference_nodes(value, match.partner), self._other_side(value).nodes
        return sum(map(is_product, ours)) == sum(map(is_product, theirs))

    def _is_last_chance(self, match: Match, as_it_is: Mapping[_Step, Match]) -> bool:
        """Not if a later tensor is nearer to the same partner, or a bias or an activation may yet finish the layer."""
        later = [(step, each) for step, each in as_it_is.items() if not step.is_past_product]
        if self._coarseness:
            return not any(each.distance < match.distance / 2 for _, each in later)
        return not any(self._close < each.distance <= min(_ALIKE, 2 * match.distance) for _, each in later)

    def _steps_after(self, value: Value) -> list[_Step]:
        other, steps = self._other, list[_Step]()
        products, waiting = {value: 0}, [other.places[value]]
        while waiting and len(steps) < _HORIZON:
            x = other.values[heapq.heappop(waiting)]
            if x is not value:
                products[x] = max(products.get(each, 0) for each in x.node.inputs) + is_product(x.node)
                if products[x] > 1:
                    break
                if other.is_real(x) and not other.is_alias(x):
                    steps.append(_Step(x, bool(products[x])))
            for y in other.readers.get(x, ()):
                if y not in products:
                    products[y] = 0
                    heapq.heappush(waiting, other.places[y])
        return steps

    def _tried(self, steps: list[_Step], value: Value, match: Match) -> Arrays:
        """The results of the steps, with the match in the value's place."""
        other, trial = self._other, dict(self._ahead)
        nodes = ancestors([step.value for step in steps], lambda x: x.is_static or x in other.arrays)
        trial[value] = self._forced(value, match)
        for node in nodes:
            if other.follows(node.outputs[0], value):
                trial[node.outputs[0]] = other.computed(node, [trial.get(x, other.array(x)) for x in node.inputs])
        return trial

    def _outcomes(self, steps: list[_Step], arrays: Arrays, start: Value | None = None) -> dict[_Step, Match]:
        """The nearest of the reference's tensors to each step. `arrays` gains the results that it lacks.

        With a `start`, the reference takes the inputs of that tensor's stretch as the other model got them.
        """
        given = {} if start is None else self._as_given(start)
        other, outcomes = self._other, {}
        for node in ancestors(
            [step.value for step in steps], lambda x: x.is_static or x in other.arrays or x in arrays
        ):
            arrays[node.outputs[0]] = other.computed(node, [arrays.get(x, other.array(x)) for x in node.inputs])
        for step in steps:
            if (array := arrays[step.value]) is None or not array.size:
                continue
            probe = self._probe(step.value, array)
            free = [x for x in self._sized[array.size] if x not in self._taken]
            looked_at = dict.fromkeys([*self._similar(other.real(step.value, array), free), *free[:_LOOKED_AT]])
            matches: Iterable[Match] = [self._match(probe, x) for x in looked_at]
            if start is not None and given and not step.is_past_product:
                matches = self._on_same_inputs(start, probe, matches, given)
            if looked_at and not probe.is_blank:
                outcomes[step] = min(matches, key=lambda match: match.distance)
        return outcomes

    def _harms(self, trial: Arrays, as_it_is: Mapping[_Step, Match], match: Match) -> bool:
        """Whether the replacement parts the models where they had come together by themselves."""
        for step, (gap, partner, _) in as_it_is.items():
            if gap < 0.7 * match.distance:
                array = trial[step.value]
                if array is None or array.size != self._real[partner].size:
                    return True
                if self._match(self._probe(step.value, array), partner).distance > 2 * gap + _CLOSE[0] / 4:
                    return True
        return False


def _moments(array: Array) -> tuple[float, float]:
    """What no change of layout alters: the mean, and the root of the mean square."""
    flat = array.ravel("K")
    if not math.isfinite(energy := float(flat @ flat)):
        flat = tamed(flat)
        energy = float(flat @ flat)
    return float(flat.mean(dtype=np.float64)), math.sqrt(energy / flat.size)
