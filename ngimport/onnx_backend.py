"""The standard ONNX Backend API, for models in memory.

outputs = ngimport.onnx_backend.prepare(onnx.load(path)).run([x])
outputs[0], outputs["probabilities"]
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from onnx import ModelProto, NodeProto, TypeProto, ValueInfoProto, defs, helper
from onnx.backend.base import BackendRep, namedtupledict

from frontends.onnx.reader import source_of
from ngcore.support.dtypes import STRING, Array
from ngcore.support.errors import Error, Unsupported, listing, located
from ngimport.execution.opening import OpenedModel
from ngimport.execution.options import DEFAULTS, make_runner
from ngimport.model import Model

__all__ = ["PreparedModel", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]

Inputs: TypeAlias = Mapping[str, Any] | Sequence[Any] | Array


class PreparedModel(BackendRep):
    """What `prepare` returns."""

    def __init__(self, proto: ModelProto, backend: str, threads: int | None) -> None:
        self._name = proto.graph.name or "ONNX model"
        with located(self._name):
            source = source_of(proto)
            self._model = Model(OpenedModel(self._name, make_runner(source, {"backend": backend, "threads": threads})))
        self._input_names = list(source.inputs)
        # A graph may list one tensor twice, so these are not the keys of the model's outputs.
        self._output_names = [output.name for output in proto.graph.output]
        self._outputs = namedtupledict("Outputs", self._output_names)

    def run(self, inputs: Inputs, **options: Any) -> tuple[Any, ...]:
        """The outputs, by position or by name. `inputs` go by name, or in the order of those with no initialiser.

        A sequence is a list of arrays, and an optional value that is absent is None.
        """
        with located(self._name):
            feeds = _by_name(inputs, self._input_names)
        results = self._model.run(feeds)
        return self._outputs(*(_with_object_strings(results[name]) for name in self._output_names))


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"


def prepare(
    model: ModelProto,
    device: str = "CPU",
    *,
    backend: str = DEFAULTS["backend"],
    threads: int | None = None,
    **options: Any,
) -> PreparedModel:
    """Translate a model once, to run it many times. `backend` and `threads` are as for `ngimport.load`.

    ONNX's test runner passes further options, such as tolerances, which mean nothing here.
    """
    if not isinstance(model, ModelProto):
        raise Error(f"the model must be an onnx.ModelProto, not {type(model).__name__}", "`ngimport.load` opens files.")
    if not supports_device(device):
        raise Unsupported(f"the device {device!r} is not supported; only 'CPU' is")
    return PreparedModel(model, backend, threads)


def is_compatible(model: ModelProto, device: str = "CPU", **options: Any) -> bool:
    """Whether `prepare` accepts the model."""
    try:
        prepare(model, device, **options)
    except Error:
        return False
    return True


def run_model(model: ModelProto, inputs: Inputs, device: str = "CPU", **options: Any) -> tuple[Any, ...]:
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: NodeProto,
    inputs: Inputs,
    device: str = "CPU",
    outputs_info: object = None,
    *,
    opset_version: int | None = None,
    **options: Any,
) -> tuple[Any, ...]:
    """Run one node, by default at the newest opset. The outputs' types follow from the inputs'."""
    feeds = _by_name(inputs, [name for name in node.input if name])
    graph = helper.make_graph(
        [node],
        node.op_type,
        [helper.make_value_info(name, _type_of(feed)) for name, feed in feeds.items()],
        [ValueInfoProto(name=name) for name in node.output if name],
    )
    opset = helper.make_opsetid("", opset_version or defs.onnx_opset_version())
    return run_model(helper.make_model(graph, opset_imports=[opset]), feeds, device, **options)


def _by_name(inputs: Inputs, names: Sequence[str]) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    arrays = inputs if isinstance(inputs, Sequence) else [inputs]
    if len(arrays) != len(names):
        raise Error(f"it takes {len(names)} inputs, {listing(names)}, and got {len(arrays)}")
    return dict(zip(names, arrays, strict=True))


def _type_of(feed: Any) -> TypeProto:
    """A list of arrays is a sequence, and None an optional value."""
    if feed is None:
        return helper.make_optional_type_proto(TypeProto())
    if isinstance(feed, list) and all(isinstance(item, np.ndarray) for item in feed):
        element = helper.make_tensor_type_proto(_element_type(feed[0]), None) if feed else TypeProto()
        return helper.make_sequence_type_proto(element)
    return helper.make_tensor_type_proto(_element_type(feed), np.shape(feed))


def _element_type(feed: Any) -> int:
    dtype = np.asarray(feed).dtype
    return helper.np_dtype_to_tensor_dtype(STRING if dtype.kind in "SUT" else dtype)


def _with_object_strings(result: Any) -> Any:
    """The onnx package holds strings in arrays of objects."""
    if isinstance(result, list):
        return [_with_object_strings(item) for item in result]
    return result.astype(STRING) if isinstance(result, np.ndarray) and result.dtype.kind == "U" else result
