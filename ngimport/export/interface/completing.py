"""Filling in what a file does not say about its inputs' types. A dtype may be inferred, and a shape never is."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from frontends.common.source import TensorSpec
from ngcore.arrays import from_box
from ngcore.axes import unnamed
from ngcore.dtypes import short_name
from ngcore.errors import Error, located
from ngcore.runtime.executable import Engine
from ngimport.inputs.cntk_inputs import sequence_axis
from ngimport.inputs.concrete import concrete_flow
from ngimport.interface import find_input
from ngimport.runner import Runner


def completed(runner: Runner, samples: Mapping[str, Any], engine: Engine, notes: list[str]) -> Runner:
    """With the types of the `samples`, and for the other inputs the dtypes that the graph takes."""
    fed = {find_input(runner.source, name): sample for name, sample in samples.items()}
    open_inputs = {
        name: port
        for name, port in runner.needed_inputs().items()
        if (spec := runner.spec(port)).kind == "tensor" and (spec.dtype is None or spec.axes is None)
    }
    specs = {port: _like(runner, name, fed[port], notes) for name, port in open_inputs.items() if port in fed}
    rest = {name: port for name, port in open_inputs.items() if port not in fed}
    if rest and all(runner.spec(port).axes is not None for port in rest.values()):
        with suppress(Error):  # the export then asks for the dtypes
            types = concrete_flow(runner, samples, 1).types
            for name, port in rest.items():
                specs[port] = replace(runner.spec(port), dtype=types[name].dtype)
                notes.append(f"the source has no dtype for {name!r}; it is taken as {short_name(types[name].dtype)}")
    return (
        Runner(runner.source, replace(runner.interface, specs=runner.interface.specs | specs), engine)
        if specs
        else runner
    )


def _like(runner: Runner, name: str, sample: Any, notes: list[str]) -> TensorSpec:
    """The batch stays free, and so does a sequence axis."""
    port = runner.interface.inputs[name]
    spec = runner.spec(port)
    with located(f"input {name!r}"):
        accepted = from_box(runner.source.accept(port, sample, spec))
    array = accepted[0] if isinstance(accepted, tuple) else accepted  # a ragged batch, and its lengths
    if spec.axes is not None:
        return replace(spec, dtype=array.dtype)
    free = 2 if sequence_axis(runner.source, port) else 1
    axes = unnamed(None if place < free else length for place, length in enumerate(array.shape))
    notes.append(f"the source has no shape for {name!r}; {list(axes)} is that of the given input")
    return TensorSpec(array.dtype, axes)
