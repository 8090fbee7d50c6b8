"""Lists that are sure to hold just the rows of a tensor. What reads them whole can read that, and know its lengths."""

from __future__ import annotations

from collections.abc import Container

import numpy as np

from ngcore import ops
from ngcore.ir.assumptions import are_equal, are_sampled, at_least
from ngcore.ir.graph import Node, Value, static_value
from ngcore.ir.lengths import Length
from ngcore.ir.matching import scalar
from ngcore.ir.rewriting import rebuild
from ngcore.ops import lists
from ngcore.ops.bounds import sign_checked
from ngcore.ops.creation import ARANGE
from ngcore.ops.elementwise import uncast
from ngcore.ops.entries import entry
from ngcore.support import limits
from ngcore.support.dtypes import INT64


def _counts_up(indices: Value) -> bool:
    if indices.rank != 1 or not indices.type.is_settled:
        return False
    if indices.is_static:
        return np.array_equal(numbers := static_value(indices), np.arange(len(numbers)))
    node = uncast(indices).node
    return node.primitive is ARANGE and [scalar(x) for x in node.inputs[::2]] == [0, 1]


def _numbers_the_rows(indices: Value, rows: Value) -> bool:
    return _counts_up(indices) and are_equal(indices.shape[0], rows.shape[0])


def new_length(elements: Value) -> Length | None:
    """That of a list which nothing has been written to, if the plan knows it."""
    if elements.node.primitive is not lists.NEW or not are_sampled([count := entry(elements.node.inputs[0])]):
        return None
    return count if at_least(count, 0) and at_least(limits.current().nodes, count) else None


def rows_held(elements: Value) -> Value | None:
    """The tensor whose rows are the list's elements. None if making the list could fail."""
    node = elements.node
    if node.primitive not in (lists.UNSTACK, lists.SCATTER) or not are_sampled((rows := node.inputs[-1]).shape[:1]):
        return None
    if not rows.rank or not at_least(count := rows.shape[0], 1) or not at_least(limits.current().nodes, count):
        return None
    if node.primitive is lists.UNSTACK:
        return rows
    if (room := new_length(node.inputs[0])) is None or not _numbers_the_rows(node.inputs[1], rows):
        return None
    return rows if (at_least if node.attributes["grow"] else are_equal)(count, room) else None


def past_sign_checks(node: Node, operands: list[Value], counters: Container[Value] = ()) -> Value:
    """A rule that drops the check on indices which count up from 0."""
    if sign_checked(node) and (uncast(operands[0]) in counters or _counts_up(operands[0])):
        return operands[0]
    return rebuild(node, operands)


def past_lists(node: Node, operands: list[Value]) -> Value:
    """A rule that also takes a list's length, or all of its elements, from the tensor."""
    if node.primitive in (lists.LENGTH, lists.GATHER) and (rows := rows_held(operands[0])) is not None:
        if node.primitive is lists.LENGTH:
            return ops.cast(ops.length(rows, 0), INT64)
        if rows.rank == node.attributes["rank"] + 1 and _numbers_the_rows(operands[1], rows):
            return rows
    return past_sign_checks(node, operands)
