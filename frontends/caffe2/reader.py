"""A Caffe2 model as a source: the init net, then the feeds, then the predict net."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from frontends.caffe2 import roles
from frontends.caffe2.blobs import Caffe2Driver, Caffe2Source
from frontends.caffe2.files import Bundle, open_model
from frontends.caffe2.layers import run_in_layers
from frontends.caffe2.nets import Net
from frontends.caffe2.ops import REGISTRY
from frontends.caffe2.state import state_blobs
from frontends.caffe2.training import networks_in
from frontends.caffe2.workspace import Workspace
from frontends.common.driver import tensors_read
from frontends.common.nodes import Port
from frontends.common.prediction.choosing import keep_predictions
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from ngcore.ir.axes import unnamed
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error, listing

_PASS_INIT_NET = "Pass the init net that was exported with this predict net, with --weights (weights=)."


def read(path: Path, weights: Path | None, signature: str | None) -> Source:
    if signature is not None:
        raise Error("a Caffe2 model has no signatures", "Choose its outputs with --fetch (outputs=).")
    bundle = open_model(path, weights)
    source = Caffe2Source("caffe2", bundle.description, Caffe2Driver(REGISTRY), weights_path=bundle.found)
    predict, workspace = bundle.predict, Workspace(source)

    filled = _initialise(workspace, bundle)
    _check_parameters(workspace, bundle)
    inputs, samples = _input_names(workspace, bundle)
    # A blob that the predict net writes before it reads it is an inner tensor, whatever it held before.
    inner = predict.sure_writes - predict.outside_reads.keys()
    not_weights = {*inputs, *bundle.database.inputs, *inner}
    source.weights = {blob: workspace.blobs[blob] for blob in filled if blob not in not_weights}
    state = state_blobs(predict, [blob for blob in workspace.blobs if blob not in inputs])
    shapes = {blob: _filled_type(bundle, blob) for blob in inputs}
    source.inputs = {blob: workspace.detach(blob) if blob in samples else workspace.add_input(blob) for blob in inputs}
    source.with_default = {source.inputs[blob] for blob in samples}
    source.typical = {source.inputs[blob]: spec for blob, spec in shapes.items() if spec}
    # Any other blob that exists by now may be fed, and so may one that the net declares and never reads.
    for blob in dict.fromkeys([*workspace.blobs, *predict.external_inputs, *predict.outside_reads]):
        if blob not in inputs and blob not in inner:
            exists = blob in workspace.blobs or blob in predict.writes
            source.optional_inputs[blob] = workspace.detach(blob) if exists else workspace.add_input(blob)

    source.variables = {blob: workspace.blobs[blob] for blob in state}
    workspace.checks.clear()  # those of the init net
    wanted = [*(predict.external_outputs or predict.results), *state]
    source.operators, source.writes = run_in_layers(workspace, predict, wanted)
    source.checks, source.updates = workspace.checks, {blob: workspace.blobs[blob] for blob in state}
    source.nodes, source.outputs = workspace.nodes, _outputs(workspace, predict)
    source.tensors = {blob: port for blob, port in workspace.blobs.items() if blob not in predict.hollow_blobs}
    source.lists_outputs = bool(predict.external_outputs)
    if not source.lists_outputs and (networks := networks_in(source)):
        keep_predictions(source, networks)
        _require_only_needed_inputs(source)
    return source


def _initialise(workspace: Workspace, bundle: Bundle) -> list[str]:
    """Make the blobs that exist before the feeds, and name those that have contents."""
    database = bundle.database
    for blob, load in database.tensors.items():
        workspace.add_weight(blob, load)
    lacking = {
        workspace.add_weight(blob, _failing(f"it is a {kind}, and only tensors are supported")).node
        for blob, kind in database.others.items()
    }
    if unfilled := [blob for blob in database.init.outside_reads if blob not in workspace.blobs]:
        raise Error(f"its init net reads {listing(unfilled)}, which nothing has filled")
    needed = [*bundle.predict.outside_reads, *bundle.predict.external_outputs]
    for operator, live in database.init.with_live_writes(needed):
        if operator.type in roles.RANDOM_FILLS:
            untrained = f"the init net draws it at random ({operator.type}), as it does before training"
            lacking |= {
                workspace.add_weight(blob, _failing(untrained, _PASS_INIT_NET)).node for blob in operator.outputs
            }
        else:
            workspace.run(operator, live)
    for node in workspace.nodes:
        if not (node.load or REGISTRY.find(node)) or any(port and port.node in lacking for port in node.inputs):
            lacking.add(node)
    hollow = database.init.hollow_blobs
    return [blob for blob, port in workspace.blobs.items() if port.node not in lacking and blob not in hollow]


def _check_parameters(workspace: Workspace, bundle: Bundle) -> None:
    """If nothing fills any layer's parameters, they would all pass for inputs."""
    layers = {
        blob: layer for blob, layer in roles.parameters(bundle.predict).items() if blob not in bundle.database.inputs
    }
    if layers.keys() & workspace.blobs.keys():
        return
    cause = "its init net is another model's" if workspace.blobs else "no init net was given, or found beside it"
    hints = [*bundle.passed_over, _PASS_INIT_NET]
    if len(set(map(id, layers.values()))) > 1:
        raise Error(f"this Caffe2 predict net lacks its weights {listing(layers, limit=3)}: {cause}", *hints)
    # A lone layer may well be meant to have its parameters fed.
    for blob in layers:
        workspace.add_weight(blob, _failing(f"the predict net lacks it: {cause}", *hints, "Or feed it."))


def _input_names(workspace: Workspace, bundle: Bundle) -> tuple[list[str], set[str]]:
    """All, and those of which the files hold a sample, which is their default."""
    predict, init, declared = bundle.predict, bundle.database.init, bundle.database.inputs
    passed_through = [blob for blob in predict.external_outputs if blob in predict.external_inputs]
    read = [blob for blob, uses in predict.outside_reads.items() if not all(use.may_be_set for use in uses)]
    read += [blob for blob in passed_through if blob not in predict.writes]
    placeholders = set(declared or roles.dummy_inputs(predict, init))
    inputs = {blob for blob in read if blob in placeholders or blob not in workspace.blobs}
    filled = [] if declared else roles.filled_inputs(predict, workspace.blobs.keys() - inputs, bool(inputs))
    samples = {blob for blob in filled if blob not in init.writes or not roles.is_blank(init.writes[blob])}
    inputs.update(filled)
    return [blob for blob in dict.fromkeys([*declared, *predict.external_inputs, *read]) if blob in inputs], samples


def _filled_type(bundle: Bundle, blob: str) -> TensorSpec | None:
    """That of an input's sample, or of the room that is made for it."""
    fill = bundle.database.init.writes.get(blob)
    if fill is None and (load := bundle.database.tensors.get(blob)):
        return TensorSpec(load().dtype, unnamed(load().shape))
    shape = fill.arguments.get("shape") if fill and not roles.is_token(fill) else None
    is_shape = isinstance(shape, tuple) and all(isinstance(length, int) and length > 0 for length in shape)
    return TensorSpec(None, unnamed(shape)) if shape and is_shape else None


def _require_only_needed_inputs(source: Source) -> None:
    """The others are labels, and the optimiser's settings."""
    needed = tensors_read(source.outputs.values())
    source.optional_inputs |= {blob: port for blob, port in source.inputs.items() if port not in needed}
    source.inputs = {blob: port for blob, port in source.inputs.items() if port in needed}


def _outputs(workspace: Workspace, predict: Net) -> dict[str, Port]:
    names = predict.external_outputs or predict.results
    if absent := [blob for blob in names if blob not in workspace.blobs]:
        raise Error(f"it lists the outputs {listing(absent)}, which none of its operators writes")
    # Exporters list whatever nothing reads, tensor or not.
    return {blob: workspace.blobs[blob] for blob in names if blob not in predict.hollow_blobs}


def _failing(message: str, *hints: str) -> Callable[[], Array]:
    """The contents of a weight that has none. It is an error only if the weight is needed and not fed."""

    def load() -> Array:
        raise Error(message, *hints)

    return load
