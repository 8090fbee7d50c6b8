"""Rewrites that come before the rules, since they change what a rule can see."""

from __future__ import annotations

from collections.abc import Hashable

from ngcore import ops
from ngcore.axes import Length
from ngcore.containers import ListType
from ngcore.dtypes import INT64, is_integer
from ngcore.graph import Graph, Node, Value
from ngcore.ops.control import WHILE
from ngcore.passes.rewriting import rebuild, rewrite
from ngcore.passes.simplification import identity
from ngcore.primitive import CONSTANT
from ngimport.export.lowering.layouts import channels_first
from ngimport.export.lowering.loops import with_stacked_outputs
from ngimport.export.lowering.matching import scalar
from ngimport.export.lowering.operators import OPERATOR
from ngimport.export.lowering.stacks import without_lists

# The right operand with which an operation on integers does nothing.
_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1, "floor_divide": 1}


def prepare(graph: Graph) -> Graph:
    return _simplify(channels_first(_simplify(graph)))


def _simplify(graph: Graph) -> Graph:
    readers = graph.consumers()
    seen: dict[Hashable, Value] = {}
    # The first value that has each free length. Reading it there keeps later ones from being made for their shape.
    carriers: dict[Length, tuple[Value, int]] = {}

    def note(value: Value) -> Value:
        for axis, size in enumerate(value.shape):
            carriers.setdefault(size, (value, axis))
        return value

    def simplified(node: Node, operands: list[Value]) -> Value:
        if node.primitive.name == "length":
            size = operands[0].shape[node.attributes["axis"]]
            source = carriers.get(size, (operands[0], node.attributes["axis"]))
            return ops.cast(ops.length(*source), INT64)
        known = rebuild(node, operands).entries if node.primitive.name in ("take", "slice", "cast") else None
        if known is not None and all(isinstance(size, int) or size in carriers for size in known.flat):
            # Part of a shape, which is simpler to read afresh than to cut out.
            sizes = [size if isinstance(size, int) else ops.length(*carriers[size]) for size in known.flat]
            return ops.cast(ops.int_vector(sizes) if known.ndim else sizes[0], node.outputs[0].dtype)
        if node.primitive is WHILE and any(isinstance(x.type, ListType) for x in operands):
            found = with_stacked_outputs(node, _simplify(node.attributes["body"]), operands, readers)
        else:
            found = _operand_alone(node, operands)
        return without_lists(node, operands, rebuild) if found is None else found

    def rule(node: Node, operands: list[Value]) -> Value:
        # Equal weights stay apart, to keep their names.
        is_weight = node.primitive is CONSTANT and node.outputs[0].name and node.outputs[0].dtype.kind != "i"
        key = node if is_weight or node.primitive is OPERATOR else identity(node, map(id, operands))
        if key not in seen:
            seen[key] = note(simplified(node, operands))
        return seen[key]

    for value in graph.inputs:
        note(value)
    return rewrite(graph, rule)


def _operand_alone(node: Node, operands: list[Value]) -> Value | None:
    """The operand that equals the result. An exported file does not repeat the checks on its inputs."""
    name = node.primitive.name
    if name == "require_equal":
        return operands[operands[1].is_static]
    if name == "label":
        return operands[0]
    if name in _NEUTRAL and is_integer(operands[0].dtype) and not operands[1].rank:
        return operands[0] if scalar(operands[1]) == _NEUTRAL[name] else None
    return None
