"""Building a graph again with other values in the place of some, which may be constants inside branches and loops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ngcore.ir.graph import Node, Value, ancestors, originating
from ngcore.ir.primitive import placeholder
from ngcore.ir.rewriting import rebuild
from ngcore.ir.subgraphs import Subgraph


def substitute(outputs: Sequence[Value], replacements: Mapping[Value, Value]) -> dict[Value, Value]:
    """What becomes of `outputs`, and of each value on the way to them."""
    new = dict(replacements)
    constants = {old: value for old, value in replacements.items() if old.is_static}
    for node in ancestors(outputs, stop=replacements.__contains__):
        (old,), operands = node.outputs, [new[x] for x in node.inputs]
        with originating(node.origin):
            if inside := [x for x in _values_inside(node) if x in constants]:
                # A body holds its constants itself. What takes their place has to be captured.
                attributes = {name: _capturing(given, inside) for name, given in node.attributes.items()}
                new[old] = node.primitive(*operands, *(constants[x] for x in inside), **attributes)
            else:
                new[old] = rebuild(node, operands)
        new[old].name = new[old].name or old.name
    return new


def _values_inside(node: Node) -> dict[Value, None]:
    nodes = [inner for graph in node.subgraphs for inner in graph.nodes]
    return dict.fromkeys(x for inner in nodes for x in (*inner.outputs, *_values_inside(inner)))


def _capturing(attribute: Any, constants: Sequence[Value]) -> Any:
    """An attribute, in which any subgraph takes `constants` as further inputs."""
    if type(attribute) is tuple:
        return tuple(_capturing(each, constants) for each in attribute)
    if not isinstance(attribute, Subgraph):
        return attribute
    inputs = {x: placeholder(x.type, x.name) for x in constants}
    new = substitute(attribute.outputs, inputs)
    return Subgraph([*attribute.inputs, *inputs.values()], [new[x] for x in attribute.outputs])
