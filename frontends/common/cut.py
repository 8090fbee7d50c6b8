"""The part of a source between chosen inputs and outputs, and its translations.

A file may leave open an input's dtype or rank, or something that a translator must know, such as a list
of axes that is fed. The part is then translated with real feeds at hand to answer from. Each answer is a
fact, and the translation is reused for as long as later feeds bear the same facts out.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from frontends.common.driver import needed_nodes, require_supported, result_at
from frontends.common.nodes import Port
from frontends.common.source import NO_EFFECTS, Effects, Source
from frontends.common.specs import TensorSpec, declared_type
from ngcore.ir.axes import TensorType
from ngcore.ir.containers import BOX, covers, loosened, type_of
from ngcore.ir.facts import MissingFact, consulting
from ngcore.ir.graph import Compiled, Graph, Value, ancestors, constant, originating, placeholder, static_value
from ngcore.ir.rewriting import rebuild
from ngcore.ops.checks import after
from ngcore.runtime.executable import REFERENCE, Compiler, Executable, run_unchecked
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error, ShapeError, last_resort, listing
from ngcore.support.mapped_files import require_unchanged

_CACHED_TRANSLATIONS = 16


class _FailedOnSample(MissingFact, ShapeError):
    """Working a fact out went wrong for these feeds. Inside a branch, that only shows that they do not take it."""


class _Witness:
    """Answers a translator's questions from one set of feeds, computing no more than each answer needs."""

    def __init__(self, placeholders: Sequence[Value], arrays: Sequence[Array]) -> None:
        self._concrete = {value: constant(array) for value, array in zip(placeholders, arrays, strict=True)}
        self.facts: dict[Value, Array] = {}

    def __call__(self, value: Value) -> Array:
        concrete = self._concrete
        try:
            for node in ancestors([value], stop=lambda ancestor: ancestor.is_static or ancestor in concrete):
                with originating(node.origin):
                    concrete[node.outputs[0]] = rebuild(node, [concrete.get(x, x) for x in node.inputs])
            if concrete[value].is_static:
                # A copy, since the answer may be a view of a feed that the caller goes on to change.
                return self.facts.setdefault(value, static_value(concrete[value]).copy())
        except Error as error:
            failure = _FailedOnSample(error.message, *error.hints)
            failure.places = error.places
            raise failure from error
        raise MissingFact("the graph's structure depends on a value that is random, or that changes inside a loop")


@dataclass(eq=False, repr=False)
class Translation:
    graph: Graph
    values: dict[Port, Any]
    compiler: Compiler
    facts: dict[Value, Array] = field(default_factory=dict)

    @cached_property
    def _fact_finder(self) -> Compiled:
        return self.compiler.compile(Graph(self.graph.inputs, list(self.facts)))

    def holds_for(self, arrays: Sequence[Array]) -> bool:
        if not all(map(_is_of_kind, arrays, self.graph.inputs)):
            return False
        try:
            return not self.facts or all(map(np.array_equal, self._fact_finder(arrays), self.facts.values()))
        except Error:
            # Later facts are worked out by a graph that rests on the earlier ones.
            return False


def _first_that_holds(translations: Iterable[Translation | None], arrays: Sequence[Array]) -> Translation | None:
    for translation in translations:
        if translation and translation.holds_for(arrays):
            return translation
    return None


def _is_of_kind(array: Array, value: Value) -> bool:
    if array.dtype == BOX:
        return covers(value.type, type_of(array))
    return (array.dtype, array.ndim) == (value.dtype, value.rank)


class Cut:
    """Its graphs take the `inputs` and then the state that it reads, and give the `outputs` and then the new state."""

    def __init__(
        self,
        source: Source,
        compiler: Compiler,
        inputs: Mapping[str, Port],
        outputs: Mapping[str, Port],
        specs: Mapping[Port, TensorSpec],
        effects: Effects = NO_EFFECTS,
    ) -> None:
        self.source, self.compiler = source, compiler
        self.inputs, self.outputs, self.effects = dict(inputs), dict(outputs), effects
        self.parameters = [*inputs.items(), *effects.reads.items()]
        self.specs = {port: specs.get(port, TensorSpec()) for _, port in self.parameters}
        self.nodes = needed_nodes([*effects.checks, *outputs.values(), *effects.writes.values()], self.specs)
        require_supported(source.driver.registry, self.nodes)
        # As much as can be translated without feeds.
        self.values: dict[Port, Any] = {}
        self._lacking: list[MissingFact] = []
        with compiler.building():
            self._general = self._translate_without_feeds()
        # The latest first. It is replaced whole, since other threads may be going through it.
        self._by_facts: tuple[Translation, ...] = ()

    @property
    def is_general(self) -> bool:
        return self._general is not None

    def general(self) -> Translation:
        """The translation that serves any feeds."""
        if self._general:
            return self._general
        specs = {name: self.specs[port] for name, port in self.inputs.items()}
        if all(map(declared_type, specs.values())) and not self._lacking:
            raise MissingFact("the model has no single graph for all runs: its state changes in rank or dtype")
        untyped = [name for name, spec in specs.items() if spec.dtype is None]
        unshaped = [
            name for name, spec in specs.items() if spec.shape is None or (self._lacking and None in spec.shape)
        ]
        hints = [
            f"Pass {option} for {listing(names)}."
            for option, names in (("input_dtypes (--dtype)", untyped), ("input_shapes (--shape)", unshaped))
            if names
        ]
        cause = str(self._lacking[0]) if self._lacking else "the file does not give every input's dtype and rank"
        raise MissingFact(
            f"the model has no single graph for all inputs: {cause}",
            *(hints or ["It depends on the contents of an input; `run` still works."]),
        )

    def translation_for(self, arrays: Sequence[Array]) -> Translation:
        tried = (self._general, *self._by_facts)
        if found := _first_that_holds(tried, arrays):
            return found
        with self.compiler.building():
            if found := _first_that_holds((each for each in self._by_facts if each not in tried), arrays):
                return found
            translation = self._translate_with(arrays)
            self._by_facts = (translation, *self._by_facts)[:_CACHED_TRANSLATIONS]
            return translation

    def _translate_with(self, arrays: Sequence[Array]) -> Translation:
        placeholders = []
        for (name, port), array in zip(self.parameters, arrays, strict=True):
            axes = None if array.dtype == BOX else self.specs[port].axes
            placeholders.append(placeholder(TensorType(array.dtype, axes) if axes else loosened(type_of(array)), name))
        witness = _Witness(placeholders, arrays)
        with consulting(witness), last_resort("translating it"):
            values = self._enter(dict(zip(self.specs, placeholders, strict=True)))
            self.source.driver.translate(self.nodes, values)
            return Translation(self._graph(placeholders, values), values, self.compiler, witness.facts)

    def _translate_without_feeds(self) -> Translation | None:
        types = {port: declared_type(spec) for port, spec in self.specs.items()}
        placeholders = {port: placeholder(type, name) for name, port in self.parameters if (type := types[port])}
        if len(placeholders) < len(self.parameters):
            return None
        with consulting(None), last_resort("translating it"):
            self.values = self._enter(placeholders)
            self.source.driver.translate(self.nodes, self.values, self._lacking)
            if self._lacking:
                return None
            return Translation(self._graph(list(placeholders.values()), self.values), self.values, self.compiler)

    def _enter(self, placeholders: Mapping[Port, Value]) -> dict[Port, Any]:
        return {port: self.source.driver.enter(port, value) for port, value in placeholders.items()}

    def _graph(self, placeholders: Sequence[Value], values: Mapping[Port, Any]) -> Graph:
        results = [*self.outputs.items(), *self.effects.writes.items()]
        outputs = delivered(self.source, [port for _, port in results], self.effects.checks, values)
        name_values(self.source, self.outputs, values)
        for (name, _), value in zip(results, outputs, strict=True):
            value.name = value.name or name
        return Graph(placeholders, outputs)


def delivered(source: Source, ports: Iterable[Port], checks: Iterable[Port], values: Mapping[Port, Any]) -> list[Value]:
    """These tensors as a graph's outputs, each of which waits for all the checks."""
    passed = [source.driver.leave(result_at(port, values)) for port in checks]
    outputs = []
    for port in ports:
        result = result_at(port, values)
        with originating(port.node):
            outputs.append(after(source.driver.deliver(result), *passed))
    return outputs


def stored_array(source: Source, port: Port) -> Array:
    """A weight's contents, which some formats store and others compute."""
    if port.node.load:
        with last_resort("reading a weight"):
            require_unchanged(stored := port.node.load())
            return stored
    graph = Cut(source, REFERENCE, {}, {port.node.name: port}, {}).general().graph
    (array,) = run_unchecked(Executable(graph, REFERENCE), [])
    return array


def name_values(source: Source, outputs: Mapping[str, Port], values: Mapping[Port, Any]) -> None:
    """Call each translated value after its tensor."""
    names = source.names
    for name, port in (*outputs.items(), *((names[port], port) for port in values if port in names)):
        # A frontend's wrapper, like a value itself, has its graph value under `value`.
        if isinstance(value := getattr(values.get(port), "value", None), Value) and not value.name:
            value.name = name
