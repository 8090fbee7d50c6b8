"""A model's gradients, by the source's names for its inputs and weights."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from copy import copy
from typing import Any, cast

import numpy as np

from frontends.common.cut import Cut, Translation, stored_array
from frontends.common.driver import with_bodies
from frontends.common.nodes import Port
from frontends.common.source import Effects, Source
from frontends.common.specs import TensorSpec
from ngcore import ops
from ngcore.autodiff.cotangents import is_continuous, varying
from ngcore.ir.arrays import from_box
from ngcore.ir.containers import BOX, TupleType, type_of, unbox
from ngcore.ir.facts import MissingFact
from ngcore.ir.graph import Graph, Value, ancestors
from ngcore.named.derivatives import check_floats, derivatives
from ngcore.named.scopes import unused_name
from ngcore.passes.simplification import bind_symbols, lengths_of, specialize
from ngcore.runtime.executable import Executable, run_unchecked
from ngcore.support.caching import Recent
from ngcore.support.dtypes import Array, is_float
from ngcore.support.errors import Error, Unsupported, listing, located, near_matches
from ngcore.support.mapped_files import lasting
from ngimport.execution.interface import as_names
from ngimport.execution.runner import Runner

_CACHED = 16
_Ports = tuple[Port, ...]


def for_gradients(source: Source) -> Source:
    """The source, as it must be translated if a derivative is to be taken."""
    source = copy(source)
    source.driver = source.driver.for_gradients()
    return source


class Differentiator:
    """Weights become inputs of a cut, so that no translator can fold one into a constant that the derivative misses."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._compiler = runner, runner.compiler
        self._cuts: Recent[tuple[Cut, _Ports], tuple[Cut, dict[Port, Array]]] = Recent(self._compiler.lock, _CACHED)
        self._executables: Recent[Hashable, Executable | None] = Recent(self._compiler.lock, _CACHED)

    def __call__(
        self, feeds: Mapping[str, Any], of: str | None, wrt: Iterable[str] | None, state: Mapping[str, Array]
    ) -> dict[str, Any]:
        if not isinstance(of, str | None):
            raise Error(f"`of` is the name of one tensor, not {of!r}")
        forward = self._runner.prepare(feeds, [self._only_output() if of is None else of], state)
        fed = dict(zip(forward.cut.specs, forward.arrays, strict=True))
        given = {port: feed for name, feed in feeds.items() if (port := self._find(name))}
        floats = [name for name, port in forward.cut.inputs.items() if is_continuous(type_of(fed[port]))]
        ports = {name: self._variable(name) for name in (floats if wrt is None else as_names(wrt))}
        with self._compiler.building():
            cut, weights = self._cuts.get(
                (forward.cut, tuple(dict.fromkeys(ports.values()))), lambda key: self._lift_weights(*key)
            )
            arrays = fed | weights
            variables = tuple(port for port in arrays if port in ports.values())
            executable = self._executable(cut, list(arrays.values()), variables)
        _, *results = run_unchecked(executable, list(arrays.values()))
        found = dict(zip(variables, results, strict=True))
        return {
            name: _in_form(found[port], arrays[port], given.get(port, arrays[port]))
            if port in found
            else self._zeros(name, port, given.get(port))
            for name, port in ports.items()
        }

    def _only_output(self) -> str:
        interface = self._runner.interface
        outputs = interface.outputs
        if interface.main_prediction and interface.predictions == outputs:
            return interface.main_prediction
        if len(outputs) != 1:
            raise Error(f"the model has several outputs, {listing(outputs)}", "Choose one with of=.")
        return next(iter(outputs))

    def _find(self, name: str) -> Port | None:
        source = self._runner.source
        known = self._runner.interface.inputs, source.inputs, source.optional_inputs, source.weights
        return next((ports[name] for ports in known if name in ports), None) or source.find(name)

    def _variable(self, name: str) -> Port:
        source, inputs = self._runner.source, self._runner.interface.inputs
        allowed = {**source.weights, **source.optional_inputs, **source.inputs, **inputs}
        port = self._find(name) if isinstance(name, str) else None
        if port and port in allowed.values():
            return port
        raise Error(
            f"the model has no input or weight {name!r}; its inputs are {listing(inputs)}",
            f"For a gradient with respect to that intermediate tensor, load the model with inputs=[{name!r}]."
            if port
            else near_matches(str(name), allowed),
        )

    def _lift_weights(self, cut: Cut, wrt: _Ports) -> tuple[Cut, dict[Port, Array]]:
        """`cut`, taking also those of `wrt` that it would hold itself, and their arrays."""
        source, anywhere = self._runner.source, set(with_bodies(cut.nodes))
        held = [port for port in wrt if port not in cut.specs and port.node in anywhere]
        weights = {port: lasting(stored_array(source, port)) for port in held}
        inputs = dict(cut.inputs)
        for port in (*cut.effects.reads.values(), *weights):
            inputs[unused_name(port.node.name, inputs, "#")] = port
        specs = cut.specs | {port: TensorSpec.of(type_of(array)) for port, array in weights.items()}
        checks = Effects(cut.effects.checks)
        return Cut(for_gradients(source), self._compiler, inputs, cut.outputs, specs, checks), weights

    def _executable(self, cut: Cut, arrays: list[Array], wrt: _Ports) -> Executable:
        """One for all shapes, unless the form of a saved gradient function depends on them."""
        translation, lengths = cut.translation_for(arrays), tuple(map(lengths_of, arrays))

        def general(_: object) -> Executable | None:
            _require_differentiable(cut, translation, wrt)
            with suppress(MissingFact):
                return self._compile(cut, translation.graph, wrt)
            return None

        def special(_: object) -> Executable:
            return self._compile(cut, specialize(bind_symbols(translation.graph), lengths), wrt)

        cached = self._executables.get
        return cached((translation, wrt), general) or cast(Executable, cached((translation, wrt, lengths), special))

    def _compile(self, cut: Cut, graph: Graph, wrt: _Ports) -> Executable:
        inputs = dict(zip(cut.inputs.values(), graph.inputs, strict=True))
        variables, cost = [inputs[port] for port in wrt], _without_padding(graph.outputs[0])
        # With the cost among the outputs, feeds that the model refuses are refused here too.
        return Executable(Graph(graph.inputs, [cost, *derivatives(cost, variables)]), self._compiler)

    def _zeros(self, name: str, port: Port, feed: Any) -> Any:
        """The gradient by something that the output does not read."""
        source = self._runner.source
        with located(repr(name)):
            if feed is not None:
                array = source.packing.accept(port, feed, self._runner.interface.specs.get(port, TensorSpec()))
            elif name in source.weights or port in source.weights.values():
                array = stored_array(source, port)
            else:
                raise Error("it was not fed, and the output does not depend on it")
            if array.dtype == BOX:
                return [np.zeros(np.shape(item), from_box(array)[0].dtype) for item in feed]
            if not is_float(array.dtype):
                raise Error(f"it is {type_of(array)}, which is not floating-point and so has no gradient")
        return np.zeros(array.shape, array.dtype)


def _require_differentiable(cut: Cut, translation: Translation, wrt: _Ports) -> None:
    inputs = dict(zip(cut.inputs.values(), translation.graph.inputs, strict=True))
    for port in wrt:
        if not is_continuous(inputs[port].type):
            raise Error(
                f"there is no gradient with respect to {port.node}, which is {inputs[port].type}, not floating-point"
            )
    check_floats(_without_padding(translation.graph.outputs[0]), [])
    behind_facts = ancestors(translation.facts)
    for port in wrt:
        if not varying(behind_facts, [inputs[port]]).isdisjoint(translation.facts):
            raise Unsupported(
                f"there is no gradient with respect to {port.node}, which an operator needs to be a constant"
            )


def _without_padding(output: Value) -> Value:
    """Ragged sequences come as a padded array and their lengths."""
    if not isinstance(output.type, TupleType):
        return output
    padded, lengths = ops.unpack(output)
    is_real = ops.transpose(ops.sequence_mask(lengths, ops.length(padded, 1)))
    return ops.where(ops.align(is_real, 0, padded.rank), padded, 0)


def _in_form(gradient: Array, array: Array, feed: Any) -> Any:
    """The gradient by `array`, in the form of the `feed` that it was made from."""
    if array.dtype != BOX:
        return gradient.reshape(np.shape(feed))
    if isinstance(type_of(array), TupleType):
        return [row[:length] for row, length in zip(from_box(gradient)[0], unbox(array).items[1], strict=True)]
    pairs = zip(from_box(gradient), from_box(array), strict=True)
    return [np.zeros_like(element) if grad is None else grad for grad, element in pairs]
