"""`ngimport compare`."""

from __future__ import annotations

import os
import shlex
from dataclasses import replace
from typing import Annotated, Any

from typer import Context, Exit, Option

import ngimport
from ngcore.errors import Error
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
from ngimport.comparison.live import TIME_LIMIT
from ngimport.comparison.tolerances import parse_setting

_MISMATCH = 1


def _written(flag: str, metavar: str, help: str) -> Any:
    return Option(flag, metavar=metavar, help=help, rich_help_panel="Files to write")


def _tolerance(help: str) -> Any:
    return Option(metavar="[NAME=]NUMBER", help=f"{help} For all outputs, or for one.")


def compare(
    context: Context,
    model: ModelPath,
    inputs: Inputs = None,
    against: Annotated[
        str | None, Option(metavar="FILE.npz", help="A recording, outputs by name, or a folder of ONNX test data.")
    ] = None,
    python: Annotated[str | None, Option(metavar="PATH", help="The interpreter that has the framework.")] = None,
    layers: Annotated[bool, Option("--layers", help="Run each layer alone too, and name the wrong ones.")] = False,
    rtol: Annotated[list[str] | None, _tolerance("Relative tolerance; 1e-4 for float32.")] = None,
    atol: Annotated[list[str] | None, _tolerance("Absolute tolerance; 1e-5 × max(1, largest expected).")] = None,
    seed: Annotated[int, Option(metavar="N", help="For the inputs that are not given.")] = 0,
    trials: Annotated[int, Option(metavar="N", help="Compare on this many sets of made-up inputs.")] = 1,
    ranges: SeededRanges = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="Stop the framework after this long.")] = TIME_LIMIT,
    record: Annotated[str | None, _written("--record", "FILE.npz", "The framework's results, for --against.")] = None,
    json: Annotated[str | None, _written("--json", "FILE", "The report, for programs.")] = None,
    html: Annotated[str | None, _written("--html", "FILE", "The report, as one self-contained page.")] = None,
    weights: Weights = None,
    signature: Signature = None,
    feed: Feed = None,
    fetch: Fetch = None,
    shape: Shapes = None,
    dtype: DTypes = None,
    mean: Mean = None,
    scale: Scale = None,
    channel_order: ChannelOrder = None,
    fit: Fit = None,
    layout: Layout = None,
    backend: Backend = "native",
    threads: Threads = None,
    max_iterations: MaxIterations = MAX_ITERATIONS,
    winograd: Winograd = True,
) -> None:
    """Check a model's outputs against its own framework's. Exits with 1 if they differ.

    Without --against, the model runs live in that framework.
    There it can do whatever the framework allows a file to do,
    such as read and write files or run code: run only what you trust.
    """
    written = [os.path.realpath(path) for path in (record, json, html) if path]
    if len(set(written)) < len(written):
        raise Error("--record, --json and --html each need a file of their own")
    options = load_options(weights, signature, feed, fetch, shape, dtype, backend, threads, max_iterations, winograd)
    report = ngimport.compare(
        model,
        read_feeds(inputs, model, options, image_options(mean, scale, channel_order, fit, layout)),
        against,
        python,
        layers,
        record=record,
        rtol=parse_setting("rtol", rtol),
        atol=parse_setting("atol", atol),
        seed=seed,
        trials=trials,
        ranges=parse_ranges(ranges),
        timeout=timeout,
        **options,
    )
    report = replace(report, provenance=report.provenance and replace(report.provenance, command=_command(context)))
    show(report)
    if json is not None:
        report.write_json(json)
    if html is not None:
        report.write_html(html)
    if not report.passed:
        raise Exit(_MISMATCH)


def _command(context: Context) -> str:
    """The command line that these arguments came from, but for their order."""
    words = [*context.command_path.split(), context.params["model"]]
    for parameter in context.command.params:
        flag, given = parameter.opts[0], context.params.get(str(parameter.name))
        if flag.startswith("-") and given not in (None, parameter.default):
            for value in given if isinstance(given, list | tuple) else [given]:
                words += [flag] if value is True else [flag, str(value)]
    return shlex.join(words)
