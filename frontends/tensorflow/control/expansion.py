"""If, Case and While as calls between Switch and Merge nodes, which is how TensorFlow itself runs them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from frontends.common.nodes import Port, SourceNode
from frontends.tensorflow.flat_graph import Boundary, FlatGraph
from ngcore.support.errors import Error

# Adds a call to the graph, from its name, its function, its number of arguments and what it waits for.
AddCall: TypeAlias = Callable[[str, Any, int, Iterable[SourceNode]], Boundary]
_Attributes: TypeAlias = Mapping[str, Any]


def _expand_if(
    graph: FlatGraph, call: AddCall, name: str, attributes: _Attributes, count: int, after: list[SourceNode]
) -> Boundary:
    functions = {"else": attributes.get("else_branch"), "then": attributes.get("then_branch")}
    return _expand_choice(graph, call, name, "Switch", functions, count, after)


def _expand_case(
    graph: FlatGraph, call: AddCall, name: str, attributes: _Attributes, count: int, after: list[SourceNode]
) -> Boundary:
    listed = attributes.get("branches")
    if not listed or not isinstance(listed, list):
        raise Error("it is damaged: it has no branches")
    functions = {f"branch{number}": function for number, function in enumerate(listed)}
    return _expand_choice(graph, call, name, "_SwitchN", functions, count, after)


def _expand_choice(
    graph: FlatGraph, call: AddCall, name: str, op: str, functions: _Attributes, count: int, after: list[SourceNode]
) -> Boundary:
    """The first of the `count` operands chooses a function, which takes the others."""
    branches = [call(f"{name}/{label}", function, count - 1, ()) for label, function in functions.items()]
    whole = graph.add_boundary(name, count, _result_count(branches), after)
    # No mere Identity, so that a choice inside this one is told apart from it even if it has the same condition.
    selector = Port(graph.add(f"{name}/selector", "Snapshot", Port(whole.arguments[0]), after=[whole.start]))
    graph.edges.add(selector.node)
    switch = graph.add(f"{name}/Switch", op, selector, selector)
    switch.output_count = len(branches)
    ends = []
    for number, branch in enumerate(branches):
        taken = graph.add(f"{branch.end.name}/taken", "Identity", Port(switch, number))
        graph.controls[branch.start].append(taken)
        branch.take(map(Port, whole.arguments[1:]))
        ends.append(graph.add(f"{branch.end.name}/done", "Identity", Port(taken), after=[branch.end]))
    columns = [*zip(*(branch.results for branch in branches), strict=True), ends]
    *merges, done = (graph.add(f"{name}/Merge", "Merge", *map(Port, column)) for column in columns)
    whole.give(map(Port, merges))
    graph.controls[whole.end].append(done)
    return whole


def _result_count(branches: Sequence[Boundary]) -> int:
    if len(counts := {len(branch.results) for branch in branches}) > 1:
        raise Error(f"its branches differ in their numbers of results: {sorted(counts)}")
    return counts.pop()


def _expand_while(
    graph: FlatGraph, call: AddCall, name: str, attributes: _Attributes, count: int, after: list[SourceNode]
) -> Boundary:
    test, body = (call(f"{name}/{part}", attributes.get(part), count, ()) for part in ("cond", "body"))
    if not count or (len(test.results), len(body.results)) != (1, count):
        raise Error(
            f"it carries {count} values, but its condition returns {len(test.results)} and its body {len(body.results)}"
        )
    whole = graph.add_boundary(name, count, count, after)

    def add(op: str, *inputs: SourceNode, **others: Any) -> SourceNode:
        return graph.add(f"{name}/{op}", op, *map(Port, inputs), **others)

    merges = [
        add("Merge", add("Enter", first, after=[whole.start], frame_name=name), add("NextIteration", later))
        for first, later in zip(whole.arguments, body.results, strict=True)
    ]
    condition = add("LoopCond", test.results[0])
    switches = [add("Switch", merge, condition) for merge in merges]
    exits = [add("Exit", switch) for switch in switches]
    test.take(map(Port, merges))
    body.take(Port(switch, 1) for switch in switches)
    whole.give(map(Port, exits))
    graph.controls[whole.end] += exits
    return whole


EXPANSIONS = {
    prefix + op: expansion
    for op, expansion in (("If", _expand_if), ("Case", _expand_case), ("While", _expand_while))
    for prefix in ("", "Stateless")
}
