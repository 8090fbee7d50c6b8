"""Values, nodes, graphs and primitives. Nothing here recurses along a graph: real files hold very long chains.

They are one module because each is defined by the others: a primitive builds nodes, and building may evaluate them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from itertools import count
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ngcore.ir.axes import Axis, TensorType, array_type
from ngcore.ir.containers import BOX, type_of
from ngcore.ir.operators import Operators
from ngcore.ir.printing import format_graph
from ngcore.support import limits
from ngcore.support.dtypes import STRING, Array, as_dtype
from ngcore.support.errors import Error, ShapeError, located
from ngcore.support.records import record
from ngcore.support.strings import encoded
from ngcore.support.traversal import post_order

# Ambient, since every function that builds a node, users' own included, would otherwise have to pass it on.
_origin: ContextVar[object] = ContextVar("origin", default=None)

# Nodes are numbered as they are built, which tells those made inside a subgraph from those made before it.
next_serial = count().__next__


# Static results up to this many elements are kept; larger ones would be second copies of the weights.
_KEPT_SIZE = 4096
# Of a long run of those, one in so many is kept too, or each reader along it would start from the beginning.
_KEPT_EVERY = 32


# The cost's derivative by one value. None is zero, and a tuple's derivative is a Python tuple of its items'.
Cotangent: TypeAlias = "Value | tuple[Cotangent, ...] | None"
# From the derivative by the result, the result, the operands and the attributes, to the derivatives by the operands.
# Those at the end that have none, such as shapes and indices, may be left out.
DerivativeRule: TypeAlias = Callable[..., Sequence[Cotangent]]

# Every primitive of the modules that have been imported, by name.
PRIMITIVES: dict[str, Primitive] = {}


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


# For a loop over many nodes, inside `originating`, which puts the earlier origin back.
set_origin = _origin.set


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
        self, primitive: Primitive, inputs: Sequence[Value], attributes: Mapping[str, Any], type: TensorType
    ) -> None:
        self.primitive = primitive
        self.inputs = tuple(inputs)
        self.attributes = attributes
        self.origin = _origin.get()
        self.serial = next_serial()
        # Plain loops, since building nodes is most of the time before a model's first result.
        self.subgraphs: tuple[Graph, ...] = ()
        for given in attributes.values():
            if isinstance(given, Graph):
                self.subgraphs += (given,)
            elif isinstance(given, tuple) and given and isinstance(given[0], Graph):
                self.subgraphs += given
        self.is_pure = primitive.pure
        for graph in self.subgraphs:
            self.is_pure = self.is_pure and all(node.is_pure for node in graph.nodes)
        self.is_static = self.is_pure
        for value in inputs:
            if not value.is_static:
                self.is_static = False
                break
        self.outputs: tuple[Value, ...] = (Value(self, type),)

    def __repr__(self) -> str:
        return f"<node {self.primitive.name}>"


_operands_of = attrgetter("node.inputs")


def ancestors(values: Iterable[Value], stop: Callable[[Value], bool] | None = None) -> list[Node]:
    """The nodes that compute `values`, each after its inputs, not looking behind values that `stop` accepts."""
    return [value.node for value in post_order(values, _operands_of, stop)]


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
            if node.primitive is PLACEHOLDER:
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


@record
class Primitive:
    """An operation with one result. Its rules take the operands by position and the attributes by keyword."""

    # For people. Code compares primitives themselves, or asks for a property.
    name: str
    # From values to the result's type. It runs again on integer lengths before any array is touched.
    infer: Callable[..., TensorType]
    # From arrays to the result, in vectorised NumPy. That of a branch or a loop is also given its `Bodies`.
    evaluate: Callable[..., Any]
    # From values to what is known of a shape-like result's elements, if anything.
    track: Callable[..., Array | None] | None = None
    # For a composite: from values to the same result, built from other operations.
    expand: Callable[..., Value] | None = None
    # Builds in the node's place, for a primitive that can often do without one. It may call `build`.
    simplify: Callable[..., Value] | None = None
    # False where the operands do not settle the result. Such nodes are never folded or merged.
    pure: bool = True
    # The rule, or why there is none. A composite that has neither is differentiated by its expansion,
    # and a primitive that gives only integers or booleans needs neither.
    derivative: DerivativeRule | str | None = None
    # Whether operands stretch as in NumPy. The rule then leaves summing over the stretched axes to its caller.
    broadcasts: bool = False
    # For a primitive that is differentiated by an expansion which would be too slow to run in its place.
    restate: Callable[..., Value] | None = None
    # Whether it treats every position alike, so that passes may move it across a change of layout.
    elementwise: bool = False
    # Whether its two operands may change places.
    commutative: bool = False
    # Whether it keeps its first operand's elements in their row-major order, so that a contiguous one needs no copy.
    reshapes: bool = False
    # Whether it turns numbers into integer codes or reads codes as numbers. A derivative through codes is an error.
    quantizes: bool = False

    def __post_init__(self) -> None:
        if PRIMITIVES.setdefault(self.name, self) is not self:
            raise ValueError(f"there is already a primitive named {self.name!r}")

    def __repr__(self) -> str:
        return self.name

    def __call__(self, *inputs: Value, **attributes: Any) -> Value:
        return (self.simplify or self.build)(*inputs, **attributes)

    def build(self, *inputs: Value, **attributes: Any) -> Value:
        type = self.infer(*inputs, **attributes)
        if type.axes and type.dtype is BOX:
            raise ShapeError(f"{self.name} takes tensors, not {[x.type for x in inputs if x.dtype == BOX]}")
        if type.least_bytes > limits.current().tensor:
            _require_room(type, inputs)
        entries = self.track(*inputs, **attributes) if self.track else None
        if entries is not None and all(isinstance(entry, int) for entry in entries.flat):
            return constant(entries.astype(type.dtype))
        (result,) = Node(self, inputs, attributes, type).outputs
        result.entries = entries
        if result.is_static and type.fixed_shape is None and all(map(_is_small, inputs)):
            # A length that depends on the data is known if the data is, as where a file works out a list of axes.
            with suppress(Error):  # it is raised if the node is run
                array = static_value(result)
                return constant(array, axes=tuple(map(Axis.resized, type.axes, array.shape)))
        return result


def _is_small(value: Value) -> bool:
    shape = value.type.fixed_shape
    return value.dtype != BOX and shape is not None and math.prod(shape) <= _KEPT_SIZE


def _require_room(result: TensorType, operands: Sequence[Value]) -> None:
    """Stored and fed tensors exist already, so a result that is no larger than one of its operands always passes."""
    size = result.least_bytes
    if size > limits.current().tensor and operands and all(size > x.type.least_bytes for x in operands):
        raise limits.LimitExceeded("tensor", f"a result of type {result!s:.200} needs", size)


def passed_on(grad: Cotangent, result: Value, *operands: Value, **attributes: Any) -> list[Cotangent]:
    """The derivative rule of a primitive whose result is its first operand."""
    return [grad]


def _unfed(*, type: TensorType) -> Array:
    raise Error(f"a placeholder of type {type} was not given a value")


PLACEHOLDER = Primitive("placeholder", lambda *, type: type, _unfed, pure=False)
CONSTANT = Primitive(
    "constant",
    lambda *, array, axes: type_of(array) if array.dtype == BOX else TensorType(array.dtype, axes),
    lambda *, array, axes: array,
)


def placeholder(type: TensorType, name: str = "") -> Value:
    return PLACEHOLDER(type=type).named(name)


def constant(value: Any, dtype: DTypeLike | None = None, axes: Sequence[Axis] | None = None, name: str = "") -> Value:
    """A constant that shares `value`'s memory where it can, so that mapped weights stay mapped."""
    array = np.asarray(value, None if dtype is None else as_dtype(dtype))
    kind = array.dtype.kind
    if kind in "SU" or kind == STRING.kind:
        array = encoded(value)
    elif not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if not array.size:
        limits.require_tensor(array.shape, array.itemsize, "an empty tensor")
    type = array_type(array.dtype, array.shape) if axes is None else TensorType(array.dtype, tuple(axes))
    if type.shape != array.shape:
        raise ShapeError(f"an array of shape {list(array.shape)} does not fit the axes {list(type.axes)}")
    attributes = {"array": array, "axes": type.axes}
    (result,) = Node(CONSTANT, (), attributes, CONSTANT.infer(**attributes) if kind == BOX.kind else type).outputs
    result.name, result.array = name, array
    return result


def depends_on_data(node: Node) -> bool:
    """Whether some length is still unknown, so that only the arrays can show whether the operands fit."""
    return not all(value.type.is_settled for value in (*node.inputs, *node.outputs))


Compiled: TypeAlias = Callable[[Sequence[Array]], Sequence[Array]]


class Stretch(NamedTuple):
    """One or more trips of a loop that were taken at once."""

    trips: int
    carried: Sequence[Array]
    # A scan's outputs for those trips, in the order of its sequences.
    stacks: Sequence[Array]
    # Whether a while's test is known to fail now.
    is_last: bool


class Bodies(NamedTuple):
    """What runs the subgraphs of one branch or loop. Whoever evaluates the node provides it."""

    compiled: Mapping[Graph, Compiled]
    max_iterations: int
    # From a loop's operands as they now stand, and the most trips that it may take. None if it takes none.
    run_ahead: Callable[[Sequence[Array], int], Stretch | None] | None = None


def evaluate(node: Node, arrays: Sequence[Array], check: bool, bodies: Bodies | None = None) -> Array:
    """Run one node in NumPy, after its type rule if asked to `check`.

    Callers silence NumPy's warnings: infinities and NaN are results like any other.
    """
    limits.check_time()
    try:
        if check:
            operands = list(map(constant, arrays))
            _require_room(node.primitive.infer(*operands, **node.attributes), operands)
        keywords = {**node.attributes, "bodies": bodies} if bodies else node.attributes
        return np.asarray(node.primitive.evaluate(*arrays, **keywords), node.outputs[0].type.dtype)
    except Error as error:
        error.within(node.origin)
        raise
    except (IndexError, ValueError, TypeError, OverflowError, MemoryError) as error:
        with located(node.origin):
            raise Error(f"{node.primitive.name} failed on {list(map(type_of, arrays))}: {error}") from error


def _interpreted(node: Node) -> Bodies:
    """For a branch or a loop on constants, which is worked out node by node in NumPy like any other static value."""

    def run(body: Graph, arrays: Sequence[Array]) -> list[Array]:
        known = dict(zip(body.inputs, arrays, strict=True))
        for inner in body.nodes:
            (y,), bodies = inner.outputs, _interpreted(inner) if inner.subgraphs else None
            operands = [known[x] for x in inner.inputs]
            known[y] = evaluate(inner, operands, depends_on_data(inner), bodies) if y.array is None else y.array
        return [known[y] for y in body.outputs]

    for body in node.subgraphs:
        require_memory(body.nodes, kept=[inner.outputs[0] for inner in body.nodes])
    return Bodies({body: partial(run, body) for body in node.subgraphs}, limits.folded_iterations())


def static_value(value: Value) -> Array:
    """Work out a value that `is_static`."""
    if value.array is not None:
        return value.array
    # Another thread may have worked it out since that check.
    nodes = ancestors([value], stop=lambda ancestor: ancestor.array is not None) or [value.node]
    require_memory(nodes, [value])
    last_reader = {operand: node for node in nodes for operand in node.inputs}
    large: dict[Value, Array] = {}
    large_results = count(1)
    with np.errstate(all="ignore"):
        for node in nodes:
            operands = [large[x] if x.array is None else x.array for x in node.inputs]
            array = evaluate(node, operands, depends_on_data(node), _interpreted(node) if node.subgraphs else None)
            for operand in node.inputs:
                if last_reader[operand] is node:
                    large.pop(operand, None)
            if array.size <= _KEPT_SIZE or next(large_results) % _KEPT_EVERY == 0:
                node.outputs[0].array = array
            else:
                large[node.outputs[0]] = array
    return array


def require_memory(nodes: Sequence[Node], kept: Iterable[Value], besides: int = 0) -> None:
    """For running the nodes in this order, with each result freed after its last reader unless it is `kept`."""
    sizes = {node.outputs[0]: node.outputs[0].type.least_bytes for node in nodes}
    if besides + sum(sizes.values()) <= limits.current().memory:
        return
    freed_after: dict[Value, Node | None] = {x: node for node in nodes for x in node.inputs} | dict.fromkeys(kept)
    held = peak = besides
    for node in nodes:
        held += sizes[node.outputs[0]]
        peak = max(peak, held)
        held -= sum(sizes.get(x, 0) for x in set(node.inputs) if freed_after[x] is node)
    limits.require_bytes(peak)
