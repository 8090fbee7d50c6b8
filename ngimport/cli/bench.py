"""`ngimport bench`."""

from __future__ import annotations

from typing import Annotated

from typer import Option

import ngimport
from ngcore.runtime.executable import MAX_ITERATIONS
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


def bench(
    model: ModelPath,
    inputs: Inputs = None,
    seconds: Annotated[float, Option(help="How long to keep running.")] = 1.0,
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
    """Time a model, and show its slowest steps."""
    options = load_options(weights, signature, feed, fetch, shape, dtype, backend, threads, max_iterations, winograd)
    feeds = read_feeds(inputs, model, options, image_options(mean, scale, channel_order, fit, layout))
    show(ngimport.bench(model, feeds, seconds=seconds, ranges=parse_ranges(ranges), **options))
