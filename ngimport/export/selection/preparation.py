"""Rewrites that come before the rules, since they change what a rule can see."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence

from ngcore import ops
from ngcore.ir.graph import CONSTANT, Graph, Node, Primitive, Value
from ngcore.ir.lengths import Length
from ngcore.ir.matching import scalar
from ngcore.ir.rewriting import rebuild, rewrite
from ngcore.ops.control import SCAN, WHILE
from ngcore.ops.elementwise import CAST, WHERE
from ngcore.ops.gathering import TAKE
from ngcore.ops.products import MATMUL
from ngcore.ops.shapes import LABEL, LENGTH, RESHAPE
from ngcore.ops.slicing import PAD, REQUIRE_EQUAL, SLICE
from ngcore.ops.surrogates import SURROGATES
from ngcore.passes.simplification import identity
from ngcore.support.dtypes import INT64, is_integer
from ngimport.export.idioms import activations, dropout, images, scans
from ngimport.export.idioms.stacked_lists import filled_in_order, without_lists, written_lists
from ngimport.export.selection import loops
from ngimport.export.selection.complex_numbers import in_real_numbers
from ngimport.export.selection.layouts import channels_first
from ngimport.export.selection.operators import OPERATOR

# The right operand with which an operation on integers does nothing.
_NEUTRAL: dict[Primitive, int] = {ops.add: 0, ops.subtract: 0, ops.multiply: 1, ops.divide: 1, ops.floor_divide: 1}

# By the primitive that ends them.
_IDIOMS: dict[Primitive, list[Callable[[Value], Value | None]]] = {
    ops.add: [activations.activation],
    ops.divide: [activations.softmax],
    MATMUL: [images.dense_after_flattening],
    ops.multiply: [activations.softmax, dropout.idle_dropout],
    ops.not_equal: [activations.condition],
    PAD: [images.cropped_convolution],
    RESHAPE: [images.atrous_convolution, images.upsampling],
    ops.subtract: [activations.softmax],
    TAKE: [scans.last_state],
    WHERE: [activations.activation],
}


def prepare(graph: Graph) -> Graph:
    return _simplify(channels_first(_simplify(in_real_numbers(graph))))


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
        if node.primitive in SURROGATES and node.primitive.expand:
            return node.primitive.expand(*operands, **node.attributes)
        if node.primitive is LENGTH:
            size = operands[0].shape[node.attributes["axis"]]
            source = carriers.get(size, (operands[0], node.attributes["axis"]))
            return ops.cast(ops.length(*source), INT64)
        known = rebuild(node, operands).entries if node.primitive in (TAKE, SLICE, CAST) else None
        if (
            known is not None
            and known.ndim <= 1
            and all(isinstance(size, int) or size in carriers for size in known.flat)
        ):
            # Part of a shape, which is simpler to read afresh than to cut out.
            sizes = [size if isinstance(size, int) else ops.length(*carriers[size]) for size in known.flat]
            return ops.cast(ops.int_vector(sizes) if known.ndim else sizes[0], node.outputs[0].dtype)
        found = _loop(node, operands, readers) if node.primitive in (WHILE, SCAN) else _operand_alone(node, operands)
        return _in_usual_form(without_lists(node, operands, rebuild)) if found is None else found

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


def _in_usual_form(value: Value) -> Value:
    for idiom in () if value.is_static else _IDIOMS.get(value.node.primitive, ()):
        if (found := idiom(value)) is not None:
            return found
    return value


def _loop(node: Node, operands: list[Value], readers: Mapping[Value, Sequence[Node | None]]) -> Value | None:
    if node.is_static:
        return None
    body = _simplify(node.attributes["body"])
    if node.primitive is SCAN:
        items = [each and each.attributes.get("index") for each in readers[node.outputs[0]]]
        return None if None in items else scans.pruned(node, body, operands, {i for i in items if isinstance(i, int)})
    writes = written_lists(node, body, readers)
    if (found := scans.from_while(node, body, operands, writes)) is not None:
        return found
    stacked = filled_in_order(writes, body, operands)
    return loops.while_loop(node, body, operands, stacked) if stacked else None


def _operand_alone(node: Node, operands: list[Value]) -> Value | None:
    """The operand that equals the result. The checks that the file keeps have been made nodes of their own."""
    primitive = node.primitive
    if primitive is REQUIRE_EQUAL:
        return operands[operands[1].is_static]
    if primitive is LABEL:
        return operands[0]
    if primitive is WHERE and scalar(operands[0]) == 1 and operands[1].shape == node.outputs[0].shape:
        return operands[1]
    if primitive in _NEUTRAL and is_integer(operands[0].dtype) and not operands[1].rank:
        return operands[0] if scalar(operands[1]) == _NEUTRAL[primitive] else None
    return None
