"""A SavedModel's signatures: its own names for inputs and outputs."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from frontends.common.nodes import INPUT, Port, SourceNode, weight_port
from frontends.common.source import Signature, SignatureNeeded, Source
from frontends.common.specs import TensorSpec
from frontends.tensorflow.tensors import dtype_of, shape_of, to_array, unstored_bytes
from ngcore.ir.axes import unnamed
from ngcore.support.errors import Error, listing, near_matches

_DEFAULT = "serving_default"
_INITIALISER = "__saved_model_init_op"


def signature_names(meta_graph: Any) -> list[str]:
    return sorted(name for name in meta_graph.signature_def if not name.startswith("__saved_model_"))


def summaries(meta_graph: Any) -> dict[str, Signature]:
    stored = {name: meta_graph.signature_def[name] for name in signature_names(meta_graph)}
    return {name: Signature(sorted(_dense(x.inputs)), sorted(_dense(x.outputs))) for name, x in stored.items()}


def _dense(infos: Mapping[str, Any]) -> dict[str, Any]:
    """A sparse tensor is KEY/indices, KEY/values and KEY/dense_shape, and any other composite KEY/0, KEY/1, ..."""
    dense = {}
    for key, info in infos.items():
        if info.HasField("coo_sparse"):
            for part, dtype in {"indices": "DT_INT64", "values": info.dtype, "dense_shape": "DT_INT64"}.items():
                dense[f"{key}/{part}"] = type(info)(name=getattr(info.coo_sparse, f"{part}_tensor_name"), dtype=dtype)
        elif info.HasField("composite_tensor"):
            dense |= {f"{key}/{place}": part for place, part in enumerate(info.composite_tensor.components)}
        else:
            dense[key] = info
    return dense


def choose_signature(meta_graph: Any, wanted: str | None) -> str | None:
    """None if there is none to choose."""
    names = signature_names(meta_graph)
    if wanted is not None:
        if wanted in names:
            return wanted
        if not names:
            raise Error(
                f"it has no signatures, so none called {wanted!r}",
                "Leave --signature (signature=) out, and name tensors with --feed and --fetch (inputs= and outputs=).",
            )
        raise Error(f"it has no signature {wanted!r}; its signatures are {listing(names)}", near_matches(wanted, names))
    if _DEFAULT in names:
        return _DEFAULT
    if len(names) > 1:
        raise SignatureNeeded(summaries(meta_graph))
    return names[0] if names else None


def initialiser_name(meta_graph: Any) -> str:
    """The node that TensorFlow runs once after restoring the variables, or an empty string."""
    if _INITIALISER in meta_graph.signature_def:
        return str(meta_graph.signature_def[_INITIALISER].outputs[_INITIALISER].name)
    collections = [meta_graph.collection_def.get(key) for key in ("saved_model_main_op", "legacy_init_op")]
    return next((name for each in collections if each is not None for name in each.node_list.value), "")


def apply_signature(source: Source, signature: Any) -> None:
    """Set the source's inputs and outputs."""
    inputs, outputs = _dense(signature.inputs), _ports(source, _dense(signature.outputs))
    replaced: dict[Port, Port] = {}
    keys: dict[Port, str] = {}
    for key, port in _ports(source, inputs).items():
        if keys.setdefault(port, key) != key:
            source.optional_inputs[key] = replaced.get(port, port)  # another name for the same input
            continue
        if port.node.op == INPUT and key in signature.defaults:
            stored = signature.defaults[key]
            default = weight_port(f"{port.node.name}/default", partial(to_array, stored), unstored_bytes(stored))
            port.node.op, port.node.inputs = "PlaceholderWithDefault", [default]
            source.nodes.append(default.node)
        if port.node.op == "PlaceholderWithDefault":
            source.optional_inputs[key] = port
        elif port.node.op == INPUT:
            source.inputs[key] = port
        else:
            source.inputs[key] = replaced[port] = _input_for(source, key, inputs[key])
    if replaced:
        for node in source.nodes:
            node.inputs = [port and replaced.get(port, port) for port in node.inputs]
        source.tensors = {name: replaced.get(port, port) for name, port in source.tensors.items()}
    source.outputs = {key: replaced.get(port, port) for key, port in outputs.items()}


def other_inputs(source: Source, meta_graph: Any) -> dict[Port, str]:
    """The placeholders that only the other signatures feed."""
    own = {*source.inputs.values(), *source.optional_inputs.values()}
    return {
        port: name
        for name in reversed(signature_names(meta_graph))
        for info in _dense(meta_graph.signature_def[name].inputs).values()
        if (port := source.find(info.name)) and port.node.op == INPUT and port not in own
    }


def _ports(source: Source, infos: Mapping[str, Any]) -> dict[str, Port]:
    """In the order of the graph's nodes, since a protobuf map has none."""
    ports = {}
    for key, info in sorted(infos.items()):
        if not (port := source.find(info.name)):
            raise Error(f"it is damaged: {key!r} in the signature is {info.name!r}, which is not in the graph")
        ports[key] = port
    places = {node: place for place, node in enumerate(source.nodes)}
    return dict(sorted(ports.items(), key=lambda item: (places[item[1].node], item[1].output)))


def _input_for(source: Source, key: str, info: Any) -> Port:
    """A signature may feed an inner tensor, such as one that a parser of tf.Example records would yield."""
    port = Port(SourceNode(key, INPUT))
    source.nodes.append(port.node)
    # Old signatures record an unknown shape as an empty one.
    shape = shape_of(info.tensor_shape)
    source.declared[port] = TensorSpec(dtype_of(info.dtype), unnamed(shape) if shape else None)
    return port
