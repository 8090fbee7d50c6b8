"""From an imported model to an ONNX model in memory."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ngcore.ir.facts import MissingFact
from ngcore.ir.graph import Graph
from ngcore.runtime.executable import REFERENCE, Compiler
from ngcore.support.dtypes import STRING, Array
from ngcore.support.errors import Error, listing, printable
from ngcore.support.files import PathLike
from ngcore.support.gc_pause import collector_paused
from ngimport.execution.runner import Runner
from ngimport.export.graphs import DEFAULT_OPSET, TEXT_OPSET, Exported, export_graph
from ngimport.export.interface import gaps
from ngimport.export.interface.boundary import Boundary, Choices, boundary_of
from ngimport.export.interface.completing import Completion, completions
from ngimport.export.interface.defaults import defaults_of, specs_for, with_defaults
from ngimport.export.interface.lengths import restore_names
from ngimport.export.interface.maps import restore_maps
from ngimport.export.remainder import Inexpressible, Remainder, remainder_of
from ngimport.export.rounding import with_onnx_rounding
from ngimport.export.saving import write_model


class ExportedModel(NamedTuple):
    exported: Exported
    boundary: Boundary
    # The inputs that need not be fed.
    defaults: dict[str, Array]


def write_onnx(runner: Runner, source_path: PathLike, path: PathLike, choices: Choices) -> None:
    samples = {name: value for name, value in choices.constants.items() if name in runner.interface.inputs}
    _, model = export_completed(runner, samples, source_path, choices)
    write_model(model.exported, path, [source_path, *runner.source.weight_files])


def export_completed(
    runner: Runner,
    samples: Mapping[str, Any],
    source_path: PathLike,
    choices: Choices,
    compiler: Compiler = REFERENCE,
    may_guess: bool = False,
) -> tuple[Runner, ExportedModel]:
    """With the first types for its open inputs that can be exported, and a runner that has those."""

    def attempt(completion: Completion) -> tuple[Runner, ExportedModel]:
        interface = replace(runner.interface, specs=runner.interface.specs | completion.specs)
        typed = Runner(runner.source, interface, compiler) if completion.specs else runner
        model = _export_model(typed, source_path, choices)
        model.boundary.notes[:0] = [*interface.notes, *completion.notes]
        return typed, model

    *freer, last = completions(runner, samples, may_guess)
    for completion in freer:
        with suppress(Error):
            return attempt(completion)
    return attempt(last)


def exportable_remainder(
    runner: Runner, samples: Mapping[str, Any], source_path: PathLike, choices: Choices, error: Inexpressible
) -> Remainder | None:
    """It is tried out, since nodes that compute the same are merged, and an error names only one of them."""
    *_, completion = completions(runner, samples, may_guess=True)
    whole = Runner(runner.source, replace(runner.interface, specs=runner.interface.specs | completion.specs), REFERENCE)
    blocked = set(error.nodes)
    while remainder := remainder_of(whole, blocked):
        try:
            _export_model(remainder.runner, source_path, choices)
        except Inexpressible as further:
            if not blocked.issuperset(further.nodes):
                blocked.update(further.nodes)
                continue
        except Error:  # the command then asks for what is missing, such as a shape
            pass
        break
    return remainder


def _export_model(runner: Runner, source_path: PathLike, choices: Choices) -> ExportedModel:
    """Inputs with a default stay inputs, unless the graph is then one for training, or one that ONNX cannot hold."""
    with collector_paused():
        defaults = defaults_of(runner, choices.constants)
        name, model = printable(Path(source_path).stem) or "model", None
        if optional := specs_for(runner.source, defaults):
            with suppress(Error):
                boundary = boundary_of(runner, choices, optional)
                if not draws_at_random(boundary.graph):
                    model = _exported(boundary, name, choices, {each: defaults[each] for each in optional})
        model = model or _exported(boundary_of(runner, choices, {}), name, choices, {})
    if runner.source.names_lengths:
        restore_names(model.exported.model.graph, model.boundary.inputs)
    maps, sides = runner.source.packing.maps, (runner.interface.inputs, runner.interface.outputs)
    inputs, outputs = ({name: maps[port] for name, port in side.items() if port in maps} for side in sides)
    restore_maps(model.exported.model, inputs, outputs)
    if built_in := [each for each in defaults if each not in model.defaults]:
        model.boundary.notes.append(
            f"the default of {listing(built_in)} became a constant; --feed keeps it as an input"
        )
    if lost := model.exported.lost_checks:
        model.boundary.notes.append(
            f"the checks of {', '.join(lost)} were not exported, so the file may accept inputs that the source rejects"
        )
    return model


def draws_at_random(graph: Graph) -> bool:
    return not all(node.is_pure for node in graph.nodes)


def _exported(boundary: Boundary, name: str, choices: Choices, defaults: dict[str, Array]) -> ExportedModel:
    opset = DEFAULT_OPSET if choices.opset is None else choices.opset
    try:
        graph = with_onnx_rounding(boundary.graph) if choices.onnx_rounding else boundary.graph
        exported = export_graph(graph, list(boundary.inputs), list(boundary.outputs), opset=opset, name=name)
    except Inexpressible:
        if choices.opset is None and any(x.dtype == STRING for x in boundary.graph.consumers()):
            return _exported(boundary, name, replace(choices, opset=TEXT_OPSET), defaults)
        raise
    except MissingFact as fact:
        gaps.require_facts([fact], boundary.own_inputs)
        raise
    defaults = defaults | boundary.stored_samples | boundary.stored_state
    return ExportedModel(with_defaults(exported, defaults), boundary, defaults)
