"""The options that the commands share, and their meaning in Python's terms."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated, Any

from typer import Argument, Option

from frontends.registry import FRONTENDS
from ngcore.support.errors import Error
from ngimport.cli.groups import Group
from ngimport.execution.options import DEFAULTS, LoadOptions
from ngimport.feeds.feeds import Feeds
from ngimport.feeds.images import ImageOptions
from ngimport.feeds.mean_images import names_a_file
from ngimport.feeds.options import ReadOptions
from ngimport.feeds.reading import read_files
from ngimport.feeds.tabular.options import TableOptions


def _model_option(flag: str, metavar: str, help: str) -> Any:
    return Option(flag, metavar=metavar, help=help, rich_help_panel="Choosing the model")


_FORMATS = ", ".join(frontend.title for frontend in FRONTENDS.values())
ModelPath = Annotated[str, Argument(metavar="MODEL", help=f"A model in one of these formats: {_FORMATS}.")]
Weights = Annotated[str | None, _model_option("--weights", "PATH", "Caffe2's init net, or a checkpoint's prefix.")]
Signature = Annotated[str | None, _model_option("--signature", "NAME", "The signature of a SavedModel.")]
Feed = Annotated[list[str] | None, _model_option("--feed", "NAME", "Make this tensor an input.")]
Fetch = Annotated[list[str] | None, _model_option("--fetch", "NAME", "Make this tensor an output.")]
Shapes = Annotated[
    list[str] | None, _model_option("--shape", "NAME=1,3,?,?", "An input's shape; ? is a dynamic dimension.")
]
DTypes = Annotated[list[str] | None, _model_option("--dtype", "NAME=int32", "An input's dtype.")]
Backend = Annotated[str, Option("--backend", metavar="native|numpy", help="What runs the graph.")]
Threads = Annotated[int | None, Option("--threads", metavar="N", help="Default: all the cores this process may use.")]
Winograd = Annotated[bool, Option(help="Faster 3×3 convolutions, with slightly more rounding error.")]
MaxIterations = Annotated[
    int, Option("--max-iterations", metavar="N", help="Fail if a loop runs for more iterations than this.")
]
Inputs = Annotated[
    list[str] | None,
    Option(
        "--input",
        "-i",
        metavar="[NAME=]FILE",
        help="An .npy or .npz file, a table (CSV, Parquet, JSON Lines or plain text), CNTK text, an image,"
        " a folder of images or of ONNX test data, "
        "or a literal such as keep_prob=1.",
    ),
]

SeededRanges = Annotated[
    list[str] | None,
    Option("--range", metavar="NAME=LOW,HIGH", help="The range of a random input, both ends included."),
]


def _image_option(flag: str, metavar: str, help: str) -> Any:
    return Option(
        flag, metavar=metavar, help=help, rich_help_panel="Images: (pixel − mean) × scale, for pixels of 0 to 255"
    )


Mean = Annotated[
    str | None, _image_option("--mean", "M[,M,M]", "For all channels or for each, or a .binaryproto file. Default: 0.")
]
Scale = Annotated[str | None, _image_option("--scale", "S[,S,S]", "Such as 1/255. Default: 1.")]
ChannelOrder = Annotated[str | None, _image_option("--channel-order", "rgb|bgr", "Default: rgb.")]
Fit = Annotated[
    str | None,
    _image_option("--fit", "crop|stretch|pad", "How to resize an image of another aspect ratio. Default: crop."),
]
Layout = Annotated[str | None, _image_option("--layout", "NCHW", "Default: inferred from the graph.")]


def _table_option(flag: str, metavar: str | None, help: str) -> Any:
    return Option(
        flag,
        metavar=metavar,
        help=help,
        show_default=False,
        rich_help_panel="Tables: detected from the file by default",
    )


Columns = Annotated[
    list[str] | None,
    _table_option("--columns", "[NAME=]A,B,C", "An input's columns: names, numbers from 1, or FIRST:LAST."),
]
Header = Annotated[bool | None, _table_option("--header/--no-header", None, "Whether the first row is a header.")]
Delimiter = Annotated[str | None, _table_option("--delimiter", "CHARACTER", "One character, or tab, space or none.")]
Decimal = Annotated[str | None, _table_option("--decimal", ".|,", "The decimal mark.")]
Quotes = Annotated[bool | None, _table_option("--quotes/--no-quotes", None, "Whether quotation marks enclose cells.")]
Totals = Annotated[bool | None, _table_option("--totals/--no-totals", None, "Whether the last row holds totals.")]
BlankLines = Annotated[
    bool | None,
    _table_option("--skip-blank-lines/--keep-blank-lines", None, "Skip blank lines, or read them as empty cells."),
]
Encoding = Annotated[str | None, _table_option("--encoding", "NAME", "Such as cp1251 or shift_jis.")]

_FREE = ("?", "None", "-1")


def _model_options(
    weights: Weights = None,
    signature: Signature = None,
    feed: Feed = None,
    fetch: Fetch = None,
    shape: Shapes = None,
    dtype: DTypes = None,
) -> LoadOptions:
    return LoadOptions(
        weights=weights,
        signature=signature,
        inputs=feed,
        outputs=fetch,
        input_shapes={name: _shape(text) for name, text in _assignments("--shape", shape).items()},
        input_dtypes=_assignments("--dtype", dtype),
    )


def _direct_options(
    chosen: ModelOptions,
    backend: Backend = DEFAULTS["backend"],
    threads: Threads = None,
    max_iterations: MaxIterations = DEFAULTS["max_iterations"],
) -> LoadOptions:
    return chosen | LoadOptions(backend=backend, threads=threads, max_iterations=max_iterations, winograd=False)


def _run_options(direct: DirectOptions, winograd: Winograd = DEFAULTS["winograd"]) -> LoadOptions:
    return direct | LoadOptions(winograd=winograd)


def _image_options(
    mean: Mean = None, scale: Scale = None, channel_order: ChannelOrder = None, fit: Fit = None, layout: Layout = None
) -> ImageOptions:
    means = mean if mean is None or names_a_file(mean) else _numbers("--mean", mean)
    scales = None if scale is None else _numbers("--scale", scale)
    return ImageOptions(means, scales, channel_order, fit, layout)


def _read_options(
    images: Annotated[ImageOptions, Group(_image_options)],
    columns: Columns = None,
    header: Header = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    quotes: Quotes = None,
    totals: Totals = None,
    skip_blank_lines: BlankLines = None,
    encoding: Encoding = None,
) -> ReadOptions:
    by_input: dict[str, list[str]] = {}
    for item in columns or ():
        name, chosen = item.split("=", 1) if "=" in item else ("", item)
        by_input.setdefault(name, []).append(chosen)
    return ReadOptions(
        images,
        TableOptions(by_input or None, None, header, delimiter, decimal, quotes, totals, skip_blank_lines, encoding),
    )


# For a command that only opens a model, one that runs it without Winograd, and any other.
ModelOptions = Annotated[LoadOptions, Group(_model_options)]
DirectOptions = Annotated[LoadOptions, Group(_direct_options)]
RunOptions = Annotated[LoadOptions, Group(_run_options)]
Reading = Annotated[ReadOptions, Group(_read_options)]


def _assignments(flag: str, items: Iterable[str] | None) -> dict[str, str]:
    if bad := [item for item in items or () if "=" not in item]:
        raise Error(f"{flag} takes NAME=VALUE, not {bad[0]!r}")
    return {name: value for name, _, value in (item.rpartition("=") for item in items or ())}


def _shape(text: str) -> list[int | None]:
    parts = [part.strip() for part in text.strip("[]() ").split(",") if part.strip()]
    if not all(part in _FREE or part.isdecimal() for part in parts):
        raise Error(f"--shape takes sizes separated by commas, such as 1,3,224,224 or ?,10, not {text!r}")
    return [None if part in _FREE else int(part) for part in parts]


def _numbers(flag: str, text: str) -> list[float]:
    def number(part: str) -> float:
        numerator, slash, denominator = part.partition("/")
        return float(numerator) / float(denominator if slash else 1)

    try:
        return [number(part) for part in text.strip("[]() ").split(",")]
    except (ValueError, ZeroDivisionError):
        raise Error(f"{flag} takes numbers or fractions separated by commas, such as 0,1/255, not {text!r}") from None


def parse_ranges(items: Iterable[str] | None) -> dict[str, tuple[float, float]]:
    ends = {name: _numbers("--range", text) for name, text in _assignments("--range", items).items()}
    if bad := [name for name, numbers in ends.items() if len(numbers) != 2]:
        raise Error(f"--range takes two numbers, as in {bad[0]}=0,255")
    return {name: (low, high) for name, (low, high) in ends.items()}


def read_feeds(
    items: Iterable[str] | None, model: str, options: LoadOptions, reading: ReadOptions | None = None
) -> Feeds:
    """The arrays that the -i options give."""
    return read_files(model, items or (), options, reading or ReadOptions())
