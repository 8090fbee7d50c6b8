"""Turning the order of reads and writes of variables and tables into data flow.

A write becomes a node whose result is the variable's new value, and whatever uses the variable after it takes
that result as its operand. So a write that matters is translated, or refused by name like any other operator, and
one that does not, such as an optimiser's, is never reached. A variable that a branch writes becomes one more
result of the choice, and one that a loop writes becomes one more value that it carries.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from frontends.common.nodes import Port, SourceNode
from frontends.tensorflow.control.scopes import CONDUITS, SWITCHES, Loop, Scopes
from frontends.tensorflow.flat_graph import FlatGraph, operands
from frontends.tensorflow.old_containers import STACKS, split_off_write
from frontends.tensorflow.table_sources import TABLE, TABLE_FILLERS
from frontends.tensorflow.variables import ASSIGNMENTS, REFERENCE_VARIABLES, VARIABLES

OPTIMISER_STEP = re.compile(r"(Resource)?(Sparse)?Apply\w+")
REFERENCE_WRITE = re.compile(
    r"Assign(Add|Sub)?|Scatter(Nd)?(Update|Add|Sub|Mul|Div|Min|Max)|StridedSliceAssign|CountUpTo"
)
# Copies of a reference variable share its memory, so they see later writes just as copies of a handle do.
_ALIASES = (*CONDUITS, "RefIdentity", "IdentityN")
# Any other operator that gets hold of a handle may write through it.
_HANDLE_READER = re.compile(
    r"ReadVariableOp|ResourceGather(Nd)?|VariableShape|VarIsInitializedOp|DisableCopyOnRead"
    r"|LookupTable(Find|Size|Export)(V2)?"
)


class _Version(NamedTuple):
    """A variable's value at some point: the node that yields it, and the writes that have gone into it."""

    node: SourceNode
    writes: frozenset[SourceNode] = frozenset()


# For each variable that has been written, its latest version.
_State: TypeAlias = dict[SourceNode, _Version]


def order_writes(graph: FlatGraph, scopes: Scopes, initialisers: list[SourceNode]) -> History:
    """`initialisers` are the nodes that run once, after the variables are restored."""
    for node in [each for each in graph.nodes if each.op == "RngReadAndSkip"]:
        scopes.place(split_off_write(graph, node), beside=node)
    setup = graph.in_order(initialisers)
    order = graph.in_order([*setup, *graph.nodes])
    history = History(graph, scopes, order)
    for node in setup:
        history.visit(node)
    history.start_after(initialisers)
    for node in order[len(setup) :]:
        history.visit(node)
    return history


class History:
    def __init__(self, graph: FlatGraph, scopes: Scopes, order: list[SourceNode]) -> None:
        self._graph, self._scopes = graph, scopes
        self._variables = _variables_by_port(order, scopes)
        self._written = {node: targets for node in order if (targets := self._targets(node))}
        self._assigned = {each for targets in self._written.values() for each in targets if _is_state(each)}
        self._initial: _State = {}
        self._states: dict[SourceNode, _State] = {}
        # For each loop, the variables that it writes: on entering it, at the start of an iteration, and on leaving.
        self._entering: dict[Loop, _State] = {}
        self._iterating: dict[Loop, _State] = {}
        self._leaving: dict[Loop, _State] = {}
        for node, targets in self._written.items():
            for loop in (part for part in scopes.of(node) if isinstance(part, Loop)):
                versions = self._iterating.setdefault(loop, {})
                versions |= {each: self._add_carrier(loop, each) for each in targets if each not in versions}

    def start_after(self, initialisers: list[SourceNode]) -> None:
        self._initial = self._after(initialisers)

    @property
    def first_values(self) -> dict[str, Port]:
        """Of the variables that anything writes, as they are when the first run starts."""
        return {variable.name: Port(_version(self._initial, variable).node) for variable in self._assigned}

    def written_before(self, ends: Iterable[SourceNode]) -> dict[str, tuple[Port, frozenset[SourceNode]]]:
        """For each variable that is written on the way to these nodes, its last value and the writes."""
        return {
            variable.name: (Port(version.node), version.writes)
            for variable, version in sorted(self._after(ends).items(), key=lambda item: item[0].name)
            if variable in self._assigned and version.writes != _version(self._initial, variable).writes
        }

    def visit(self, node: SourceNode) -> None:
        loop, sources = self._scopes.loops.get(node), [port.node for port in operands(node)]
        is_choice = node in self._scopes.choices
        state = self._after_choice(node) if is_choice else self._after(self._graph.predecessors(node))
        for i, port in enumerate(operands(node)):
            # A Merge's operands come from different branches, and an Exit's from before the iteration's body.
            seen = self._after([port.node]) if node.op in ("Merge", "Exit") else state
            if port in self._variables and (version := seen.get(self._variables[port])):
                node.inputs[i] = self._readable(version, node, port)
        if node.op in (*ASSIGNMENTS, *TABLE_FILLERS):
            # The old value plays no part, and there may be none.
            del node.inputs[:1]
        elif node.op == "Merge" and node in self._written:
            node.op = "a choice between the handles of variables"
        for variable in self._written.get(node, ()):
            state = state | {variable: _Version(node, _version(state, variable).writes | {node})}
        if loop in self._iterating and node.op == "Exit":
            state = state | self._leave(loop, node, self._after(sources))
        elif loop in self._iterating:
            self._entering[loop] = _merged(self._entering.get(loop, {}), state)
            state = state | {
                variable: _Version(version.node, version.writes | _version(self._initial, variable).writes)
                for variable, version in self._iterating[loop].items()
            }
        self._states[node] = state

    def _after(self, nodes: Iterable[SourceNode]) -> _State:
        return _merged(self._initial, *(self._states.get(node, {}) for node in nodes))

    def _targets(self, node: SourceNode) -> list[SourceNode]:
        used = [self._variables[port] for port in node.inputs if port in self._variables]
        if not used or OPTIMISER_STEP.fullmatch(node.op):
            return used
        if REFERENCE_WRITE.fullmatch(node.op):
            return used[:1]
        if node.op in _ALIASES or _HANDLE_READER.fullmatch(node.op) or Port(node) in self._variables:
            return []
        return [each for each in used if each.op not in REFERENCE_VARIABLES]

    def _readable(self, version: _Version, reader: SourceNode, alias: Port) -> Port:
        if self._scopes.of(version.node) <= self._scopes.of(reader) | self._scopes.at(alias):
            return Port(version.node)
        return Port(SourceNode(version.node.name, "a write that its branch or loop does not wait for"))

    def _after_choice(self, merge: SourceNode) -> _State:
        states = [self._after([port.node, *self._graph.controls[merge]]) for port in operands(merge)]
        joined = dict(states[0])
        for variable in {variable: None for state in states for variable in state}:
            versions = [_version(state, variable) for state in states]
            if any(version.writes != versions[0].writes for version in versions):
                ports = map(self._readable, versions, [merge] * len(versions), operands(merge))
                chosen = self._graph.add(merge.name, "Merge", *ports, after=self._graph.predecessors(merge))
                self._scopes.choices[self._scopes.place(chosen, beside=merge)] = self._scopes.choices[merge]
                joined[variable] = _Version(chosen, frozenset().union(*(version.writes for version in versions)))
        return joined

    def _add_carrier(self, loop: Loop, variable: SourceNode) -> _Version:
        """The variable at the start of an iteration. It gets its operand when the loop's end is reached."""
        merge = self._scopes.place(self._graph.add(f"{loop.name}/{variable.name}", "Merge"), beside=loop.enters[0])
        return _Version(merge, frozenset([merge]))

    def _leave(self, loop: Loop, exit: SourceNode, tested: _State) -> _State:
        """`tested` is the state once the loop's condition has been worked out."""
        if loop in self._leaving:
            return self._leaving[loop]
        stepped = self._after([*loop.enters, *loop.nexts])
        leaving = self._leaving[loop] = {}
        for variable, (merge, _) in self._iterating[loop].items():
            first, later = _version(self._entering[loop], variable), _version(stepped, variable)
            last = _version(tested, variable)
            merge.inputs = [Port(first.node)]
            loop.carried[merge] = self._readable(later, merge, operands(exit)[0])
            node = self._scopes.add_exit(loop, Port(last.node), exit)
            leaving[variable] = _Version(node, first.writes | later.writes | last.writes)
        return leaving


def _is_state(variable: SourceNode) -> bool:
    """Other tables are filled once, before any run."""
    return variable.op in VARIABLES or variable.op.startswith("Mutable")


def _version(state: _State, variable: SourceNode) -> _Version:
    return state.get(variable, _Version(variable))


def _merged(*states: _State) -> _State:
    first, *others = {id(state): state for state in states if state}.values() or [{}]
    merged = dict(first) if others else first
    for state in others:
        for variable, version in state.items():
            merged[variable] = _later(variable, merged.get(variable, version), version)
    return merged


def _later(variable: SourceNode, one: _Version, other: _Version) -> _Version:
    if one is other or one.writes <= other.writes:
        return other
    if other.writes <= one.writes:
        return one
    if variable.op.startswith("HashTable"):
        # Feature columns with one vocabulary share a table and each fill it. Only the first filling counts.
        return _Version(one.node, one.writes | other.writes)
    race = SourceNode(variable.name, "writes to one variable in no fixed order")
    return _Version(race, one.writes | other.writes | {race})


def _variables_by_port(order: Iterable[SourceNode], scopes: Scopes) -> dict[Port, SourceNode]:
    """The tensors that stand for a variable or table itself, as opposed to a value that it once had."""
    variables: dict[Port, SourceNode] = {}
    tables: dict[object, SourceNode] = {}
    for node in order:
        given = [variables.get(port) for port in operands(node)]
        if node.op in (*VARIABLES, *STACKS):
            variables[Port(node)] = node
        elif TABLE.fullmatch(node.op):
            variables[Port(node)] = tables.setdefault(str(node.attributes.get("shared_name", "")) or node, node)
        elif node in scopes.choices:
            if given[0] and given[0].op not in REFERENCE_VARIABLES and len(set(given)) == 1:
                variables[Port(node)] = given[0]
        elif node.op in _ALIASES or REFERENCE_WRITE.fullmatch(node.op):
            passed_on = (
                given if node.op == "IdentityN" else given[:1] * (node.output_count if node.op in SWITCHES else 1)
            )
            variables |= {Port(node, i): variable for i, variable in enumerate(passed_on) if variable}
    return variables
