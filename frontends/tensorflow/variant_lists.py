"""Lists of ragged or sparse tensors. Their elements are text of another shape, as `ops/variants.py` explains."""

from __future__ import annotations

from frontends.common.nodes import Port
from frontends.tensorflow.flat_graph import FlatGraph, operands
from frontends.tensorflow.schema import SCHEMA
from ngcore.support.dtypes import STRING

_ENCODERS = ("RaggedTensorToVariant", "SerializeManySparse", "SerializeSparse")
# Which of an operator's inputs states the shape of an element.
_SHAPE_INPUTS = {
    "EmptyTensorList": 0,
    "TensorListReserve": 0,
    "TensorListFromTensor": 1,
    "TensorListPopBack": 1,
    "TensorListStack": 1,
    "TensorListGather": 2,
    "TensorListGetItem": 2,
    "TensorListScatter": 2,
    "TensorListScatterV2": 2,
}


def retype_variant_lists(graph: FlatGraph) -> None:
    if not any(node.op in _ENCODERS for node in graph.nodes):
        return
    for node in list(graph.nodes):
        if node.op.startswith("TensorArray") and str(node.attributes.get("dtype")) == "DT_VARIANT":
            node.attributes |= {"dtype": STRING} | dict.fromkeys(node.attributes.keys() & {"element_shape"})
        place = _SHAPE_INPUTS.get(node.op, len(node.inputs))
        if place < len(node.inputs) and str(node.attributes.get("element_dtype")) == "DT_VARIANT":
            node.attributes["element_dtype"] = STRING
            # Waiting for the stated shape puts it in the same branch or loop.
            stated, unknown = operands(node)[place], SCHEMA.parse("TensorProto", b"")
            unknown.dtype, unknown.int_val[:] = "DT_INT32", [-1]
            node.inputs[place] = Port(graph.add(node.name, "Const", after=[stated.node], value=unknown))
