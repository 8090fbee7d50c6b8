"""Finding attention, so that a kernel can compute it without ever holding all its scores."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from ngcore import ops
from ngcore.ir.composites import composite
from ngcore.ir.graph import Graph, Node, Value
from ngcore.ir.matching import scalar
from ngcore.ir.rewriting import rebuild, rewrite
from ngcore.ops.activations import SOFTMAX
from ngcore.ops.elementwise import WHERE
from ngcore.ops.products import MATMUL
from ngcore.ops.shapes import BROADCAST, RESHAPE, TRANSPOSE
from ngcore.passes.weight_folding import element_readers
from ngcore.support.dtypes import BOOL, FLOAT32

# With an axis for groups of heads, that is as many as the kernel walks.
_HIGHEST_RANK = 5
_Readers = Mapping[Value, list[Node | None]]


def _attention(
    queries: Value,
    keys: Value,
    values: Value,
    *mask: Value,
    scale: float,
    fill: float,
    fills_true: bool,
    clears_nan: bool,
) -> Value:
    """The keys are columns. A mask of truths chooses between a score and the `fill`, and any other is added."""
    scores = MATMUL(queries, keys) * scale
    for each in mask:
        choices = (fill, scores) if fills_true else (scores, fill)
        scores = ops.where(each, *choices) if each.dtype == BOOL else scores + each
    weights = ops.softmax(scores)
    return MATMUL(ops.where(ops.is_nan(weights), 0, weights) if clears_nan else weights, values)


ATTENTION = composite(_attention, by_types=True)


def fuse_attention(graph: Graph) -> Graph:
    if not any(node.primitive is SOFTMAX for node in graph.nodes):
        return graph
    readers = element_readers(graph)
    found = {node: each for node in graph.nodes if node.primitive is MATMUL and (each := _ending_in(node, readers))}
    new = {value: value for value in graph.inputs}

    def rule(node: Node, operands: list[Value]) -> Value:
        if node in found:
            read, attributes = found[node]
            result = ATTENTION(*(new[x] for x in read), **attributes)
        else:
            result = rebuild(node, operands)
        new[node.outputs[0]] = result
        return result

    return rewrite(graph, rule) if found else graph


def _ending_in(product: Node, readers: _Readers) -> tuple[list[Value], dict[str, Any]] | None:
    """The operands and attributes of the attention whose last node this is."""
    (weights, values), (y,) = product.inputs, product.outputs
    if product.is_static or y.dtype != FLOAT32 or y.rank > _HIGHEST_RANK or len(readers[weights]) > 1:
        return None
    weights, clears_nan = _with_nan(weights)
    softmax = weights.node
    if softmax.primitive is not SOFTMAX or softmax.attributes["axes"] != (weights.rank - 1,):
        return None
    if len(readers[weights]) > 1 + clears_nan or len(readers[softmax.inputs[0]]) > 1:
        return None
    for scores, mask, masking in _unmaskings(softmax.inputs[0]):
        bare, scale = _unscaled(scores, readers)
        if bare.node.primitive is MATMUL and len(readers[bare]) == len(readers[scores]) == 1:
            (queries, query_scale), (keys, key_scale) = (_unscaled(x, readers) for x in bare.node.inputs)
            scale *= query_scale * key_scale
            # With weights for its keys it is a dense layer, which has a better kernel.
            if not keys.is_static and 2**-64 < abs(scale) < 2**64:
                return [queries, keys, values, *mask], {"scale": scale, **masking, "clears_nan": clears_nan}
    return None


def _with_nan(weights: Value) -> tuple[Value, bool]:
    """PyTorch sets the weights of a query that sees no key to 0."""
    if weights.node.primitive is WHERE:
        test, zero, before = weights.node.inputs
        if test.node.primitive is ops.is_nan and test.node.inputs[0] is before and scalar(zero) == 0:
            return (before, True) if zero.rank <= before.rank else (weights, False)
    return weights, False


def _unmaskings(scores: Value) -> list[tuple[Value, list[Value], dict[str, Any]]]:
    """The ways to see it as scores and a mask."""
    node, plain = scores.node, {"fill": 0.0, "fills_true": False}
    if node.primitive is ops.add:
        return [(own, [mask], plain) for own, mask in (node.inputs, node.inputs[::-1])]
    if node.primitive is not WHERE:
        return [(scores, [], plain)]
    mask, yes, no = node.inputs
    return [
        (own, [mask], {"fill": fill, "fills_true": own is no})
        for own, other in ((yes, no), (no, yes))
        if (fill := scalar(other)) is not None and other.rank <= own.rank and not math.isnan(fill)
    ]


def _unscaled(x: Value, readers: _Readers) -> tuple[Value, float]:
    """What `x` is a multiple of, and the factor."""
    scale = 1.0
    while x.node.primitive in (ops.multiply, ops.divide) and not x.is_static:
        first, second = x.node.inputs
        inner, factor = (second, first) if x.node.primitive is ops.multiply and first.is_static else (first, second)
        if not (number := scalar(factor)) or factor.rank > inner.rank or len(readers[inner]) > 1:
            break
        x, scale = inner, scale * number if x.node.primitive is ops.multiply else scale / number
    return x, scale


def share_key_heads(graph: Graph) -> Graph:
    """Where several heads have the same keys and values, let those broadcast in place of being repeated."""

    def rule(node: Node, operands: list[Value]) -> Value:
        if node not in repeating:
            return rebuild(node, operands)
        queries, keys, values, *mask = operands
        keys, values = ops.swapaxes(_before_repeating(keys.node.inputs[0]), -1, -2), _before_repeating(values)
        groups = ops.length(keys, 1)
        queries, *mask = (_in_groups(x, groups) for x in (queries, *mask))
        return ops.merge_axes(ATTENTION(queries, keys, values, *mask, **node.attributes), 1, 3)

    repeating = {node for node in graph.nodes if node.primitive is ATTENTION and _repeats_heads(node)}
    return rewrite(graph, rule) if repeating else graph


def _before_repeating(x: Value) -> Value:
    return x.node.inputs[0].node.inputs[0]


def _is_repeated(x: Value) -> bool:
    """Whether it is [batch, group * repeats, rows, columns], made from [batch, group, 1, rows, columns]."""
    if x.node.primitive is not RESHAPE or x.node.inputs[0].node.primitive is not BROADCAST:
        return False
    wide, narrow = x.node.inputs[0].shape, _before_repeating(x).shape
    if len(wide) != 5 or not all(isinstance(n, int) and n for n in wide[1:3]):
        return False
    return narrow == (*wide[:2], 1, *wide[3:]) and x.shape == (wide[0], wide[1] * wide[2], *wide[3:])


def _repeats_heads(attention: Node) -> bool:
    queries, keys, values, *mask = attention.inputs
    if keys.node.primitive is not TRANSPOSE or keys.node.attributes["order"] != (0, 1, 3, 2):
        return False
    rows = keys.node.inputs[0]
    if not (_is_repeated(rows) and _is_repeated(values)) or queries.rank != 4:
        return False
    is_alike = _before_repeating(rows).shape[1] == _before_repeating(values).shape[1]
    heads = {x.shape[1] for x in (queries, rows, values)}
    return is_alike and len(heads) == 1 and all(x.rank < 3 or (x.rank < 5 and x.shape[-3] in (1, *heads)) for x in mask)


def _in_groups(x: Value, groups: ops.Size) -> Value:
    if x.rank < 3:
        return x
    return ops.expand_dims(x, x.rank - 3) if x.shape[-3] == 1 else ops.split_axis(x, -3, [groups, -1])
