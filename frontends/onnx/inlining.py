"""From ONNX's nodes, which meet by name, to source nodes that point at each other, with calls inlined."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, TypeAlias

from onnx import AttributeProto, FunctionProto, NodeProto, OperatorSetIdProto, defs, helper

from frontends.common.source import Port, SourceNode
from frontends.onnx.tensors import ExternalData, StoredTensor
from ngcore.errors import Error, Unsupported, located

OLDEST_OPSET = 7

_FunctionKey: TypeAlias = tuple[str, str, str]


@dataclass(eq=False, repr=False)
class OnnxNode(SourceNode):
    # As the file states it, but with references to a function's attributes filled in.
    proto: NodeProto = field(default_factory=NodeProto)
    opsets: Mapping[str, int] = field(default_factory=dict)


@dataclass(eq=False)
class Scope:
    """A graph, or one call of a function: a body of nodes with tensor names of its own."""

    body: Iterable[NodeProto]
    opsets: Mapping[str, int]
    # What each name stands for: a tensor, a name in another scope, or None for an argument that is left out.
    names: dict[str, Port | tuple[Scope, str] | None]
    attributes: Mapping[str, AttributeProto] = field(default_factory=dict)
    prefix: str = ""
    callers: tuple[_FunctionKey, ...] = ()

    def define(self, name: str, meaning: Port | tuple[Scope, str]) -> None:
        if name in self.names:
            raise Error(f"the tensor {name!r} is written twice")
        self.names[name] = meaning

    def find(self, name: str) -> Port | None:
        place, passed = (self, name), set()
        while place not in passed:
            passed.add(place)
            scope, name = place
            if name not in scope.names:
                raise Error(f"nothing in the model produces the tensor {name!r}")
            if not isinstance(meaning := scope.names[name], tuple) or isinstance(meaning, Port):
                return meaning
            place = meaning
        raise Error(f"the tensor {name!r} is defined as itself")


def opsets_of(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    opsets = {_domain(each.domain): each.version for each in imports}
    version, newest = opsets.get("", OLDEST_OPSET), defs.onnx_opset_version()
    if not OLDEST_OPSET <= version <= newest:
        raise Unsupported(
            f"it uses opset {version}, and opsets {OLDEST_OPSET} to {newest} are supported",
            "`onnx.version_converter.convert_version` raises a model's opset."
            if version < OLDEST_OPSET
            else "A newer release of the onnx package may know it. Otherwise export the model at an older opset.",
        )
    return opsets


def link(top: Scope, functions: Iterable[FunctionProto], external: ExternalData) -> list[SourceNode]:
    """The nodes of `top` and of all that it calls, whatever their order. Their outputs join their scopes' names."""
    library = {(_domain(each.domain), each.name, each.overload): each for each in functions}
    made: list[tuple[Scope, OnnxNode]] = []
    waiting = deque([top])
    while waiting:
        scope = waiting.popleft()
        for stated in scope.body:
            proto = _with_references_filled(stated, scope.attributes)
            name = f"{scope.prefix}{proto.name or next(filter(None, proto.output), proto.op_type)}"
            with located(f"node {name!r} ({proto.op_type})"):
                if (key := (_domain(proto.domain), proto.op_type, proto.overload)) in library:
                    waiting.append(_call(scope, name, proto, key, library[key]))
                else:
                    made.append((scope, _operator(scope, name, proto, external)))
    for scope, node in made:
        with located(node):
            node.inputs = [scope.find(name) if name else None for name in node.proto.input]
    return [node for _, node in made]


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _operator(scope: Scope, name: str, proto: NodeProto, external: ExternalData) -> OnnxNode:
    domain = _domain(proto.domain)
    if not domain and domain not in scope.opsets:
        raise Error("the model does not say which opset it uses, so it may be truncated or damaged")
    node = OnnxNode(
        name,
        f"{domain}.{proto.op_type}" if domain else str(proto.op_type),
        attributes={attribute.name: _attribute_value(attribute, external) for attribute in proto.attribute},
        output_count=len(proto.output),
        version=scope.opsets.get(domain, 1),
        proto=proto,
        opsets=scope.opsets,
    )
    for index, output in enumerate(proto.output):
        if output:
            scope.define(output, Port(node, index))
    return node


def _call(caller: Scope, name: str, call: NodeProto, key: _FunctionKey, function: FunctionProto) -> Scope:
    if key in caller.callers:
        raise Error(f"the function {function.name!r} calls itself")
    if len(call.input) > len(function.input) or len(call.output) > len(function.output):
        raise Error(f"the function has only {len(function.input)} inputs and {len(function.output)} outputs")
    callee = Scope(
        function.node,
        {**caller.opsets, **opsets_of(function.opset_import)},
        {formal: (caller, actual) if actual else None for formal, actual in zip_longest(function.input, call.input)},
        {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attribute)},
        f"{name}/",
        (*caller.callers, key),
    )
    for actual, formal in zip(call.output, function.output, strict=False):
        if actual:
            caller.define(actual, (callee, formal))
    return callee


def _with_references_filled(stated: NodeProto, given: Mapping[str, AttributeProto]) -> NodeProto:
    """A reference to an attribute that the call leaves out is dropped, so that the operator's default holds."""
    if not any(attribute.ref_attr_name for attribute in stated.attribute):
        return stated
    filled = NodeProto()
    filled.CopyFrom(stated)
    del filled.attribute[:]
    for attribute in stated.attribute:
        if value := given.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute:
            filled.attribute.append(value)
            filled.attribute[-1].name = attribute.name
    return filled


def _attribute_value(attribute: AttributeProto, external: ExternalData) -> Any:
    if attribute.type == AttributeProto.UNDEFINED:
        raise Error(f"its attribute {attribute.name!r} has no type")
    value = helper.get_attribute_value(attribute)
    if attribute.type in (AttributeProto.TENSOR, AttributeProto.SPARSE_TENSOR):
        return StoredTensor(value, external)
    return value
