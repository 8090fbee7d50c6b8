"""The part of a model that ONNX can express, where it cannot express all: where to cut, and the commands for that."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from frontends.common.driver import needed_nodes, with_bodies
from frontends.common.nodes import Port, SourceNode
from frontends.common.specs import TensorSpec
from ngcore.ir.axes import unnamed
from ngcore.support.dtypes import STRING, is_integer
from ngcore.support.errors import Error, Unsupported
from ngcore.support.files import PathLike
from ngimport.execution.interface import Interface, as_names
from ngimport.execution.options import LoadOptions
from ngimport.execution.runner import Runner
from ngimport.feeds.feeds import Feeds
from ngimport.feeds.seeding import seeded_feeds
from ngimport.support.shell import as_operand, shell_line

_FRONT_FILE = "front.npz"


class Remainder(NamedTuple):
    # The inner tensors that become inputs, and what a command must state of their types.
    fed: dict[str, TensorSpec]
    # The outputs that the part in front gives.
    lost_outputs: list[str]
    runner: Runner


class Inexpressible(Unsupported):
    """A model with nodes that ONNX has no operators for."""

    def __init__(self, opset: int, reasons: Mapping[str, str]) -> None:
        """`reasons` go by the source node, as it prints."""
        lines = (f"{place}: {reason}" for place, reason in reasons.items())
        super().__init__(f"ONNX opset {opset} cannot express all of the model", *lines)
        self.nodes = list(reasons)


def remainder_of(runner: Runner, inexpressible: Collection[str]) -> Remainder | None:
    """All that comes after those nodes or beside them, if that is anything."""
    inputs, outputs, names = runner.interface.inputs, runner.interface.outputs, runner.source.names
    given = set(inputs.values())
    blocked = {node for node in runner.whole.nodes if any(str(x) in inexpressible for x in with_bodies([node]))}
    varying = {port.node for port in given}
    for node in runner.whole.nodes:
        if any(port and port.node in varying for port in node.inputs):
            varying.add(node)
    while blocked:
        front = varying.intersection(needed_nodes(map(Port, blocked), given)) | blocked
        kept = {name: port for name, port in outputs.items() if not _only_copies(port, front)}
        readers = _readers_at_edge(kept.values(), front, given)
        # A list, or a tensor without a name, cannot be an input, so what reads it goes to the front as well.
        unfit = [x for x in readers if x not in given and (x not in names or runner.spec(x).kind != "tensor")]
        if not unfit:
            places = {node: place for place, node in enumerate(runner.whole.nodes)}
            cut = sorted(readers.keys() - given, key=lambda port: (places[port.node], port.output))
            read = {name: port for name, port in inputs.items() if port in readers}
            return _remainder(runner, {names[port]: port for port in cut}, read, kept) if kept else None
        blocked.update(node for port in unfit for node in readers[port])
    return None


def _remainder(whole: Runner, fed: dict[str, Port], read: dict[str, Port], outputs: dict[str, Port]) -> Remainder:
    specs = {port: whole.spec(port) for port in fed.values()}
    # As a command gives them: lengths that are free, and not tied to the whole model's inputs.
    specs = {port: x if x.shape is None else replace(x, axes=unnamed(x.shape)) for port, x in specs.items()}
    runner = Runner(whole.source, Interface(read | fed, outputs, whole.interface.specs | specs), whole.compiler)
    # Loading finds most dtypes by itself.
    found = Interface.of(whole.source, fed, fed).specs if fed else {}
    stated = {x: replace(spec, dtype=None) if found[x].dtype == spec.dtype else spec for x, spec in specs.items()}
    lost = [name for name in whole.interface.outputs if name not in outputs]
    return Remainder({name: stated[port] for name, port in fed.items()}, lost, runner)


def _only_copies(output: Port, front: Collection[SourceNode]) -> bool:
    """Whether the output is a tensor of the front, under its own name or another."""
    while output.node.op == "Identity" and output.node not in front and output.node.inputs and output.node.inputs[0]:
        output = output.node.inputs[0]
    return output.node in front


def _readers_at_edge(
    outputs: Iterable[Port], front: Collection[SourceNode], given: Collection[Port]
) -> dict[Port, list[SourceNode]]:
    """The tensors of the front and the inputs that the rest reads, each with the nodes that do."""
    outputs = list(outputs)
    read = (port for node in needed_nodes(outputs, given) for port in node.inputs if port)
    edge = {*given, *(port for port in read if port.node in front)}
    readers: dict[Port, list[SourceNode]] = {}
    for node in needed_nodes(outputs, edge):
        for port in filter(edge.__contains__, filter(None, node.inputs)):
            readers.setdefault(port, []).append(node)
    return readers


def commands(
    remainder: Remainder, path: PathLike, output: PathLike, options: LoadOptions, opset: int | None
) -> list[str]:
    """Hints that say how to convert the remainder, and how to run the part in front of it."""
    fed, lost_outputs, runner = remainder
    kept_inputs, outputs = runner.interface.inputs.keys() - fed.keys(), runner.interface.outputs
    own_cuts, weights, signature = as_names(options.get("inputs")), options.get("weights"), options.get("signature")
    opening = [("--weights", os.fspath(weights))] if weights else []
    opening += [("--signature", signature)] if signature else []
    shapes = {name: shape for name, shape in (options.get("input_shapes") or {}).items() if name in kept_inputs}
    dtypes = {name: dtype for name, dtype in (options.get("input_dtypes") or {}).items() if name in kept_inputs}
    shapes |= {name: spec.shape for name, spec in fed.items() if spec.shape is not None}
    dtypes |= {name: spec.dtype for name, spec in fed.items() if spec.dtype is not None}
    flags = [*opening, *(("--feed", name) for name in (*(x for x in own_cuts if x in kept_inputs), *fed))]
    flags += [("--shape", f"{name}={','.join('?' if n is None else str(n) for n in x)}") for name, x in shapes.items()]
    flags += [("--dtype", f"{name}={'str' if dtype == STRING else dtype}") for name, dtype in dtypes.items()]
    flags += [("--fetch", name) for name in outputs if lost_outputs or options.get("outputs")]
    flags += [("--opset", str(opset))] if opset else []
    hints = ["This converts the rest:", _command("convert", path, [*flags, ("-o", os.fspath(output))])]
    flags = [*opening, *(("--feed", name) for name in own_cuts), *(("--fetch", x) for x in (*fed, *lost_outputs))]
    gives = " and ".join(["that file's new inputs"] * bool(fed) + ["the outputs that it lacks"] * bool(lost_outputs))
    run = _command("run", path, [*flags, ("--seed", "0"), ("-o", _FRONT_FILE)])
    return [*hints, f"This computes {gives}; give your inputs with -i in place of --seed:", run]


def _command(name: str, path: PathLike, flags: Iterable[tuple[str, str]]) -> str:
    # After a space, a value that starts with a dash would look like a flag.
    words = ([f"{flag}={value}"] if value.startswith("-") else [flag, value] for flag, value in flags)
    return "  " + shell_line(["ngimport", name, as_operand(path), *(word for pair in words for word in pair)])


def computed_in_front(runner: Runner, batch: int, seed: int) -> dict[str, Any]:
    """Inputs for a model that is cut at several integer tensors, from random inputs of the whole, if that runs.

    Random values seldom fit together as the indices and the shape of a sparse tensor must.
    """
    source, inputs = runner.source, runner.interface.inputs
    inner = [name for name, port in inputs.items() if port not in source.inputs.values()]
    with suppress(Error):
        if sum(is_integer(runner.spec(inputs[name]).dtype or STRING) for name in inner) > 1:
            whole = Runner(source, Interface.of(source, list(source.inputs), inner), runner.compiler)
            feeds: Feeds = seeded_feeds(whole, {}, batch, seed, None)
            return {name: x for name, x in feeds.items() if name in inputs} | whole.run(feeds)
    return {}
