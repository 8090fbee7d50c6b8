"""Each choice and each loop as one node with bodies, whose results its Merge or Exit nodes then hand on.

TensorFlow runs only as much of a branch or loop as the fetched tensors need, which in a training graph leaves out
the gradients' part. So what the model's outputs need becomes one node, and the rest another.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from frontends.common.driver import Body
from frontends.common.nodes import INPUT, Port, SourceNode
from frontends.common.source import Source
from frontends.common.state import remembered
from frontends.tensorflow.control.scopes import SWITCHES, Branch, Loop, Scopes
from frontends.tensorflow.flat_graph import FlatGraph, operands


def structure(source: Source, graph: FlatGraph, scopes: Scopes) -> None:
    _Structuring(source, graph, scopes).run()


class _Structuring:
    def __init__(self, source: Source, graph: FlatGraph, scopes: Scopes) -> None:
        self._source, self._graph, self._scopes = source, graph, scopes
        self._loops = list(dict.fromkeys(scopes.loops.values()))
        self._later = {merge: port for loop in self._loops for merge, port in loop.carried.items()}
        self._selectors = {merge: operands(each[0].switch)[1] for merge, each in scopes.choices.items()}

    def run(self) -> None:
        wanted = self._wanted()
        tasks = [(len(self._scopes.of(group[0])), partial(self._choice, group)) for group in self._groups(wanted)]
        for loop in self._loops:
            for is_wanted in (True, False):
                if exits := [node for node in loop.exits if (node in wanted) == is_wanted]:
                    tasks.append((len(self._scopes.of(exits[0])), partial(self._loop, loop, exits)))
        for node in self._graph.nodes:
            if node.op in SWITCHES:
                del node.inputs[1:]
        for _, task in sorted(tasks, key=lambda task: -task[0]):
            task()

    def _wanted(self) -> dict[SourceNode, None]:
        def needed(ends: Iterable[Port]) -> dict[SourceNode, None]:
            return self._walk(ends, lambda port: True)[0]

        outputs = self._source.outputs.values()
        checks, _, writes = self._source.effects(outputs, ())
        state = remembered([*outputs, *checks], self._source.variables, writes, lambda x: set(map(Port, needed(x))))
        return needed([*outputs, *checks, *(writes[name] for name in state)])

    def _walk(
        self, ends: Iterable[Port], is_inside: Callable[[Port], bool]
    ) -> tuple[dict[SourceNode, None], list[Port]]:
        """The nodes inside that `ends` need, and the tensors outside that those read."""
        inside: dict[SourceNode, None] = {}
        outside: dict[Port, None] = {}
        waiting = list(ends)
        while waiting:
            port = waiting.pop()
            if not is_inside(port):
                outside[port] = None
            elif (node := port.node) not in inside:
                inside[node] = None
                waiting += self._needs(node)
        return inside, list(outside)

    def _needs(self, node: SourceNode) -> list[Port]:
        if node in self._later:
            return [*operands(node), self._later[node]]
        if node in self._selectors:
            return [*operands(node), self._selectors[node]]
        if node.op == "Exit" and (loop := self._scopes.loops.get(node)):
            return [*operands(node), Port(loop.conditions[0])]
        return operands(node)

    def _groups(self, wanted: dict[SourceNode, None]) -> list[list[SourceNode]]:
        """The Merge nodes of one `tf.cond` share a name scope, and may share work and random numbers."""
        places = {node: place for place, node in enumerate(self._graph.in_order(self._scopes.choices))}
        groups: list[list[SourceNode]] = []
        latest: dict[object, list[SourceNode]] = {}
        for merge in filter(self._scopes.choices.__contains__, places):
            selector = self._scopes.choices[merge][0].selector
            key = (selector, self._scopes.of(merge), merge.name.rpartition("/")[0], merge in wanted)
            if key not in latest or self._follows(merge, latest[key], places):
                groups.append([])
                latest[key] = groups[-1]
            latest[key].append(merge)
        return groups

    def _follows(self, merge: SourceNode, group: list[SourceNode], places: dict[SourceNode, int]) -> bool:
        found, waiting = {merge}, [merge]
        while waiting:
            earlier = {x for x in self._graph.predecessors(waiting.pop()) if places[x] >= places[group[0]]} - found
            found |= earlier
            waiting += earlier
        return not found.isdisjoint(group)

    def _captured(self, ends: Sequence[Port], part: Branch | Loop) -> tuple[dict[SourceNode, None], list[Port]]:
        """A placeholder that was made inside a branch or loop is fed from outside like any other."""
        return self._walk(ends, lambda port: part in self._scopes.at(port) and port.node.op != INPUT)

    def _choice(self, merges: list[SourceNode]) -> None:
        choices = self._scopes.choices
        branches = sorted(choices[merges[0]], key=lambda branch: branch.number)
        positions = {merge: [choices[merge].index(branch) for branch in branches] for merge in merges}
        results = [[operands(merge)[positions[merge][each.number]] for merge in merges] for each in branches]
        read = [self._captured(*each)[1] for each in zip(results, branches, strict=True)]
        captured = list(dict.fromkeys(port for ports in read for port in ports))
        bodies = [Body(self._source.driver, captured, ports) for ports in results]
        op = "If" if branches[0].switch.op == "Switch" else "Case"
        node = self._graph.add(merges[0].name, op, self._selectors[merges[0]], *captured, branches=bodies)
        self._scopes.place(node, beside=merges[0])
        for output, merge in enumerate(merges):
            merge.inputs = [Port(node, output), Port(node, len(merges))]
            merge.attributes = {"positions": positions[merge]}
            del self._selectors[merge]

    def _loop(self, loop: Loop, exits: list[SourceNode]) -> None:
        condition, results = Port(loop.conditions[0]), [operands(node)[0] for node in exits]
        inside, captured = self._captured([condition, *results], loop)
        carried = [merge for merge in loop.carried if merge in inside]
        parameters = [*map(Port, carried), *captured]
        node = self._graph.add(
            loop.name,
            "While",
            *(operands(merge)[0] for merge in carried),
            *captured,
            test=Body(self._source.driver, parameters, [condition]),
            step=Body(self._source.driver, parameters, [loop.carried[merge] for merge in carried]),
            finish=Body(self._source.driver, parameters, results),
        )
        self._scopes.place(node, beside=exits[0])
        for output, each in enumerate(exits):
            each.inputs = [Port(node, output)]
            del self._scopes.loops[each]
