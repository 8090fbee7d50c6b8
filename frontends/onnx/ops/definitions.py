"""Operators that are translated from the function by which ONNX itself defines them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from frontends.common.driver import Body, Driver, require_supported
from frontends.common.nodes import input_port
from frontends.common.source import Source
from frontends.onnx.inlining import OnnxNode, link
from frontends.onnx.ops.registry import REGISTRY, translator
from frontends.onnx.schema import SCHEMA, Message
from frontends.onnx.scopes import Argument, Scope, opsets_of
from frontends.onnx.tensors import ExternalData
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64
from ngcore.support.errors import Error, Unsupported, listing

# By the opset that introduced each.
DEFINED = {
    "Attention": 23,
    "BlackmanWindow": 17,
    "CausalConvWithState": 27,
    "CenterCropPad": 18,
    "GeGLU": 29,
    "GroupedMatMul": 29,
    "HammingWindow": 17,
    "HannWindow": 17,
    "LinearAttention": 27,
    "Pack": 29,
    "RotaryEmbedding": 23,
    "SwiGLU": 28,
    "Unpack": 29,
    "ai.onnx.preview.FlexAttention": 1,
}


def from_definition(*operands: Value | None, node: OnnxNode, **attributes: Any) -> list[Value | None]:
    from onnx import defs

    schema = defs.get_schema(node.proto.op_type, node.version, node.op.rpartition(".")[0])
    if unknown := attributes.keys() - schema.attributes.keys():
        raise Unsupported(f"its attribute {listing(sorted(unknown))} is not supported")
    operands, captured = operands[: len(node.proto.input)], operands[len(node.proto.input) :]
    if len(operands) > schema.max_input or node.output_count > schema.max_output:
        raise Error(f"it takes at most {schema.max_input} inputs and has at most {schema.max_output} outputs")
    if node.op == "Attention":
        operands = _checked_for_attention(operands, bool(attributes.get("is_causal")))
    function = _definition(schema, node, operands)
    ports = {name: input_port(name) for name in function.input}
    given = {port: operand for port, operand in zip(ports.values(), operands, strict=False) if operand is not None}
    defaults = {name: each.default_value for name, each in schema.attributes.items() if each.default_value.type}
    stated = {attribute.name: attribute for attribute in node.proto.attribute}
    scope = Scope(
        function.node,
        {**node.scope.opsets, **opsets_of(function.opset_import)},
        {name: port if port in given else None for name, port in ports.items()},
        {name: Argument(attribute, node.scope) for name, attribute in (defaults | stated).items()},
        f"{node.name}/",
        # A definition may hold the nodes of a graph attribute, which read the names around this node.
        outer=node.scope,
    )
    source = Source("onnx", node.op, Driver(REGISTRY))
    link(source, scope, [], ExternalData())
    wanted = [
        scope.find(formal) if actual else None
        for actual, formal in zip(node.proto.output, function.output, strict=False)
    ]
    outside = dict(zip(node.captured, captured, strict=True))
    bound = given | outside
    body = Body(source.driver, list(bound), [port for port in wanted if port])
    require_supported(REGISTRY, body.nodes)
    results = iter(body(*bound.values()))
    return [port and next(results) for port in wanted]


def _checked_for_attention(operands: tuple[Value | None, ...], is_causal: bool) -> tuple[Value | None, ...]:
    q, k, v, *others = operands
    if q is None or k is None or v is None:
        raise Error("it needs queries, keys and values")
    # The definition's products would stretch a batch, or heads of values, of length 1.
    k, v = (ops.with_length(x, 0, ops.length(q, 0), "its inputs have batches of {} and {}") for x in (k, v))
    v = ops.with_length(v, 1, ops.length(k, 1), "axis 1 has length {} in its values and {} in its keys")
    if is_causal and len(others) > 1 and others[1] is not None:
        # onnxruntime lets a lone query behind a cache see every new key, and the definition only the first.
        queries, keys = (ops.cast(ops.length(x, -2), INT64) for x in (q, k))
        q = ops.after(q, ops.check((queries != 1) | (keys < 2), "one causal query cannot come with {} new keys", keys))
    return q, k, v, *others


def _definition(schema: Any, node: OnnxNode, operands: Sequence[Value | None]) -> Message:
    if schema.has_function:
        return schema.function_body
    types = [_type_of(operand).SerializeToString() for operand in operands]
    try:
        body = schema.get_context_dependent_function(node.proto.SerializeToString(), types)
    except RuntimeError as error:
        raise Error(f"ONNX does not define it for these inputs and attributes: {error}") from None
    if not (function := SCHEMA.parse("FunctionProto", body)).node:
        raise Error("ONNX does not define it for these inputs and attributes")
    return function


def _type_of(operand: Value | None) -> Message:
    from onnx import TypeProto, helper

    if operand is None:
        return TypeProto()
    shape = [length if isinstance(length, int) else None for length in operand.shape]
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(operand.dtype), shape)


for _op, _since in DEFINED.items():
    translator(_op, since=_since)(from_definition)
