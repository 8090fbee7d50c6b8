"""A model's layers: each function that no block holds is one, and so are all those on a cycle together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from frontends.cntk.cycles import components, is_cycle
from frontends.cntk.dynamic_axes import DELAYS
from frontends.cntk.functions import Functions
from frontends.common.driver import needed_nodes
from frontends.common.nodes import Port, SourceNode
from frontends.common.source import SourceLayer


def layers_of(functions: Functions) -> list[SourceLayer]:
    """Each under its name if no other layer has that, else under the uid of its first result."""
    outline = _outline(functions)
    groups = components(outline, ())
    group_of = {node: group for group in groups for node in group}
    groups = [group for group in groups if not all(functions.is_auxiliary(node.name) for node in group)]
    read = {port.node for node in outline for port in node.inputs if port and group_of[port.node] is not group_of[node]}
    chiefs = [_chief(functions, group, read) for group in groups]
    uids = [f"{chief.name}_Output_0" for chief in chiefs]
    counts = Counter([*uids, *map(functions.name, uids)])
    layers = []
    for group, chief, uid in zip(groups, chiefs, uids, strict=True):
        name = functions.name(uid)
        # What PackedIndex yields depends on how CNTK packs a batch, so it counts as part of its reader.
        nodes = [node for each in group for node in functions.primitives(each.name) if node.op != "PackedIndex"]
        op = chief.op if not is_cycle(group, ()) else _recurrence(functions, chief)
        layers.append(SourceLayer(name if name and counts[name] == 1 else uid, op, nodes))
    return layers


def _outline(functions: Functions) -> list[SourceNode]:
    """The graph with its blocks left shut, in which a node's name is its function's uid."""
    nodes = {uid: SourceNode(uid, functions.op_name(uid)) for uid in functions.outermost()}
    for uid, node in nodes.items():
        node.inputs = [Port(nodes[maker]) for maker in functions.makers(uid) if maker in nodes]
    return needed_nodes(map(Port, nodes.values()))


def _chief(functions: Functions, group: list[SourceNode], read: Collection[SourceNode]) -> SourceNode:
    """The function that a cycle goes by: one with a name, then a block such as its cell, then one that is read."""

    def rank(node: SourceNode) -> tuple[bool, ...]:
        named = bool(functions.name(f"{node.name}_Output_0"))
        return node.op not in DELAYS, named, functions.is_block(node.name), node in read

    return max(group, key=rank)


def _recurrence(functions: Functions, chief: SourceNode) -> str:
    return f"Recurrence({chief.op})" if functions.is_block(chief.name) else "Recurrence"
