"""Which of a model's tensors have a batch axis and a sequence axis.

Files say so only for inputs. This follows them through every operator, supported or not, so that a model
can be cut anywhere.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from frontends.cntk.dictionary import StoredAxis
from frontends.common.nodes import SourceNode
from ngcore.ir.axes import Axis, Role
from ngcore.ir.lengths import Symbol
from ngcore.support.traversal import post_order


@dataclass(frozen=True)
class DynamicAxes:
    """The axes in front of a tensor's static ones: none, the batch, or the batch and then a sequence."""

    batch: bool = False
    # The sequence axis's name. Tensors on the same one have the same lengths.
    sequence: str | None = None

    @staticmethod
    def of(stored: Sequence[StoredAxis]) -> DynamicAxes:
        # A placeholder that leaves its dynamic axes open has one stored axis too, and so gets a batch.
        return DynamicAxes(bool(stored), next((axis.name for axis in stored if axis.is_sequence), None))

    @property
    def rank(self) -> int:
        return self.batch + (self.sequence is not None)


def leading_axes(count: int) -> list[Axis]:
    """The first `count` of the batch and sequence axes, with free lengths."""
    return [Axis(role.value, role, Symbol(role.value)) for role in (Role.BATCH, Role.SEQUENCE)[:count]]


_NONE, _BATCH = DynamicAxes(), DynamicAxes(batch=True)

# The operators that add up the whole batch, or make it a static axis.
_WITHOUT = {
    *("SumAll", "SquaredError", "CrossEntropyWithSoftmax", "ClassificationError", "Logistic", "EditDistanceError"),
    *("ForwardBackward", "LambdaRank", "NDCG", "LatticeSequenceWithSoftmax", "UnpackBatch"),
}
_BATCH_ALONE = {"ToBatch", "UnpackSequence", "ConvolutionSequenceShape"}
_LIKE_LAST_OPERAND = {"PackedIndex", "GatherPacked", "ScatterPacked", "ReconcileDynamicAxis", "ToSequenceLike"}
DELAYS = {"PastValue", "FutureValue"}
_LIKE_FIRST_OPERAND = {*DELAYS, "Crop", "BatchNormalization"}
# The operators that need the whole of a sequence at once.
OVER_WHOLE_SEQUENCES = {
    *("Where", "PackedIndex", "GatherPacked", "ScatterPacked", "OptimizedRNNStack"),
    *("UnpackSequence", "ToSequence", "ToSequenceLike", "ConvolutionSequenceShape"),
}
# As `inferInputRankToMap` of Times, this asks for a sum along the sequence.
SUM_OVER_SEQUENCE = -2


def propagate(nodes: Iterable[SourceNode], given: Mapping[SourceNode, DynamicAxes]) -> dict[SourceNode, DynamicAxes]:
    """The dynamic axes of every node's outputs, from those of the inputs."""
    found = dict(given)
    # Operands first, or a node with many of them would be worked out again for each.
    in_order = post_order(nodes, lambda node: [port.node for port in node.inputs if port])
    waiting = OrderedDict.fromkeys(node for node in in_order if node.inputs)
    readers: dict[SourceNode, list[SourceNode]] = {}
    for node in waiting:
        for port in filter(None, node.inputs):
            readers.setdefault(port.node, []).append(node)
    # A loop has to be gone round again. A node only ever gains axes, so this settles.
    while waiting:
        node, _ = waiting.popitem(last=False)
        axes = _result(node, [found.get(port.node, _NONE) for port in node.inputs if port])
        if node not in found or axes.rank > found[node].rank:
            found[node] = axes
            waiting |= dict.fromkeys(readers.get(node, []))
    return found


def _result(node: SourceNode, operands: Sequence[DynamicAxes]) -> DynamicAxes:
    attributes = node.attributes
    if node.op in _WITHOUT:
        return _NONE
    if node.op in _BATCH_ALONE or attributes.get("inferInputRankToMap") == SUM_OVER_SEQUENCE:
        return _BATCH
    if node.op in _LIKE_LAST_OPERAND:
        return operands[-1]
    if node.op in _LIKE_FIRST_OPERAND:
        return operands[0]
    if "newDynamicAxes" in attributes:
        return DynamicAxes.of(attributes["newDynamicAxes"])
    if node.op == "ReduceElements":
        reduced = [attributes["axis"]] if "axis" in attributes else attributes.get("axisVec", [])
        if any(axis.is_batch or axis.is_all for axis in reduced):
            return _NONE
    return max(operands, key=lambda axes: axes.rank)
