"""From ONNX's nodes, which meet by name, to source nodes that point at each other, with calls inlined."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import zip_longest
from typing import Any

from frontends.common.driver import Body
from frontends.common.nodes import Port, SourceNode, input_port, weight_port
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from frontends.onnx.declarations import spec_of
from frontends.onnx.schema import ATTRIBUTE_FIELDS, Message
from frontends.onnx.scopes import Argument, FunctionKey, Scope, domain_of, opsets_of, require_text
from frontends.onnx.tensors import ExternalData, StoredTensor, initializers_of
from ngcore.support.errors import Error, located


@dataclass(eq=False, repr=False, kw_only=True)
class OnnxNode(SourceNode):
    # As the file states it, but with references to a function's attributes filled in.
    proto: Message
    scope: Scope
    # What its subgraphs read from outside. These follow the stated inputs, here and in each of the subgraphs.
    captured: list[Port] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Subgraph(Body):
    """A graph attribute, with the types that it declares."""

    input_specs: list[TensorSpec]
    output_specs: list[TensorSpec]


@dataclass(eq=False, repr=False)
class _Region:
    """The nodes that run together: those of one graph, and of the functions that it calls."""

    nodes: list[OnnxNode] = field(default_factory=list)
    # Its inputs and initialisers.
    leaves: list[Port] = field(default_factory=list)


def link(source: Source, top: Scope, functions: Iterable[Message], external: ExternalData) -> list[OnnxNode]:
    """The nodes of `top` and of all that it calls, whatever their order. Their outputs join their scopes' names."""
    return _Linker(source, functions, external).link(top)


class _Linker:
    def __init__(self, source: Source, functions: Iterable[Message], external: ExternalData) -> None:
        self._source, self._external = source, external
        self._library = {(domain_of(each.domain), each.name, each.overload): each for each in functions}
        self._waiting: deque[tuple[Scope, _Region]] = deque()
        self._opened: dict[Subgraph, tuple[Message, Scope, _Region]] = {}

    def link(self, top: Scope) -> list[OnnxNode]:
        if self._library:
            from frontends.onnx.call_sites import check_calls  # few models have functions

            check_calls(top.body, self._library)
        main = _Region()
        self._waiting.append((top, main))
        while self._waiting:
            scope, region = self._waiting.popleft()
            for stated in scope.body:
                self._add(stated, scope, region)
        # Inner regions come first: a node's inputs include whatever the nodes inside it capture.
        for region in reversed([main, *(region for _, _, region in self._opened.values())]):
            for node in region.nodes:
                with located(node):
                    self._connect(node)
        return main.nodes

    def _add(self, stated: Message, scope: Scope, region: _Region) -> None:
        # Protobuf makes a new object each time that a field is read, and slices a list faster than it iterates one.
        name, op, domain, outputs = stated.name, stated.op_type, domain_of(stated.domain), stated.output[:]
        require_text(name, op, domain, *stated.input[:], *outputs)
        name = f"{scope.prefix}{name or next(filter(None, outputs), op)}"
        with located(f"node {name!r} ({op})"):
            arguments = dict(_arguments(stated, scope))
            if self._library and (key := (domain, op, stated.overload)) in self._library:
                self._waiting.append((_call(scope, name, stated, arguments, key, self._library[key]), region))
                return
            if not domain and domain not in scope.opsets:
                raise Error("the model does not say which opset it uses, so it may be truncated or damaged")
            node = OnnxNode(
                name,
                f"{domain}.{op}" if domain else op,
                attributes={key: self._value(each, f"{name}/{key}/") for key, each in arguments.items()},
                output_count=len(outputs),
                version=scope.opsets.get(domain, 1),
                proto=_with_attributes(stated, arguments),
                scope=scope,
            )
            for attribute in node.attributes.values():
                if isinstance(attribute, StoredTensor):
                    node.unstored_bytes += attribute.unstored_bytes
            for index, output in enumerate(outputs):
                if output:
                    scope.define(output, Port(node, index))
            region.nodes.append(node)

    def _value(self, argument: Argument, prefix: str) -> Any:
        attribute = argument.attribute
        if (name := ATTRIBUTE_FIELDS.get(attribute.type)) is None:
            raise Error(f"its attribute {attribute.name!r} has no type")
        value = getattr(attribute, name)
        if name in ("t", "sparse_tensor"):
            return StoredTensor(value, self._external)
        if name == "g":
            return self._open(value, argument.scope, prefix)
        return list(value) if name != "s" and name.endswith("s") else value

    def _open(self, graph: Message, outer: Scope, prefix: str) -> Subgraph:
        """Its outputs and captures are left to `_connect`, since they may name tensors that come later."""
        stored = initializers_of(graph, self._external)
        # A body is translated several times over, and its weights need decoding only once.
        weights = {
            each.name: weight_port(f"{prefix}{each.name}", cache(each.array), each.unstored_bytes) for each in stored
        }
        for port in weights.values():
            self._source.weights.setdefault(port.node.name, port)
        declared = [info for info in graph.input if info.name not in weights]
        inputs = [input_port(f"{prefix}{info.name}") for info in declared]
        scope = replace(outer, body=graph.node, names=dict(weights), prefix=prefix, outer=outer)
        for info, port in zip(declared, inputs, strict=True):
            scope.define(info.name, port)
        require_text(*scope.names)
        specs = ([spec_of(info.type) for info in side] for side in (declared, graph.output))
        subgraph, region = (
            Subgraph(self._source.driver, inputs, [], *specs),
            _Region(leaves=[*inputs, *weights.values()]),
        )
        self._opened[subgraph] = graph, scope, region
        self._waiting.append((scope, region))
        return subgraph

    def _connect(self, node: OnnxNode) -> None:
        subgraphs = [each for each in node.attributes.values() if isinstance(each, Subgraph)]
        if subgraphs:
            node.captured = list(dict.fromkeys(port for each in subgraphs for port in self._close(each)))
        node.inputs = [node.scope.find(name) if name else None for name in node.proto.input[:]] + node.captured
        for subgraph in subgraphs:
            subgraph.inputs += node.captured

    def _close(self, subgraph: Subgraph) -> list[Port]:
        """Find its outputs, and return the tensors from outside that they need."""
        graph, scope, region = self._opened[subgraph]
        for info in graph.output:
            if (port := scope.find(info.name)) is None:
                raise Error(f"its subgraph returns {info.name!r}, an argument that is left out")
            subgraph.outputs.append(port)
        own = {*region.nodes, *(port.node for port in region.leaves)}
        read = [*subgraph.outputs, *(port for node in region.nodes for port in node.inputs)]
        return [port for port in read if port and port.node not in own]


def _arguments(node: Message, scope: Scope) -> Iterator[tuple[str, Argument]]:
    """A reference to an attribute that the call leaves out is dropped, so that the operator's default holds."""
    for attribute in node.attribute[:]:
        require_text(attribute.name, attribute.ref_attr_name)
        if not attribute.ref_attr_name:
            yield attribute.name, Argument(attribute, scope)
        elif attribute.ref_attr_name in scope.arguments:
            yield attribute.name, scope.arguments[attribute.ref_attr_name]


def _with_attributes(stated: Message, arguments: dict[str, Argument]) -> Message:
    if not any(attribute.ref_attr_name for attribute in stated.attribute[:]):
        return stated
    filled = deepcopy(stated)
    del filled.attribute[:]
    for name, argument in arguments.items():
        # As bytes, since one of the two messages may be the onnx package's.
        filled.attribute.add().MergeFromString(argument.attribute.SerializeToString())
        filled.attribute[-1].name = name
    return filled


def _call(
    caller: Scope, name: str, call: Message, arguments: dict[str, Argument], key: FunctionKey, function: Message
) -> Scope:
    if key in caller.callers:
        raise Error(f"the function {function.name!r} calls itself")
    if len(call.input) > len(function.input) or len(call.output) > len(function.output):
        raise Error(f"the function has only {len(function.input)} inputs and {len(function.output)} outputs")
    callee = Scope(
        function.node,
        {**caller.opsets, **opsets_of(function.opset_import)},
        {formal: (caller, actual) if actual else None for formal, actual in zip_longest(function.input, call.input)},
        prefix=f"{name}/",
        callers=(*caller.callers, key),
        call=caller.call or (name, call.op_type),
    )
    callee.arguments = {each.name: Argument(each, callee) for each in function.attribute_proto} | arguments
    for actual, formal in zip(call.output, function.output, strict=False):
        if actual:
            caller.define(actual, (callee, formal))
    return callee
