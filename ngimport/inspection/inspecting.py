"""Gathering what can be said of a file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Unpack

from frontends.common.cut import stored_array
from frontends.common.driver import needed_nodes, require_room, unsupported, with_bodies
from frontends.common.edges import operands
from frontends.common.nodes import INPUT, WEIGHT, Port, SourceNode
from frontends.common.source import SignatureNeeded, Source, likeliest_signature
from frontends.common.specs import TensorSpec
from frontends.common.state import stored_spec
from ngcore.ops.decoding.records import Field
from ngcore.runtime.executable import REFERENCE
from ngcore.support.errors import Error, listing, located
from ngcore.support.files import PathLike
from ngimport.execution.interface import Interface, UnclearPrediction
from ngimport.execution.options import LoadOptions, choose_interface, read_source
from ngimport.execution.runner import Runner
from ngimport.feeds.contents import input_contents
from ngimport.feeds.shapes.open_axes import is_open
from ngimport.inspection.command import run_command
from ngimport.inspection.example import Example, example_for
from ngimport.inspection.layers import summarise_layers
from ngimport.inspection.parts import main_part, supported_parts
from ngimport.inspection.result import FieldSummary, Inspection


def inspect(path: PathLike, **options: Unpack[LoadOptions]) -> Inspection:
    """Describe a model and find a way to run it. It takes `load`'s options, and also opens files that `load` refuses.

    Unless the model is very large, it is run once on random inputs, to try the command out.
    """
    source, options = _open(path, options)
    with located(path):
        interface, doubt = _interface(source, options)
    predictions = interface.predictions or interface.outputs
    labels = source.training.labels if source.training and interface.predictions else frozenset()
    nodes = with_bodies(needed_nodes(interface.outputs.values(), set(interface.inputs.values())))
    sizes, unreadable = _weight_sizes(source, nodes, interface)
    try:
        runner, problem = Runner(source, interface, REFERENCE), unreadable
    except Error as error:
        runner, problem = None, str(error)

    def spec(port: Port) -> TensorSpec:
        return runner.spec(port) if runner else interface.specs.get(port, TensorSpec())

    def specs(ports: Mapping[str, Port]) -> dict[str, TensorSpec]:
        return {name: spec(port) for name, port in ports.items()}

    main, first = _examples(source, interface, predictions, sizes)
    # Where no guess fitted, the shapes that the last one led to mean nothing.
    sound = [each for each in (first, main) if each and (each.fits or not each.is_guessed)]
    shown = main if main and not doubt and (main.fits or not problem) else None
    contents = {name: found for name in interface.inputs if runner and (found := input_contents(runner, name))}
    usual_outputs = source.training.predictions if source.training else source.outputs
    return Inspection(
        path=str(path),
        format=source.description,
        inputs=specs(interface.inputs),
        outputs=specs(interface.outputs),
        tensors=specs(source.listed_tensors(interface.inputs.values())),
        operators=dict(Counter(node.op for node in nodes if node.op not in (INPUT, WEIGHT)).most_common()),
        unsupported=list(unsupported(source.driver.registry, nodes)),
        parameters=None if unreadable else sum(sizes.values()),
        problem=doubt or problem,
        producer=source.producer,
        signatures=source.signatures,
        signature=source.signature,
        predictions=[] if doubt else list(predictions),
        is_training_graph=bool(interface.predictions),
        training_inputs=[name for name, port in interface.inputs.items() if port in labels],
        training_outputs=[name for name in interface.outputs if name not in predictions],
        with_default=[name for name, port in interface.inputs.items() if port in source.samples],
        contents={name: str(each) for name, each in contents.items()},
        fields={name: list(map(_field_summary, x.records.fields)) for name, x in contents.items() if x.records},
        state={name: stored_spec(source, port) for name, port in runner.state.items()} if runner else {},
        example_inputs={name: spec for each in sound if each.fits for name, spec in each.inputs.items()},
        example_outputs={name: spec for each in sound if each.fits for name, spec in each.outputs.items()},
        tried=[name for each in sound if each.fits for name in each.arbitrary],
        layers=summarise_layers(source, interface.inputs, predictions, sizes, sound, spec),
        command=run_command(path, options, shown, usual_outputs) if shown else None,
        notes=_notes(shown, predictions) if shown else [],
        _weight_files=tuple(source.weight_files),
    )


def _field_summary(field: Field) -> FieldSummary:
    return FieldSummary(field.key, field.type_name, field.required)


def _open(path: PathLike, options: LoadOptions) -> tuple[Source, LoadOptions]:
    """Of several signatures without a default, take the one that looks most like a prediction."""
    try:
        return read_source(path, options), options
    except SignatureNeeded as choice:
        offered = choice.signatures
    options = {**options, "signature": likeliest_signature(offered)}
    return read_source(path, options), options


def _interface(source: Source, options: LoadOptions) -> tuple[Interface, str | None]:
    """Where the prediction is unclear: one with all the candidates, and what `load` says."""
    try:
        return choose_interface(source, options), None
    except UnclearPrediction as doubt:
        return choose_interface(source, {**options, "outputs": source.outputs}), str(doubt)


def _weight_sizes(source: Source, nodes: list[SourceNode], interface: Interface) -> tuple[dict[Port, int], str | None]:
    """The sizes of the weights that can be read, and why the first other one cannot."""
    read = {*interface.outputs.values(), *(port for node in nodes for port in operands(node))}
    weights = {port: None for port in source.weights.values() if port in read}
    # A variable without a value is not listed among the weights.
    stored = weights | {Port(node): None for node in nodes if node.load}
    sizes, problem = {}, None
    try:
        require_room(port.node for port in stored)
    except Error as error:
        return {}, str(error)
    for port in stored:
        try:
            sizes[port] = stored_array(source, port).size
        except Error as error:
            problem = problem or str(error)
    return {port: size for port, size in sizes.items() if port in weights}, problem


def _examples(
    source: Source, interface: Interface, outputs: Mapping[str, Port], sizes: Mapping[Port, int]
) -> tuple[Example | None, Example | None]:
    """For the supported part that is worth running, and for the first if its shapes need no guessing."""
    parts = supported_parts(source, interface.inputs, outputs)
    main = main_part(parts, interface.inputs, outputs, sizes)
    is_settled = not any(is_open(interface.specs.get(port, TensorSpec())) for port in interface.inputs.values())
    first = parts[0] if parts and parts[0] != main and not parts[0].fed and is_settled else None
    return main and example_for(source, interface, main), first and example_for(source, interface, first)


def _notes(example: Example, predictions: Mapping[str, Port]) -> list[str]:
    """What a user should know about the command."""
    part, notes = example.part, []
    if part.fed or part.fetched != predictions:
        notes.append(
            f"the command runs only the supported part from {listing(example.inputs)} to {listing(part.fetched)}"
        )
    if not example.fits and example.is_guessed:
        notes.append("no input shapes were found that the model accepts; --shape and --dtype state them")
    elif failure := example.failure:
        what = "random inputs" if example.fits else "these input shapes"
        notes.append(f"it fails on {what}: {': '.join([*failure.places, failure.message])}")
    elif example.inputs:
        notes.append(
            "--seed uses random inputs; for real ones pass -i NAME=FILE with an array, a table, an image or a sound"
        )
    return notes
