"""Taking from sample inputs what a file does not say about their types."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from frontends.common.source import Source
from ngcore.arrays import from_box
from ngcore.dtypes import short_name
from ngcore.errors import Error, located
from ngimport.inputs.cntk_inputs import sequence_axis
from ngimport.inputs.concrete import concrete_flow
from ngimport.interface import find_input
from ngimport.options import LoadOptions, make_runner
from ngimport.runner import Runner


def completed_runner(source: Source, options: LoadOptions, samples: Mapping[str, Any], notes: list[str]) -> Runner:
    """A shape is its sample's, with a free first axis, and is never guessed. A dtype may follow from the graph too."""
    runner = make_runner(source, options, samples)
    fed = {find_input(source, name): sample for name, sample in samples.items()}
    shapes: dict[str, Any] = {}
    dtypes: dict[str, Any] = {}
    untyped = []
    for name, port in runner.needed_inputs().items():
        spec = runner.spec(port)
        if port not in fed or spec.kind != "tensor":
            untyped += [name] * (spec.dtype is None)
        elif spec.axes is None or spec.dtype is None:
            with located(f"input {name!r}"):
                accepted = from_box(source.accept(port, fed[port], spec))
            array = accepted[0] if isinstance(accepted, tuple) else accepted  # a ragged batch, and its lengths
            dtypes[name] = array.dtype
            if spec.axes is None:
                free = 2 if sequence_axis(source, port) else 1
                shapes[name] = [None if place < free else length for place, length in enumerate(array.shape)]
                lengths = ",".join("?" if n is None else str(n) for n in shapes[name])
                notes.append(f"the source has no shape for {name!r}; [{lengths}] is that of the given input")
    unshaped = any(runner.spec(port).axes is None and port not in fed for port in runner.needed_inputs().values())
    if untyped and not unshaped:
        with suppress(Error):  # the export then asks for the dtypes
            types = concrete_flow(runner, samples, 1).types
            dtypes |= {name: types[name].dtype for name in untyped}
            notes += [
                f"the source has no dtype for {name!r}; it is taken as {short_name(dtypes[name])}" for name in untyped
            ]
    if not shapes and not dtypes:
        return runner
    shapes |= options.get("input_shapes") or {}
    dtypes |= options.get("input_dtypes") or {}
    return make_runner(source, {**options, "input_shapes": shapes, "input_dtypes": dtypes}, samples)
