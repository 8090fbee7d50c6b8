"""State: what one run writes and a later run's outputs read.

Graphs stay pure. A cut takes each state as one more input, and gives its new value as one more output.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import field, replace
from typing import TypeVar

from frontends.common.cut import Cut, stored_array
from frontends.common.driver import needed_nodes, tensors_read
from frontends.common.nodes import INPUT, Port
from frontends.common.source import Effects, Source
from frontends.common.specs import TensorSpec
from ngcore.ir.containers import join, type_of
from ngcore.ir.graph import Value, ancestors
from ngcore.ir.lengths import Expression
from ngcore.ops.checks import unchecked
from ngcore.runtime.executable import Compiler
from ngcore.support.errors import Error
from ngcore.support.records import value_record

_Tensor = TypeVar("_Tensor")


def remembered(
    ends: Iterable[_Tensor],
    before: Mapping[str, _Tensor],
    after: Mapping[str, _Tensor],
    read_by: Callable[[list[_Tensor]], Container[_Tensor]],
) -> list[str]:
    """Those of the written variables that `ends` read, directly or through the new value of another."""
    found: set[str] = set()
    latest = list(ends)
    while latest and len(found) < len(after):
        read = read_by(latest)
        new = [name for name in after if name not in found and name in before and before[name] in read]
        found.update(new)
        latest = [after[name] for name in new]
    return [name for name in after if name in found]


def effects_of(source: Source, outputs: Collection[Port], fed: Collection[Port], kept: Collection[str] = ()) -> Effects:
    """What a run does beside giving `outputs`, as far as the nodes show. `kept` is state for other runs' sake.

    A check, or a write that only other runs need, is left out if it takes an input that is not `fed`.
    """
    checks, _, written = source.effects(outputs, fed)
    checks = _computable(checks, fed)
    others = _computable([written[name] for name in kept if name in written], fed)
    ends = [*outputs, *checks, *others]
    own = remembered(ends, source.variables, written, lambda ports: tensors_read(ports, fed))
    writes = {name: port for name, port in written.items() if name in own or port in others}
    read = tensors_read([*ends, *writes.values()], fed) if writes or kept else set()
    reads = {name: source.variables[name] for name in (*writes, *kept)}
    return Effects(checks, {name: port for name, port in reads.items() if port in read and port not in fed}, writes)


def _computable(ports: Collection[Port], fed: Collection[Port]) -> list[Port]:
    blocked = set()
    for node in needed_nodes(ports, fed):
        if node.op == INPUT or any(port and port not in fed and port.node in blocked for port in node.inputs):
            blocked.add(node)
    return [port for port in ports if port in fed or port.node not in blocked]


@value_record
class StateSearch:
    """Translating shows what is truly state, and how its lengths change. So it is repeated until nothing is learned."""

    effects: Effects
    # Of the state that is read.
    specs: dict[Port, TensorSpec]
    kept: Collection[str] = ()
    free: set[Expression] = field(default_factory=set)

    @staticmethod
    def start(source: Source, effects: Effects, kept: Collection[str] = ()) -> StateSearch:
        return StateSearch(effects, {port: stored_spec(source, port) for port in effects.reads.values()}, kept)

    def refined(self, outputs: Iterable[Value], before: Mapping[str, Value], after: Mapping[str, Value]) -> StateSearch:
        """A write may be in a branch that is never taken, and an operator may take a value without needing it."""
        changed = {name: value for name, value in after.items() if unchecked(value) is not before.get(name)}
        needed = [name for name in changed if name in self.kept or name not in before]
        needed += remembered([*outputs, *(changed[name] for name in needed)], before, changed, _values_read)
        reads = {name: port for name, port in self.effects.reads.items() if name in needed or name in self.kept}
        writes = {name: port for name, port in self.effects.writes.items() if name in needed}
        specs = {port: self._covering(before[name], after.get(name, before[name])) for name, port in reads.items()}
        return replace(self, effects=Effects(self.effects.checks, reads, writes), specs=specs)

    def untyped(self) -> StateSearch:
        return replace(self, specs=dict.fromkeys(self.specs, TensorSpec()))

    def _covering(self, before: Value, after: Value) -> TensorSpec:
        joined = join(before.type, after.type, self.free)
        return TensorSpec.of(joined) if joined else TensorSpec()


def cut_with_state(
    source: Source,
    compiler: Compiler,
    inputs: Mapping[str, Port],
    outputs: Mapping[str, Port],
    specs: Mapping[Port, TensorSpec],
    effects: Effects,
    kept: Collection[str] = (),
) -> Cut:
    search = StateSearch.start(source, effects, kept)
    while True:
        cut = Cut(source, compiler, inputs, outputs, {**specs, **search.specs}, search.effects)
        if cut.is_general and search.specs:
            graph = cut.general().graph
            before = dict(zip(cut.effects.reads, graph.inputs[len(inputs) :], strict=True))
            after = dict(zip(cut.effects.writes, graph.outputs[len(outputs) :], strict=True))
            refined = search.refined(graph.outputs[: len(outputs)], before, after)
        else:
            refined = search.untyped()
        if refined == search:
            return cut
        search = refined


def _values_read(values: list[Value]) -> set[Value]:
    return {node.outputs[0] for node in ancestors(values)}


def stored_spec(source: Source, port: Port) -> TensorSpec:
    """A value that the file lacks is an error only in a run that does not feed it."""
    with suppress(Error):
        return TensorSpec.of(type_of(stored_array(source, port)))
    return TensorSpec()
