"""The commands. Each is a call of the Python interface, and a printed result."""

from __future__ import annotations

import os
import sys
from importlib.metadata import version
from typing import Annotated

import numpy as np
from typer import Exit, Option, Typer

import ngimport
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
from ngimport.options import make_runner, read_source
from ngimport.tables import table

_MISMATCH = 1
_SHOWN_VALUES = 6

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show(*lines: object) -> None:
    try:
        print(*lines, sep="\n", flush=True)
    except BrokenPipeError:
        # The reader has seen enough. Left to typer, this would exit with 1, which means a mismatch.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print_version(asked: bool) -> None:
    if asked:
        _show(f"ngimport {version('ngimport')}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Run TensorFlow, Caffe2, CNTK and ONNX models without their frameworks, and check the results."""


@app.command()
def inspect(
    model: ModelPath,
    tensors: Annotated[bool, Option("--tensors", help="Also list every tensor that can be fed or fetched.")] = False,
    graph: Annotated[bool, Option("--graph", help="Also print the axis graph.")] = False,
    weights: Weights = None,
    signature: Signature = None,
    feed: Feed = None,
    fetch: Fetch = None,
    shape: Shapes = None,
    dtype: DTypes = None,
) -> None:
    """Show a model's inputs, outputs and operators."""
    options = load_options(weights, signature, feed, fetch, shape, dtype)
    inspection = ngimport.inspect(model, **options)
    _show(inspection)
    if tensors:
        _show("tensors:", *table(inspection.tensors.items()))
    if graph:
        _show(ngimport.load(model, **options).graph)


@app.command()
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
    _show(*table(((name, _type(array), _preview(array)) for name, array in flattened(results).items()), indent=0))


def _type(array: Array) -> str:
    return f"{'str' if array.dtype.kind == 'U' else short_name(array.dtype)}{list(array.shape)}"


def _preview(array: Array) -> str:
    values = storable(array).reshape(-1)
    return np.array2string(values, max_line_width=10**6, precision=6, threshold=2 * _SHOWN_VALUES, edgeitems=3)


@app.command()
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
    _show(report)
    if not report.passed:
        raise Exit(_MISMATCH)


@app.command()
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
    _show(ngimport.bench(model, read_feeds(inputs, model, options), seconds=seconds, **options))
