"""`ngimport run`."""

from __future__ import annotations

import os
from typing import Annotated

import numpy as np
from typer import Option

from ngcore.dtypes import Array, short_name
from ngcore.errors import Error, located
from ngcore.runtime.executable import MAX_ITERATIONS
from ngimport.array_files import flattened, storable, write_arrays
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
from ngimport.options import make_runner, read_source
from ngimport.tables import table

_SHOWN_VALUES = 6


def run(
    model: ModelPath,
    inputs: Inputs = None,
    output: Annotated[str | None, Option("--output", "-o", metavar="OUT.npz", help="Save the outputs by name.")] = None,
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
    """Run a model, and show or save its outputs."""
    options = load_options(weights, signature, feed, fetch, shape, dtype, backend, threads, max_iterations)
    source = read_source(model, options)
    feeds = read_feeds(inputs, model, options)
    given = [model, weights, source.weights_path, *(p for item in inputs or () for p in (item, item.partition("=")[2]))]
    if (
        output
        and os.path.exists(output)
        and any(p and os.path.exists(p) and os.path.samefile(p, output) for p in given)
    ):
        raise Error(f"-o {output} would overwrite the model or one of its inputs")
    with located(model):
        results = make_runner(source, options, feeds).prepare(feeds)()
    if output is not None:
        write_arrays(output, results)
    show(*table(((name, _type(array), _preview(array)) for name, array in flattened(results).items()), indent=0))


def _type(array: Array) -> str:
    return f"{'str' if array.dtype.kind == 'U' else short_name(array.dtype)}{list(array.shape)}"


def _preview(array: Array) -> str:
    values = storable(array).reshape(-1)
    return np.array2string(values, max_line_width=10**6, precision=6, threshold=2 * _SHOWN_VALUES, edgeitems=3)
