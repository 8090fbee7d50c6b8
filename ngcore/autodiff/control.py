"""The derivatives of branches and loops. They need the whole sweep for their bodies, so they are not in `ngcore.ops`.

A loop runs forwards once more to keep each step's state, and then backwards, working each step out again from that.
Lists cannot be kept. Where a step needs one, the loop instead runs from its start to that step, which takes time in
proportion to the square of its length.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TypeAlias

from ngcore import ops
from ngcore.autodiff.cotangents import added, as_value, varying
from ngcore.ir.containers import BOX
from ngcore.ir.graph import Cotangent, Node, Primitive, Value, ancestors, placeholder
from ngcore.ir.subgraphs import Subgraph
from ngcore.ops.control import SCAN, SWITCH, WHILE
from ngcore.support.dtypes import INT64

PullBack: TypeAlias = Callable[[Sequence[Value], Sequence[Cotangent], Sequence[Value]], list[Cotangent]]


def _places(flags: Sequence[bool], start: int = 0, stop: int | None = None) -> list[int]:
    return [place for place in range(len(flags))[start:stop] if flags[place]]


def _at(values: Sequence[Value], places: Sequence[int]) -> list[Value]:
    return [values[place] for place in places]


def _by_place(count: int, places: Sequence[int], grads: Sequence[Value]) -> list[Cotangent]:
    found = dict(zip(places, grads, strict=True))
    return [found.get(place) for place in range(count)]


def _parts(values: Sequence[Value], *counts: int) -> list[list[Value]]:
    """Runs of these lengths, and then the rest."""
    rest: Iterator[Value] = iter(values)
    return [*(list(islice(rest, count)) for count in counts), list(rest)]


def _given(node: Node, grads: Sequence[Cotangent], places: Sequence[int]) -> list[Value]:
    results = ops.unpack(node.outputs[0])
    return [as_value(grads[place], results[place]) for place in places]


def _backwards(
    graph: Subgraph, outputs: Sequence[int], inputs: Sequence[int], pull_back: PullBack
) -> tuple[list[Value], list[Value]]:
    """Placeholders for the derivatives by some of a body's outputs, and from them those by some of its inputs."""
    seeds = [placeholder(output.type) for output in _at(graph.outputs, outputs)]
    variables = _at(graph.inputs, inputs)
    return seeds, list(map(as_value, pull_back(_at(graph.outputs, outputs), seeds, variables), variables))


def _switch(node: Node, grads: Sequence[Cotangent], wanted: list[bool], pull_back: PullBack) -> list[Cotangent]:
    index, *captured = node.inputs
    outputs, inputs = _places([grad is not None for grad in grads]), _places(wanted[1:])
    operands, branches = [*captured, *_given(node, grads, outputs)], []
    for branch in node.attributes["branches"]:
        seeds, results = _backwards(branch, outputs, inputs, pull_back)
        branches.append(partial(Subgraph([*branch.inputs, *seeds], results).inlined, *operands))
    return [None, *_by_place(len(captured), inputs, ops.switch(index, branches))]


class _Step:
    """A loop's body in both directions. Its inputs are the `carried` state, and then others.

    `forwards` takes those, and gives the new state and the tensors to keep. `backwards` takes what was kept, the other
    inputs, and the derivatives by the `state` that moves and by the `emitted` outputs. It gives those by the old
    `state` and by the `others` that are wanted. If it `replays`, it keeps nothing, and takes the whole old state.
    """

    def __init__(
        self, body: Subgraph, carried: int, grads: Sequence[Cotangent], wanted: list[bool], pull_back: PullBack
    ) -> None:
        self.others = _places(wanted, carried)
        self.state = self._moving_state(body, _places(wanted, 0, carried), carried)
        self.emitted = _places([grad is not None for grad in grads], carried)
        seeds, results = _backwards(body, [*self.state, *self.emitted], [*self.state, *self.others], pull_back)
        needed = _needed_state(body.inputs[:carried], seeds, results)
        self.replays = any(x.dtype == BOX for x in needed)
        self.kept = [] if self.replays else needed
        self.forwards = Subgraph(body.inputs, [*body.outputs[:carried], *self.kept])
        remembered = body.inputs[:carried] if self.replays else self.kept
        self.backwards = Subgraph([*remembered, *body.inputs[carried:], *seeds], results)

    def _moving_state(self, body: Subgraph, state: list[int], carried: int) -> list[int]:
        """The state that moves with the variables after any number of steps."""
        while True:
            moving = varying(body.nodes, _at(body.inputs, [*state, *self.others]))
            wider = [place for place in range(carried) if place in state or body.outputs[place] in moving]
            if wider == state:
                return state
            state = wider


def _needed_state(state: Sequence[Value], seeds: Sequence[Value], results: Sequence[Value]) -> list[Value]:
    """What `results` need of the state. For a list that is, where possible, only the tensors read from it."""
    tensors, boxes = {x for x in state if x.dtype != BOX}, {x for x in state if x.dtype == BOX}
    backward = set(seeds)
    for node in ancestors(results):
        (result,) = node.outputs
        if not backward.isdisjoint(node.inputs):
            backward.add(result)
        elif not boxes.isdisjoint(node.inputs):
            (boxes if result.dtype == BOX else tensors).add(result)
    read = [*results, *(x for node in ancestors(results, stop=tensors.__contains__) for x in node.inputs)]
    return [x for x in dict.fromkeys(read) if x in tensors or x in boxes]


def _summed(totals: Sequence[Value], grads: Sequence[Value]) -> list[Value]:
    return [as_value(added(total, grad), total) for total, grad in zip(totals, grads, strict=True)]


def _scan(node: Node, grads: Sequence[Cotangent], wanted: list[bool], pull_back: PullBack) -> list[Cotangent]:
    carried, scanned, reverse = (node.attributes[name] for name in ("carried", "scanned", "reverse"))
    step = _Step(node.attributes["body"], carried, grads, wanted, pull_back)
    initial, sequences, captured = _parts(node.inputs, carried, scanned)
    stepped, shared = _places(wanted, carried, carried + scanned), _places(wanted, carried + scanned)

    def run(parts: Sequence[Value]) -> list[Value]:
        return ops.scan(lambda *x: step.forwards.inlined(*x, *captured), initial, parts, reverse)

    history = [ops.arange(0, ops.length(sequences[0], 0))] if step.replays else run(sequences)[carried:]

    def step_back(*values: Value) -> list[Value]:
        by_state, totals, items, by_emitted = _parts(values, len(step.state), len(shared), len(history) + scanned)
        if step.replays:
            now, *items = items
            items = [*run([x[now + 1 :] if reverse else x[:now] for x in sequences]), *items]
        results = step.backwards.inlined(*items, *captured, *by_state, *by_emitted)
        by_state, by_items, by_shared = _parts(results, len(step.state), len(stepped))
        return [*by_state, *_summed(totals, by_shared), *by_items]

    start = [*_given(node, grads, step.state), *(as_value(None, x) for x in _at(node.inputs, shared))]
    results = ops.scan(step_back, start, [*history, *sequences, *_given(node, grads, step.emitted)], not reverse)
    return _by_place(len(node.inputs), [*step.state, *shared, *stepped], results)


def _while(node: Node, grads: Sequence[Cotangent], wanted: list[bool], pull_back: PullBack) -> list[Cotangent]:
    test, carried = node.attributes["test"], len(grads)
    step = _Step(node.attributes["body"], carried, grads, wanted, pull_back)
    initial, captured = _parts(node.inputs, carried)

    def step_forwards(count: Value, *values: Value) -> list[Value]:
        state, kept = _parts(step.forwards.inlined(*values[:carried], *captured), carried)
        return [count + 1, *state, *map(ops.list_insert, values[carried:], kept)]

    def run(goes_on: Callable[..., Value]) -> list[Value]:
        empty = [ops.new_list(x.dtype) for x in step.kept]
        return ops.while_loop(goes_on, step_forwards, [ops.cast(0, INT64), *initial, *empty])

    count, *ended = run(lambda count, *values: test.inlined(*values[:carried], *captured)[0])

    def step_back(left: Value, *values: Value) -> list[Value]:
        by_state, totals = _parts(values, len(step.state))
        kept = [ops.list_read(history, left - 1, x.rank) for history, x in zip(ended[carried:], step.kept, strict=True)]
        if step.replays:
            _, *kept = run(lambda count, *_: count < left - 1)
        by_state, by_shared = _parts(step.backwards.inlined(*kept, *captured, *by_state), len(step.state))
        return [left - 1, *by_state, *_summed(totals, by_shared)]

    start = [*_given(node, grads, step.state), *(as_value(None, x) for x in _at(node.inputs, step.others))]
    _, *results = ops.while_loop(lambda left, *_: left > 0, step_back, [count, *start])
    return _by_place(len(node.inputs), [*step.state, *step.others], results)


SUBGRAPH_RULES: dict[Primitive, Callable[[Node, Sequence[Cotangent], list[bool], PullBack], list[Cotangent]]] = {
    SWITCH: _switch,
    SCAN: _scan,
    WHILE: _while,
}
