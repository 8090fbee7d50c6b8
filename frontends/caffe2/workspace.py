"""Caffe2's workspace, played through once: blobs are variables, and each write becomes a tensor of its own."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from frontends.caffe2.nets import Operator
from frontends.caffe2.ops.fills import GIVEN_TENSOR_FILLS, given_tensor
from frontends.common.source import INPUT, WEIGHT, Port, SourceNode
from ngcore.dtypes import Array

# Other engines are other ways to the same numbers. These round or quantise.
_INEXACT_ENGINES = re.compile(r"DNNLOWP\w*|FAKE_\w+")
_ALIASES = ("Alias", "AliasWithName")


class Workspace:
    def __init__(self) -> None:
        self.nodes: list[SourceNode] = []
        # Each blob's latest value.
        self.blobs: dict[str, Port] = {}
        self.consumed: set[Port] = set()
        # For each blob that shares its memory: all the blobs that do.
        self._sharing: dict[str, set[str]] = {}

    def add_input(self, blob: str) -> Port:
        return self._define(SourceNode(blob, INPUT))

    def add_weight(self, blob: str, load: Callable[[], Array]) -> Port:
        return self._define(SourceNode(blob, WEIGHT, load=load))

    def detach(self, blob: str) -> Port:
        """Give the blob a tensor that nothing has read yet, so that feeding it changes nothing that went before."""
        port = self.blobs[blob]
        return self._define(SourceNode(blob, "Copy", [port])) if port in self.consumed else port

    def run(self, operator: Operator) -> None:
        writes = operator.writes
        if operator.type in GIVEN_TENSOR_FILLS and not operator.inputs and len(writes) == 1:
            self.add_weight(writes[0], cache(partial(given_tensor, operator.type, operator.arguments)))
        else:
            operands = [self.blobs[blob] for blob in operator.reads]
            self.consumed.update(operands)
            name = operator.name or next(iter(writes), operator.type)
            node = SourceNode(name, _kind(operator), [*operands], _attributes(operator), len(writes))
            self.nodes.append(node)
            self.blobs |= {blob: Port(node, index) for index, blob in enumerate(writes)}
        self._follow_aliases(operator)

    def _define(self, node: SourceNode) -> Port:
        self.nodes.append(node)
        self.blobs[node.name] = Port(node)
        return Port(node)

    def _follow_aliases(self, operator: Operator) -> None:
        """Whether a write shows through an alias depends on Caffe2's allocator, so such a blob is refused."""
        for blob in operator.writes:
            others = self._sharing.pop(blob, set())
            others.discard(blob)
            if operator.type not in _ALIASES:
                for other in sorted(others):
                    stale = SourceNode(other, "Alias of a blob that is overwritten", [self.blobs[other]])
                    self.consumed.add(self._define(stale))
        if operator.type in _ALIASES and operator.inputs:
            group = self._sharing.setdefault(operator.inputs[0], {operator.inputs[0]})
            group.update(operator.outputs)
            self._sharing |= dict.fromkeys(operator.outputs, group)


def _kind(operator: Operator) -> str:
    """The operator's key in Caffe2's own registry, as far as the engine bears on the result."""
    engine = _INEXACT_ENGINES.match(operator.engine)
    return f"{operator.type}_ENGINE_{engine[0]}" if engine and "Int8" not in operator.type else operator.type


def _attributes(operator: Operator) -> dict[str, Any]:
    attributes = dict(operator.arguments)
    if isinstance(order := attributes.get("order"), bytes):
        attributes["order"] = order.upper()
    # Only NNPACK's convolution reads this.
    if "NNPACK" not in operator.engine:
        attributes.pop("activation", None)
    return attributes
