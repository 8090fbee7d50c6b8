"""Which of the reader's nodes a user of TensorFlow would call one layer."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from frontends.common.nodes import INPUT, WEIGHT, Port, SourceNode
from frontends.common.source import SourceLayer
from frontends.tensorflow.flat_graph import operands

_CONTROL_FLOW = ("If", "Case", "While")


def group_layers(
    nodes: Sequence[SourceNode], edges: Collection[SourceNode], containers: set[Port]
) -> list[SourceLayer]:
    """`nodes` come after their inputs. `edges` are the copies that the reader put around calls, branches and loops.

    A branch or a loop takes in the nodes that hand its results on, and those that read the lists which it filled,
    since TensorFlow gives up nothing before that. Elsewhere, what only makes a list or a copy is no layer.
    """
    layers: list[SourceLayer] = []
    groups: dict[SourceNode, list[SourceNode]] = {}
    for node in nodes:
        is_plumbing = node in edges or node.op in ("Enter", "Exit", "Merge")
        served = [port.node for port in operands(node) if port.node in groups and (is_plumbing or port in containers)]
        if node.op in _CONTROL_FLOW:
            groups[node] = [node]
            # A choice is named after its first Merge, which lies in the name scope that the user gave it.
            name = node.name if node.op == "While" else node.name.rpartition("/")[0] or node.name
            layers.append(SourceLayer(name, node.op, groups[node]))
        elif served:
            groups[node] = groups[served[0]]
            groups[node].append(node)
        elif not (is_plumbing or node.op in (INPUT, WEIGHT) or _makes_only_containers(node, containers)):
            layers.append(SourceLayer(node.name, node.op, [node]))
    return layers


def _makes_only_containers(node: SourceNode, containers: set[Port]) -> bool:
    return all(Port(node, output) in containers for output in range(max(node.output_count, 1)))
