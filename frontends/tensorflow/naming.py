"""The tensors that cannot be fed or fetched, because they are no single array in a run."""

from __future__ import annotations

import re

from frontends.common.nodes import Port
from frontends.tensorflow.control.scopes import CONDUITS, Scopes
from frontends.tensorflow.flat_graph import FlatGraph, operands
from frontends.tensorflow.table_sources import TABLE

_MAKES_CONTAINER = re.compile(
    rf"{TABLE.pattern}|Optional(None|FromValue)|TensorArray(Write|Scatter|Split|Unpack|Grad)?(V\d)?|EmptyTensorList"
    r"|Stack(V2)?|TensorList(Reserve|FromTensor|SetItem|PushBack|PopBack|Scatter\w*|Split|Resize)"
)


def find_containers(scopes: Scopes) -> set[Port]:
    """The lists and tables, and the handles and flows that stand for them."""
    containers: set[Port] = set()
    for node in scopes.order:
        if _MAKES_CONTAINER.fullmatch(node.op):
            containers |= {Port(node), Port(node, int(node.op.startswith("TensorArray")))}
        elif node.op in (*CONDUITS, "Merge") and not containers.isdisjoint(operands(node)):
            containers |= {Port(node, output) for output in range(1 if node.op == "Merge" else node.output_count)}
    return containers


def withdraw_names(graph: FlatGraph, scopes: Scopes, containers: set[Port]) -> dict[str, str]:
    """Take them from the graph's tables of names, and return the reason for each."""
    reasons = {}
    for name, port in graph.tensors.items():
        if scopes.at(port) and port.node.op not in ("Placeholder", "PlaceholderV2"):
            reasons[name] = "it is inside a branch or a loop; name a tensor before or after that"
        elif port in containers:
            reasons[name] = "it is a list, a table or a handle to one; name a tensor that is read from it"
    for name in reasons:
        del graph.tensors[name]
        graph.top_level_tensors.pop(name, None)
    return reasons
