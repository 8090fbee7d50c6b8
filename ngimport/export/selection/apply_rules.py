"""Applying rules from the outputs backwards, until only operators and constants are left.

A rule builds on its node's own operands, so it can see how they were made and take over that work. What no
operator reads is never visited, which leaves no dead nodes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ngcore import ops
from ngcore.ir.axes import TensorType
from ngcore.ir.containers import BOX, ListType, OptionalType
from ngcore.ir.graph import CONSTANT, Graph, Node, Value, ancestors, constant, originating, static_value
from ngcore.ops import lists
from ngcore.ops.elementwise import CAST
from ngcore.ops.quantization.linear import DEQUANTIZE
from ngcore.ops.shapes import BROADCAST, TRANSPOSE
from ngcore.ops.tuples import ITEM, PACK
from ngcore.support.dtypes import Array, is_float
from ngcore.support.errors import Error, Unsupported
from ngcore.support.traversal import post_order
from ngimport.export.selection import schemas
from ngimport.export.selection.failures import failure
from ngimport.export.selection.operators import OPERATOR
from ngimport.export.selection.preparation import prepare
from ngimport.export.selection.sites import Rules, Site

# A static broadcast to more elements than this is left for the runtime to make.
_LARGEST_FILL = 4096
_REARRANGING = (TRANSPOSE, CAST, ops.add)


@dataclass
class Problems:
    """What cannot be expressed: the first reason for each source node."""

    reasons: dict[str, str] = field(default_factory=dict)

    def add(self, place: object, error: Unsupported) -> None:
        self.reasons.setdefault(str(place), error.message)

    def check_interface(self, place: str, type: TensorType, opset: int) -> None:
        try:
            text = schemas.type_string(type)
            if not isinstance(type, ListType):
                schemas.require("Identity", (text,), (text,), opset)
        except Unsupported as error:
            self.add(place, error)


def select_operators(graph: Graph, rules: Rules, opset: int, problems: Problems) -> Graph:
    """A graph of operators, their items and constants. It is whole only if nothing was added to `problems`."""
    has_gaps = _leaves_gaps(graph)
    if has_gaps and any(map(_is_list, (x.type for x in (*graph.inputs, *graph.outputs)))):
        problems.add(
            "its lists",
            Unsupported("a model with unwritten elements in a list cannot have a list as an input or an output"),
        )
    return _Selector(graph, _Settings(rules, opset, problems, has_gaps), is_body=False).result()


def _is_list(type: TensorType) -> bool:
    return isinstance(type.item if isinstance(type, OptionalType) else type, ListType)


@dataclass(frozen=True)
class _Settings:
    rules: Rules
    opset: int
    problems: Problems
    has_gaps: bool


def _leaves_gaps(graph: Graph) -> bool:
    def makes_gap(node: Node) -> bool:
        if node.primitive is lists.NEW:
            return not node.inputs[0].is_static or bool(static_value(node.inputs[0]))
        return node.primitive in (lists.RESIZE, lists.CLEAR) or bool(node.attributes.get("grow"))

    return any(makes_gap(node) or any(map(_leaves_gaps, node.subgraphs)) for node in graph.nodes)


class _Selector:
    def __init__(self, graph: Graph, settings: _Settings, is_body: bool) -> None:
        self._graph, self._settings, self._is_body = prepare(graph), settings, is_body
        self._readers = self._graph.consumers()
        self._replacements: dict[Value, Value | None] = dict.fromkeys(self._graph.inputs)

    def result(self) -> Graph:
        final = {x: x for x in self._graph.inputs}
        for value in post_order(self._graph.outputs, self._sources):
            if (replacement := self._replacement(value)) is not None:
                final[value] = final[replacement]
                if not value.is_static:
                    final[value].name = final[value].name or value.name
            elif value not in final:
                final[value] = self._finished(value.node, [final[x] for x in self._sources(value)])
        return Graph(self._graph.inputs, [final[x] for x in self._graph.outputs])

    def _sources(self, value: Value) -> Sequence[Value]:
        replacement = self._replacement(value)
        return value.node.inputs if replacement is None else [replacement]

    def _finished(self, node: Node, operands: Sequence[Value]) -> Value:
        (old,), attributes = node.outputs, node.attributes
        if node.primitive is CONSTANT:
            return old
        if node.primitive is OPERATOR and (operator := attributes["operator"]).bodies:
            bodies = {
                key: _Selector(body, self._settings, is_body=True).result() for key, body in operator.bodies.items()
            }
            bodies, operands = _without_idle_captures(bodies, operands, sum(operator.given))
            attributes = {**attributes, "operator": replace(operator, bodies=bodies)}
        with originating(node.origin):
            return Node(node.primitive, operands, attributes, old.type).outputs[0].named(old.name)

    def _replacement(self, value: Value) -> Value | None:
        """What stands for `value`, or None if it is final or cannot be expressed."""
        if value not in self._replacements:
            node = value.node
            try:
                with originating(node.origin):
                    self._replacements[value] = self._replace(node)
            except Unsupported as error:
                self._settings.problems.add(node.origin or repr(value.name or node.primitive.name), error)
                self._replacements[value] = None
        return self._replacements[value]

    def _replace(self, node: Node) -> Value | None:
        (value,) = node.outputs
        if node.primitive is OPERATOR:
            schemas.check(node, self._settings.opset)
            return None
        if value.is_static and value.dtype != BOX and not (_is_large_fill(value) or _is_stored_as_codes(value)):
            return None if node.primitive is CONSTANT else self._folded(value)
        if node.primitive is ITEM:
            return self._item(node.inputs[0], node.attributes["index"])
        site = Site(node, self._settings.opset, self._readers, self._settings.has_gaps, self._is_body)
        for rule in self._settings.rules.by_primitive.get(node.primitive, ()):
            if (found := rule(site, *node.inputs, **node.attributes)) is not None:
                return found
        if node.primitive.expand:
            return node.primitive.expand(*node.inputs, **node.attributes)
        raise Unsupported(f"ONNX has no operator for {node.primitive.name}")

    def _folded(self, value: Value) -> Value:
        try:
            return constant(static_value(value), name=_source_name(value))
        except Error:
            if not self._is_body:
                raise
            # A fault in a body is no fault of the model until that body runs.
            return failure(value.type)

    def _item(self, packed: Value, index: int) -> Value | None:
        while packed.node.primitive is not PACK:
            if (replacement := self._replacement(packed)) is None:
                return None
            packed = replacement
        return packed.node.inputs[index]


def _without_idle_captures(
    bodies: dict[str, Graph], operands: Sequence[Value], given: int
) -> tuple[dict[str, Graph], list[Value]]:
    """A body may have captured a value only for a check or a length that the rules did away with."""
    count, readers = len(operands) - given, [(body, body.consumers()) for body in bodies.values()]
    kept = [place for place in range(-count, 0) if any(body.inputs[place] in read for body, read in readers)]
    return {
        key: Graph([*body.inputs[: len(body.inputs) - count], *(body.inputs[place] for place in kept)], body.outputs)
        for key, body in bodies.items()
    }, [*operands[:given], *(operands[place] for place in kept)]


def _is_large_fill(value: Value) -> bool:
    if value.node.primitive is not BROADCAST or value.type.fixed_shape is None:
        return False
    count = ops.product(value.type.fixed_shape)
    return isinstance(count, int) and count > _LARGEST_FILL


def _is_stored_as_codes(value: Value) -> bool:
    """Whether it is quantised weights, at most rearranged or shifted, which folding would store as floats."""
    while is_float(value.dtype) and (value.node.primitive.reshapes or value.node.primitive in _REARRANGING):
        value = value.node.inputs[0]
    return value.node.primitive is DEQUANTIZE and value.rank > 0


def _source_name(value: Value) -> str:
    """The name of the largest stored tensor that `value` comes from, unless it only serves as a setting."""
    stored: dict[str, Array] = {
        node.outputs[0].name: node.attributes["array"]
        for node in ancestors([value])
        if node.primitive is CONSTANT and node.outputs[0].name and node.outputs[0].dtype != BOX
    }
    weights = [name for name, array in stored.items() if array.dtype.kind != "i" or array.dtype == value.dtype]
    return max(weights, key=lambda name: stored[name].size, default=value.name)
