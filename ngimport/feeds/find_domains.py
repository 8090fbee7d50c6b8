"""Working out which values are valid for an input, from the nodes that they reach unchanged or shifted."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from frontends.common.nodes import SourceNode
from ngcore import ops
from ngcore.ir.graph import Node, Primitive, Value, static_value
from ngcore.ops import lists
from ngcore.ops.activations import LOG_SOFTMAX
from ngcore.ops.audio import mel_bands
from ngcore.ops.checks import AFTER
from ngcore.ops.detection.regions import ROI_ALIGN, ROI_MAX_POOL
from ngcore.ops.elementwise import CAST, WHERE
from ngcore.ops.gathering import PICK, SCATTER, TAKE
from ngcore.ops.reductions import ACCUMULATE
from ngcore.ops.segments import CHECKED_LENGTHS, LENGTHS_TO_IDS, SEGMENT_REDUCE
from ngcore.ops.sets import FIND_SORTED
from ngcore.ops.shapes import BROADCAST, CONCATENATE, LENGTH, TRANSPOSE, WITH_LENGTH
from ngcore.ops.slicing import PAD, REQUIRE_EQUAL, SLICE
from ngcore.support.dtypes import Array, is_float, is_integer
from ngimport.feeds.domains import (
    Boxes,
    Domain,
    ImageSize,
    Integers,
    Keys,
    Mask,
    Probabilities,
    SegmentIds,
    SegmentLengths,
    SequenceLengths,
    Uniform,
)
from ngimport.feeds.text_domains import USUAL_RATE
from ngimport.feeds.tracing import InputTrace

_ROUNDINGS = {CAST, ops.floor, ops.ceil, ops.rint}
# Beside reshapes: for each primitive that passes values on as they are, the operands that it does so for.
_PASSED_ON: dict[Primitive, slice] = {
    **dict.fromkeys([*_ROUNDINGS, TRANSPOSE, BROADCAST, SLICE, PAD, TAKE, PICK], slice(1)),
    **dict.fromkeys([lists.UNSTACK, lists.SPLIT, lists.READ, lists.GATHER, lists.CONCATENATE], slice(1)),
    **dict.fromkeys([lists.WRITE, lists.INSERT, lists.SCATTER], slice(0, 3, 2)),
    CONCATENATE: slice(None),
    WHERE: slice(1, 3),
    AFTER: slice(-1, None),
}
# A float that is clipped needs no care of ours, but an index should still span its table.
_PASSED_ON_IF_INTEGER = {ops.minimum: slice(2), ops.maximum: slice(2), ops.max: slice(1)}
_OF_REGIONS = (ROI_MAX_POOL, ROI_ALIGN)
_REAL_DOMAINS: dict[Primitive, Domain] = {
    **dict.fromkeys([ops.sqrt, ops.log, ops.log1p], Uniform(0.1, 2)),
    **dict.fromkeys([ops.asin, ops.acos, ops.atanh], Uniform(-0.9, 0.9)),
    ops.acosh: Uniform(1, 3),
}
# With a factor of 1, a loop that shrinks something until it is small, such as an image pyramid, never ends.
_SHRINKING = Uniform(0.5, 0.5)
_LABEL_READER = re.compile(r"CrossEntropy|Logistic")
_USUAL_SIDE = 600
_DIVISORS = Integers(1, 9, "divisors")
# A larger bound is no length, but stands for "no limit".
_LONGEST_SEQUENCE = 2**16
_LARGEST_COORDINATE = 2**15  # which float16 can hold
# Of two uses, the one whose values are likelier to suit the other comes first.
_PRECEDENCE = [SegmentLengths, SegmentIds, Boxes, Keys, Integers, SequenceLengths, Mask, Probabilities, Uniform]
# The source operators that take an `im_info`, and as which of their inputs.
_IMAGE_SIZE_PLACES = {"GenerateProposals": 2, "GenerateProposalsCPP": 2, "BBoxTransform": 2}


class _Trail(NamedTuple):
    """A value that holds an input's own, plus something from `least` to `most`."""

    value: Value
    least: float = 0
    most: float = 0
    # The cells of the input's last axis that it holds; None for all.
    columns: range | None = None
    # Whether its last axis is still those cells.
    aligned: bool = True


def domains_of(trace: InputTrace, name: str) -> dict[range | None, Domain]:
    """What the graph requires of an input, under None, or of some cells of its last axis."""
    return {None: size} if (size := _image_size(trace, name)) else domains_of_value(trace, trace.inputs[name])


def domains_of_value(trace: InputTrace, value: Value) -> dict[range | None, Domain]:
    found: dict[range | None, list[Domain]] = {}
    trails = [_Trail(value)]
    seen = set()
    for trail in trails:
        for node, place in trace.readers(trail.value):
            for domain in _required(trace, trail, node, place):
                found.setdefault(trail.columns, []).append(domain)
            if (onward := _followed(trace, trail, node, place)) and (onward.value, onward.columns) not in seen:
                seen.add((onward.value, onward.columns))
                trails.append(onward)
    return {columns: _narrowest(domains) for columns, domains in found.items()}


def _image_size(trace: InputTrace, name: str) -> ImageSize | None:
    """That of the largest input, if this one is what a detector clips its boxes to."""
    shapes = [shape for x in trace.inputs.values() if (shape := x.type.fixed_shape) and len(shape) == 4]
    if trace.inputs[name].shape[-1:] != (3,) or trace.inputs[name].rank > 2:
        return None
    is_read_so = any(_IMAGE_SIZE_PLACES.get(node.op) == place for node, place in trace.source_readers(name))
    if not (is_read_so or (shapes and re.search(r"(im|image)_?info", name, re.IGNORECASE))):
        return None
    _, *lengths = max(shapes, key=math.prod, default=(1, 3, _USUAL_SIDE, _USUAL_SIDE))
    height, width = lengths[1:] if lengths[0] <= lengths[2] else lengths[:2]
    # The other inputs may be feature maps of a larger image.
    return ImageSize(height, width) if min(lengths) <= 4 else ImageSize(_USUAL_SIDE, _USUAL_SIDE)


def _weighs_a_loss(trace: InputTrace, product: Node, value: Value) -> bool:
    """Whether the product is part of a cross-entropy, be it one operator or spelt out with `value` the logarithm."""
    if isinstance(product.origin, SourceNode) and _LABEL_READER.search(product.origin.op):
        return True
    while _reshapes_or(value := trace.behind(value), TRANSPOSE, CAST, ops.negative):
        value = value.node.inputs[0]
    return value.node.primitive in (ops.log, LOG_SOFTMAX) and not value.is_static


def _reshapes_or(value: Value, *others: Primitive) -> bool:
    """Whether a reshape, or one of these other primitives, made it."""
    return value.node.primitive.reshapes or value.node.primitive in others


def _narrowest(domains: list[Domain]) -> Domain:
    first = min(domains, key=lambda domain: _PRECEDENCE.index(type(domain)))
    ranges = [domain for domain in domains if isinstance(domain, Integers | Uniform) and type(domain) is type(first)]
    if isinstance(first, SequenceLengths):
        return SequenceLengths(min(each.longest for each in domains if isinstance(each, SequenceLengths)))
    if isinstance(first, SegmentIds):
        return SegmentIds(min(each.count for each in domains if isinstance(each, SegmentIds)))
    if not ranges or (low := max(each.low for each in ranges)) > (high := min(each.high for each in ranges)):
        return first
    return Integers(int(low), int(high), first.what) if isinstance(first, Integers) else Uniform(low, high)


def _contents(trace: InputTrace, value: Value) -> Array | None:
    value = trace.behind(value)
    return static_value(value) if value.is_static and 0 not in value.shape else None


def _followed(trace: InputTrace, trail: _Trail, node: Node, place: int) -> _Trail | None:
    primitive, operand, (result,) = node.primitive, node.inputs[place], node.outputs
    passed_on = _PASSED_ON | _PASSED_ON_IF_INTEGER if is_integer(operand.dtype) else _PASSED_ON
    passed = slice(1) if primitive.reshapes else passed_on.get(primitive)
    same_last_axis = primitive is not TRANSPOSE and operand.shape[-1:] == result.shape[-1:]
    onward = trail._replace(value=result, aligned=trail.aligned and same_last_axis)
    if passed and place in range(len(node.inputs))[passed]:
        chosen = _chosen_columns(trace, trail, node) if trail.aligned and operand.rank else None
        return onward if chosen is None else onward._replace(columns=chosen, aligned=primitive is SLICE)
    if primitive is ops.add or (primitive is ops.subtract and place == 0):
        other = node.inputs[1 - place]
        # Frontends keep a check in the graph by adding its result, which is zero.
        if other.node.primitive is REQUIRE_EQUAL or _is_cast_check(other):
            return onward
        if is_integer(operand.dtype) or other.type.fixed_shape in ((), (1,)):
            if (shift := _contents(trace, other)) is None or shift.dtype.kind not in "iuf":
                return None
            least, most = sorted(float(end) * (1 if primitive is ops.add else -1) for end in (shift.min(), shift.max()))
            return onward._replace(least=trail.least + least, most=trail.most + most)
    return None


def _is_cast_check(value: Value) -> bool:
    return value.node.primitive is CAST and value.node.inputs[0].node.primitive is REQUIRE_EQUAL


def _chosen_columns(trace: InputTrace, trail: _Trail, node: Node) -> range | None:
    """The columns that a node cuts out of the last axis, if it does."""
    primitive, x = node.primitive, node.inputs[0]
    if primitive not in (TAKE, SLICE) or not isinstance(width := x.shape[-1], int):
        return None
    columns = range(width) if trail.columns is None else trail.columns
    bounds = [bound for operand in node.inputs[1:] if (bound := _contents(trace, operand)) is not None]
    if len(bounds) < len(node.inputs) - 1 or len(columns) != width:
        return None
    if primitive is TAKE:
        if node.attributes["axis"] != x.rank - 1 or bounds[0].size != 1:
            return None
        return columns[bounds[0].item() :][:1]
    if x.rank - 1 not in (axes := node.attributes["axes"]):
        return None
    return columns[slice(*(int(bound[axes.index(x.rank - 1)]) for bound in bounds))]


def _required(trace: InputTrace, trail: _Trail, node: Node, place: int) -> Iterator[Domain]:
    primitive, operand = node.primitive, node.inputs[place]
    if count := _indexed_length(trace, node, place):
        low, high = max(0, -trail.least), count - 1 - trail.most
        # Nothing is left on the path that wraps negative indices round by adding the length.
        if low <= high < np.inf:
            yield Integers(int(low), int(high), "indices")
    elif trail.least < 0:
        return
    elif primitive in _REAL_DOMAINS:
        yield _REAL_DOMAINS[primitive]
    elif primitive is ops.power and place == 0 and is_float(operand.dtype):
        if (exponent := _contents(trace, node.inputs[1])) is None or (exponent != np.floor(exponent)).any():
            yield _REAL_DOMAINS[ops.sqrt]
    elif primitive is ops.multiply and operand.rank and _weighs_a_loss(trace, node, node.inputs[1 - place]):
        yield Probabilities()
    elif primitive is ops.multiply and not trail.value.rank and is_float(operand.dtype):
        if node.inputs[1 - place] in trace.carried:
            yield _SHRINKING
    elif primitive is FIND_SORTED and place == 1 and (keys := _contents(trace, node.inputs[0])) is not None:
        yield Keys(keys)
    elif primitive in _OF_REGIONS and place == 1 and (shape := node.inputs[0].type.fixed_shape):
        if (extent := min(shape[1:3]) / (node.attributes.get("scale") or 1)) > 0:
            yield Boxes(min(extent, _LARGEST_COORDINATE))
    elif primitive in (LENGTHS_TO_IDS, ops.sum) and operand.rank == 1 and (total := _held_to(trace, node.outputs[0])):
        yield SegmentLengths(total)
    elif primitive is ACCUMULATE and isinstance(node.origin, SourceNode) and node.origin.op == "Where":
        yield Mask()  # CNTK's flags for the steps to keep
    elif is_integer(operand.dtype):
        yield from _required_of_integers(trace, node, place)


def _required_of_integers(trace: InputTrace, node: Node, place: int) -> Iterator[Domain]:
    primitive = node.primitive
    if primitive in (ops.divide, ops.floor_divide, ops.mod, ops.fmod) and place == 1:
        yield _DIVISORS
    elif primitive is mel_bands:
        yield Integers(USUAL_RATE, USUAL_RATE)
    elif primitive is SEGMENT_REDUCE and place == 1 and isinstance(rows := node.inputs[1].shape[0], int):
        count = node.outputs[0].shape[0]
        yield SegmentIds(count if isinstance(count, int) else (rows + 1) // 2)
    elif primitive in (ops.less, ops.less_equal, ops.greater, ops.greater_equal):
        if steps := _counted(trace, node.inputs[1 - place]):
            yield SequenceLengths(steps)
    elif (primitive is CHECKED_LENGTHS and place == 0) or primitive in (ops.minimum, REQUIRE_EQUAL):
        bound = _contents(trace, node.inputs[1 - place])
        if bound is not None and 0 < bound.min() <= _LONGEST_SEQUENCE:
            yield SequenceLengths(int(bound.min()))


def _indexed_length(trace: InputTrace, node: Node, place: int) -> int | None:
    """The length of the axis that this operand indexes, if it does."""
    primitive, table = node.primitive, node.inputs[0]
    if primitive is ops.equal:
        return _counted(trace, node.inputs[1 - place])
    if primitive is TAKE and place == 1:
        axis = node.attributes["axis"]
    elif primitive is PICK and place >= 1:
        axis = place - 1
    elif (primitive is SCATTER and place >= 2) or (primitive in _OF_REGIONS and place == 2):
        axis = place - 2
    else:
        return None
    length = table.shape[axis]
    return length if isinstance(length, int) else None


def _counted(trace: InputTrace, value: Value) -> int | None:
    """n, if `value` is 0 to n - 1: the classes of a one-hot encoding, or the steps of a sequence."""
    while _reshapes_or(value := trace.behind(value), CAST) or _is_step(trace, value):
        value = value.node.inputs[0]
    if (numbers := _contents(trace, value)) is None or numbers.dtype.kind not in "iuf":
        return None
    return numbers.size if numbers.size > 1 and np.array_equal(numbers.ravel(), np.arange(numbers.size)) else None


def _is_step(trace: InputTrace, value: Value) -> bool:
    """Whether it is cut from what a loop steps along."""
    return value.node.primitive is SLICE and trace.behind(value.node.inputs[0]) is not value.node.inputs[0]


def _held_to(trace: InputTrace, total: Value) -> int | None:
    """The number that a sum of lengths, or the count of the ids that they expand to, is checked against."""
    waiting = [total]
    for value in waiting:
        for node, place in trace.readers(value):
            primitive = node.primitive
            if primitive is WITH_LENGTH:
                if isinstance(length := node.outputs[0].shape[node.attributes["axes"][0]], int):
                    return length
            elif primitive is REQUIRE_EQUAL and (wanted := _contents(trace, node.inputs[1 - place])) is not None:
                return int(wanted.item())
            elif _reshapes_or(node.outputs[0], CAST, LENGTH) and place == 0:
                waiting += node.outputs
    return None
