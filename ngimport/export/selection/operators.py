"""An ONNX operator as a node of the axis graph.

So a rule can mix operators with ordinary operations: rules apply to those in turn, unless they are static.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from onnx import helper

from ngcore.ir.axes import TensorType, unnamed
from ngcore.ir.containers import TupleType
from ngcore.ir.graph import Graph, Primitive, Value
from ngcore.ir.subgraphs import Trace, close
from ngcore.ops.tuples import unpack
from ngcore.support.dtypes import DType
from ngcore.support.errors import Unsupported


@dataclass(frozen=True, eq=False)
class Operator:
    name: str
    # For each of the operator's inputs, whether it is given. Further operands are what its bodies capture.
    given: tuple[bool, ...]
    attributes: Mapping[str, Any]
    # Each takes its parameters and then all the captured values.
    bodies: Mapping[str, Graph]


# Not pure, so that nothing tries to fold it.
OPERATOR = Primitive("onnx", lambda *operands, operator, type: type, NotImplemented, pure=False)


def operator(name: str, inputs: Sequence[Value | None], type: TensorType, /, **attributes: Any) -> Value:
    """A node of a stated type. An input or an attribute that is None is left out, and a `Trace` is a body."""
    traces = {key: each for key, each in attributes.items() if isinstance(each, Trace)}
    plain = {key: each for key, each in attributes.items() if each is not None and key not in traces}
    bodies, captured = close(*traces.values())
    described = Operator(name, tuple(x is not None for x in inputs), plain, dict(zip(traces, bodies, strict=True)))
    return OPERATOR(*(x for x in inputs if x is not None), *captured, operator=described, type=type)


def results(name: str, inputs: Sequence[Value | None], types: Sequence[TensorType], **attributes: Any) -> list[Value]:
    """`operator`, for one with several outputs."""
    return unpack(operator(name, inputs, TupleType(tuple(types)), **attributes))


def tensor(dtype: DType, *shape: Any) -> TensorType:
    """A type from lengths, with None for one that is not known."""
    return TensorType(dtype, unnamed(shape))


def element_type(dtype: DType) -> int:
    try:
        return helper.np_dtype_to_tensor_dtype(dtype)
    except ValueError as error:
        raise Unsupported(f"ONNX has no {dtype}") from error
