"""An input's free lengths: which of them need choosing, and which a graph's weights dictate."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from frontends.common.nodes import Port, SourceNode
from frontends.common.specs import TensorSpec
from ngcore.ir.axes import Axis, Role, TensorType
from ngcore.ir.graph import Node, ancestors
from ngcore.ir.lengths import Length
from ngcore.ops.convolutions import CONVOLUTION
from ngcore.ops.elementwise import ELEMENTWISE
from ngcore.ops.entries import entries
from ngcore.ops.products import MATMUL
from ngcore.ops.shapes import CONCATENATE, RESHAPE, WITH_LENGTH
from ngcore.support.dtypes import Ints

_MOST_ROW_COUNTS = 6


def open_positions(spec: TensorSpec) -> list[int]:
    """The free axes, but for those that count samples or steps: a model is described at one of each."""
    free = ((i, axis.role) for i, axis in enumerate(spec.axes or ()) if not isinstance(axis.length, int))
    return [i for i, role in free if role not in (Role.BATCH, Role.SEQUENCE) and (i or role is not Role.NONE)]


def is_open(spec: TensorSpec) -> bool:
    return spec.axes is None or bool(open_positions(spec))


class Dictates:
    """The first length that these nodes ask of each free one."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._lengths: dict[Length, int] = {}
        self._channels: set[Length] = set()
        for found, wanted, role in (demand for node in nodes for demand in _demands(node)):
            if isinstance(wanted, int) and not isinstance(found, int):
                self._lengths.setdefault(found, wanted)
                if role is Role.CHANNEL:
                    self._channels.add(found)

    def applied(self, axis: Axis) -> Axis:
        labelled = axis.with_default_role(Role.CHANNEL) if axis.length in self._channels else axis
        return labelled.resized(self._lengths.get(axis.length, axis.length))

    def row_counts(self) -> Ints:
        """The likeliest batch sizes that the graph has built in, as in a first state of zeros or a reshape."""
        zeros = (x for node in self._nodes if node.subgraphs or node.primitive is CONCATENATE for x in node.inputs)
        reshaped = (node.outputs[0] for node in self._nodes if node.primitive is RESHAPE and not node.is_static)
        values = [*(value for value in zeros if value.is_static), *reshaped]
        counts = Counter(n for value in values if value.rank > 1 and isinstance(n := value.shape[0], int) and n > 1)
        return tuple(count for count, _ in counts.most_common(_MOST_ROW_COUNTS))

    def stored_planes(self) -> list[Ints]:
        """Neighbouring lengths in the first reshape that has an image's size built in, as a traced pixel shuffle's."""
        for node in self._nodes:
            if node.primitive is RESHAPE and node.inputs[0].rank == 4 and node.outputs[0].rank >= 4:
                stored = tuple(length for length in node.outputs[0].shape[1:] if isinstance(length, int))
                if node.inputs[0].type.fixed_shape is None and len(stored) == node.outputs[0].rank - 1:
                    return [*reversed(list(pairwise(stored)))]
        return []

    def flattening(self) -> tuple[Port, int, int] | None:
        """The feature maps of free size that are flattened for a dense layer, and the rows and columns it takes."""
        for node in self._nodes:
            if node.primitive is RESHAPE and isinstance(node.origin, SourceNode) and node.outputs[0].rank == 2:
                maps, wanted = node.inputs[0].shape[1:], self.applied(node.outputs[0].axes[1]).length
                is_free = len(maps) > 1 and not all(isinstance(length, int) for length in maps)
                # With as many columns as channels, each pixel becomes a row, and any size will do.
                is_per_pixel = node.outputs[0].shape[1] in maps
                if is_free and not is_per_pixel and isinstance(wanted, int) and (port := node.origin.inputs[0]):
                    rows = node.outputs[0].shape[0]  # Exporters often write the batch size into the reshape.
                    return port, rows if isinstance(rows, int) else 1, wanted
        return None


def expansion(node: Node) -> list[Node]:
    """The nodes that a composite stands for; none for any other node."""
    if not node.primitive.expand:
        return []
    return ancestors([node.primitive.expand(*node.inputs, **node.attributes)], stop=set(node.inputs).__contains__)


def _demands(node: Node) -> Iterator[tuple[Length, Length, Role]]:
    """Each length of an operand, with the one that it must equal."""
    operands, attributes = node.inputs, node.attributes
    if node.is_static:
        return
    if node.primitive is CONVOLUTION:
        if isinstance(per_group := operands[1].shape[attributes["filter"].channel], int):
            yield operands[0].shape[attributes["layout"].channel], per_group * attributes["groups"], Role.CHANNEL
    elif node.primitive is MATMUL:
        yield operands[0].shape[-1], operands[1].shape[-2], Role.NONE
        yield operands[1].shape[-2], operands[0].shape[-1], Role.NONE
    elif node.primitive is WITH_LENGTH:
        yield operands[0].shape[attributes["axes"][0]], entries(operands[1])[0], Role.NONE
    elif node.primitive is RESHAPE and operands[0].rank == 2 and node.outputs[0].rank > 1:
        # Flat samples that are given their shape back.
        if sample := TensorType(operands[0].dtype, node.outputs[0].axes[1:]).fixed_shape:
            yield operands[0].shape[1], math.prod(sample), Role.NONE
    elif node.primitive in ELEMENTWISE:
        for operand in operands:
            pairs = zip(reversed(operand.shape), reversed(node.outputs[0].shape), strict=False)
            yield from ((found, wanted, Role.NONE) for found, wanted in pairs)
    for inner in expansion(node):
        yield from _demands(inner)
