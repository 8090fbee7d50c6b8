"""Making each of a graph's checks a tensor outside all branches and loops, which a run can be made to compute."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from frontends.common.nodes import INPUT, WEIGHT, Port, SourceNode
from frontends.tensorflow.control.scopes import SWITCHES, Branch, Loop, Scope, Scopes
from frontends.tensorflow.flat_graph import FlatGraph, operands, origin
from frontends.tensorflow.ops import REGISTRY
from ngcore.ops import verbatim

# Which result of each operator's translator is its check. TensorFlow itself has no such results.
_CHECK_RESULTS = {"Assert": 0, "CheckNumerics": 1, "CheckNumericsV2": 1}
_COPIES = ("Identity", "Snapshot", *SWITCHES)
# A message is worded when its check fails, so the operators that would word it on every run are not needed.
_WORDING = {"AsString": slice(1), "ReduceJoin": slice(1), "StringJoin": slice(None), "StringFormat": slice(None)}
_MOST_PARTS = 64


def expose_checks(graph: FlatGraph, scopes: Scopes) -> dict[SourceNode, Port]:
    """For each node that checks something, a tensor that is true or raises."""
    nodes = [node for node in graph.nodes if node.op in _CHECK_RESULTS and node.inputs]
    if not nodes:
        return {}
    exposure = _Exposure(graph, scopes, nodes)
    return {node: exposure.of(node) for node in nodes}


class _Exposure:
    def __init__(self, graph: FlatGraph, scopes: Scopes, checks: list[SourceNode]) -> None:
        self._graph, self._scopes = graph, scopes
        self._passed = Port(graph.add("passed", WEIGHT))
        self._passed.node.load = lambda: np.array(True)
        self._merges: dict[Port, list[SourceNode]] = {}
        for merge, branches in scopes.choices.items():
            self._merges.setdefault(branches[0].selector, []).append(merge)
        # For each node, a bit for each input and each unsupported operator that it comes from.
        self._hazards: dict[SourceNode, int] = {}
        bit = 1
        for node in graph.in_order(checks, lambda node: [port.node for port in operands(node)]):
            self._hazards[node] = 0
            if node.op == INPUT or not (node.load or REGISTRY.find(node)):
                self._hazards[node] = bit = bit << 1
            for port in operands(node):
                self._hazards[node] |= self._hazards.get(port.node, 0)

    def of(self, node: SourceNode) -> Port:
        scope, check = self._scopes.of(node), Port(node, _CHECK_RESULTS[node.op])
        if node.op == "Assert":
            scope = self._without_guard(node, scope)
            self._word(node)
        for part in sorted(scope, key=self._depth, reverse=True):
            check = self._out_of_loop(check, part) if isinstance(part, Loop) else self._out_of_branch(check, part)
        return check

    def _depth(self, part: Branch | Loop) -> int:
        if isinstance(part, Loop):
            return len(self._scopes.of(part.enters[0])) - 1
        return len(self._scopes.of(part.switch))

    def _without_guard(self, node: SourceNode, scope: Scope) -> Scope:
        """`tf.Assert` puts the node in a branch that runs only if it is about to fail, which changes no outcome."""
        guard = max(scope, key=self._depth, default=None)
        if not isinstance(guard, Branch) or guard.number or guard.switch.op != "Switch":
            return scope
        outside = [self._before(port, guard) for port in operands(node)]
        is_guard = origin(outside[0], _COPIES) == origin(guard.selector, _COPIES)
        if not is_guard or any(guard in self._scopes.at(port) and not port.node.load for port in outside):
            return scope
        node.inputs = [*outside]
        return scope - {guard}

    def _before(self, port: Port, branch: Branch) -> Port:
        while branch in self._scopes.at(port) and port.node.op in _COPIES and port.node.inputs:
            port = operands(port.node)[0]
        return port

    def _word(self, node: SourceNode) -> None:
        """Leave as operands only what can be shown at no risk to a model that passes."""
        condition, *data = operands(node)
        allowed, shown, words = self._hazards[condition.node], [], []
        for part in self._parts(data):
            if isinstance(part, str):
                words.append(verbatim(part))
            elif self._hazards[part.node] & ~allowed:
                words.append("...")
            else:
                words.append("{}")
                shown.append(part)
        node.inputs, node.attributes = [condition, *shown], {"complaint": " ".join(filter(None, map(str.strip, words)))}

    def _parts(self, data: list[Port]) -> Iterator[str | Port]:
        waiting: list[str | Port] = [*reversed(data)]
        for _ in range(_MOST_PARTS):
            if not waiting:
                return
            if isinstance(part := waiting.pop(), str):
                yield part
                continue
            maker = origin(part, _COPIES).node
            if maker.op in _WORDING:
                template, mark = (str(maker.attributes.get(name, "%s")) for name in ("template", "placeholder"))
                texts = template.split(mark or "%s") if maker.op == "StringFormat" else []
                pairs = zip_longest(texts, operands(maker)[_WORDING[maker.op]], fillvalue="")
                waiting += [each for pair in pairs for each in pair][::-1]
            else:
                yield part

    def _out_of_branch(self, check: Port, branch: Branch) -> Port:
        """One more result of the choice. It is named like the others, so that the branch runs once for them all."""
        switch = branch.switch
        siblings = (x.name for x in self._merges.get(branch.selector, ()))
        name = next((x for x in siblings if check.node.name.startswith(x.rpartition("/")[0] + "/")), check.node.name)
        numbers = range(switch.output_count)
        merge = self._graph.add(name, "Merge", *(check if n == branch.number else self._passed for n in numbers))
        self._scopes.choices[self._scopes.place(merge, beside=switch)] = [
            Branch(branch.selector, number, switch) for number in numbers
        ]
        return Port(merge)

    def _out_of_loop(self, check: Port, loop: Loop) -> Port:
        """One more value that the loop carries."""
        if not loop.exits:
            return Port(SourceNode(check.node.name, "a check in a malformed loop"))
        merge = self._scopes.place(self._graph.add(check.node.name, "Merge", self._passed), beside=loop.enters[0])
        loop.carried[merge] = check
        return Port(self._scopes.add_exit(loop, Port(merge), loop.exits[0]))
