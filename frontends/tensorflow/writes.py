"""Turning the order of reads and writes of variables into data flow.

A write becomes a node whose result is the variable's new value, and whatever uses the variable after it takes
that result as its operand. So a write that matters is translated, or refused by name like any other operator, and
one that does not, such as an optimiser's, is never reached.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TypeAlias

from frontends.common.source import Port, SourceNode
from frontends.tensorflow.flattening import FlatGraph
from frontends.tensorflow.variables import ASSIGNMENTS, RESOURCE_VARIABLE, VARIABLES

# For each variable that has been written, the last write.
_State: TypeAlias = dict[SourceNode, SourceNode]

OPTIMISER_STEP = re.compile(r"(Resource)?(Sparse)?Apply\w+")
REFERENCE_WRITE = re.compile(
    r"Assign(Add|Sub)?|Scatter(Nd)?(Update|Add|Sub|Mul|Div|Min|Max)|StridedSliceAssign|CountUpTo"
)
# Copies of a reference variable share its memory, so they see later writes just as copies of a handle do.
_ALIASES = ("Identity", "RefIdentity", "IdentityN")
# Any other operator that gets hold of a handle, a loop or a branch for one, may write through it.
_HANDLE_READERS = (
    *_ALIASES,
    "ReadVariableOp",
    "ResourceGather",
    "ResourceGatherNd",
    "VariableShape",
    "VarIsInitializedOp",
    "DisableCopyOnRead",
)


def order_writes(graph: FlatGraph, initialiser: SourceNode | None) -> None:
    """`initialiser` is the node that TensorFlow runs once, after restoring the variables."""
    setup = graph.in_order([initialiser] if initialiser else [])
    order = graph.in_order([*setup, *graph.nodes])
    history = _History(order)
    for node in setup:
        history.visit(node, graph.predecessors(node))
    history.start_from(initialiser)
    for node in order[len(setup) :]:
        history.visit(node, graph.predecessors(node))


class _History:
    def __init__(self, order: list[SourceNode]) -> None:
        self._variables = _variables_by_port(order)
        self._written = {node: targets for node in order if (targets := self._targets(node))}
        # A write in a loop's body reaches its exit along an edge that runs backwards, which one pass would miss.
        looped = [each for node, targets in self._written.items() if node.op.endswith("Enter") for each in targets]
        self._written |= {node: looped for node in order if node.op in ("Exit", "RefExit")}
        self._initial: _State = {}
        self._states: dict[SourceNode, _State] = {}
        # For a variable and a write of it, every earlier one.
        self._earlier: dict[tuple[SourceNode, SourceNode], set[SourceNode]] = {}

    def start_from(self, initialiser: SourceNode | None) -> None:
        self._initial = self._states[initialiser] if initialiser else {}

    def visit(self, node: SourceNode, predecessors: Iterable[SourceNode]) -> None:
        state = self._initial
        for predecessor in predecessors:
            state = self._merged(state, self._states.get(predecessor, state))
        for i, port in enumerate(node.inputs):
            if port in self._variables and (write := state.get(self._variables[port])):
                node.inputs[i] = Port(write)
        if node.op in ASSIGNMENTS:
            # The old value plays no part, and there may be none.
            del node.inputs[:1]
        for variable in self._written.get(node, ()):
            self._earlier[variable, node] = self._up_to(variable, state.get(variable))
            state = state | {variable: node}
        self._states[node] = state

    def _targets(self, node: SourceNode) -> list[SourceNode]:
        used = [self._variables[port] for port in node.inputs if port in self._variables]
        if not used or OPTIMISER_STEP.fullmatch(node.op) or node.op in ("RefEnter", "RefSwitch"):
            return used
        if REFERENCE_WRITE.fullmatch(node.op):
            return used[:1]
        return [] if node.op in _HANDLE_READERS else [each for each in used if each.op == RESOURCE_VARIABLE]

    def _up_to(self, variable: SourceNode, write: SourceNode | None) -> set[SourceNode]:
        return {write, *self._earlier[variable, write]} if write else set()

    def _merged(self, first: _State, second: _State) -> _State:
        if not first or not second or first is second:
            return first or second
        merged = first | second
        for variable, write in first.items():
            other = merged[variable]
            if write is other or write in self._earlier[variable, other]:
                continue
            if other in self._earlier[variable, write]:
                merged[variable] = write
            else:
                race = merged[variable] = SourceNode(variable.name, "writes to one variable in no fixed order")
                self._earlier[variable, race] = self._up_to(variable, write) | self._up_to(variable, other)
        return merged


def _variables_by_port(order: Iterable[SourceNode]) -> dict[Port, SourceNode]:
    """The tensors that stand for a variable itself, as opposed to a value that it once had."""
    variables: dict[Port, SourceNode] = {}
    for node in order:
        if node.op in VARIABLES:
            variables[Port(node)] = node
        elif node.op in _ALIASES or REFERENCE_WRITE.fullmatch(node.op):
            passed_on = node.inputs if node.op == "IdentityN" else node.inputs[:1]
            variables |= {Port(node, i): variables[port] for i, port in enumerate(passed_on) if port in variables}
    return variables
