"""From a CNTK model file to source nodes, under the names that a user of CNTK knows."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from frontends.cntk import dictionary
from frontends.cntk.declarations import Declarations
from frontends.cntk.dictionary import UNKNOWN_SHAPE, StoredAxis, dtype_of, entry, list_entry
from frontends.cntk.driver import CntkDriver
from frontends.cntk.dynamic_axes import DELAYS, OVER_WHOLE_SEQUENCES, DynamicAxes, leading_axes, propagate
from frontends.cntk.functions import INPUT_KIND, Functions
from frontends.cntk.ops import REGISTRY
from frontends.cntk.packing import CntkPacking
from frontends.cntk.recognition import Kind, kind_of
from frontends.cntk.source import CntkSource
from frontends.cntk.version1 import conversion
from frontends.common.driver import needed_nodes
from frontends.common.nodes import INPUT, WEIGHT, Port
from frontends.common.prediction.operators import LOSSES, use_by_name
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from ngcore.ir.axes import unnamed
from ngcore.support.errors import Error, located
from ngcore.support.mapped_files import mapped, snapshot

_LAYOUTS: dict[Kind, tuple[Callable[[memoryview], dict[str, Any]], str]] = {
    Kind.MODEL: (dictionary.parse, "version 2 format"),
    Kind.LARGE_MODEL: (dictionary.parse_large, "version 2 format for files over 2 GB"),
    Kind.VERSION_1_MODEL: (conversion.parse, "version 1 format"),
}


def read(path: Path, weights: Path | None, signature: str | None) -> Source:
    data = mapped(path)
    kind = kind_of(data)
    _require_model(path, kind)
    if weights is not None:
        raise Error("a CNTK model holds its own weights, so it takes no second file", "Leave out --weights (weights=).")
    if signature is not None:
        raise Error("a CNTK model has no signatures", "Choose its outputs with --fetch (outputs=).")
    parse, layout = _LAYOUTS[kind or Kind.MODEL]
    functions = Functions(parse(snapshot(data)))
    declarations = Declarations()
    driver = CntkDriver(REGISTRY, declarations)
    source = CntkSource("cntk", f"CNTK, {layout}", driver, declared=declarations.specs, functions=functions)
    source.outputs = functions.by_name(functions.outputs)
    leaves = _used_leaves(functions, source.outputs)
    source.nodes = [*(functions.port(uid).node for uid in leaves), *functions.nodes.values()]
    inputs = [uid for uid in leaves if functions.port(uid).node.op == INPUT]
    source.inputs = functions.by_name(inputs)
    _name_tensors(source, functions, leaves)
    for uid in inputs:
        port = functions.port(uid)
        with located(port.node):
            declarations.dynamic[port.node], declarations.specs[port] = _declaration(functions.variables[uid])
    declarations.dynamic = propagate(source.nodes, declarations.dynamic)
    source.loss_nodes = {node for uid in _criteria(functions) for node in functions.primitives(uid)}
    declarations.on_cycles = _placeholder_specs(functions)
    sparse = [functions.port(uid) for uid in inputs if functions.variables[uid].get("is_sparse")]
    source.packing = CntkPacking(
        declarations,
        along_sequences={node for node in source.nodes if node.op in DELAYS or node.op in OVER_WHOLE_SEQUENCES},
        sparse={port: declarations.vector_width(port) for port in sparse},
    )
    return source


def _require_model(path: Path, kind: Kind | None) -> None:
    match kind:
        case Kind.TRAINER_STATE:
            model = repr(path.with_suffix("").name) if path.suffix == ".ckp" else "the one without '.ckp' in its name"
            raise Error(
                "this is the trainer's state from a CNTK checkpoint (a .ckp file), which holds no network",
                f"Pass the model file that was saved beside it: {model}.",
            )
        case Kind.CONFIGURATION:
            raise Error(
                "this is a CNTK training configuration (BrainScript or NDL), not a model",
                "Pass the file that training wrote: the configuration names it as `modelPath`.",
            )


def _used_leaves(functions: Functions, outputs: dict[str, Port]) -> list[str]:
    """An unbound placeholder is an input like any other, provided that something reads it."""
    needed = set(needed_nodes(outputs.values()))
    return [
        uid
        for uid in functions.leaves()
        if (node := functions.port(uid).node) in needed
        or node.op == WEIGHT
        or functions.variables[uid]["kind"] == INPUT_KIND
    ]


def _name_tensors(source: CntkSource, functions: Functions, leaves: list[str]) -> None:
    """List each tensor once, under the outermost name that is its alone, or else the outermost uid."""
    uids: dict[Port, list[str]] = {}
    results = functions.results()
    for uid in [*leaves, *(uid for outputs in results.values() for uid in outputs)]:
        uids.setdefault(functions.port(uid), []).append(uid)
    for port, own in uids.items():
        for name in filter(None, map(functions.name, own)):
            source.spellings.setdefault(name, {})[port] = own[0]
    # A uid means one tensor, whatever else has it for a name.
    source.spellings |= {uid: {port: uid} for port, own in uids.items() for uid in own}
    source.spellings |= {uid: source.spellings[outputs[0]] for uid, outputs in results.items() if len(outputs) == 1}

    listed = {}
    for port, own in uids.items():
        unique = (name for name in map(functions.name, own) if list(source.spellings.get(name, ())) == [port])
        listed[port] = next(unique, own[0])
    for node in [*needed_nodes(source.outputs.values()), *source.nodes]:
        for port in (Port(node, index) for index in range(node.output_count)):
            source.tensors[listed[port]] = port
        node.name = listed[Port(node)]
    for name, port in source.inputs.items():
        port.node.name = name
    source.weights = {port.node.name: port for port in map(functions.port, leaves) if port.node.op == WEIGHT}


def _criteria(functions: Functions) -> list[str]:
    """Most are blocks of plain arithmetic."""
    return [uid for uid in functions.outermost() if use_by_name(functions.op_name(uid)) in LOSSES]


def _placeholder_specs(functions: Functions) -> dict[Port, TensorSpec]:
    specs = {}
    for uid in functions.placeholders():
        dynamic, spec = _declaration(functions.variables[uid])
        if spec.axes is not None:
            specs[functions.port(uid)] = TensorSpec(spec.dtype, spec.axes[dynamic.rank :])
    return specs


def _declaration(variable: dict[str, Any]) -> tuple[DynamicAxes, TensorSpec]:
    dynamic = DynamicAxes.of(list_entry(variable, "dynamic_axis", StoredAxis))
    data_type, shape = entry(variable, "data_type", int), entry(variable, "shape", tuple)
    static = unnamed(None if length < 0 else length for length in shape)
    axes = None if shape == UNKNOWN_SHAPE else (*leading_axes(dynamic.rank), *static)
    return dynamic, TensorSpec(dtype_of(data_type) if data_type else None, axes)
