"""Building a graph again with other values in the place of some, which may be constants inside branches and loops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ngcore.ir.graph import Graph, Node, Value, placeholder
from ngcore.ir.rewriting import rebuild, substitute
from ngcore.ir.subgraphs import changed_bodies


def substitute_everywhere(outputs: Sequence[Value], replacements: Mapping[Value, Value]) -> dict[Value, Value]:
    """What becomes of `outputs`, and of each value on the way to them."""
    constants = {old: value for old, value in replacements.items() if old.is_static}

    def rule(node: Node, operands: list[Value]) -> Value:
        if not (inside := [x for x in _values_inside(node) if x in constants]):
            return rebuild(node, operands)
        # A body holds its constants itself. What takes their place has to be captured.
        attributes = changed_bodies(node, lambda body: _capturing(body, inside))
        return node.primitive(*operands, *(constants[x] for x in inside), **attributes)

    return substitute(outputs, replacements, rule)


def _values_inside(node: Node) -> dict[Value, None]:
    nodes = [inner for graph in node.subgraphs for inner in graph.nodes]
    return dict.fromkeys(x for inner in nodes for x in (*inner.outputs, *_values_inside(inner)))


def _capturing(body: Graph, constants: Sequence[Value]) -> Graph:
    """With `constants` as further inputs."""
    inputs = {x: placeholder(x.type, x.name) for x in constants}
    new = substitute_everywhere(body.outputs, inputs)
    return Graph([*body.inputs, *inputs.values()], [new[x] for x in body.outputs])
