"""One concrete way to run a part of a model, tried out on random inputs."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from frontends.common.nodes import Port
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from ngcore.ir.axes import Axis, Role
from ngcore.ir.graph import Node, Value, ancestors
from ngcore.runtime.executable import REFERENCE
from ngcore.support.errors import Error
from ngimport.execution.interface import Interface
from ngimport.execution.runner import Runner
from ngimport.feeds.layouts import layout_in_graph
from ngimport.feeds.seeding import seeded_feeds
from ngimport.feeds.shapes.attempts import Attempt, graph_values
from ngimport.feeds.shapes.open_axes import is_open
from ngimport.feeds.shapes.search import fit, loosened
from ngimport.inspection.costs import flops
from ngimport.inspection.parts import Part

SEED = 0

# Inspecting must stay quick and small whatever a file declares, so beyond these only the types are checked.
_MOST_FLOPS = 50e9
_MOST_ELEMENTS = 2**26
_MOST_NODES = 5_000


@dataclass(frozen=True)
class Example:
    part: Part
    # The part's inputs, by name: what is known of them, and types that leave nothing open.
    declared: dict[str, TensorSpec]
    inputs: dict[str, TensorSpec]
    values: dict[Port, Value]
    # Whether the model accepts those types, and why not, or else why it failed when it was run.
    fits: bool
    failure: Error | None = None
    # The inputs with a length, beside that of the batch, which nothing in the file settles.
    arbitrary: Sequence[str] = ()

    @property
    def works(self) -> bool:
        return self.fits and not self.failure

    @property
    def outputs(self) -> dict[str, TensorSpec]:
        fetched = self.part.fetched.items()
        return {name: TensorSpec.of(self.values[port].type) for name, port in fetched if port in self.values}

    @property
    def is_guessed(self) -> bool:
        return any(map(is_open, self.declared.values()))

    @cached_property
    def nodes(self) -> list[Node]:
        return ancestors(self.values.values())


def example_for(source: Source, interface: Interface, part: Part) -> Example:
    read = {*part.fetched.values(), *(port for node in part.nodes for port in node.inputs)}
    ports = {name: port for name, port in (interface.inputs | part.fed).items() if port in read}
    declared = {name: interface.specs.get(port, TensorSpec()) for name, port in ports.items()}
    stated = {ports[name]: spec for name, spec in declared.items()}
    attempt = fit(source, part.nodes, stated)
    unsettled = _unsettled(source, part, stated, attempt)
    arbitrary = [name for name, port in ports.items() if port in unsettled]
    inputs = {name: attempt.specs[port] for name, port in ports.items()}
    example = Example(
        part, declared, inputs, graph_values(source, attempt.values), attempt.fits, attempt.error, arbitrary
    )
    if not attempt.fits or _is_large(example):
        return example

    results, failure = attempt.values, None
    try:
        runner = Runner(source, Interface(ports, part.fetched, interface.specs | attempt.specs), REFERENCE)
        call = runner.prepare(seeded_feeds(runner, {}, 1, SEED))
        inputs |= {name: _with_roles(runner, port) for name, port in ports.items() if is_open(declared[name])}
        call()
        # This translation has also had the answers that only feeds can give.
        results = call.translation.values
    except Error as error:
        failure = error
    return Example(part, declared, inputs, graph_values(source, results), True, failure, arbitrary)


def _unsettled(source: Source, part: Part, declared: Mapping[Port, TensorSpec], attempt: Attempt) -> list[Port]:
    guessed = [port for port, spec in declared.items() if is_open(spec) and port not in source.samples]
    if not guessed or not attempt.is_sound:
        return guessed
    specs = loosened(source, part.nodes, attempt.specs | {port: declared[port] for port in guessed}, attempt)
    return [port for port in guessed if is_open(specs[port])]


def _with_roles(runner: Runner, port: Port) -> TensorSpec:
    """An input's type, with the axes named that the model reads as an image's."""
    spec, layout = runner.spec(port), layout_in_graph(runner, port)
    if not layout or not spec.axes or layout.shape != spec.shape:
        return spec
    return replace(spec, axes=tuple(map(Axis.with_default_role, spec.axes, map(Role, layout.order))))


def _is_large(example: Example) -> bool:
    shapes = (node.outputs[0].type.fixed_shape or () for node in example.nodes if not node.is_static)
    work = sum(flops([node]) or 0 for node in example.nodes)
    largest = max(map(math.prod, shapes), default=0)
    return work > _MOST_FLOPS or largest > _MOST_ELEMENTS or len(example.part.nodes) > _MOST_NODES
