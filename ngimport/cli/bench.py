"""`ngimport bench`."""

from __future__ import annotations

from typing import Annotated

from typer import Option

import ngimport
from ngcore.runtime.executable import MAX_ITERATIONS
from ngimport.cli.arguments import (
    Backend,
    DTypes,
    Feed,
    Fetch,
    Inputs,
    MaxIterations,
    ModelPath,
    Shapes,
    Signature,
    Threads,
    Weights,
    load_options,
    read_feeds,
)
from ngimport.cli.terminal import show


def bench(
    model: ModelPath,
    inputs: Inputs = None,
    seconds: Annotated[float, Option(help="How long to keep running.")] = 1.0,
    weights: Weights = None,
    signature: Signature = None,
    feed: Feed = None,
    fetch: Fetch = None,
    shape: Shapes = None,
    dtype: DTypes = None,
    backend: Backend = "native",
    threads: Threads = None,
    max_iterations: MaxIterations = MAX_ITERATIONS,
) -> None:
    """Time a model, and show its slowest steps."""
    options = load_options(weights, signature, feed, fetch, shape, dtype, backend, threads, max_iterations)
    show(ngimport.bench(model, read_feeds(inputs, model, options), seconds=seconds, **options))
