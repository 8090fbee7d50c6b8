"""Choosing what a file leaves open about its inputs, dtypes and lengths, so that the model takes them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from frontends.common.nodes import Port
from frontends.common.specs import TensorSpec, declared_type
from ngcore.ir.axes import Axis, Role, TensorType, unnamed
from ngcore.ir.containers import type_of
from ngcore.ir.graph import static_value
from ngcore.ir.lengths import Length
from ngcore.ops.fourier import FOURIER
from ngcore.ops.gathering import TAKE
from ngcore.support.dtypes import FLOAT32, Ints, is_float
from ngcore.support.errors import Error, listing, located
from ngimport.execution.interface import find_input
from ngimport.execution.runner import Runner
from ngimport.feeds.shapes.attempts import Attempt, graph_values
from ngimport.feeds.shapes.flaws import count_flaws
from ngimport.feeds.shapes.open_axes import open_positions
from ngimport.feeds.shapes.search import fit
from ngimport.feeds.text_domains import USUAL_RATE
from ngimport.feeds.tracing import InputTrace
from ngimport.support.shell import shell_line

# It survives the five halvings of most image networks.
_FREE_LENGTH = 64
# Of a CNTK sequence: enough for the usual windows and delays.
_STEPS = 12


def concrete_trace(runner: Runner, given: Mapping[str, Any], batch: int) -> InputTrace:
    """The trace of the first types that the model takes, or else of the first that were tried."""
    trace = _first_fitting(runner, given, batch)
    return _with_sound(runner, trace, given) or trace


def _with_sound(runner: Runner, trace: InputTrace, given: Mapping[str, Any]) -> InputTrace | None:
    """A model that takes the spectrum of samples gets a second of them. The usual lengths would not fill a window."""
    if not any(node.primitive is FOURIER and not node.is_static for node in trace.nodes):
        return None
    types = dict(trace.types)
    for name, type in trace.types.items():
        shape = runner.spec(runner.interface.inputs[name]).shape or (None,) * len(type.axes)
        free = [axis for axis, length in enumerate(shape) if length is None]
        is_signal = is_float(type.dtype) and 0 < len(free) <= 2 and math.prod(filter(None, shape)) <= 2
        if is_signal and name not in given:
            axes = (axis.resized(USUAL_RATE) if i == free[-1] else axis for i, axis in enumerate(type.axes))
            types[name] = TensorType(type.dtype, tuple(axes))
    return longer if types != trace.types and not (longer := InputTrace(runner, types)).error else None


def _first_fitting(runner: Runner, given: Mapping[str, Any], batch: int) -> InputTrace:
    fed = {find_input(runner.source, name): _type_of_feed(runner, name, value) for name, value in given.items()}
    inputs = runner.needed_inputs()
    known = {name: fed[port] for name, port in inputs.items() if port in fed}
    tried: list[InputTrace] = []
    for specs in _choices(runner, inputs, known, batch):
        types = known | {name: type for name, spec in specs.items() if (type := declared_type(spec))}
        if all(types != trace.types for trace in tried):
            trace = InputTrace(runner, types)
            if not trace.error and _tables_suffice(trace) and not count_flaws(trace.nodes):
                return trace
            tried.append(trace)
    if translated := [trace for trace in tried if not trace.error]:
        return min(translated, key=lambda trace: count_flaws(trace.nodes))
    if unshaped := [name for name, port in inputs.items() if name not in known and runner.spec(port).axes is None]:
        quoted = shell_line(unshaped[:1])
        raise Error(
            f"the file gives no shape for input {listing(unshaped)}, and none was found that the model accepts",
            f"Pass an array with -i {quoted}=FILE.npy (feeds=).",
            f"Or give its shape, as in --shape {quoted}=1,3,224,224 (input_shapes=).",
        )
    return tried[0]


def _choices(
    runner: Runner, inputs: Mapping[str, Port], known: Mapping[str, TensorType], batch: int
) -> Iterator[dict[str, TensorSpec]]:
    """Complete specs for the inputs that are not `known`, the likeliest first."""
    declared = {name: runner.spec(port) for name, port in inputs.items() if name not in known}
    # Inputs that go together, such as tokens and their mask, have free axes of one name or at least one length.
    settled = [
        (axis.name, length)
        for name, type in known.items()
        for axis, length in list(zip(runner.spec(inputs[name]).axes or (), type.shape, strict=False))[1:]
        if isinstance(length, int) and not isinstance(axis.length, int)
    ]
    named = {name: length for name, length in settled if name}

    def length(name: str, place: int, axis: Axis, rows: int, free: int) -> int:
        if isinstance(axis.length, int):
            return axis.length
        if axis.role is Role.SEQUENCE:
            return named.get(axis.name, _STEPS if runner.source.packing.takes_sequences(inputs[name]) else rows)
        return named.get(axis.name, rows if place == 0 or axis.role is Role.BATCH else free)

    def filled(specs: Mapping[str, TensorSpec], lengths: Iterable[int]) -> Iterator[dict[str, TensorSpec]]:
        for free, rows in product(lengths, [batch] if known else [batch, 1]):
            yield {
                name: TensorSpec(
                    spec.dtype or FLOAT32,
                    tuple(axis.resized(length(name, i, axis, rows, free)) for i, axis in enumerate(spec.axes or ())),
                    spec.kind,
                )
                for name, spec in specs.items()
            }

    ranked = all(spec.axes is not None for spec in declared.values())
    # A file that shows a typical shape knows better than the usual lengths.
    if ranked and runner.source.typical.keys().isdisjoint(inputs.values()):
        yield from filled(declared, [*(length for _, length in settled), _FREE_LENGTH])
    specs = {name: TensorSpec.of(type) for name, type in known.items()} | declared
    found = fit(runner.source, runner.whole.nodes, {port: specs[name] for name, port in inputs.items()}).specs
    yield from filled({name: _freed(found[inputs[name]], spec) for name, spec in declared.items()}, [_FREE_LENGTH])


def _freed(found: TensorSpec, declared: TensorSpec) -> TensorSpec:
    """The search settles on one sample and one step, and here those lengths are free again."""
    axes = found.axes or ()
    outline = replace(declared, axes=declared.axes or unnamed([None] * len(axes)))
    chosen = open_positions(outline)
    pairs = enumerate(zip(axes, outline.axes or (), strict=True))
    return replace(found, axes=tuple(axis if i in chosen or axis.length != 1 else free for i, (axis, free) in pairs))


def shape_instead_of(runner: Runner, name: str, shape: Ints) -> Ints | None:
    """Another shape for one image, if the model refuses this one though its file leaves the size free."""
    source, nodes, port = runner.source, runner.whole.nodes, find_input(runner.source, name)
    declared = {each: runner.spec(each) for each in runner.needed_inputs().values()}
    spec = runner.spec(port)
    if port not in declared or (spec.axes is not None and len(spec.axes) != len(shape)):
        return None
    own = fit(source, nodes, declared | {port: replace(spec, axes=unnamed(shape))})
    outline = spec.axes or unnamed([None] * len(shape))
    found = fit(source, nodes, declared | {port: replace(spec, axes=outline)})
    # A reshape to so many columns turns the surplus of a large image into further samples.
    if not found.fits or (own.fits and (_rows(runner, own) == {1} or _rows(runner, found) != {1})):
        return None
    return tuple(length or 0 for length in found.specs[port].shape or ())


def _rows(runner: Runner, attempt: Attempt) -> set[Length]:
    """The lengths of the outputs' first axes."""
    outputs = {port: attempt.values[port] for port in runner.interface.outputs.values() if port in attempt.values}
    return {value.shape[0] for value in graph_values(runner.source, outputs).values() if value.rank}


def _type_of_feed(runner: Runner, name: str, given: Any) -> TensorType:
    source, port = runner.source, find_input(runner.source, name)
    spec = runner.spec(port)
    with located(f"input {name!r}"):
        arranged, _ = source.packing.arrange({port: source.packing.accept(port, given, spec)}, {port: spec})
    return type_of(arranged[port])


def _tables_suffice(trace: InputTrace) -> bool:
    """Whether indices that follow from the lengths alone, such as a transformer's positions, are in range."""
    for node in trace.nodes:
        if node.primitive is TAKE and node.inputs[1].is_static:
            rows = node.inputs[0].shape[node.attributes["axis"]]
            if isinstance(rows, int) and (static_value(node.inputs[1]) >= rows).any():
                return False
    return True
