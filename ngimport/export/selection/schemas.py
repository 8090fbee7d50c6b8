"""Holding operators to the standard's definitions, so that what an opset lacks is told by source node."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache

from onnx import OperatorSetIdProto, TensorProto, defs, helper

from ngcore.ir.axes import TensorType
from ngcore.ir.containers import ListType, OptionalType, TupleType
from ngcore.ir.graph import Node
from ngcore.support.errors import Unsupported
from ngimport.export.selection.operators import element_type

ML = "ai.onnx.ml"
# The version of each other domain. This one still has the older tree operators, which more runtimes know.
_VERSIONS = {ML: 3, "com.microsoft": 1}


def opset_imports(operators: Collection[str]) -> list[OperatorSetIdProto]:
    """For the domains that these have in front of their names."""
    versions = _VERSIONS | ({ML: 5} if f"{ML}.TreeEnsemble" in operators else {})
    if versions[ML] == 5 and f"{ML}.TreeEnsembleRegressor" in operators:
        raise Unsupported("its trees need both TreeEnsemble and TreeEnsembleRegressor, and no opset has the two")
    domains = sorted({name.rpartition(".")[0] for name in operators} - {""})
    return [helper.make_opsetid(domain, versions[domain]) for domain in domains]


def type_string(type: TensorType) -> str:
    if isinstance(type, OptionalType):
        return f"optional({type_string(type.item)})"
    if isinstance(type, TupleType):
        raise Unsupported("ONNX has no tuples")
    dtype = type.element_dtype if isinstance(type, ListType) else type.dtype
    if dtype.kind == "c":
        raise Unsupported("ONNX has no arithmetic on complex numbers")
    text = f"tensor({TensorProto.DataType.Name(element_type(dtype)).lower()})"
    return f"seq({text})" if isinstance(type, ListType) else text


def check(node: Node, opset: int) -> None:
    operator, result = node.attributes["operator"], node.outputs[0].type
    operands = iter(node.inputs)
    inputs = tuple(type_string(next(operands).type) if given else None for given in operator.given)
    outputs = tuple(map(type_string, result.items if isinstance(result, TupleType) else [result]))
    if "." not in operator.name:  # the other domains do not go by the opset
        require(operator.name, inputs, outputs, opset)


@cache
def require(name: str, inputs: tuple[str | None, ...], outputs: tuple[str, ...], opset: int) -> None:
    for version in range(opset, defs.onnx_opset_version() + 1):
        if _allows(name, inputs, outputs, version):
            if version == opset:
                return
            raise Unsupported(
                f"{name} of {', '.join(dict.fromkeys(filter(None, inputs + outputs)))} needs opset {version}"
            )
    raise Unsupported(f"ONNX has no {name} of {', '.join(dict.fromkeys(filter(None, inputs + outputs)))}")


def _allows(name: str, inputs: tuple[str | None, ...], outputs: tuple[str, ...], opset: int) -> bool:
    if not defs.has(name, opset):
        return False
    schema = defs.get_schema(name, opset)
    return all(
        type is None or type in formals[min(place, len(formals) - 1)].types
        for types, formals in ((inputs, schema.inputs), (outputs, schema.outputs))
        for place, type in enumerate(types)
    )
