"""The walk that finds how each value of a graph depends on the items."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import numpy as np

from ngcore import ops
from ngcore.ir.axes import TensorType
from ngcore.ir.containers import BOX, TupleType
from ngcore.ir.graph import Graph, Node, Value, placeholder, static_value
from ngcore.ir.rewriting import copy, replay_nodes
from ngcore.ops import lists
from ngcore.ops.checks import AFTER, CHECK
from ngcore.ops.control import SWITCH
from ngcore.ops.decoding.records import PARSE_RECORDS
from ngcore.ops.gathering import TAKE
from ngcore.ops.shapes import BROADCAST, LENGTH
from ngcore.ops.slicing import REQUIRE_EQUAL
from ngcore.ops.tuples import ITEM, PACK
from ngcore.passes.independence.axis_maps import AxisMap, axis_maps
from ngcore.passes.independence.dependence import Dependence, ItemAxis, Tracked, Whole, grown_axis, is_alike_for_all
from ngcore.passes.simplification import bind_symbols, expand_composites
from ngcore.support.errors import Error

# Larger constants that were built twice are not compared, and count as different.
_COMPARED_SIZE = 2**20


def item_axes(
    graph: Graph, types: Sequence[TensorType], batched: Collection[int], count: int
) -> list[ItemAxis | None] | None:
    """Where each output has the items, with None for one that is the same for all; or None if that cannot be shown.

    `types` are the inputs' for `count` items, which the `batched` ones have along their first axis. Where the graph
    fixes that length, an item alone is one among copies of itself.
    """

    def traced(place: int, type: TensorType, declared: TensorType) -> Tracked:
        batch = placeholder(type)
        if place not in batched:
            return Tracked(batch, batch, Whole.SHARED)
        if isinstance(type, TupleType) and isinstance(declared, TupleType):
            parts = [traced(place, *pair) for pair in zip(type.items, declared.items, strict=True)]
            return Tracked(batch, ops.pack(*(part.alone for part in parts)), parts)
        if type.shape[:1] != (count,):
            return Tracked(batch, batch, Whole.MIXED)
        one = TensorType(type.dtype, (type.axes[0].resized(1), *type.axes[1:]))
        return Tracked(batch, batch if isinstance(declared.shape[0], int) else placeholder(one), ItemAxis(0))

    proof = _Proof(count)
    inputs = [traced(place, type, x.type) for place, (type, x) in enumerate(zip(types, graph.inputs, strict=True))]
    try:
        outputs = [proof.settled(trace) for trace in proof.through(bind_symbols(graph), inputs)]
    except Error:  # it does not take one of the two sizes
        return None
    if all(isinstance(each, ItemAxis) or each is Whole.SHARED for each in outputs):
        return [each if isinstance(each, ItemAxis) else None for each in outputs]
    return None


class _Proof:
    def __init__(self, count: int) -> None:
        self._count = count

    def through(self, graph: Graph, inputs: Sequence[Tracked]) -> list[Tracked]:
        graph = expand_composites(graph)
        traces = replay_nodes(graph.nodes, self._trace, dict(zip(graph.inputs, inputs, strict=True)))
        return [traces[y] for y in graph.outputs]

    def settled(self, trace: Tracked) -> ItemAxis | Whole:
        """A constant that grows with the batch belongs to the items if they all have the same of it."""
        if isinstance(trace.dependence, list):  # padded sequences and their lengths
            return ItemAxis(0) if all(self.settled(each) == ItemAxis(0) for each in trace.dependence) else Whole.MIXED
        if trace.dependence is Whole.COUNTED and (place := grown_axis(trace, self._count)):
            return place if is_alike_for_all(trace, place, self._count) else Whole.COUNTED
        return trace.dependence

    def _trace(self, node: Node, operands: list[Tracked]) -> Tracked:
        primitive = node.primitive
        if primitive is ITEM and isinstance(items := operands[0].dependence, list):
            item: Tracked = items[node.attributes["index"]]
            return item
        if primitive is AFTER:
            return operands[-1]
        if primitive is SWITCH and operands[0].batch.is_static and operands[0].dependence is Whole.SHARED:
            return _packed(
                self.through(node.attributes["branches"][int(static_value(operands[0].batch))], operands[1:])
            )
        if primitive is lists.NEW:  # its shape is a hint, which would blur that of the elements
            empty = ops.new_list(node.attributes["dtype"], operands[0].batch)
            return Tracked(empty, empty, Whole.SHARED if operands[0].dependence is Whole.SHARED else Whole.MIXED)
        batch = copy(node, [x.batch for x in operands])
        alone = batch if all(x.alone is x.batch for x in operands) else copy(node, [x.alone for x in operands])
        if batch.is_static and alone.is_static and batch.dtype != BOX:
            is_same = batch is alone or _are_equal(batch, alone)
            return Tracked(batch, batch, Whole.SHARED) if is_same else Tracked(batch, alone, Whole.COUNTED)
        trace = Tracked(batch, alone, self._dependence(node, operands, Tracked(batch, alone, Whole.COUNTED)))
        return trace if self._keeps_its_shape(trace) else trace._replace(dependence=_spoilt(operands))

    def _dependence(self, node: Node, operands: list[Tracked], result: Tracked) -> Dependence:
        primitive, kinds = node.primitive, [x.dependence for x in operands]
        if primitive is PACK:
            return operands
        if not node.is_pure and not node.subgraphs:  # each element is drawn by itself
            return grown_axis(result, self._count) or Whole.MIXED
        # A check is true or raises, and two sizes that are checked are equal.
        if primitive is CHECK or (primitive is REQUIRE_EQUAL and Whole.SHARED in kinds):
            return Whole.SHARED
        if primitive in (LENGTH, lists.LENGTH) and isinstance(kinds[0], ItemAxis):
            return Whole.COUNTED if kinds[0].axis == node.attributes.get("axis") else Whole.SHARED
        if primitive is TAKE and isinstance(kinds[0], ItemAxis) and kinds[0].axis == node.attributes["axis"]:
            return self._taken_from_own_cells(kinds[0], *operands)
        if primitive is PARSE_RECORDS and kinds == [ItemAxis(0), *[Whole.SHARED] * (len(kinds) - 1)]:
            # Results of a fixed shape have a row for each record. The others are joined, or padded to the longest.
            pairs = zip(ops.unpack(result.batch), ops.unpack(result.alone), strict=True)
            return [Tracked(x, one, ItemAxis(0) if x.type.fixed_shape else Whole.MIXED) for x, one in pairs]
        if node.subgraphs:
            return self._of_control_flow(node, operands, result)
        if node.primitive.reshapes:
            return self._reshaped(operands, result.batch)
        is_stretched = primitive is BROADCAST and kinds[0] is Whole.SHARED and operands[1].batch.is_static
        if is_stretched and (place := grown_axis(result, self._count)):
            return place
        return self._combined(operands, axis_maps(node, [x.batch for x in operands], result.batch), result.batch)

    def _combined(self, operands: list[Tracked], maps: Sequence[AxisMap], result: Value) -> Dependence:
        sizes = [x for x, axes in zip(operands, maps, strict=True) if axes is None]
        if not all(x.dependence is Whole.SHARED or x.batch.is_static for x in sizes):
            return _spoilt(operands)
        data = [(x, self.settled(x), axes) for x, axes in zip(operands, maps, strict=True) if axes is not None]
        if all(kind is Whole.SHARED for _, kind, _ in data):
            return Whole.SHARED
        places = {ItemAxis(axes.get(kind.axis, -1), kind.run) for _, kind, axes in data if isinstance(kind, ItemAxis)}
        if len(places) != 1 or (place := places.pop()).axis < 0:
            return _spoilt(operands)
        for x, kind, axes in data:
            own = next((axis for axis in axes if axes[axis] == place.axis and axis < x.batch.rank), None)
            meets_items = own is not None and x.batch.shape[own] != 1
            if kind is Whole.SHARED and meets_items and not self._serves(x, ItemAxis(own or 0, place.run)):
                return Whole.MIXED
            if kind in (Whole.COUNTED, Whole.MIXED):
                return Whole.MIXED
        return place

    def _taken_from_own_cells(self, place: ItemAxis, x: Tracked, indices: Tracked) -> Dependence:
        """As the last step of each sequence is taken from the steps of all."""
        own = grown_axis(indices, self._count)
        if not (own and indices.batch.is_static and x.alone.shape[place.axis] == place.run):
            return Whole.MIXED
        parts, alone = own.split(static_value(indices.batch), self._count), static_value(indices.alone)
        is_own = all(np.array_equal(part, alone + item * place.run) for item, part in enumerate(parts))
        return ItemAxis(place.axis + own.axis, own.run) if is_own and (alone >= 0).all() else Whole.MIXED

    def _serves(self, trace: Tracked, place: ItemAxis) -> bool:
        """Whether it can stand where the items are expected to be at `place`."""
        is_new_list = trace.batch.dtype == BOX and trace.batch.node.primitive is lists.NEW
        return self.settled(trace) == place or is_new_list or is_alike_for_all(trace, place, self._count)

    def _reshaped(self, operands: list[Tracked], result: Value) -> Dependence:
        """In row-major order, one item's cells lie a fixed distance from the next one's, whatever the shape."""
        x, *settings = operands
        if not all(each.dependence in (Whole.SHARED, Whole.COUNTED) for each in settings):
            return Whole.MIXED
        if not isinstance(place := x.dependence, ItemAxis):
            return place
        later = x.batch.shape[place.axis + 1 :]
        if result.shape[: place.axis + 1] == x.batch.shape[: place.axis + 1]:
            return place
        if not all(isinstance(length, int) and length for length in later):
            return Whole.MIXED
        distance = place.run * math.prod(length for length in later if isinstance(length, int))
        for axis, length in reversed(list(enumerate(result.shape))):
            if not isinstance(length, int) or not length:
                break
            if length % (distance * self._count) == 0:
                return ItemAxis(axis, distance)
            if distance % length:
                break
            distance //= length
        return Whole.MIXED

    def _keeps_its_shape(self, trace: Tracked) -> bool:
        """Whether an item's share has the shape that it has alone."""
        if trace.batch.dtype == BOX or trace.batch is trace.alone or trace.dependence in (Whole.COUNTED, Whole.MIXED):
            return True
        batch, alone = ([n if isinstance(n, int) else None for n in x.shape] for x in (trace.batch, trace.alone))
        if isinstance(place := trace.dependence, ItemAxis):
            alone[place.axis] = self._count * (alone[place.axis] or 0)
        return batch == alone

    def _of_control_flow(self, node: Node, operands: list[Tracked], result: Tracked) -> Dependence:
        pairs = zip(ops.unpack(result.batch), ops.unpack(result.alone), strict=True)
        results = [Tracked(batch, alone, Whole.MIXED) for batch, alone in pairs]
        if node.primitive is not SWITCH:
            kinds = self._of_loop(node, operands, results)
        elif operands[0].dependence is Whole.SHARED:
            branches = (self.through(branch, operands[1:]) for branch in node.attributes["branches"])
            kinds = [self._joined(column) for column in zip(*branches, strict=True)]
        else:
            return results
        return [each._replace(dependence=kind) for each, kind in zip(results, kinds, strict=True)]

    def _of_loop(self, node: Node, operands: list[Tracked], results: list[Tracked]) -> list[ItemAxis | Whole]:
        """The carried values' traces are widened until the body bears them out."""
        body, carried = node.attributes["body"], node.attributes.get("carried", len(results))
        end = carried + node.attributes.get("scanned", 0)
        initial, steps, captured = operands[:carried], list(map(self._one_step, operands[carried:end])), operands[end:]
        kinds = list(map(self._as_first_state, initial))
        while True:
            state = [_parameter(each, kind) for each, kind in zip(results, kinds, strict=False)]
            outputs = self.through(body, [*state, *steps, *captured])
            wider = [
                self._joined([first, new, *[old] * (kind is not Whole.SHARED)])
                for first, old, new, kind in zip(initial, state, outputs, kinds, strict=False)
            ]
            if wider == kinds:
                break
            kinds = wider
        test = node.attributes.get("test")
        ends = self.through(test, [*state, *captured]) if test else []
        if any(x.dependence is not Whole.SHARED for x in ends) or any(x.dependence is Whole.MIXED for x in steps):
            return [Whole.MIXED] * len(results)
        stacked = (self.settled(x) for x in outputs[carried:])
        return [*kinds, *(x._replace(axis=x.axis + 1) if isinstance(x, ItemAxis) else x for x in stacked)]

    def _as_first_state(self, trace: Tracked) -> ItemAxis | Whole:
        """Where the batch's length is fixed, nothing else tells that a state of zeros has a row for each item."""
        has_rows = trace.batch.shape[:1] == (self._count,) and is_alike_for_all(trace, ItemAxis(0), self._count)
        return ItemAxis(0) if has_rows else self.settled(trace)

    def _one_step(self, sequence: Tracked) -> Tracked:
        kind = self.settled(sequence)
        if isinstance(kind, ItemAxis) and kind.axis:
            kind = kind._replace(axis=kind.axis - 1)
        elif kind is not Whole.SHARED:
            kind = Whole.MIXED
        batch, alone = (placeholder(TensorType(x.dtype, x.axes[1:])) for x in sequence[:2])
        return Tracked(batch, batch if sequence.batch is sequence.alone else alone, kind)

    def _joined(self, traces: Sequence[Tracked]) -> ItemAxis | Whole:
        """What holds for a value that may be any of these."""
        kinds = [self.settled(x) for x in traces]
        if place := next((kind for kind in kinds if isinstance(kind, ItemAxis)), None):
            return place if all(self._serves(x, place) for x in traces) else Whole.MIXED
        return Whole.SHARED if all(kind is Whole.SHARED for kind in kinds) else Whole.MIXED


def _parameter(like: Tracked, dependence: Dependence) -> Tracked:
    batch = placeholder(like.batch.type)
    return Tracked(batch, batch if like.batch is like.alone else placeholder(like.alone.type), dependence)


def _packed(traces: list[Tracked]) -> Tracked:
    return Tracked(ops.pack(*(x.batch for x in traces)), ops.pack(*(x.alone for x in traces)), traces)


def _spoilt(operands: Sequence[Tracked]) -> Whole:
    return Whole.COUNTED if all(x.dependence in (Whole.SHARED, Whole.COUNTED) for x in operands) else Whole.MIXED


def _are_equal(a: Value, b: Value) -> bool:
    if a.type.fixed_shape != b.type.fixed_shape or a.type.least_size > _COMPARED_SIZE:
        return False
    return np.array_equal(static_value(a), static_value(b))
