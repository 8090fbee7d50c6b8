"""Cutting a graph off from where it got its data in training: iterators, queues and files. None of them runs here."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from frontends.common.driver import needed_nodes
from frontends.common.edges import before
from frontends.common.nodes import INPUT, WEIGHT, Port, SourceNode
from frontends.common.prediction.operators import Use, use_of
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from frontends.tensorflow.flat_graph import FlatGraph, operands, origin, tensor_name
from frontends.tensorflow.tensors import Shape
from ngcore.ir.axes import unnamed
from ngcore.support.dtypes import INT64, STRING, Array, is_integer

# A larger constant is no shape.
_MOST_AXES = 8


def cut_pipelines(source: Source, graph: FlatGraph) -> dict[str, Port]:
    """Put an input in place of each tensor that such a node yields, and return those by name."""
    named = set(source.tensors.values())
    pipelines = [node for node in graph.nodes if use_of(node) is Use.PIPELINE]
    cuts = [port for node in pipelines for i in range(node.output_count) if (port := Port(node, i)) in named]
    if not cuts:
        return {}
    network = needed_nodes(source.outputs.values(), set(cuts))
    stated = _stated_lengths(network)
    inputs = {port: Port(SourceNode(tensor_name(port.node.name, port.output), INPUT)) for port in cuts}
    for port, input in inputs.items():
        source.declared[input], source.typical[input] = _specs(source, port, stated)
        source.nodes.append(input.node)
    # What only feeds the pipeline, such as a file's name, is not an input of the network.
    unused = set(before(cuts)) - {*source.outputs.values(), *(port for node in network for port in operands(node))}
    source.inputs = {name: port for name, port in source.inputs.items() if port not in unused}
    for node in source.nodes:
        node.inputs = [port and inputs.get(port, port) for port in node.inputs]
    source.tensors, source.outputs = (
        {name: inputs.get(port, port) for name, port in ports.items()} for ports in (source.tensors, source.outputs)
    )
    if source.training:
        predictions = {name: inputs.get(port, port) for name, port in source.training.predictions.items()}
        source.training = source.training._replace(predictions=predictions)
    source.typical = {port: spec for port, spec in source.typical.items() if spec.axes is not None}
    return {port.node.name: port for port in inputs.values()}


def _small_constant(port: Port) -> Array | None:
    node = origin(port).node
    dtype = node.attributes.get("dtype", INT64)
    if node.op != WEIGHT or not node.load or node.unstored_bytes > _MOST_AXES * INT64.itemsize:
        return None
    if not isinstance(dtype, np.dtype) or not is_integer(dtype):
        return None
    return array if (array := node.load()).size <= _MOST_AXES and is_integer(array.dtype) else None


def _stated_lengths(nodes: Collection[SourceNode]) -> set[int]:
    """All that may be a batch size which is built into the network."""
    arrays = (_small_constant(Port(node)) for node in nodes if node.op == WEIGHT)
    shapes = (shape for node in nodes if isinstance(shape := node.attributes.get("shape"), tuple))
    return {n for array in arrays if array is not None for n in array.ravel().tolist()} | {x[0] for x in shapes if x}


def _specs(source: Source, port: Port, stated: Collection[int]) -> tuple[TensorSpec, TensorSpec]:
    """What a feed is held to, and what the pipeline gave. The batch size is free unless the network may rely on it."""
    is_file = port.node.op.startswith("Read")
    dtype = STRING if is_file else source.declared[port].dtype
    cached = source.typical.get(port, TensorSpec()).shape
    shape = _shape(port) if not is_file else (None,) if "UpTo" in port.node.op else ()
    if (shape := cached if shape is None else shape) is None:
        return TensorSpec(dtype), TensorSpec(dtype)
    is_batch = port.node.op.startswith(("QueueDequeueMany", "QueueDequeueUpTo")) or (
        port.node.op.startswith("Iterator") and _share_a_length(port.node)
    )
    free = (None, *shape[1:]) if is_batch and shape and shape[0] not in stated else shape
    return TensorSpec(dtype, unnamed(free)), TensorSpec(dtype, unnamed(shape))


def _share_a_length(iterator: SourceNode) -> bool:
    """A dataset that was not batched yields one sample, with a label that has no axes."""
    shapes = [shape for shape in iterator.attributes.get("output_shapes", ()) if shape is not None]
    return len({shape[:1] for shape in shapes}) == 1 and max(map(len, shapes)) > 1


def _shape(port: Port) -> Shape | None:
    node, (handle, *others) = port.node, operands(port.node) or [port]
    if node.op.startswith("Iterator"):
        shapes = node.attributes.get("output_shapes", ())
    else:
        queue = origin(handle).node
        # `QueueBase.from_list` chooses among queues of one type.
        queue = operands(queue)[1].node if queue.op == "RefSelect" and len(queue.inputs) > 1 else queue
        shapes = queue.attributes.get("shapes", ())
    shape: Shape | None = shapes[port.output] if isinstance(shapes, list) and port.output < len(shapes) else None
    if not isinstance(shape, tuple):
        return None
    if not others:
        return shape
    count = _small_constant(others[0]) if "Many" in node.op else None
    return (count.item() if count is not None and count.size == 1 and count.item() > 0 else None, *shape)
