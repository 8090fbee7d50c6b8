"""Lists of ragged tensors. Their elements are text with one more axis, as `ops/ragged_variants.py` explains."""

from __future__ import annotations

from functools import partial

import numpy as np

from frontends.common.nodes import weight_port
from frontends.tensorflow.flat_graph import FlatGraph
from ngcore.support.dtypes import STRING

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
    if not any(node.op == "RaggedTensorToVariant" for node in graph.nodes):
        return
    for node in graph.nodes:
        place = _SHAPE_INPUTS.get(node.op, len(node.inputs))
        if place < len(node.inputs) and str(node.attributes.get("element_dtype")) == "DT_VARIANT":
            node.attributes["element_dtype"] = STRING
            node.inputs[place] = weight_port(f"{node.name}/any_shape", partial(np.array, -1))
