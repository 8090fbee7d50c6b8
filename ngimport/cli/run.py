"""`ngimport run`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from typer import Option

from ngcore.dtypes import Array, short_name
from ngcore.errors import Error, located
from ngcore.files import storable
from ngcore.printing import printable
from ngcore.runtime.executable import MAX_ITERATIONS
from ngimport.array_files import flattened, refuse_overwriting, write_arrays
from ngimport.batches.options import DEFAULT_BATCH_SIZE, BatchOptions, NotRowwise, check_options, is_csv
from ngimport.batches.outgrowing import outgrow_one_run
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
from ngimport.cli.terminal import show, tell
from ngimport.inputs.images import ImageOptions
from ngimport.inputs.reading import parse_files
from ngimport.inputs.seeding import seeded_feeds
from ngimport.inputs.text import counted
from ngimport.model import load
from ngimport.options import LoadOptions, choose_interface, make_runner, read_source
from ngimport.tables import table

_SHOWN_VALUES = 6


def _job_option(flag: str, metavar: str | None, help: str, min: int | None = None) -> Any:
    panel = "Many items: a folder's files, or an array's rows"
    return Option(flag, metavar=metavar, help=help, min=min, rich_help_panel=panel)


def run(
    model: ModelPath,
    inputs: Inputs = None,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="OUT.npz", help="Save the outputs by name, or as rows of OUT.csv."),
    ] = None,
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
    batch_size: Annotated[
        int | None,
        _job_option("--batch-size", "N", f"Items to run at once. Default: {DEFAULT_BATCH_SIZE}.", min=1),
    ] = None,
    top: Annotated[int | None, _job_option("--top", "K", "Keep only each item's highest scores.", min=1)] = None,
    labels: Annotated[str | None, _job_option("--labels", "FILE", "The scores' names, one on each line.")] = None,
    constant: Annotated[
        list[str] | None, _job_option("--constant", "NAME=VALUE", "An input that every item gets whole; as for -i.")
    ] = None,
    recursive: Annotated[bool, _job_option("--recursive", None, "Read a folder's subfolders too.")] = False,
    restart: Annotated[bool, _job_option("--restart", None, "Discard an interrupted job's progress.")] = False,
    ray: Annotated[str | None, _job_option("--ray", "local|ADDRESS", "Run on Ray Data.")] = None,
    workers: Annotated[int | None, _job_option("--workers", "N", "On Ray. Default: one for each CPU.", min=1)] = None,
) -> None:
    """Run a model, and show or save its outputs."""
    options = load_options(weights, signature, feed, fetch, shape, dtype, backend, threads, max_iterations, winograd)
    images, inputs = image_options(mean, scale, channel_order, fit, layout), inputs or []
    if ranges and seed is None:
        raise Error("--range is for inputs that are made up", "Add --seed 0 to make up those that -i does not give.")
    job = BatchOptions(
        batch_size=batch_size,
        constants=_constants(constant),
        recursive=recursive,
        top=top,
        labels=labels,
        restart=restart,
        ray=ray,
        workers=workers,
    )
    if any(job.values()) or is_csv(output):
        if seed is not None:
            raise Error("--seed makes up the inputs of one run, and a job of many items needs them all given")
        return _run_job(model, options, inputs, images, output, job)

    refusal = None
    if seed is None and outgrow_one_run(inputs):
        try:
            return _run_job(model, options, inputs, images, output, job)
        except NotRowwise as error:
            refusal = error
            tell("note: the model's results are not a row for each item, so all the items run as one batch")
    source = read_source(model, options)
    try:
        feeds = read_feeds(inputs, model, options, images)
    except Error:
        if refusal:
            raise refusal from None
        # A few images that make no one batch, because of their sizes or a damaged one, may still make a job.
        if seed is None and outgrow_one_run(inputs, most_images=1):
            return _run_job(model, options, inputs, images, output, job)
        raise
    refuse_overwriting("-o", output, [model, weights, source.weights_path, *feeds.files])
    _tell_notes(feeds.notes)
    with located(model):
        runner = make_runner(source, options, feeds)
        if seed is not None:
            seeded = seeded_feeds(runner, feeds, 1, seed, parse_ranges(ranges))
            _tell_notes(seeded.notes)
            feeds.update(seeded)
        results = runner.prepare(feeds)()
    if output is not None:
        write_arrays(output, results)
    return _show_arrays(results)


def _constants(assignments: list[str] | None) -> dict[str, str]:
    constants = {}
    for name, text in parse_files(assignments or ()):
        if name is None or name in constants:
            raise Error(f"--constant takes NAME=VALUE, once for each input, and not {text!r}")
        constants[name] = text
    return constants


def _run_job(
    path: str, options: LoadOptions, inputs: list[str], images: ImageOptions, output: str | None, job: BatchOptions
) -> None:
    # These bring SQLite and the progress bar, which one run does without.
    from ngimport.batches.finding import find_inputs
    from ngimport.batches.ranking import TOP_INDICES, TOP_LABELS, TOP_SCORES
    from ngimport.batches.running import failed, run_job

    check_options(job)
    found = find_inputs(path, options, inputs, images, job)
    with located(path):
        cut = choose_interface(read_source(path, options), options, [*filter(None, found.varying), *found.constants])
    model = load(path, **options | {"inputs": cut.inputs})
    try:
        results = run_job(model, found, output, job | {"progress": True})
    except KeyboardInterrupt:
        tell(f"interrupted{'; the same command resumes the job' * (output is not None)}")
        raise
    if output is not None:
        show(printable(f"{counted(results.count, 'row')} in {output}"))
    elif job["top"]:
        ranks = zip(results.get(TOP_LABELS, results[TOP_INDICES]), results[TOP_SCORES], strict=True)
        for item, (named, scores) in enumerate(ranks):
            best = ", ".join(f"{name} {score:.4g}" for name, score in zip(named, scores.tolist(), strict=True))
            name = item if results.names is None else results.names[item]
            show(printable(f"{name}: {'no result' if item in results.failures else best}"))
    else:
        _show_arrays(results)
    if results.failures:
        raise Error(f"{failed(results)}; the others have their rows")


def _tell_notes(notes: list[str]) -> None:
    for note in notes:
        tell(f"note: {printable(note)}")


def _show_arrays(results: Mapping[str, Any]) -> None:
    show(*table(((name, _type(array), _preview(array)) for name, array in flattened(results).items()), indent=0))


def _type(array: Array) -> str:
    return f"{'str' if array.dtype.kind == 'U' else short_name(array.dtype)}{list(array.shape)}"


def _preview(array: Array) -> str:
    values = storable(array).reshape(-1)
    return np.array2string(values, max_line_width=10**6, precision=6, threshold=2 * _SHOWN_VALUES, edgeitems=3)
