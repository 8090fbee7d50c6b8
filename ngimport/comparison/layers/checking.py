"""Each layer's two errors: its own, on the recorded inputs, and the one that has accumulated up to it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from frontends.common.nodes import Port
from frontends.common.source import Source
from ngcore.ir.axes import Role
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error, listing
from ngcore.support.files import storable
from ngimport.comparison.diagnosis import Context
from ngimport.comparison.differences import Difference, difference, is_blank, worst
from ngimport.comparison.layers.conditioning import is_ill_conditioned
from ngimport.comparison.layers.division import Piece, divide
from ngimport.comparison.layers.isolation import Isolated, Tensors
from ngimport.comparison.lineage import context_of
from ngimport.comparison.outputs import in_kind
from ngimport.comparison.report_data import ComparedLayer
from ngimport.comparison.rounding import noise_of
from ngimport.comparison.tolerances import OTHERS, Setting, setting_for
from ngimport.execution.interface import Interface
from ngimport.feeds.array_files import flattened
from ngimport.pages.links import links_of

ILL_CONDITIONED = "it is ill-conditioned: rounding its inputs changes its result as much"

# By a tensor, and the place in it if it is a list.
_Numbered = dict[tuple[Port, int], Array]


@dataclass(frozen=True)
class LayerCheck:
    source: Source
    interface: Interface
    rtol: Setting
    atol: Setting
    max_iterations: int
    # As the whole model gives them; a layer alone may not know what its axes are.
    roles: Mapping[Port, tuple[Role, ...]]
    # If the whole model runs, then a layer that will not run alone has only been cut out badly.
    model_runs: bool

    def __call__(self, feeds: Tensors, recorded: Tensors) -> list[ComparedLayer]:
        pieces = divide(self.source, self.interface.outputs.values(), feeds, recorded)
        last_readers = {port: piece for piece in pieces for port in piece.inputs}
        theirs = {**recorded, **feeds}
        # Our own results, each kept until its last reader has run. A layer that has not run yet has the recorded one.
        ours = dict(theirs)
        layers = []
        all_links = links_of([piece.nodes for piece in pieces], self.interface.inputs, self.interface.outputs)
        for piece, links in zip(pieces, all_links, strict=True):
            layers.append(replace(self._check(piece, feeds, theirs, ours), links=links))
            for port in piece.inputs:
                if last_readers[port] is piece:
                    ours.pop(port, None)
        return layers

    def _check(self, piece: Piece, feeds: Tensors, theirs: dict[Port, Any], ours: dict[Port, Any]) -> ComparedLayer:
        layer = ComparedLayer(piece.name, piece.operator)
        if not piece.outputs:
            return replace(layer, skipped="its result was not recorded")
        for port in piece.outputs:
            ours.pop(port, None)
        inputs = {port: theirs[port] for port in piece.inputs}
        specs = {port: self.interface.specs[port] for port in feeds if port in self.interface.specs}
        try:
            run = Isolated(self.source, piece, inputs, specs, self.max_iterations)
            own = run(inputs)
        except Error as error:
            if self.model_runs or piece.includes:
                return replace(layer, skipped=f"it does not run alone: {error.message}")
            shape = _arrays(theirs[piece.outputs[0]])[0].shape
            return replace(layer, own=Difference(shape, None, None, f"it does not run: {error.message}"))
        theirs |= {port: _as_computed(theirs[port], result) for port, result in own.items()}
        layer = self._judge(layer, piece, run, inputs, own, theirs)
        # After a fault that changed a shape there may be nothing to go on with, and that is no fault of this layer.
        if all(port in ours for port in piece.inputs):
            with suppress(Error):
                ours |= own if all(_is_same(ours[port], inputs[port]) for port in inputs) else run(ours)
                accumulated = (x for port in own for x in self._differences(port, ours[port], theirs[port], None))
                layer = replace(layer, accumulated=worst(accumulated))
        return layer

    def _judge(
        self, layer: ComparedLayer, piece: Piece, run: Isolated, inputs: Tensors, own: Tensors, want: Tensors
    ) -> ComparedLayer:
        operands = [array for tensor in inputs.values() for array in _arrays(tensor)]
        contexts = {port: context_of(value, operands) for port, value in run.values.items()}
        contexts = {port: replace(each, roles=self.roles.get(port, each.roles)) for port, each in contexts.items()}

        @cache
        def noise() -> _Numbered:
            shaken = run.jittered(inputs)
            return noise_of(_numbered(own), lambda: _numbered(shaken()))

        found = {port: worst(self._differences(port, own[port], want[port], contexts[port], noise)) for port in own}
        wrong = [port for port, each in found.items() if not (each.passed or is_blank(each))]
        if wrong and all(contexts[port].random and found[port].max_absolute_error is not None for port in wrong):
            return replace(layer, skipped="it is random")
        if wrong and all(self._is_rounding(port, run, inputs, want[port], found[port]) for port in wrong):
            return replace(layer, skipped=ILL_CONDITIONED)
        if wrong and piece.includes:
            return replace(
                layer,
                skipped=f"it differs, but its input {listing(piece.includes, limit=3)} was not recorded, "
                "so the cause may be earlier",
            )
        return replace(layer, own=worst(found.values()))

    def _differences(
        self, port: Port, got: Any, want: Any, context: Context | None, noise: Callable[[], _Numbered] = dict
    ) -> list[Difference]:
        ours, theirs = _arrays(got), _arrays(in_kind(want, got))
        if len(ours) != len(theirs) or not ours:
            return [Difference((len(ours),), None, None, f"{len(ours)} arrays, expected {len(theirs)}")]

        def at(i: int) -> Difference:
            own = None if context is None else replace(context, noise=lambda: noise().get((port, i)))
            return difference(ours[i], theirs[i], *self._tolerances(port), own)

        return list(map(at, range(len(ours))))

    def _tolerances(self, port: Port) -> tuple[float | None, float | None]:
        name = next((name for name, output in self.interface.outputs.items() if output == port), OTHERS)
        return setting_for(self.rtol, name), setting_for(self.atol, name)

    def _is_rounding(self, port: Port, run: Isolated, inputs: Tensors, want: Any, found: Difference) -> bool:
        """A tolerance that the user gave is taken at its word."""
        if self._tolerances(port) != (None, None) or found.max_absolute_error is None:
            return False
        return is_ill_conditioned(lambda given: _joined(run(given)[port]), inputs, _joined(want), found.tolerance)


def _arrays(tensor: Any) -> list[Array]:
    return list(flattened({"": tensor}).values())


def _numbered(tensors: Tensors) -> _Numbered:
    return {(port, i): array for port, tensor in tensors.items() for i, array in enumerate(_arrays(tensor))}


def _joined(tensor: Any) -> Array:
    return np.concatenate([array.ravel() for array in _arrays(tensor)])


def _is_same(ours: Any, theirs: Any) -> bool:
    return ours is theirs or (isinstance(ours, np.ndarray) and np.array_equal(ours, theirs))


def _as_computed(recorded: Any, computed: Any) -> Any:
    """A file holds bfloat16 and its like in a wider dtype, which the next layer must not be fed."""
    are_arrays = isinstance(recorded, np.ndarray) and isinstance(computed, np.ndarray)
    if are_arrays and computed.dtype != recorded.dtype == storable(computed).dtype:
        return recorded.astype(computed.dtype)
    return recorded
