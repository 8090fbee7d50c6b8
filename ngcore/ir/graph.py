"""Values, nodes and graphs. Nothing here recurses: real files hold very long chains."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from ngcore.ir.axes import TensorType
from ngcore.ir.operators import Operators
from ngcore.ir.printing import format_graph
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error
from ngcore.support.traversal import post_order

if TYPE_CHECKING:
    from ngcore.ir.primitive import Primitive

# Ambient, since every function that builds a node, users' own included, would otherwise have to pass it on.
_origin: ContextVar[object] = ContextVar("origin", default=None)

# Nodes are numbered as they are built, which tells those made inside a subgraph from those made before it.
next_serial = itertools.count().__next__


class originating:
    """Mark the nodes built inside, and any error, as coming from `origin`: a source node, as a rule."""

    __slots__ = ("_origin", "_token")

    def __init__(self, origin: object) -> None:
        self._origin = origin

    def __enter__(self) -> None:
        self._token = _origin.set(self._origin)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        _origin.reset(self._token)
        if isinstance(error, Error):
            error.within(self._origin)


class Value(Operators):
    """One result of a node. Its operators and indexing follow NumPy, by position."""

    __slots__ = ("array", "axes", "dtype", "entries", "is_static", "name", "node", "rank", "shape", "type")

    # What Python's operators and indexing build. This layer knows no operation, so `ngcore.ops` fills it in.
    operations: ClassVar[dict[str, Callable[..., Value]]] = {}

    def __init__(self, node: Node, type: TensorType) -> None:
        self.node, self.type = node, type
        # Copies, since passes read these more than anything else.
        self.dtype, self.axes, self.shape, self.rank = type.dtype, type.axes, type.shape, len(type.axes)
        # Whether the contents follow from constants alone.
        self.is_static: bool = node.is_static
        self.name = ""
        # The contents of a constant, or of a small static value that has been worked out.
        self.array: Array | None = None
        # For a shape that is known in part: an object array of integers and symbols.
        self.entries: Array | None = None

    @property
    def value(self) -> Value:
        """Itself, so that code can take a value from either builder."""
        return self

    def named(self, name: str) -> Self:
        self.name = name
        return self

    def _apply(self, operation: str, *operands: Any) -> Any:
        return self.operations[operation](*operands)

    def __getitem__(self, key: Any) -> Value:
        return self.operations["subscript"](self, key)

    def __repr__(self) -> str:
        return f"<{self.name or self.node.primitive.name}: {self.type}>"


class Node:
    """A primitive applied to values. It has one result; several travel as a tuple."""

    __slots__ = (
        "attributes",
        "inputs",
        "is_pure",
        "is_static",
        "origin",
        "outputs",
        "primitive",
        "serial",
        "subgraphs",
    )

    def __init__(
        self, primitive: Primitive, inputs: Sequence[Value], attributes: Mapping[str, Any], types: Iterable[TensorType]
    ) -> None:
        self.primitive = primitive
        self.inputs = tuple(inputs)
        self.attributes = attributes
        self.origin = _origin.get()
        self.serial = next_serial()
        self.subgraphs = _graphs_among(attributes.values()) if attributes else ()
        inner = [node for graph in self.subgraphs for node in graph.nodes] if self.subgraphs else ()
        self.is_pure: bool = primitive.pure and all(node.is_pure for node in inner)
        self.is_static: bool = self.is_pure and all(value.is_static for value in inputs)
        self.outputs: tuple[Value, ...] = tuple([Value(self, type) for type in types])

    def __repr__(self) -> str:
        return f"<node {self.primitive.name}>"


def _graphs_among(attributes: Iterable[Any]) -> tuple[Graph, ...]:
    given = [each for value in attributes for each in (value if type(value) is tuple else [value])]
    return tuple([each for each in given if isinstance(each, Graph)])


def ancestors(values: Iterable[Value], stop: Callable[[Value], bool] = lambda value: False) -> list[Node]:
    """The nodes that compute `values`, each after its inputs, not looking behind values that `stop` accepts."""

    def makers(read: Iterable[Value]) -> list[Node]:
        return [value.node for value in read if not stop(value)]

    return post_order(makers(values), lambda node: makers(node.inputs))


def stored_arrays(graph: Graph) -> Iterator[Array]:
    """The constants' contents, also inside branches and loops."""
    graphs = [graph]
    for each in graphs:
        for node in each.nodes:
            graphs += node.subgraphs
            if not node.inputs and (array := node.outputs[0].array) is not None:
                yield array


class _Built(Protocol):
    @property
    def value(self) -> Value: ...


class Graph:
    """A pure function from placeholders to values."""

    def __init__(self, inputs: Sequence[_Built], outputs: Sequence[_Built]) -> None:
        self.inputs = tuple(each.value for each in inputs)
        self.outputs = tuple(each.value for each in outputs)
        given = set(self.inputs)
        if len(given) != len(self.inputs):
            raise Error("a graph's inputs must be distinct")
        self.nodes = ancestors(self.outputs, stop=given.__contains__)
        for node in self.nodes:
            if node.primitive.name == "placeholder":
                raise Error(f"the outputs need {node.outputs[0]}, which is not among the graph's inputs")

    def consumers(self) -> dict[Value, list[Node | None]]:
        """For each value, a node for each time that it is read; None stands for an output of the graph."""
        readers: dict[Value, list[Node | None]] = {}
        for node in self.nodes:
            for value in node.inputs:
                readers.setdefault(value, []).append(node)
        for value in self.outputs:
            readers.setdefault(value, []).append(None)
        return readers

    def __str__(self) -> str:
        return format_graph(self)

    def __repr__(self) -> str:
        return f"<graph of {len(self.nodes)} nodes: {list(self.inputs)} -> {list(self.outputs)}>"
