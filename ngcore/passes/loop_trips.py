"""One trip of a loop as plain arithmetic on tensors, with no list, check or branch.

Such a trip raises no error. It only says whether it is *sound*. One that is not is taken again as it was written.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

from ngcore import ops
from ngcore.ir.assumptions import NotGeneral, are_equal, are_sampled, at_least, estimate
from ngcore.ir.containers import BOX, ListType
from ngcore.ir.graph import Graph, Node, Value
from ngcore.ir.matching import scalar
from ngcore.ir.rewriting import copy, rebuild, replay, substitute
from ngcore.ops import lists
from ngcore.ops.checks import CHECK
from ngcore.ops.control import SCAN, SWITCH, WHILE
from ngcore.ops.products import MATMUL
from ngcore.ops.slicing import REQUIRE_EQUAL
from ngcore.passes.trip_counts import shaping_counters
from ngcore.passes.trip_forms import all_of, in_kernel_form
from ngcore.passes.while_to_scan import only_written
from ngcore.support.dtypes import INT64, is_float

# Arms that touch no more elements than this all run, in about the time that Python would take to choose one.
_CHEAP_ARMS = 2**18
_PRODUCTS_PER_ELEMENT = 16


class Roles(NamedTuple):
    """What a loop does with its operands, by their places. Those that it does not read have no role."""

    body: Graph
    test: Graph | None
    carried: int
    states: list[int]
    # Those of them that become free lengths.
    counters: list[int]
    # Lists that each trip writes or appends to once, and that nothing in the loop reads.
    writes: dict[int, Node]
    sequences: list[int]
    # Tensors, and lists that are only read.
    unchanging: list[int]


def has_inner_loop(outer: Node) -> bool:
    inside = (node for graph in outer.subgraphs for node in graph.nodes)
    return any(node.primitive in (WHILE, SCAN) or (node.subgraphs and has_inner_loop(node)) for node in inside)


def roles_in(loop: Node) -> Roles | None:
    """None for a loop whose trips cannot be plain arithmetic."""
    if not loop.is_pure or has_inner_loop(loop):
        return None
    body, test = loop.attributes["body"], loop.attributes.get("test")
    carried, scanned = loop.attributes.get("carried", len(body.outputs)), loop.attributes.get("scanned", 0)
    writes = only_written(test or Graph(body.inputs, []), body)
    changing = [place for place in range(carried) if body.outputs[place] is not body.inputs[place]]
    states, sequences = [place for place in changing if place not in writes], range(carried, carried + scanned)
    working = Graph(body.inputs, [*(body.outputs[place] for place in changing), *body.outputs[carried:]])
    readers = [(graph, graph.consumers()) for graph in (working, test) if graph]
    read = [place for place in range(len(body.inputs)) if any(graph.inputs[place] in each for graph, each in readers)]
    unchanging = [place for place in read if place not in changing and place not in sequences]
    boxed = (place for place in (*states, *unchanging) if body.inputs[place].dtype == BOX)
    if any(place in states or not isinstance(body.inputs[place].type, ListType) for place in boxed):
        return None
    counters, items = shaping_counters(body, carried), [place for place in read if place in sequences]
    return Roles(body, test, carried, states, counters, writes, items, unchanging)


class Trip(NamedTuple):
    """The graph gives the next states, then what the trip emits, then the flags.

    It emits a scan's outputs; and for each list its new element, then the index unless that is appended.
    """

    graph: Graph
    # "going" says whether another trip follows, and "sound" whether this one counts. One that is left out is true.
    flags: list[str]


def one_trip(roles: Roles, operands: Mapping[int, Value], prepare: Callable[[Graph], Graph]) -> Trip:
    """`operands` has an input for each place that has a role, except the written lists. Other lists are their rows."""
    body, test, flattener = roles.body, roles.test, _Flattener()
    given = {place: lists.UNSTACK(x) if body.inputs[place].dtype == BOX else x for place, x in operands.items()}

    def built(graph: Graph, outputs: Sequence[Value]) -> list[Value]:
        new = substitute(outputs, {graph.inputs[place]: x for place, x in given.items()}, flattener.rule)
        return [new[y] for y in outputs]

    outputs = [*(body.outputs[place] for place in roles.states), *body.outputs[roles.carried :]]
    for write in roles.writes.values():
        _, index, element = write.inputs
        outputs += [element] if write.primitive is lists.INSERT else [element, index]
    results = built(body, outputs)
    given |= zip(roles.states, results, strict=False)
    going = built(test, test.outputs) if test else []
    graph = prepare(Graph(list(operands.values()), [*results, *going, *flattener.conditions]))

    required: list[Value] = []
    final = replay(graph, lambda node, new: in_kernel_form(rebuild(node, new), required.append), graph.inputs)
    count, end = len(results), len(results) + len(going)
    flags = {"going": _all(final[count:end]), "sound": _all([*final[end:], *map(all_of, required)])}
    kept = {name: flag for name, flag in flags.items() if flag is not None}
    return Trip(Graph(graph.inputs, [*final[:count], *kept.values()]), list(kept))


def _all(conditions: Sequence[Value]) -> Value | None:
    doubtful = [each for each in dict.fromkeys(conditions) if not scalar(each)]
    return reduce(ops.bitwise_and, doubtful) if doubtful else None


class _Flattener:
    def __init__(self) -> None:
        self.conditions: list[Value] = []
        self._work_in_arms = 0

    def rule(self, node: Node, operands: list[Value], skipped: Value | None = None) -> Value:
        """`skipped` says when the node lies in an arm that was not chosen."""
        primitive = node.primitive
        if node.is_static:
            return node.outputs[0]
        if primitive is CHECK:
            self._require(operands[0], skipped)
            return ops.constant(True)
        if primitive is REQUIRE_EQUAL:
            self._require(ops.equal(*operands), skipped)
            return operands[0]
        if primitive is SWITCH:
            return self._chosen(node.attributes["branches"], operands[0], operands[1:], skipped)
        if primitive in (lists.READ, lists.LENGTH) and operands[0].node.primitive is lists.UNSTACK:
            (rows,) = operands[0].node.inputs
            if primitive is lists.LENGTH:
                return ops.cast(ops.length(rows, 0), INT64)
            if rows.rank == node.attributes["rank"] + 1:
                return ops.take(rows, operands[1])
        result = copy(node, operands)
        if skipped is not None and not result.is_static:
            self._work_in_arms += _work(result.node)
        if self._work_in_arms > _CHEAP_ARMS or not _is_exact(result):
            raise NotGeneral
        return result

    def _require(self, condition: Value, skipped: Value | None) -> None:
        condition = all_of(condition) if condition.rank else condition
        self.conditions.append(condition if skipped is None else condition | skipped)

    def _chosen(self, arms: Sequence[Graph], index: Value, captured: list[Value], skipped: Value | None) -> Value:
        if (known := scalar(index)) is not None and 0 <= known < len(arms):
            return ops.pack(*replay(arms[int(known)], partial(self.rule, skipped=skipped), captured))
        self._require((index >= 0) & (index < len(arms)), skipped)
        results: list[Value] = []
        for number, arm in enumerate(arms):
            is_other = index != number
            own = replay(arm, partial(self.rule, skipped=is_other if skipped is None else is_other | skipped), captured)
            results = list(map(partial(_either, is_other), results, own)) if number else own
        return ops.pack(*results)


def _is_exact(value: Value) -> bool:
    """Whether arithmetic on lengths fits its dtype. A counter may grow further than any axis does."""
    if value.entries is None or value.dtype == INT64 or not are_sampled(value.entries.flat):
        return True
    limit = 2**24 if is_float(value.dtype) else 2**31
    return all(at_least(n, -limit) and not at_least(n, limit) for n in value.entries.flat)


def _either(is_first: Value, first: Value, second: Value) -> Value:
    if first is second:
        return first
    are_tensors = all(x.dtype != BOX and x.type.is_settled for x in (first, second))
    if not are_tensors or not all(map(are_equal, first.shape, second.shape)):
        raise NotGeneral
    return ops.where(is_first, first, second)


def _work(node: Node) -> int:
    """Roughly, in elements that it touches."""
    if not all(x.type.is_settled for x in (*node.inputs, *node.outputs)):
        raise NotGeneral
    *read, made = (estimate(math.prod(x.shape)) for x in (*node.inputs, *node.outputs))
    if node.primitive is MATMUL:
        return sum(read) + made * estimate(node.inputs[0].shape[-1]) // _PRODUCTS_PER_ELEMENT
    has_filter = "window" in node.attributes and len(read) > 1
    return made * read[1] // _PRODUCTS_PER_ELEMENT if has_filter else made + max(read, default=0)
