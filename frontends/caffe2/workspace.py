"""Caffe2's workspace, played through once: blobs are variables, and each write becomes a tensor of its own."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from frontends.caffe2.blobs import CHECKED, UNSET
from frontends.caffe2.nesting import Do, If, RecurrentNetwork, While
from frontends.caffe2.nets import Net, Operator
from frontends.caffe2.ops.checks import CHECK_RESULTS
from frontends.caffe2.ops.fills import GIVEN_TENSOR_FILLS, given_tensor
from frontends.caffe2.sharing import ALIASES, Sharing
from frontends.common.driver import Body
from frontends.common.nodes import INPUT, WEIGHT, Port, SourceNode
from frontends.common.source import Source
from ngcore.support.dtypes import Array
from ngcore.support.limits import nested

# Other engines are other ways to the same numbers. These round or quantise in ways of their own.
_INEXACT_ENGINES = re.compile(r"DNNLOWP\w*|FAKE_\w+")


class Workspace:
    def __init__(self, source: Source) -> None:
        self.nodes: list[SourceNode] = []
        # Each blob's latest value.
        self.blobs: dict[str, Port] = {}
        # The results that are computed so that they may raise, whether or not anything reads them.
        self.checks: list[Port] = []
        self._source = source
        self._consumed: set[Port] = set()
        self._sharing = Sharing()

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
        shared: list[set[str]] = []
        match operator:
            case If():
                shared = self._branch(operator, live)
            case While():
                shared = self._loop(operator, live)
            case Do():
                shared = self._inline(operator, live)
            case RecurrentNetwork():
                shared = self._recur(operator)
            case Operator(inputs=[], outputs=[blob]) if operator.type in GIVEN_TENSOR_FILLS:
                self.add_weight(blob, cache(partial(given_tensor, operator.type, operator.arguments)))
            case _:
                self._add(operator, self._read(operator.inputs), operator.outputs, _attributes(operator))
                if operator.type in CHECK_RESULTS:
                    self.checks.append(Port(self.nodes[-1], CHECK_RESULTS[operator.type]))
                shared = [{*operator.inputs[:1], *operator.outputs}] if operator.type in ALIASES else []
        # Whether a write shows through an alias depends on Caffe2's allocator, so such a blob is refused.
        for blob in self._sharing.overwritten_by(operator):
            self._refuse(blob, "Alias of a blob that is overwritten")
        self._sharing.join(shared)

    # These four return the groups of blobs that may share memory afterwards.

    def _branch(self, operator: If, live: Collection[str]) -> list[set[str]]:
        reads, surely = operator.reads, operator.sure_writes
        before = self._snapshot([*reads, *(blob for blob in operator.writes if blob not in surely)])
        scopes = [_Subnet(self, net, before, live) for net in operator.branches]
        for blobs in _apart_from_leftovers(operator.writes, live):
            names = list(dict.fromkeys([*reads, *(blob for blob in blobs if blob not in surely)]))
            branches = [scope.body(names, blobs) for scope in scopes]
            self._add(operator, [before[name] for name in names], blobs, {"branches": branches})
        if any(scope.checks for scope in scopes):
            branches = [scope.body(reads, [scope.passed()]) for scope in scopes]
            self._add(operator, [before[name] for name in reads], [CHECKED], {"branches": branches})
            self.checks.append(self.blobs.pop(CHECKED))
        return [group for scope in scopes for group in scope._sharing.groups]

    def _loop(self, operator: While, live: Collection[str]) -> list[set[str]]:
        reads = [operator.condition, *operator.round.outside_reads]
        needed = {*reads, *live}
        with nested():
            self.run_net(operator.test, needed)
        before = self._snapshot([*reads, *operator.writes])
        scope = _Subnet(self, operator.round, before, needed)
        if scope._sharing.groups:
            # An alias that one round makes holds in the next.
            self._sharing.join(scope._sharing.groups)
            scope = _Subnet(self, operator.round, before, needed)
        *leftovers, carried = _apart_from_leftovers(operator.writes, needed)
        if scope.checks:
            before[CHECKED] = self.add_weight(CHECKED, _true)
            leftovers.append([scope.passed()])
        for blobs in (*([*leftover, *carried] for leftover in leftovers), carried):
            names = list(dict.fromkeys([*reads, *blobs]))
            attributes = {"blobs": names, "carried": blobs, "body": scope.body(names, blobs)}
            self._add(operator, [before[name] for name in names], blobs, attributes)
        if scope.checks:
            self.checks.append(self.blobs.pop(CHECKED))
        return scope._sharing.groups

    def _inline(self, operator: Do, live: Collection[str]) -> list[set[str]]:
        scope, bindings = Workspace(self._source), operator.bindings
        scope.nodes, scope.checks, scope._consumed = self.nodes, self.checks, self._consumed
        bound = {outer: inner for inner, outer in bindings.items() if outer in self.blobs}
        scope.blobs = {inner: self.blobs[outer] for outer, inner in bound.items()}
        scope._sharing.join(self._sharing.renamed(bound))
        scope.run_net(operator.net, [inner for inner, outer in bindings.items() if outer in live])
        self.blobs |= {outer: scope.blobs[inner] for inner, outer in bindings.items() if inner in scope.blobs}
        return scope._sharing.renamed(bindings)

    def _recur(self, operator: RecurrentNetwork) -> list[set[str]]:
        step, names = operator.step, list(dict.fromkeys(operator.reads))
        written = [link.inner for link in operator.links if link.inner in step.writes]
        scope = _Subnet(self, step, step.outside_reads, written)
        for blob in written if scope.checks else ():
            scope._define(SourceNode(blob, CHECKED, [scope.blobs[blob], *scope.checks]))
        body = scope.body(step.outside_reads, written)
        self._add(operator, self._read(names), operator.writes, {"step": body, "blobs": names, "wiring": operator})
        # A step writes to the parent's blob of the same name where there is one.
        for blob in step.writes:
            if blob in self.blobs and blob not in operator.writes:
                self._refuse(blob, "a blob that a step net overwrites")
        return [{alias.blob for alias in operator.aliases if alias.buffer == state} for state in operator.states]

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

    def _snapshot(self, blobs: Sequence[str]) -> dict[str, Port]:
        return dict(zip(blobs, self._read(blobs), strict=True))

    def _refuse(self, blob: str, what: str) -> None:
        """Make reading the blob an unsupported operator, called `what`."""
        self._define(SourceNode(blob, what, [self.blobs[blob]]))


class _Subnet(Workspace):
    """A net played through apart from its parent, on placeholders for the blobs that `inputs` names."""

    def __init__(self, parent: Workspace, net: Net, inputs: Collection[str], live: Iterable[str]) -> None:
        super().__init__(parent._source)
        self._inputs = {blob: self.add_input(blob) for blob in inputs}
        self._sharing.join(parent._sharing.renamed({blob: blob for blob in inputs}))
        with nested():
            self.run_net(net, live)

    def passed(self) -> str:
        """Make a blob that is true once all of the net's checks have passed, and name it."""
        self._inputs[CHECKED] = self.add_input(CHECKED)
        self._define(SourceNode(CHECKED, CHECKED, [self.add_weight(CHECKED, _true), *self.checks]))
        return CHECKED

    def body(self, inputs: Iterable[str], outputs: Iterable[str]) -> Body:
        return Body(self._source.driver, [self._inputs[blob] for blob in inputs], self._read(outputs))


def _true() -> Array:
    return np.array(True)


def _apart_from_leftovers(writes: Sequence[str], live: Collection[str]) -> list[list[str]]:
    """Each blob that is not live alone, and then the live ones together.

    A user may ask for a subnet's working blobs too. With a node each, they burden no model that does not.
    """
    return [*([blob] for blob in writes if blob not in live), [blob for blob in writes if blob in live]]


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
