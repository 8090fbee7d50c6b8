"""The predict net's operators as layers, and each write to a blob under the key that the recorder gives it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from frontends.caffe2.blobs import UNSET
from frontends.caffe2.nets import Net, Operator
from frontends.caffe2.workspace import Workspace
from frontends.common.nodes import Port
from frontends.common.source import SourceLayer

# These spell out a weight, and a wrong weight is the fault of the layer that reads it.
_WEIGHT_FILLS = re.compile(r"(Int8)?Given\w*Fill")


def run_in_layers(workspace: Workspace, net: Net, wanted: Iterable[str]) -> tuple[list[SourceLayer], dict[str, Port]]:
    """Play the net through. Return its layers, and what they write: `conv1#2` is the second write to `conv1`."""
    layers, writes = [], {}
    counts: Counter[str] = Counter()
    names = _Names(net)
    for operator, live in net.with_live_writes(wanted):
        start = len(workspace.nodes)
        workspace.run(operator, live)
        counts.update(operator.listed_writes)
        if _WEIGHT_FILLS.fullmatch(operator.type):
            continue
        nodes = dict.fromkeys(node for node in workspace.nodes[start:] if node.op != UNSET)
        layers.append(SourceLayer(names.of(operator, counts), operator.type, list(nodes)))
        for blob in operator.listed_writes:
            if (port := workspace.blobs.get(blob)) and port.node in nodes:
                writes[f"{blob}#{counts[blob]}"] = port
    return layers, writes


class _Names:
    """An operator goes by its label. Where an earlier one has taken that, it gets a number too."""

    def __init__(self, net: Net) -> None:
        self._labels = {operator.label for operator in net.operators}
        self._latest: dict[str, int] = {}

    def of(self, operator: Operator, writes: Counter[str]) -> str:
        label = operator.label
        # One that goes by a blob has the number of its write, so that the name is also its result's key.
        number = max(self._latest.get(label, 0) + 1, 0 if operator.name else writes[label])
        while number > 1 and f"{label}#{number}" in self._labels:
            number += 1
        self._latest[label] = number
        return f"{label}#{number}" if number > 1 else label
