"""`ngimport run`."""

from __future__ import annotations

from typing import Annotated, Any

from typer import Option

from frontends.registry import protected_files
from ngcore.support.errors import Error, located, printable
from ngcore.support.files import PathLike, require_replaceable
from ngcore.support.limits import LimitExceeded
from ngimport.batches.memory_budget import has_folder_of_items
from ngimport.batches.options import (
    DEFAULT_BATCH_SIZE,
    BatchOptions,
    extension_of,
    is_npy,
    is_table,
    require_known_extension,
)
from ngimport.cli.arguments import Inputs, ModelPath, Reading, RunOptions, SeededRanges, parse_ranges, read_feeds
from ngimport.cli.jobs import JobCommand
from ngimport.cli.previews import show_arrays
from ngimport.cli.terminal import tell
from ngimport.execution.options import make_runner, read_source
from ngimport.feeds.array_files import write_arrays, write_only_array
from ngimport.feeds.feeds import TooManyItems, UnreadableRow
from ngimport.feeds.reading import parse_files
from ngimport.feeds.seeding import seeded_feeds


def _job_option(flag: str, metavar: str | None, help: str, min: int | None = None) -> Any:
    panel = "Many items: a folder's files, or the rows of an array or a table"
    return Option(flag, metavar=metavar, help=help, min=min, rich_help_panel=panel)


def run(
    model: ModelPath,
    inputs: Inputs = None,
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="OUT.npz",
            help="Save the outputs: as .npz or .npy, or as rows of .csv, .tsv, .parquet or .jsonl.",
        ),
    ] = None,
    seed: Annotated[
        int | None, Option(min=0, metavar="N", help="Use random values for the inputs that are not given.")
    ] = None,
    ranges: SeededRanges = None,
    *,
    options: RunOptions,
    reading: Reading,
    batch_size: Annotated[
        int | None,
        _job_option("--batch-size", "N", f"Items to run at once. Default: {DEFAULT_BATCH_SIZE}.", min=1),
    ] = None,
    top: Annotated[int | None, _job_option("--top", "K", "Keep only each item's highest scores.", min=1)] = None,
    labels: Annotated[str | None, _job_option("--labels", "FILE", "The scores' names, one on each line.")] = None,
    keep: Annotated[
        list[str] | None, _job_option("--keep", "COLUMN", "Copy a table's column, such as an id, to the output.")
    ] = None,
    constant: Annotated[
        list[str] | None,
        _job_option("--constant", "NAME=VALUE", "An input that is the same for every item; a literal or a file."),
    ] = None,
    recursive: Annotated[bool, _job_option("--recursive", None, "Read a folder's subfolders too.")] = False,
    restart: Annotated[bool, _job_option("--restart", None, "Discard an interrupted job's progress.")] = False,
    ray: Annotated[
        str | None, _job_option("--ray", "local|ADDRESS", "Run on Ray: a private one, or a cluster.")
    ] = None,
    workers: Annotated[int | None, _job_option("--workers", "N", "On Ray. Default: one for each CPU.", min=1)] = None,
) -> None:
    """Run a model, and show or save its outputs."""
    inputs = inputs or []
    if ranges and seed is None:
        raise Error("--range applies to random inputs", "Add --seed 0 to generate the inputs that -i does not give.")
    require_known_extension(output)
    job_options = BatchOptions(
        batch_size=batch_size,
        constants=_constants(constant),
        recursive=recursive,
        top=top,
        labels=labels,
        keep=keep,
        restart=restart,
        ray=ray,
        workers=workers,
    )
    job = JobCommand(model, options, inputs, reading, output, job_options)
    if any(job_options.values()) or is_table(output):
        if seed is not None:
            raise Error("--seed generates inputs for a single run; a batch job needs real inputs")
        return job.run()

    if seed is None and job.is_called_for():
        return job.run()
    source = read_source(model, options)
    try:
        feeds = read_feeds(inputs, model, options, reading)
    except Error as error:
        # A few images that make no one batch, because of their sizes or a damaged one, may still make a job.
        # So may a table with a bad row, or with more rows than the model takes at a time.
        if seed is None and (
            isinstance(error, UnreadableRow | TooManyItems) or has_folder_of_items(inputs, most_images=1)
        ):
            return job.run()
        raise
    read: list[PathLike] = [model, *source.weight_files, *feeds.files]
    if output is not None:
        require_replaceable(output, protected_files(read))
        extension_of(output)
    _tell_notes(feeds.notes)
    with located(model):
        runner = make_runner(source, options, feeds)
        _tell_notes(runner.interface.notes)
        if seed is not None:
            seeded = seeded_feeds(runner, feeds, 1, seed, parse_ranges(ranges))
            _tell_notes(seeded.notes)
            feeds.update(seeded)
        try:
            results = runner.prepare(feeds)()
        except LimitExceeded as error:
            error.hints += ["If the inputs are many items, --batch-size runs a few at a time."] * bool(feeds.files)
            raise
    if output is not None:
        (write_only_array if is_npy(output) else write_arrays)(output, results, protected_files(read))
    return show_arrays(results)


def _constants(assignments: list[str] | None) -> dict[str, str]:
    constants = {}
    for name, text in parse_files(assignments or ()):
        if name is None or name in constants:
            raise Error(f"--constant takes NAME=VALUE, once for each input, not {text!r}")
        constants[name] = text
    return constants


def _tell_notes(notes: list[str]) -> None:
    for note in notes:
        tell(f"note: {printable(note)}")
