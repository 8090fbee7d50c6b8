"""`ngimport run`."""

from __future__ import annotations

from typing import Annotated, Any

from typer import Option

from ngcore.errors import Error, located
from ngcore.files import PathLike, require_replaceable
from ngcore.limits import LimitExceeded
from ngcore.printing import printable
from ngimport.array_files import write_arrays
from ngimport.batches.options import DEFAULT_BATCH_SIZE, BatchOptions, NotRowwise, is_csv, is_npy
from ngimport.batches.outgrowing import has_folder_of_items
from ngimport.cli.arguments import Images, Inputs, ModelPath, RunOptions, SeededRanges, parse_ranges, read_feeds
from ngimport.cli.jobs import JobCommand
from ngimport.cli.previews import show_arrays
from ngimport.cli.terminal import tell
from ngimport.fingerprints import protected_files
from ngimport.inputs.reading import parse_files
from ngimport.inputs.seeding import seeded_feeds
from ngimport.options import make_runner, read_source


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
    *,
    options: RunOptions,
    images: Images,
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
    inputs = inputs or []
    if ranges and seed is None:
        raise Error("--range is for inputs that are made up", "Add --seed 0 to make up those that -i does not give.")
    job_options = BatchOptions(
        batch_size=batch_size,
        constants=_constants(constant),
        recursive=recursive,
        top=top,
        labels=labels,
        restart=restart,
        ray=ray,
        workers=workers,
    )
    job = JobCommand(model, options, inputs, images, output, job_options)
    if any(job_options.values()) or is_csv(output):
        if seed is not None:
            raise Error("--seed makes up the inputs of one run, and a job of many items needs them all given")
        return job.run()

    refusal = None
    if seed is None and job.is_called_for():
        try:
            return job.run()
        except NotRowwise as error:
            refusal = error
    source = read_source(model, options)
    try:
        feeds = read_feeds(inputs, model, options, images)
    except Error:
        if refusal:
            raise refusal from None
        # A few images that make no one batch, because of their sizes or a damaged one, may still make a job.
        if seed is None and has_folder_of_items(inputs, most_images=1):
            return job.run()
        raise
    if refusal:
        feeds.notes.append("the model's results are not a row for each item, so all the items run as one batch")
    read: list[PathLike] = [model, *source.weight_files, *feeds.files]
    if output is not None:
        require_replaceable(output, protected_files(read))
    _tell_notes(feeds.notes)
    with located(model):
        runner = make_runner(source, options, feeds)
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
        write_arrays(output, results, protected_files(read))
        if is_npy(output):
            _tell_notes([f"{output} is an .npz archive of the outputs by name; --batch-size writes a plain array"])
    return show_arrays(results)


def _constants(assignments: list[str] | None) -> dict[str, str]:
    constants = {}
    for name, text in parse_files(assignments or ()):
        if name is None or name in constants:
            raise Error(f"--constant takes NAME=VALUE, once for each input, and not {text!r}")
        constants[name] = text
    return constants


def _tell_notes(notes: list[str]) -> None:
    for note in notes:
        tell(f"note: {printable(note)}")
