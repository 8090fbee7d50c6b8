"""The calls of a model's functions, for measuring them before they are inlined."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from frontends.common.inlining_limits import require_inlinable
from frontends.onnx.schema import Message
from frontends.onnx.scopes import FunctionKey, domain_of
from ngcore.support.records import record


@record
class _Site:
    """A function or a subgraph, and the graphs that its attribute references stand for."""

    owner: Message
    graphs: Mapping[str, _Site]


def check_calls(nodes: Iterable[Message], library: Mapping[FunctionKey, Message]) -> None:
    known: dict[object, _Site] = {}

    def site(owner: Message, graphs: Mapping[str, _Site]) -> _Site:
        # The site keeps the message alive, and protobuf then hands out that same object again.
        return known.setdefault((id(owner), *graphs.items()), _Site(owner, graphs))

    def graphs_in(attributes: Iterable[Message], bound: Mapping[str, _Site]) -> dict[str, _Site]:
        return {
            each.name: bound[each.ref_attr_name] if each.ref_attr_name else site(each.g, bound)
            for each in attributes
            if (each.ref_attr_name in bound if each.ref_attr_name else each.HasField("g"))
        }

    def calls_in(body: Iterable[Message], bound: Mapping[str, _Site]) -> list[_Site]:
        found: list[_Site] = []
        for node in body:
            graphs = graphs_in(node.attribute, bound)
            if function := library.get((domain_of(node.domain), node.op_type, node.overload)):
                found.append(site(function, graphs_in(function.attribute_proto, graphs) | graphs))
            else:
                found += graphs.values()
        return found

    require_inlinable(calls_in(nodes, {}), lambda each: (len(each.owner.node), calls_in(each.owner.node, each.graphs)))
