"""Reading any of TensorFlow's model files."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from frontends.common.driver import Driver, needed_nodes, with_bodies
from frontends.common.edges import Edges
from frontends.common.nodes import INPUT, Port, SourceNode
from frontends.common.prediction.choosing import keep_predictions
from frontends.common.prediction.operators import Use, use_of
from frontends.common.source import Effects, Source, SourceLayer
from frontends.common.state import effects_of
from frontends.tensorflow import signatures, variables
from frontends.tensorflow.array_order import order_array_writes
from frontends.tensorflow.assets import keep_assets
from frontends.tensorflow.checkpoints.locating import Checkpoint
from frontends.tensorflow.checks import expose_checks
from frontends.tensorflow.constants import read_constants
from frontends.tensorflow.control.scopes import Scopes
from frontends.tensorflow.control.structuring import structure
from frontends.tensorflow.custom_gradients import attach_gradients
from frontends.tensorflow.declarations import declare_types
from frontends.tensorflow.effects import Schedule
from frontends.tensorflow.endpoints import Endpoints
from frontends.tensorflow.files import MESSAGES, ModelFile, open_model
from frontends.tensorflow.flat_graph import FlatGraph, operands, split_name, tensor_name
from frontends.tensorflow.flattening import flatten
from frontends.tensorflow.image_files import keep_images_still, offer_samples
from frontends.tensorflow.layers import group_layers
from frontends.tensorflow.naming import find_containers, withdraw_names
from frontends.tensorflow.old_containers import rewire_old_containers
from frontends.tensorflow.pipelines import cut_pipelines
from frontends.tensorflow.recognition import Kind
from frontends.tensorflow.table_sources import attach_assets, bind_tables, saved_tables, table_initialisers
from frontends.tensorflow.training import Optimisers, loss_nodes
from frontends.tensorflow.variant_lists import retype_variant_lists
from frontends.tensorflow.writes import History, order_writes
from ngcore.support.dtypes import STRING
from ngcore.support.errors import Error, Unsupported, listing

# What `tf.train.Saver()` calls its restore operation. A bare graph has no other record of it.
_USUAL_RESTORE = "save/restore_all"


@dataclass(eq=False, repr=False)
class TensorFlowSource(Source):
    # The graph's tensors that cannot be fed or fetched, each with the reason.
    withdrawn: dict[str, str] = field(default_factory=dict)
    containers: set[Port] = field(default_factory=set)
    # The nodes that the reader added at the edges of calls, branches and loops, which only copy.
    edges: set[SourceNode] = field(default_factory=set)
    schedule: Schedule = field(init=False)

    def effects(self, outputs: Collection[Port], fed: Collection[Port]) -> Effects:
        return self.schedule.effects(outputs, fed)

    def trains(self, outputs: Collection[Port], fed: Collection[Port]) -> bool:
        return self.schedule.trains(outputs)

    def find(self, name: str) -> Port | None:
        name = tensor_name(*split_name(name))
        if name in self.withdrawn:
            raise Unsupported(f"{name!r} cannot be fed or fetched: {self.withdrawn[name]}")
        return self.tensors.get(name)

    def layers(self, nodes: Sequence[SourceNode]) -> list[SourceLayer]:
        return group_layers(nodes, self.edges, self.containers)


def read(path: Path, weights: Path | None, signature: str | None) -> Source:
    file = open_model(path)
    if not file.graph_def.node:
        raise Error("it is empty or truncated: its graph has no nodes")
    if file.kind is Kind.SAVED_MODEL or signature is not None:
        signature = signatures.choose_signature(file.meta_graph, signature)
    graph = flatten(file.graph_def)
    retype_variant_lists(graph)
    rewire_old_containers(graph)
    registry = attach_gradients(graph, file.graph_def, file.meta_graph.object_graph_def)
    scopes = Scopes(graph)
    source = TensorFlowSource(
        "tensorflow", _describe(file, signature), Driver(registry), graph.nodes, tensors=graph.tensors
    )
    source.producer = _producer(file)
    source.signatures, source.signature = signatures.summaries(file.meta_graph), signature
    source.containers, source.edges = find_containers(scopes), graph.edges
    source.withdrawn = withdraw_names(graph, scopes, source.containers)
    # The steps below change operators and edges, and this must see the graph as it was saved.
    endpoints = Endpoints(graph, scopes) if not signature else None
    optimisers = endpoints and Optimisers(graph, endpoints)
    source.lists_outputs, source.loss_nodes = bool(signature), loss_nodes(graph.nodes)
    scopes.cut_loops()
    order_array_writes(graph, scopes)
    declare_types(source, file.graph_def)
    constants = read_constants(graph.nodes)
    attach_assets(graph, file, source.other_files)
    keep_assets(graph)
    keep_images_still(graph.nodes)
    saved = {node: operands(node) for node in graph.nodes}
    history = _read_state(source, file, graph, scopes, weights)
    source.variables = history.first_values
    _mark_inputs(graph)
    source.schedule = Schedule(graph, saved, expose_checks(graph, scopes), history)
    if signature:
        signatures.apply_signature(source, file.meta_graph.signature_def[signature])
        source.other_inputs = signatures.other_inputs(source, file.meta_graph)
    elif file.meta_graph.HasField("object_graph_def"):
        raise Error(
            "this SavedModel has no signatures, so only Python can call its functions",
            "Save it again with `tf.saved_model.save(model, folder, signatures=...)`, or with Keras's `model.export`.",
        )
    elif optimisers and (networks := optimisers.networks_that_ran()) is not None:
        keep_predictions(source, networks)
    elif endpoints:
        source.outputs = endpoints.outputs
    piped = cut_pipelines(source, graph)
    structure(source, graph, scopes)
    writes = effects_of(source, source.outputs.values(), ()).writes
    needed = set(with_bodies(needed_nodes([*source.outputs.values(), *writes.values()])))
    _add_other_inputs(source, graph, needed, has_signature=bool(signature))
    source.inputs |= {name: port for name, port in piped.items() if port.node in needed}
    offer_samples(source, needed)
    # Beside variables, the constants that no output needs are their initial values.
    source.weights |= {node.name: Port(node) for node in constants if node in needed or not source.weights}
    return source


def _producer(file: ModelFile) -> str | None:
    release, graph_version = file.meta_graph.meta_info_def.tensorflow_version, file.graph_def.versions.producer
    if release:
        return f"TensorFlow {release}"
    return f"TensorFlow, graph version {graph_version}" if graph_version else None


def _describe(file: ModelFile, signature: str | None) -> str:
    version = file.meta_graph.meta_info_def.tensorflow_version
    description = " ".join(filter(None, ["TensorFlow", version, MESSAGES[file.kind]]))
    if not signature:
        return description
    others = [name for name in signatures.signature_names(file.meta_graph) if name != signature]
    return f"{description}, signature {signature!r}" + (f"; it also has {listing(others)}" if others else "")


def _read_state(source: Source, file: ModelFile, graph: FlatGraph, scopes: Scopes, weights: Path | None) -> History:
    """Give the variables and tables their contents."""
    found = [node for node in graph.nodes if node.op in variables.VARIABLES]
    saver = file.meta_graph.saver_def.restore_op_name
    restore = _node_named(graph, saver or _USUAL_RESTORE)
    tables = saved_tables(graph, restore) if restore else {}
    if weights and not (found or tables):
        raise Error("it has no variables, so it takes no checkpoint", "Leave --weights (weights=) out.")
    entries = variables.restored_entries(graph, restore) if restore else {}
    if file.meta_graph.HasField("object_graph_def"):
        entries = variables.entries_of_originals(graph, entries) | entries
    prefix = weights or (file.checkpoint if entries or tables or (found and file.kind is Kind.META_GRAPH) else None)
    checkpoint = Checkpoint(prefix, None if weights else file.folder) if prefix else None
    bind_tables(tables, checkpoint)
    if checkpoint and not saver:
        entries = {node: variables.Entry(node.name) for node in found} | entries
    set_up = _node_named(graph, signatures.initialiser_name(file.meta_graph))
    history = order_writes(graph, scopes, [set_up] if set_up else table_initialisers(graph))
    variables.bind(found, entries, checkpoint)
    if checkpoint:
        source.other_files.append(Path(checkpoint.prefix))
        stored = [node for node in found if node in entries and entries[node].key in checkpoint.keys]
        source.weights = {node.name: Port(node) for node in stored}
        source.weights_path = str(checkpoint.prefix) if file.kind is Kind.META_GRAPH else None
    return history


def _mark_inputs(graph: FlatGraph) -> None:
    """A placeholder whose default comes from an input pipeline has to be fed, since none runs here."""
    pipelines = [node for node in graph.nodes if use_of(node) is Use.PIPELINE]
    piped = Edges(graph.nodes).after_nodes(pipelines) if pipelines else set()
    for node in graph.nodes:
        if node.op in ("Placeholder", "PlaceholderV2") or (node.op == "PlaceholderWithDefault" and node in piped):
            node.op, node.inputs = INPUT, []


def _node_named(graph: FlatGraph, name: str) -> SourceNode | None:
    return graph.top_level.get(split_name(name)[0])


def _add_other_inputs(source: Source, graph: FlatGraph, needed: set[SourceNode], has_signature: bool) -> None:
    """List the placeholders that no signature names. Those that the outputs can do without are optional."""
    named = {*source.inputs.values(), *source.optional_inputs.values()}
    for name, node in graph.top_level.items():
        port = Port(node)
        if node.op not in (INPUT, "PlaceholderWithDefault") or port in named or name not in source.tensors:
            continue
        if node.op == INPUT and node in needed:
            source.inputs.setdefault(name, port)
        # Savers and assets take their paths through string placeholders.
        elif node in needed or (not has_signature and source.declared[port].dtype != STRING):
            source.optional_inputs.setdefault(name, port)
    source.with_default = {port for port in source.optional_inputs.values() if port.node.op != INPUT}
