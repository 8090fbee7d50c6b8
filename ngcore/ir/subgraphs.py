"""The bodies of branches and loops: tracing one from a Python function, inlining it, and running it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

from ngcore.ir.axes import TensorType
from ngcore.ir.graph import Graph, Node, Value, ancestors, next_serial
from ngcore.ir.primitive import placeholder
from ngcore.ir.rewriting import clone, copy, replay, rewrite
from ngcore.support.dtypes import Array
from ngcore.support.limits import nested

Function = Callable[..., Sequence[Value]]
Compiled = Callable[[Sequence[Array]], Sequence[Array]]


class Engine(Protocol):
    """What runs the graph that a subgraph is part of."""

    @property
    def max_iterations(self) -> int: ...

    def building(self) -> AbstractContextManager[None]: ...

    def compile(self, graph: Graph) -> Compiled: ...


_engine: ContextVar[Engine | None] = ContextVar("engine", default=None)


class running_on:
    __slots__ = ("_engine", "_token")

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def __enter__(self) -> None:
        self._token = _engine.set(self._engine)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        _engine.reset(self._token)


def current_engine() -> Engine:
    if engine := _engine.get():
        return engine
    # A static loop may be worked out while a graph is still being built, before any backend is chosen.
    from ngcore.runtime.executable import REFERENCE

    return REFERENCE


class Subgraph(Graph):
    """Its inputs are its parameters, then the values that it captures from the enclosing graph."""

    def __init__(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        super().__init__(inputs, outputs)
        self._compiled: dict[Engine, Compiled] = {}

    def compiled(self) -> Compiled:
        engine = current_engine()
        if engine not in self._compiled:
            with engine.building():
                self._compiled[engine] = self._compiled.get(engine) or engine.compile(self)
        return self._compiled[engine]

    def inlined(self, *operands: Value) -> Sequence[Value]:
        """Build the same nodes on `operands`. Only static ones are reused, so all others belong to the caller."""
        return replay(self, copy, operands)


def changed_bodies(node: Node, change: Callable[[Subgraph], Graph]) -> dict[str, Any]:
    """The attributes of a branch or a loop, with what `change` makes of each subgraph."""

    def changed(given: Any) -> Any:
        if type(given) is tuple:
            return tuple(map(changed, given))
        return Subgraph((new := change(given)).inputs, new.outputs) if isinstance(given, Subgraph) else given

    return {name: changed(given) for name, given in node.attributes.items()}


def with_bodies_changed(node: Node, operands: Sequence[Value], change: Callable[[Graph], Graph]) -> Value:
    """A branch or a loop on `operands` that is not traced again, so `change` must keep the subgraphs' types."""
    return node.primitive.build(*operands, **changed_bodies(node, change))


@dataclass(frozen=True, eq=False)
class Trace:
    parameters: list[Value]
    results: list[Value]
    captured: list[Value]


def trace(function: Function, types: Sequence[TensorType]) -> Trace:
    """Call `function` on placeholders. What it builds is inside the subgraph, and what it only reads is captured.

    Static values are never captured: weights stay constants inside, for the kernels to pack.
    """
    start = next_serial()
    parameters = [placeholder(type) for type in types]
    with nested():
        results = list(function(*parameters))
    inside = ancestors(results, stop=lambda value: value.is_static or value.node.serial < start)
    read = [*results, *(operand for node in inside for operand in node.inputs)]
    return Trace(parameters, results, list(dict.fromkeys(x for x in read if not x.is_static and x.node.serial < start)))


def close(*traces: Trace) -> tuple[list[Subgraph], list[Value]]:
    """Subgraphs that all take the same captured values, and those values."""
    captured = list(dict.fromkeys(value for each in traces for value in each.captured))
    subgraphs = []
    for each in traces:
        own = [*each.parameters, *(placeholder(value.type, value.name) for value in captured)]
        # A capture may carry what is known of its elements, which a placeholder would lose.
        for new, old in zip(own[len(each.parameters) :], captured, strict=True):
            new.entries = old.entries
        # Building its nodes anew would trace every inner subgraph again.
        closed = rewrite(Graph([*each.parameters, *captured], each.results), clone, own)
        subgraphs.append(Subgraph(closed.inputs, closed.outputs))
    return subgraphs, captured
