"""From the names that a user gives to the source's tensors."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from frontends.common.driver import needed_nodes
from frontends.common.source import INPUT, WEIGHT, Port, Source, TensorSpec
from ngcore.axes import Symbol, unnamed
from ngcore.dtypes import STRING, DType
from ngcore.errors import Error, listing, near_matches

Shape = Sequence[int | None]


def find_outputs(source: Source, names: Iterable[str]) -> dict[str, Port]:
    return {name: _find(source, name, source.outputs, source.inputs) for name in as_names(names)}


def find_inputs(source: Source, names: Iterable[str]) -> dict[str, Port]:
    feedable = source.optional_inputs | source.inputs
    return {name: _find(source, name, feedable, source.outputs) for name in as_names(names)}


def as_names(names: Iterable[str]) -> list[str]:
    """One name stands for a list of it, not for its letters."""
    return [names] if isinstance(names, str) else list(names)


def _find(source: Source, name: str, first: Mapping[str, Port], last: Mapping[str, Port]) -> Port:
    if port := first.get(name) or source.find(name) or last.get(name):
        return port
    raise Error(
        f"the model has no tensor {name!r}",
        near_matches(name, {**first, **source.tensors}),
        "`ngimport inspect --tensors` lists them all.",
    )


def needed_inputs(source: Source, outputs: Iterable[Port], given: Collection[Port]) -> dict[str, Port]:
    """The inputs that `outputs` need besides `given`, in the file's order."""
    reached = {Port(node): node.name for node in needed_nodes(outputs, given) if node.op == INPUT}
    declared = {name: port for name, port in source.inputs.items() if port in reached}
    return declared | {name: port for port, name in reached.items() if port not in declared.values()}


def missing_inputs(
    source: Source, missing: Mapping[str, Port], outputs: Mapping[str, Port], fed: Collection[Port]
) -> Error:
    """The error for inputs that were not fed. Saved models often hold a loss, which alone needs the labels."""
    blocked: set[object] = set()
    reached: set[object] = set()
    # The last tensors that need fed inputs alone.
    frontier: dict[Port, None] = {}
    for node in needed_nodes(outputs.values(), fed):
        operands = [port for port in node.inputs if port and port not in fed]
        if node.op == INPUT or any(port.node in blocked for port in operands):
            blocked.add(node)
            frontier |= {port: None for port in operands if port.node in reached}
        elif node.op != WEIGHT and any(port in fed or (port and port.node in reached) for port in node.inputs):
            reached.add(node)
    possible = [name for name, port in outputs.items() if port in fed or port.node not in blocked]
    possible = possible or [name for name, port in source.tensors.items() if port in frontier]
    flags = " ".join(f"--fetch {name}" for name in possible[:4])
    return Error(
        f"input{'s' * (len(missing) > 1)} {listing(missing)} {'were' if len(missing) > 1 else 'was'} not fed",
        f"What can be computed without: {listing(possible)}. Select with {flags} (outputs=[...])." if possible else "",
    )


def override_specs(
    source: Source,
    inputs: Mapping[str, Port],
    shapes: Mapping[str, Shape] | None,
    dtypes: Mapping[str, DTypeLike] | None,
) -> dict[Port, TensorSpec]:
    """What the file declares, with the caller's shapes and dtypes in its place."""
    specs = dict(source.declared)
    feedable = {**source.optional_inputs, **source.inputs, **inputs}

    def port_of(name: str) -> Port:
        if name not in feedable:
            raise Error(
                f"the model has no input {name!r}; its inputs are {listing(inputs)}", near_matches(name, feedable)
            )
        return feedable[name]

    for name, shape in (shapes or {}).items():
        spec = specs.get(port_of(name), TensorSpec())
        if not isinstance(shape, Sequence) or not all(
            n is None or (isinstance(n, int | np.integer) and n >= 0) for n in shape
        ):
            raise Error(f"the shape {shape!r} of input {name!r} must be a list of lengths, with None for a free one")
        axes = unnamed(None if n is None else int(n) for n in shape)
        if spec.axes is not None and len(spec.axes) == len(axes):
            axes = tuple(
                old.resized(Symbol() if n is None else int(n)) for old, n in zip(spec.axes, shape, strict=True)
            )
        specs[port_of(name)] = replace(spec, axes=axes)
    for name, dtype in (dtypes or {}).items():
        specs[port_of(name)] = replace(specs.get(port_of(name), TensorSpec()), dtype=_dtype(name, dtype))
    return specs


def _dtype(name: str, given: DTypeLike) -> DType:
    try:
        dtype = np.dtype(given)
    except TypeError:
        raise Error(f"{given!r}, given for input {name!r}, is not a dtype such as float32 or int64") from None
    return STRING if dtype.kind in "SUT" else dtype.newbyteorder("=")
