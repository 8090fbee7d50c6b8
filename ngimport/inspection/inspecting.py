"""Gathering what can be said of a file."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from typing import Unpack

from frontends.common.cut import stored_array
from frontends.common.driver import needed_nodes, require_room, unsupported, with_bodies
from frontends.common.source import INPUT, WEIGHT, Port, SignatureNeeded, Source, TensorSpec
from frontends.formats import PathLike
from ngcore.dtypes import Ints
from ngcore.errors import Error, listing, located
from ngcore.runtime.executable import REFERENCE
from ngimport.inspection.command import run_command
from ngimport.inspection.example import Example, example_for
from ngimport.inspection.flow import operands
from ngimport.inspection.layers import summarise_layers
from ngimport.inspection.parts import Part, supported_parts
from ngimport.inspection.purposes import Purposes, purposes
from ngimport.inspection.result import Inspection
from ngimport.interface import Interface
from ngimport.options import LoadOptions, choose_interface, read_source
from ngimport.runner import Runner


def inspect(path: PathLike, **options: Unpack[LoadOptions]) -> Inspection:
    """Describe a model and find a way to run it. It takes `load`'s options, and also opens files that `load` refuses.

    Unless the model is very large, it is run once on made-up inputs, to try the command out.
    """
    source, options = _open(path, options)
    with located(path):
        interface = choose_interface(source, options)
    nodes = with_bodies(needed_nodes(interface.outputs.values(), set(interface.inputs.values())))
    read = {*interface.outputs.values(), *(port for node in nodes for port in operands(node))}
    shapes, problem = _weight_shapes(source, [port for port in source.weights.values() if port in read])
    sizes = {port: math.prod(shape) for port, shape in shapes.items()}
    try:
        runner = Runner(source, interface, REFERENCE)
    except Error as error:
        runner, problem = None, str(error)

    def spec(port: Port) -> TensorSpec:
        return runner.spec(port) if runner else interface.specs.get(port, TensorSpec())

    def specs(ports: Mapping[str, Port]) -> dict[str, TensorSpec]:
        return {name: spec(port) for name, port in ports.items()}

    matrices = [port for port, shape in shapes.items() if len(shape) > 1 and sizes[port] > 1]
    chosen = Purposes(interface.outputs, [], []) if options.get("outputs") else purposes(source, interface, matrices)
    examples = _examples(source, interface, chosen.predictions, sizes)
    best = examples[0] if examples else None
    # Where no guess fitted, the shapes that the last one led to mean nothing.
    sound = [each for each in examples[::-1] if each.fits or not each.is_guessed]
    runnable = best and (best.fits or not problem)
    return Inspection(
        path=str(path),
        format=source.description,
        inputs=specs(interface.inputs),
        outputs=specs(interface.outputs),
        tensors=specs(source.tensors),
        operators=dict(Counter(node.op for node in nodes if node.op not in (INPUT, WEIGHT)).most_common()),
        unsupported=list(unsupported(source.registry, nodes)),
        parameters=sum(sizes.values()),
        problem=problem,
        producer=source.producer,
        signatures=source.signatures,
        signature=source.signature,
        predictions=list(chosen.predictions),
        training_inputs=chosen.training_inputs,
        training_outputs=chosen.training_outputs,
        example_inputs={name: spec for each in sound if each.fits for name, spec in each.inputs.items()},
        example_outputs={name: spec for each in sound if each.fits for name, spec in each.outputs.items()},
        layers=summarise_layers(source, interface.inputs, chosen.predictions, sizes, sound, spec),
        command=run_command(path, options, best, source.outputs) if best and runnable else None,
        notes=_notes(best, chosen.predictions) if best and runnable else [],
    )


def _open(path: PathLike, options: LoadOptions) -> tuple[Source, LoadOptions]:
    """Of several signatures without a default, take the one that looks most like a prediction."""
    try:
        return read_source(path, options), options
    except SignatureNeeded as choice:
        offered = choice.signatures
    likeliest = max(offered, key=lambda name: ("train" not in name, bool(offered[name].inputs), "predict" in name))
    options = {**options, "signature": likeliest}
    return read_source(path, options), options


def _weight_shapes(source: Source, ports: list[Port]) -> tuple[dict[Port, Ints], str | None]:
    """The shapes of the weights that can be read, and why the first other one cannot."""
    shapes, problem = {}, None
    try:
        require_room(port.node for port in ports)
    except Error as error:
        return {}, str(error)
    for port in ports:
        try:
            shapes[port] = stored_array(source, port).shape
        except Error as error:
            problem = problem or str(error)
    return shapes, problem


def _examples(
    source: Source, interface: Interface, outputs: Mapping[str, Port], sizes: Mapping[Port, int]
) -> list[Example]:
    """For the largest supported part and for the first, whose shapes are not guessed. One that works comes first."""

    def size(part: Part) -> tuple[int, int]:
        return sum(sizes.get(Port(node), 0) for node in part.nodes), len(part.nodes)

    if not (parts := supported_parts(source, interface.inputs, outputs)):
        return []
    largest = max(parts, key=size)
    examples = [example_for(source, interface, part) for part in (largest, parts[0])[: 1 + (largest != parts[0])]]
    return sorted(examples, key=lambda example: not example.works)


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
        what = "made-up inputs" if example.fits else "these input shapes"
        notes.append(f"it fails on {what}: {': '.join([*failure.places, failure.message])}")
    elif example.inputs:
        notes.append("--seed makes the inputs up; in its place, -i NAME=FILE takes an array, a table or an image")
    return notes
