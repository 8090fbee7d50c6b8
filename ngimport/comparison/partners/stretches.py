"""What each model computes between paired tensors, and whether the two agree."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from ngcore.ir.graph import Node, Value
from ngcore.support.dtypes import FLOAT64, Array, is_float
from ngimport.comparison import scales
from ngimport.comparison.diagnosis import Context
from ngimport.comparison.differences import Difference, difference
from ngimport.comparison.partners.arrangements import distance, tamed
from ngimport.comparison.partners.jitter import ROUNDING_ENERGY, a_step_off, last_bits_off
from ngimport.comparison.partners.losses import Loss, RangeOrigin
from ngimport.comparison.partners.traces import Arrays, Trace
from ngimport.comparison.partners.weights import Weights, weights_of
from ngimport.comparison.report_data import Quantization
from ngimport.comparison.tolerances import SINGLE

# A few runs find only part of the range that rounding gives a result.
_RUNS, _MARGIN = 4, 8
# Runs are repeated until they have given so many samples of the noise.
_SAMPLES = 4096
# A larger share of the values is no longer rounding, however badly a layer is conditioned.
_MOST_ROUNDING = 0.01
# Rounding alone uses up to this share of the error that a quantised layer is allowed.
_USUAL_EXCESS = 0.55


@dataclass
class Side:
    """One model's part of a stretch."""

    trace: Trace
    value: Value
    # They include the nodes that compute weights.
    nodes: list[Node]
    # Inputs that differ from those in the trace.
    given: Arrays

    @cached_property
    def weights(self) -> Weights:
        return weights_of(self.nodes)

    def result(self, changed: Arrays, disturb: Callable[[Value, Array], Array] | None = None) -> Array | None:
        array = self.trace.rerun(self.nodes, self.given | changed, disturb).get(
            self.value, self.trace.array(self.value)
        )
        return None if array is None else self.trace.real(self.value, array)

    @property
    def inputs(self) -> list[Value]:
        made = {node.outputs[0] for node in self.nodes}
        return list(dict.fromkeys(x for node in self.nodes for x in node.inputs if x not in made))


@dataclass
class Stretch:
    reference: Side
    other: Side
    # Both results, and the reference's on its own inputs, as real numbers in the reference's layout.
    got: Array
    want: Array
    unrounded: Array
    to_reference: Callable[[Array], Array]
    rtol: float | None
    atol: float | None
    # The weights that both models hold with the same codes, and whose rounding so explains no difference.
    shared: set[Value]
    # Whether the result has the range of an earlier tensor, as after a pooling. That one then answers for it.
    inherits_range: bool
    # An input that was recognised through noise may be a near neighbour of the true one, and so this far off.
    doubt: float

    @cached_property
    def passes(self) -> bool:
        if self.got.shape != self.want.shape:
            return False
        if not is_float(self.want.dtype):
            return self._measured(None).passed
        if self._is_within_doubt:
            return True
        if self._loss:
            return self._loss.excess <= 1
        rtol, atol = SINGLE.rtol if self.rtol is None else self.rtol, self._least_atol
        error = np.abs(self.got - self.want)
        if (error <= atol + rtol * np.abs(self.want)).all():
            return True
        return self._measured(None).passed

    @cached_property
    def _is_within_doubt(self) -> bool:
        if not self.doubt or self.got.shape != self.want.shape or self.fails_by_range:
            return False
        return distance(self.got, self.want) <= self.doubt

    @property
    def is_noisy(self) -> bool:
        """Whether it loses more than rounding explains, even if not clearly more."""
        return self._loss is not None and self._loss.excess > _USUAL_EXCESS

    @property
    def fails_by_range(self) -> bool:
        return self._loss is not None and self._loss.fails_by_range

    @property
    def is_clipped(self) -> bool:
        return bool(self._loss and self._loss.quantization.clipped)

    @property
    def is_lossy(self) -> bool:
        return bool(self._rounded)

    @property
    def is_random(self) -> bool:
        return not all(node.is_pure for side in (self.reference, self.other) for node in side.nodes)

    def judged(self) -> tuple[Difference, Quantization | None]:
        context = None if self.passes else self._context
        found = self._loss.judged(context) if self._loss else self._measured(context)
        if self._is_within_doubt and not found.passed:
            found = replace(found, problem=None, diagnosis=None, tolerance=None, tolerance_used=None)
        return found, self._loss.quantization if self._loss else None

    @property
    def _context(self) -> Context:
        side = self.reference
        operands = [array for x in side.inputs if (array := side.trace.array(x)) is not None and array.ndim]
        return Context(tuple(axis.role for axis in side.value.axes), operands, precision=SINGLE)

    def _measured(self, context: Context | None) -> Difference:
        """Two programs may sum in any order, so an element is held to the tensor's scale, and not to its own."""
        got = self.got.astype(self.want.dtype, copy=False)
        if not is_float(self.want.dtype) or got.shape != self.want.shape:
            return difference(got, self.want, context=context)
        rtol = SINGLE.rtol if self.rtol is None else self.rtol
        found = difference(got, self.want, rtol, self._least_atol, None)
        if not found.passed and (self.rtol, self.atol) == (None, None) and self._rounding_atol > self._least_atol:
            return difference(got, self.want, rtol, self._rounding_atol, context)
        return difference(got, self.want, rtol, self._least_atol, context) if context else found

    @cached_property
    def _least_atol(self) -> float:
        if self.atol is not None:
            return self.atol
        size = np.nan_to_num(np.abs(np.atleast_1d(self.want)), posinf=0)
        return scales.overall_atol(SINGLE, size, np.atleast_1d(self.got != self.want))

    @cached_property
    def _rounding_atol(self) -> float:
        """A result may be a small difference of large terms, in either model."""
        largest = float(np.abs(tamed(self.want)).max(initial=0))
        error = np.abs(tamed(self.got) - tamed(self.want))
        if np.linalg.norm(error) > _MOST_ROUNDING * np.linalg.norm(tamed(self.want)) and largest > SINGLE.atol:
            return 0
        generator = np.random.default_rng(0)

        def changes(side: Side) -> Iterator[Array]:
            inputs = ((x, side.given.get(x, side.trace.array(x))) for x in side.inputs)
            given = {x: array for x, array in inputs if array is not None}
            for _ in range(_RUNS):
                moved: Arrays = {x: last_bits_off(array, generator) for x, array in given.items()}
                yield self._change(side, side.result(moved, lambda _, array: last_bits_off(array, generator)))

        sides = (self.reference, self.other)
        return _MARGIN * max(float(np.abs(change).max(initial=0)) for side in sides for change in changes(side))

    def _change(self, side: Side, result: Array | None) -> Array:
        if result is None or result.size != self.want.size:
            return np.zeros(1, FLOAT64)
        if side is self.reference:
            return np.asarray(tamed(result) - tamed(self.want))
        return np.asarray(tamed(self.to_reference(result)) - tamed(self.got))

    @cached_property
    def _unshared_inputs(self) -> list[Value]:
        """A recording cannot be run again on the other model's rounded inputs, so their rounding counts as well."""
        is_recorded = not self.reference.trace.nodes and self.reference.value not in self.reference.given
        return [x for x in self.other.inputs if x in self.other.trace.grids] if is_recorded else []

    @cached_property
    def _rounded(self) -> dict[Value, int]:
        sides = (self.reference, self.other)
        made = [(side.trace, node.outputs[0]) for side in sides for node in side.nodes]
        found = {y: trace.rounded[y] for trace, y in made if y in trace.rounded and y not in self.shared}
        found |= {x: self.other.trace.grids[x].bits for x in self._unshared_inputs}
        grid = self.other.trace.grids.get(self.other.value)
        return found | ({self.other.value: grid.bits} if grid else {})

    @cached_property
    def _loss(self) -> Loss | None:
        if not self._rounded or not is_float(self.want.dtype) or self.got.shape != self.want.shape:
            return None
        runs = min(_RUNS, math.ceil(_SAMPLES / max(self.want.size, 1)))
        energies = [np.mean(list(islice(self._energies(side), runs))) for side in (self.reference, self.other)]
        grid, noise = self.other.trace.grids.get(self.other.value), float(sum(energies))
        rivals = [x for x, each in self.other.trace.grids.items() if each == grid and x in self.other.trace.rounded]
        origin: RangeOrigin = "inherited" if self.inherits_range else "shared" if len(rivals) > 1 else "own"
        return Loss(self.got, self.want, self.unrounded, noise, min(self._rounded.values()), grid, origin)

    def _energies(self, side: Side) -> Iterator[float]:
        """Of the noise that this side's roundings explain, run after run."""
        generator = np.random.default_rng(0)
        # Loss adds the last rounding itself, which needs no run.
        last = side.value if side is self.other and side.value in side.trace.grids else None
        inputs = self._unshared_inputs if side is self.other else []
        rounded = {*inputs, *(node.outputs[0] for node in side.nodes)} & (self._rounded.keys() - {last})

        def disturb(value: Value, array: Array) -> Array:
            return a_step_off(value, array, self._rounded[value], generator) if value in rounded else array

        while True:
            moved: Arrays = {x: disturb(x, array) for x in inputs if (array := side.trace.array(x)) is not None}
            change = self._change(side, side.result(moved, disturb)).ravel() if rounded else np.zeros(1)
            yield ROUNDING_ENERGY * float(change @ change)
