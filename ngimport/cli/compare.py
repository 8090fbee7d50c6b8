"""`ngimport compare`."""

from __future__ import annotations

from typing import Annotated

from typer import Exit, Option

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

_MISMATCH = 1


def compare(
    model: ModelPath,
    inputs: Inputs = None,
    against: Annotated[str | None, Option(metavar="FILE.npz", help="A recording, or outputs by name.")] = None,
    python: Annotated[str | None, Option(metavar="PATH", help="The interpreter that has the framework.")] = None,
    rtol: Annotated[float | None, Option(help="Relative tolerance. Default: 1e-4 for float32.")] = None,
    atol: Annotated[float | None, Option(help="Absolute tolerance. Default: 1e-5 × max(1, largest expected).")] = None,
    seed: Annotated[int, Option(help="For the inputs that are not given.")] = 0,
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
    """Check a model's outputs against its own framework's. Exits with 1 if they differ."""
    options = load_options(weights, signature, feed, fetch, shape, dtype, backend, threads, max_iterations)
    feeds = read_feeds(inputs, model, options)
    report = ngimport.compare(model, feeds, against, python, rtol=rtol, atol=atol, seed=seed, **options)
    show(report)
    if not report.passed:
        raise Exit(_MISMATCH)
