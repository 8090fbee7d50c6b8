"""`ngimport run`."""

from __future__ import annotations

import sys
from typing import Annotated

import numpy as np
from typer import Option

from ngcore.dtypes import Array, short_name
from ngcore.errors import Error, located
from ngcore.files import storable
from ngcore.printing import printable
from ngcore.runtime.executable import MAX_ITERATIONS
from ngimport.array_files import flattened, refuse_overwriting, write_arrays
from ngimport.cli.arguments import (
    Backend,
    ChannelOrder,
    DTypes,
    Feed,
    Fetch,
    Fit,
    Inputs,
    Layout,
    MaxIterations,
    Mean,
    ModelPath,
    Scale,
    SeededRanges,
    Shapes,
    Signature,
    Threads,
    Weights,
    Winograd,
    image_options,
    load_options,
    parse_ranges,
    read_feeds,
)
from ngimport.cli.terminal import show
from ngimport.inputs.seeding import seeded_feeds
from ngimport.options import make_runner, read_source
from ngimport.tables import table

_SHOWN_VALUES = 6


def run(
    model: ModelPath,
    inputs: Inputs = None,
    output: Annotated[str | None, Option("--output", "-o", metavar="OUT.npz", help="Save the outputs by name.")] = None,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="Make up the inputs that are not given.")] = None,
    ranges: SeededRanges = None,
    weights: Weights = None,
    signature: Signature = None,
    feed: Feed = None,
    fetch: Fetch = None,
    shape: Shapes = None,
    dtype: DTypes = None,
    backend: Backend = "native",
    threads: Threads = None,
    max_iterations: MaxIterations = MAX_ITERATIONS,
    winograd: Winograd = True,
    mean: Mean = None,
    scale: Scale = None,
    channel_order: ChannelOrder = None,
    fit: Fit = None,
    layout: Layout = None,
) -> None:
    """Run a model, and show or save its outputs."""
    options = load_options(weights, signature, feed, fetch, shape, dtype, backend, threads, max_iterations, winograd)
    if ranges and seed is None:
        raise Error("--range is for inputs that are made up", "Add --seed 0 to make up those that -i does not give.")
    source = read_source(model, options)
    feeds = read_feeds(inputs, model, options, image_options(mean, scale, channel_order, fit, layout))
    refuse_overwriting("-o", output, [model, weights, source.weights_path, *feeds.files])
    _tell(feeds.notes)
    with located(model):
        runner = make_runner(source, options, feeds)
        if seed is not None:
            seeded = seeded_feeds(runner, feeds, 1, seed, parse_ranges(ranges))
            _tell(seeded.notes)
            feeds.update(seeded)
        results = runner.prepare(feeds)()
    if output is not None:
        write_arrays(output, results)
    show(*table(((name, _type(array), _preview(array)) for name, array in flattened(results).items()), indent=0))


def _tell(notes: list[str]) -> None:
    """Apart from the outputs, which a script may read."""
    for note in notes:
        print(f"note: {printable(note)}", file=sys.stderr)


def _type(array: Array) -> str:
    return f"{'str' if array.dtype.kind == 'U' else short_name(array.dtype)}{list(array.shape)}"


def _preview(array: Array) -> str:
    values = storable(array).reshape(-1)
    return np.array2string(values, max_line_width=10**6, precision=6, threshold=2 * _SHOWN_VALUES, edgeitems=3)
