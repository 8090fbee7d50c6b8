"""Which branches and loops each node is in.

A Switch sends its operand to one output and leaves the others dead. Deadness spreads along data and control
edges until a Merge passes its live input on. A loop's values come in through Enter, go round through Merge,
Switch and NextIteration, and leave through Exit. A node that fits neither pattern gets an operator that says what
is wrong with it, and is refused only if an output needs it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

from frontends.common.nodes import Port, SourceNode
from frontends.tensorflow.flat_graph import FlatGraph, operands, origin
from ngcore.support.errors import Error, located

SWITCHES = ("Switch", "_SwitchN")
# These hand their first operand on unchanged.
CONDUITS = ("Identity", *SWITCHES, "Enter", "Exit", "NextIteration")
_OPERAND_COUNTS = {"Switch": 2, "_SwitchN": 2, "Enter": 1, "Exit": 1, "NextIteration": 1, "LoopCond": 1}
# Each level of nesting takes a dozen of Python's stack frames to translate.
_DEEPEST = 50
_TOO_DEEP = f"inside more than {_DEEPEST} branches and loops"
_FOR_REFERENCES = {f"Ref{op}": op for op in ("Switch", "Merge", "Enter", "Exit", "NextIteration")}


@dataclass(frozen=True)
class Branch:
    # The condition or index, behind any copies. A branch has a Switch on it for each value that it reads.
    selector: Port
    number: int
    switch: SourceNode = field(compare=False)


@dataclass(eq=False)
class Loop:
    name: str
    depth: int
    enters: list[SourceNode] = field(default_factory=list)
    conditions: list[SourceNode] = field(default_factory=list)
    # For the Merge of each value that changes, its next value. The Merge's one operand is the first value.
    carried: dict[SourceNode, Port] = field(default_factory=dict)
    # The NextIteration nodes, also those of values that never change: a write may come before only such a one.
    nexts: list[SourceNode] = field(default_factory=list)
    exits: list[SourceNode] = field(default_factory=list)


Scope: TypeAlias = frozenset[Branch | Loop]
_OUTSIDE: Scope = frozenset()


class Scopes:
    def __init__(self, graph: FlatGraph) -> None:
        self._graph = graph
        self._scopes: dict[SourceNode, Scope] = {}
        self._frames: dict[tuple[Loop | None, str], Loop] = {}
        # For each Switch, except those on the condition of a loop.
        self._selectors: dict[SourceNode, Port] = {}
        # For the Merge that ends a choice, the branch that each operand comes from.
        self.choices: dict[SourceNode, list[Branch]] = {}
        # For each Enter and Exit.
        self.loops: dict[SourceNode, Loop] = {}
        for node in graph.nodes:
            node.op = _FOR_REFERENCES.get(node.op, node.op)
        self._back_edges = {node: port for node in graph.nodes if (port := _back_edge(node))}
        # Each node after its predecessors, back edges aside.
        self.order = graph.in_order(graph.nodes, self._predecessors)
        for node in self.order:
            with located(node):
                self._scopes[node] = self._visit(node)

    def cut_loops(self) -> None:
        """Leave the graph without cycles, and with each Exit after the whole of its loop."""
        for merge, later in self._back_edges.items():
            merge.inputs.remove(later)
        for loop in sorted(self._frames.values(), key=lambda loop: -loop.depth):
            self._finish(loop)

    def of(self, node: SourceNode) -> Scope:
        return self._scopes.get(node, _OUTSIDE)

    def at(self, port: Port) -> Scope:
        if selector := self._selectors.get(port.node):
            return self.of(port.node) | {Branch(selector, port.output, port.node)}
        return self.of(port.node)

    def place(self, node: SourceNode, beside: SourceNode) -> SourceNode:
        """Put a new node in the scope of an old one."""
        self._scopes[node] = self.of(beside)
        return node

    def add_exit(self, loop: Loop, last: Port, beside: SourceNode) -> SourceNode:
        """A new way out of the loop, for a value that the reader has made it carry."""
        node = self._graph.add(last.node.name, "Exit", last, after=self._graph.predecessors(beside))
        loop.exits.append(self.place(node, beside))
        self.loops[node] = loop
        return node

    def _predecessors(self, node: SourceNode) -> list[SourceNode]:
        later = self._back_edges.get(node)
        return [earlier for earlier in self._graph.predecessors(node) if not later or earlier is not later.node]

    def _visit(self, node: SourceNode) -> Scope:
        for earlier in self._predecessors(node):
            if earlier not in self._scopes:
                raise Error(f"it is on a cycle, through {earlier}, that is not a loop from Enter to Exit")
        if len(node.inputs) != _OPERAND_COUNTS.get(node.op, len(node.inputs)):
            raise Error(f"it is damaged: it has {len(node.inputs)} inputs")
        if boundary := self._graph.boundaries.get(node):
            # A call ends whichever of the branches in its body were taken.
            return self.of(boundary.start)
        if node.op == "Merge" and node not in self._back_edges:
            return self._merge(node)
        scope = _union([*map(self.at, operands(node)), *map(self.of, self._graph.controls[node])])
        return self._follow_control(node, scope) if node.op in (*_OPERAND_COUNTS, "Merge") else scope

    def _merge(self, node: SourceNode) -> Scope:
        scopes = [self.at(port) for port in operands(node)]
        common = frozenset.intersection(*scopes) if scopes else _OUTSIDE
        if len(common) >= _DEEPEST:
            node.op = f"Merge {_TOO_DEEP}"
        elif branches := _alternatives([scope - common for scope in scopes]):
            self.choices[node] = branches
        elif len(scopes) != 1:
            node.op = "Merge of values that are not the branches of one condition"
        return common

    def _follow_control(self, node: SourceNode, scope: Scope) -> Scope:
        loop = max((each for each in scope if isinstance(each, Loop)), key=lambda each: each.depth, default=None)
        if node.op == "Enter":
            name, depth = str(node.attributes.get("frame_name")), loop.depth + 1 if loop else 0
            inner = self._frames.setdefault((loop, name), Loop(name.removesuffix("/while_context"), depth))
            inner.enters.append(node)
            self.loops[node] = inner
            return scope | {inner}
        if node.op in SWITCHES:
            if (selector := origin(operands(node)[1])).node.op != "LoopCond":
                self._selectors[node] = selector
        elif not loop:
            node.op = f"{node.op} outside a loop"
        elif node.op == "Merge":
            loop.carried[node] = self._back_edges[node]
            loop.nexts.append(self._back_edges[node].node)
        elif node.op == "LoopCond":
            loop.conditions.append(node)
        elif node.op == "Exit":
            if len(scope) > _DEEPEST:
                node.op = f"Exit {_TOO_DEEP}"
            else:
                loop.exits.append(node)
            return scope - {loop}
        return scope

    def _finish(self, loop: Loop) -> None:
        firsts = {operands(merge)[0].node for merge in loop.carried}
        for enter in loop.enters:
            if enter not in firsts and not enter.attributes.get("is_constant"):
                enter.op = "Enter of a value that is neither constant nor carried"
        is_whole = len(loop.conditions) == 1 and all(loop in self.of(node) for node in loop.nexts)
        for node in loop.exits:
            left = origin(operands(node)[0])
            if is_whole and left.node.op == "Switch" and left.node not in self._selectors and not left.output:
                self.loops[node] = loop
                self._graph.controls[node] += [*loop.enters, *loop.nexts]
            else:
                node.op = "Exit from a malformed loop"
        loop.exits = [node for node in loop.exits if node in self.loops]
        # TensorFlow 2 carries even weights and handles round a loop. Read from outside, weights stay constants.
        for merge, later in list(loop.carried.items()):
            if origin(later, CONDUITS) == Port(merge):
                merge.op = "Identity"
                del loop.carried[merge]


def _back_edge(node: SourceNode) -> Port | None:
    by_op = {port.node.op: port for port in operands(node)} if node.op == "Merge" and len(node.inputs) == 2 else {}
    return by_op.get("NextIteration") if "Enter" in by_op else None


def _union(scopes: list[Scope]) -> Scope:
    """Most nodes are in the same scope as their operands, and share that one set."""
    widest = max(scopes, key=len, default=_OUTSIDE)
    return widest if all(scope is widest or scope <= widest for scope in scopes) else widest.union(*scopes)


def _alternatives(scopes: list[Scope]) -> list[Branch]:
    """One branch for each scope, if that is all they hold and exactly one of them is always taken."""
    branches = [each for scope in scopes if len(scope) == 1 for each in scope if isinstance(each, Branch)]
    if len(branches) != len(scopes) or len({branch.selector for branch in branches}) != 1:
        return []
    return branches if sorted(each.number for each in branches) == [*range(branches[0].switch.output_count)] else []
