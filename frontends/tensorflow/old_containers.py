"""Rewiring TensorFlow 1's stacks and its earliest tensor arrays, so that their contents travel along edges."""

from __future__ import annotations

from frontends.common.nodes import Port, SourceNode
from frontends.tensorflow.array_order import ACCESS, WRITE
from frontends.tensorflow.control.scopes import CONDUITS
from frontends.tensorflow.flat_graph import FlatGraph, operands

STACKS = ("Stack", "StackV2")
_ARRAYS = ("TensorArray", "TensorArrayV2")
_PUSHES, _POPS = ("StackPush", "StackPushV2"), ("StackPop", "StackPopV2")
_CARRIERS = {prefix + op for prefix in ("", "Ref") for op in (*CONDUITS, "Merge")}


def rewire_old_containers(graph: FlatGraph) -> None:
    accesses: dict[SourceNode, list[SourceNode]] = {}
    writes: dict[SourceNode, SourceNode] = {}
    for node in [each for each in graph.nodes if operands(each)]:
        if node.op in (*_PUSHES, *_POPS):
            writes[node] = split_off_write(graph, node)
        elif ACCESS.fullmatch(node.op) and (array := _route(operands(node)[0])[-1].node).op in _ARRAYS:
            accesses.setdefault(array, []).append(node)
    for trigger in [each for each in graph.nodes if each.op == "ControlTrigger"]:
        graph.controls[trigger] = [_outside_branches(graph, each, writes.get(each)) for each in graph.controls[trigger]]
    for array, own in accesses.items():
        _start_flow(array, own)


def split_off_write(graph: FlatGraph, node: SourceNode) -> SourceNode:
    """For a write that yields something else than the new contents, which must be its first result (see writes.py)."""
    write = graph.add_node(node.name, node.op, node.attributes, graph.controls[node], operands(node))
    write.output_count = 1 if node.op in _PUSHES else 2
    node.inputs = [operands(node)[-1] if node.op in _PUSHES else Port(write, 1)]
    node.op, node.attributes, graph.controls[node] = "Identity", {}, [write]
    return write


def _outside_branches(graph: FlatGraph, awaited: SourceNode, write: SourceNode | None) -> SourceNode:
    """A trigger waits for a write whether or not its branch is taken. A Merge for each branch says the same."""
    for handle in _route(operands(write)[0]) if write else ():
        if handle.node.op.endswith("Enter"):
            break
        if handle.node.op.endswith("Switch") and handle.output < 2:
            written = graph.add(awaited.name, "Identity", handle, after=[awaited])
            awaited = graph.add(awaited.name, "Merge", Port(written), Port(handle.node, 1 - handle.output))
    return awaited


def _route(handle: Port) -> list[Port]:
    """Back from a handle to the node that makes it. A damaged graph may lead round in a circle."""
    route: dict[Port, None] = {}
    while handle not in route:
        route[handle] = None
        if handle.node.op in _CARRIERS and operands(handle.node):
            handle = operands(handle.node)[0]
    return list(route)


def _start_flow(array: SourceNode, accesses: list[SourceNode]) -> None:
    """Its flow starts from a constant 0. Let it start from a second result of the array, as later versions' do."""
    array.output_count = 2
    waiting, seen = [*accesses], set(accesses)
    for node in waiting:
        count = len(node.inputs)
        for place in range(count) if node.op.endswith("Merge") else [0 if node.op in _CARRIERS else count - 1]:
            source = port.node if (port := node.inputs[place]) else array
            if source.op in _CARRIERS and source.inputs:
                waiting += [source] * (source not in seen)
                seen.add(source)
            elif source.op == "Const":
                node.inputs[place] = Port(array, 1)
            elif source is not array and not (WRITE.fullmatch(source.op) and source in seen):
                node.inputs[place] = Port(SourceNode(node.name, "a TensorArray whose `flow` is not its own"))
