"""An output whose rank depends on the inputs. ONNX can compute one, though no value of a graph can be one."""

from __future__ import annotations

from ngcore import ops
from ngcore.ir.axes import TensorType
from ngcore.ir.graph import Primitive, Value
from ngimport.export.selection.operators import operator
from ngimport.export.selection.sites import Rules, Site

rule = Rules()

# From a vector of elements and a shape of free length. Its type is the usual one, as a file must declare some rank.
ANY_RANK = Primitive("any_rank", lambda x, shape, *, type: type, NotImplemented, derivative="it is only ever exported")


def elements_and_shape(y: Value) -> list[Value]:
    return [*y.node.inputs] if y.node.primitive is ANY_RANK else [ops.merge_axes(y, 0, y.rank), ops.shape_of(y)]


@rule(ANY_RANK)
def reshape(site: Site, elements: Value, shape: Value, *, type: TensorType) -> Value:
    return operator("Reshape", [elements, shape], type, allowzero=1 if site.opset >= 14 else None)
