"""Filling in what a file does not say about its inputs' types."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from frontends.common.nodes import Port
from frontends.common.specs import TensorSpec
from ngcore.ir.arrays import from_box
from ngcore.ir.axes import unnamed
from ngcore.support.dtypes import FLOAT32, short_name
from ngcore.support.errors import Error, located
from ngimport.execution.interface import find_input
from ngimport.execution.runner import Runner
from ngimport.feeds.concrete import concrete_trace
from ngimport.feeds.shapes.search import fit, loosened


class Completion(NamedTuple):
    specs: dict[Port, TensorSpec]
    # How they were come by.
    notes: list[str]


def completions(runner: Runner, samples: Mapping[str, Any], may_guess: bool) -> Iterator[Completion]:
    """The types of the `samples`, and for the other inputs those that the graph takes: the freest first.

    Without `may_guess`, a shape is looked for only if the file holds a sample.
    """
    fed = {find_input(runner.source, name): sample for name, sample in samples.items()}
    open_inputs = {
        name: port
        for name, port in runner.needed_inputs().items()
        if (spec := runner.spec(port)).kind == "tensor" and (spec.dtype is None or spec.axes is None)
    }
    notes: list[str] = []
    specs = {port: _like(runner, name, fed[port], notes) for name, port in open_inputs.items() if port in fed}
    specs |= _resized(runner, samples, notes)
    rest = {name: port for name, port in open_inputs.items() if port not in fed}
    unshaped = {port for port in rest.values() if runner.spec(port).axes is None}
    if rest and not unshaped:
        with suppress(Error):  # the export then asks for the dtypes
            types = concrete_trace(runner, samples, 1).types
            specs |= {port: replace(runner.spec(port), dtype=types[name].dtype) for name, port in rest.items()}
            notes += [_about_dtype(name, specs[port]) for name, port in rest.items()]
    searched = _searched(runner, specs, rest) if unshaped and (may_guess or unshaped <= runner.source.samples) else []
    for found in searched or [Completion({}, [])]:
        yield Completion(specs | found.specs, [*notes, *found.notes])


def _resized(runner: Runner, samples: Mapping[str, Any], notes: list[str]) -> dict[Port, TensorSpec]:
    """Where the file's lengths are only defaults, a sample's take their place."""
    specs = {}
    for name, port in runner.interface.inputs.items():
        if name in samples and runner.is_resized(name, samples[name]):
            spec, shape = runner.spec(port), np.shape(samples[name])
            specs[port] = replace(spec, axes=(*(spec.axes or ())[:1], *unnamed(shape[1:])))
            notes.append(f"the source gives {name!r} as {spec}; it is taken as {specs[port]}, like the given input")
    return specs


def _searched(runner: Runner, known: Mapping[Port, TensorSpec], inputs: Mapping[str, Port]) -> list[Completion]:
    """As `inspect` finds them, with all lengths free that can be; and with fewer, which may export where those fail."""
    source, nodes = runner.source, runner.whole.nodes
    declared = {port: known.get(port) or runner.spec(port) for port in runner.needed_inputs().values()}
    if not (attempt := fit(source, nodes, declared)).fits:
        return []
    found, freest = attempt.specs, loosened(source, nodes, declared, attempt)
    # The file is then verified at these shapes.
    source.typical |= found

    def keeping_free(free_axes: int | None) -> Completion:
        specs, notes = {}, []
        for name, port in inputs.items():
            if declared[port].axes is not None:
                specs[port] = replace(declared[port], dtype=found[port].dtype)
                notes.append(_about_dtype(name, specs[port]))
                continue
            axes = (freest[port].axes or ())[:free_axes]
            specs[port] = replace(found[port], axes=(*axes, *(found[port].axes or ())[len(axes) :]))
            taken = f"it runs on {list(found[port].shape or ())}, and is taken as {specs[port]}"
            notes.append(f"the source has no shape for {name!r}; {taken}; --shape sets another")
        return Completion(specs, notes)

    return [completion for completion, _ in groupby(map(keeping_free, (None, 1, 0)))]


def _about_dtype(name: str, spec: TensorSpec) -> str:
    return f"the source has no dtype for {name!r}; it is taken as {short_name(spec.dtype or FLOAT32)}"


def _like(runner: Runner, name: str, sample: Any, notes: list[str]) -> TensorSpec:
    """The batch stays free, and so does a sequence axis."""
    port = runner.interface.inputs[name]
    spec = runner.spec(port)
    with located(f"input {name!r}"):
        accepted = from_box(runner.source.packing.accept(port, sample, spec))
    array = accepted[0] if isinstance(accepted, tuple) else accepted  # a ragged batch, and its lengths
    if spec.axes is not None:
        return replace(spec, dtype=array.dtype)
    free = 2 if runner.source.packing.sequence_axis(port) else 1
    axes = unnamed(None if place < free else length for place, length in enumerate(array.shape))
    notes.append(f"the source has no shape for {name!r}; {list(axes)} is that of the given input")
    return TensorSpec(array.dtype, axes)
