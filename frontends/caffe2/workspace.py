"""Caffe2's workspace, played through once: blobs are variables, and each write becomes a tensor of its own."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, partial
from typing import Any

from frontends.caffe2.blobs import UNSET
from frontends.caffe2.nesting import Do, If, RecurrentNetwork, While
from frontends.caffe2.nets import Net, Operator
from frontends.caffe2.ops.fills import GIVEN_TENSOR_FILLS, given_tensor
from frontends.common.driver import Body
from frontends.common.source import INPUT, WEIGHT, Port, Source, SourceNode
from ngcore.dtypes import Array

# Other engines are other ways to the same numbers. These round or quantise in ways of their own.
_INEXACT_ENGINES = re.compile(r"DNNLOWP\w*|FAKE_\w+")
_ALIASES = ("Alias", "AliasWithName")


class Workspace:
    def __init__(self, source: Source) -> None:
        self.nodes: list[SourceNode] = []
        # Each blob's latest value.
        self.blobs: dict[str, Port] = {}
        self._source = source
        self._consumed: set[Port] = set()
        # For each blob that shares its memory: all the blobs that do.
        self._sharing: dict[str, set[str]] = {}

    def add_input(self, blob: str) -> Port:
        return self._define(SourceNode(blob, INPUT))

    def add_weight(self, blob: str, load: Callable[[], Array]) -> Port:
        return self._define(SourceNode(blob, WEIGHT, load=load))

    def detach(self, blob: str) -> Port:
        """Give the blob a tensor that nothing has read yet, so that feeding it changes nothing that went before."""
        port = self._latest(blob)
        return self._define(SourceNode(blob, "Copy", [port])) if port in self._consumed else port

    def run_net(self, net: Net, wanted: Iterable[str]) -> None:
        for operator, live in net.with_live_writes(wanted):
            self.run(operator, live)

    def run(self, operator: Operator, live: Collection[str]) -> None:
        """`live` are those of its writes that are needed afterwards."""
        match operator:
            case If():
                self._branch(operator, live)
            case While():
                self._loop(operator, live)
            case Do():
                self._inline(operator, live)
            case RecurrentNetwork():
                self._recur(operator)
            case Operator(inputs=[], outputs=[blob]) if operator.type in GIVEN_TENSOR_FILLS:
                self.add_weight(blob, cache(partial(given_tensor, operator.type, operator.arguments)))
            case _:
                self._add(operator, self._read(operator.inputs), operator.outputs, _attributes(operator))
        self._follow_aliases(operator)

    def _branch(self, operator: If, live: Collection[str]) -> None:
        names = list(dict.fromkeys([*operator.reads, *(x for x in operator.writes if x not in operator.sure_writes)]))
        before = dict(zip(names, self._read(names), strict=True))
        branches = [self._body(net, names, live) for net in operator.branches]
        for blobs in _apart_from_leftovers(operator.writes, live):
            self._add_nesting(operator, before, blobs, branches=[branch(blobs) for branch in branches])

    def _loop(self, operator: While, live: Collection[str]) -> None:
        needed = {operator.condition, *operator.round.outside_reads, *live}
        self.run_net(operator.test, needed)
        names = list(dict.fromkeys([operator.condition, *operator.round.outside_reads, *operator.writes]))
        before = dict(zip(names, self._read(names), strict=True))
        round_ = self._body(operator.round, names, needed)
        carried, *leftovers = _apart_from_leftovers(operator.writes, needed)
        for blobs in (*([*leftover, *carried] for leftover in leftovers), carried):
            self._add_nesting(operator, before, blobs, body=round_(blobs), carried=blobs)

    def _inline(self, operator: Do, live: Collection[str]) -> None:
        scope = Workspace(self._source)
        scope.nodes, scope._consumed = self.nodes, self._consumed
        scope.blobs = {inner: self.blobs[outer] for inner, outer in operator.bindings.items() if outer in self.blobs}
        scope.run_net(operator.net, [inner for inner, outer in operator.bindings.items() if outer in live])
        self.blobs |= {outer: scope.blobs[inner] for inner, outer in operator.bindings.items() if inner in scope.blobs}

    def _recur(self, operator: RecurrentNetwork) -> None:
        step, names = operator.step, list(dict.fromkeys(operator.reads))
        written = [link.inner for link in operator.links if link.inner in step.writes]
        body = self._body(step, list(step.outside_reads), written)(written)
        self._add(operator, self._read(names), operator.writes, {"step": body, "blobs": names, "wiring": operator})
        # A step writes to the parent's blob where there is one, unless its operator runs the steps in parallel.
        for blob in step.writes:
            if blob in self.blobs and blob not in operator.writes:
                self._refuse(blob, "a blob that a step net overwrites")

    def _body(self, net: Net, inputs: Sequence[str], live: Iterable[str]) -> Callable[[Sequence[str]], Body]:
        """Play a subnet through on its own, and give the function from some of its blobs to a body for them."""
        scope = Workspace(self._source)
        ports = [scope.add_input(blob) for blob in inputs]
        for group in self._sharing.values():
            scope._share(group.intersection(inputs))
        scope.run_net(net, live)
        return lambda blobs: Body(self._source, ports, scope._read(blobs))

    def _add_nesting(self, operator: Operator, inputs: dict[str, Port], outputs: Sequence[str], **bodies: Any) -> None:
        self._add(operator, list(inputs.values()), outputs, {"blobs": list(inputs), **bodies})

    def _add(self, operator: Operator, inputs: list[Port], outputs: Sequence[str], attributes: dict[str, Any]) -> None:
        node = SourceNode(operator.label, _kind(operator), [*inputs], attributes, len(outputs))
        self.nodes.append(node)
        self.blobs |= {blob: Port(node, index) for index, blob in enumerate(outputs)}

    def _define(self, node: SourceNode) -> Port:
        self.nodes.append(node)
        self.blobs[node.name] = Port(node)
        return Port(node)

    def _latest(self, blob: str) -> Port:
        return self.blobs.get(blob) or self._define(SourceNode(blob, UNSET))

    def _read(self, blobs: Iterable[str]) -> list[Port]:
        ports = [self._latest(blob) for blob in blobs]
        self._consumed.update(ports)
        return ports

    def _refuse(self, blob: str, what: str) -> None:
        """Make reading the blob an unsupported operator, called `what`."""
        self._define(SourceNode(blob, what, [self.blobs[blob]]))

    def _share(self, blobs: Collection[str]) -> None:
        group = {member for blob in blobs for member in self._sharing.get(blob, [blob])}
        self._sharing |= dict.fromkeys(group, group)

    def _follow_aliases(self, operator: Operator) -> None:
        """Whether a write shows through an alias depends on Caffe2's allocator, so such a blob is refused."""
        for blob in operator.writes:
            others = self._sharing.pop(blob, set())
            others.discard(blob)
            if operator.type not in _ALIASES:
                for other in sorted(others):
                    self._refuse(other, "Alias of a blob that is overwritten")
        if operator.type in _ALIASES:
            self._share([*operator.inputs[:1], *operator.outputs])


def _apart_from_leftovers(writes: Sequence[str], live: Collection[str]) -> list[list[str]]:
    """The live blobs together, and each of the others alone.

    A user may ask for a subnet's working blobs too. With a node each, they burden no model that does not.
    """
    return [[blob for blob in writes if blob in live], *([blob] for blob in writes if blob not in live)]


def _kind(operator: Operator) -> str:
    """The operator's key in Caffe2's own registry, as far as the engine bears on the result."""
    engine = _INEXACT_ENGINES.match(operator.engine)
    return f"{operator.type}_ENGINE_{engine[0]}" if engine and not operator.type.endswith("Fill") else operator.type


def _attributes(operator: Operator) -> dict[str, Any]:
    attributes = dict(operator.arguments)
    if isinstance(order := attributes.get("order"), bytes):
        attributes["order"] = order.upper()
    # Only NNPACK's convolution reads this.
    if "NNPACK" not in operator.engine:
        attributes.pop("activation", None)
    return attributes
