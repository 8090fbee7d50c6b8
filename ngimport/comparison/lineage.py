"""What a graph says about where one of its values comes from."""

from __future__ import annotations

from collections.abc import Sequence

from frontends.common.nodes import SourceNode
from ngcore import ops
from ngcore.ir.graph import CONSTANT, PLACEHOLDER, Node, Value, ancestors
from ngcore.ops import checks, creation, elementwise, gathering, lists, shapes, slicing, tuples
from ngcore.ops.detection.suppression import SUPPRESS
from ngcore.ops.quantization.dynamic_range import CODES_BY_RANGE
from ngcore.ops.quantization.fake import FAKE_QUANTIZE
from ngcore.ops.quantization.linear import DEQUANTIZE, QUANTIZE
from ngcore.ops.reductions import ARGSORT
from ngcore.support.dtypes import Array, is_float
from ngimport.comparison.diagnosis import Context
from ngimport.comparison.tolerances import default_tolerance, loosest

# These hand on the elements of their first operand.
_MOVES = {
    elementwise.CAST,
    shapes.BROADCAST,
    shapes.CONCATENATE,
    shapes.EXPAND_DIMS,
    shapes.LABEL,
    shapes.RESHAPE,
    shapes.SQUEEZE,
    shapes.TRANSPOSE,
    shapes.WITH_LENGTH,
    slicing.SLICE,
}
# These only choose among their operands, or are exact for another reason.
_EXACT = {
    *_MOVES,
    *(gathering.TAKE, gathering.PICK, elementwise.WHERE, slicing.PAD, checks.AFTER),
    *(lists.READ, lists.GATHER, lists.CONCATENATE, tuples.ITEM, tuples.PRESENT_ITEM),
    *(ops.max, ops.min, ops.maximum, ops.minimum, ops.negative, ops.absolute, ops.floor, ops.ceil, ops.rint),
    creation.ARANGE,
    PLACEHOLDER,
}
_RANKED_OPERAND = {ARGSORT: 0, SUPPRESS: 1}


def rounds(node: Node) -> bool:
    """Whether it does arithmetic on floats."""
    return is_float(node.outputs[0].dtype) and node.primitive not in _EXACT


def selects(node: Node) -> bool:
    """Whether its result holds nothing but elements of its operands, and padding."""
    return node.primitive in _MOVES or node.primitive in (gathering.TAKE, slicing.PAD, checks.AFTER)


def only_moves(value: Value, nodes: Sequence[SourceNode]) -> bool:
    """Whether these source nodes made `value` from a constant or from what they read, at most by decoding it."""
    while value.node.origin in nodes and (value.node.primitive in _MOVES or value.node.primitive is DEQUANTIZE):
        value = value.node.inputs[0]
    return value.node.origin not in nodes or value.node.primitive is CONSTANT


def ranked_by(value: Value) -> Value | None:
    """The nearest floats behind a tensor of integers: for indices, the scores that chose them."""
    while not is_float(value.dtype):
        if not value.node.inputs:
            return None
        value = value.node.inputs[0]
    return value


def rankings_behind(value: Value) -> list[tuple[str, Value]]:
    """The sorts and suppressions that it depends on: each one's source node, and the scores that it ranks."""
    ranking = (node for node in ancestors([value]) if node.primitive in _RANKED_OPERAND and not node.is_static)
    return [
        (node.origin.name, node.inputs[_RANKED_OPERAND[node.primitive]])
        for node in ranking
        if isinstance(node.origin, SourceNode)
    ]


def context_of(value: Value, operands: Sequence[Array] = ()) -> Context:
    nodes = _with_inner_nodes(ancestors([value]))
    drawn = (node.origin for node in nodes if _is_random(node))
    rounded = (node for node in nodes if not node.is_static and (rounds(node) or _narrows(node)))
    return Context(
        roles=tuple(axis.role for axis in value.axes),
        operands=operands,
        random=next((origin.name for origin in drawn if isinstance(origin, SourceNode)), None),
        precision=loosest(default_tolerance(node.outputs[0].dtype) for node in rounded),
    )


def quantizes_as_it_runs(values: Sequence[Value]) -> bool:
    """Whether floats that were computed are rounded to steps, or any are by a scale that was computed."""
    nodes = _with_inner_nodes(ancestors(values))
    operands = [node.inputs[0] for node in nodes if node.primitive in (QUANTIZE, FAKE_QUANTIZE)]
    is_inexact = any(rounds(node) and not node.is_static for node in ancestors(operands))
    return is_inexact or any(node.primitive is CODES_BY_RANGE for node in nodes)


def _narrows(node: Node) -> bool:
    if node.primitive is not elementwise.CAST:
        return False
    old, new = node.inputs[0].dtype, node.outputs[0].dtype
    return is_float(old) and is_float(new) and new.itemsize < old.itemsize


def _with_inner_nodes(nodes: list[Node]) -> list[Node]:
    for node in nodes:
        nodes += (inner for graph in node.subgraphs for inner in graph.nodes)
    return nodes


def _is_random(node: Node) -> bool:
    return not node.primitive.pure and node.primitive not in (PLACEHOLDER, shapes.SYMBOL_LENGTH)
