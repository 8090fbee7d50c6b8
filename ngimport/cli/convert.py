"""`ngimport convert`."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any, Literal

from typer import Context, Exit, Option

import ngimport
from ngimport.cli.arguments import DirectOptions, Inputs, ModelPath, Reading, SeededRanges, parse_ranges, read_feeds
from ngimport.cli.reporting import MISMATCH, Atol, Rtol, Seed, require_apart, with_command
from ngimport.cli.terminal import show
from ngimport.comparison.live import TIME_LIMIT
from ngimport.comparison.tolerances import parse_setting


def _of_file(*flags: str, help: str, metavar: str | None = None) -> Any:
    return Option(*flags, metavar=metavar, help=help, rich_help_panel="The ONNX file")


def _of_report(flag: str, help: str) -> Any:
    return Option(flag, metavar="FILE", help=help, rich_help_panel="Reports")


def convert(
    context: Context,
    model: ModelPath,
    output: Annotated[str, _of_file("--output", "-o", metavar="OUT.onnx", help="The file to write.")],
    opset: Annotated[
        int | None, _of_file("--opset", metavar="N", help="Default: 17, or 20 where text needs it.")
    ] = None,
    constant: Annotated[
        list[str] | None,
        _of_file("--constant", metavar="NAME=VALUE", help="Make an input a constant: a literal or a file, as for -i."),
    ] = None,
    drop_sequence_axis: Annotated[
        bool, _of_file("--drop-sequence-axis", help="Remove a CNTK sequence axis that no operator uses.")
    ] = False,
    ragged: Annotated[
        bool, _of_file("--ragged", help="Take CNTK sequences padded, with their lengths in NAME_lengths.")
    ] = False,
    ids: Annotated[bool, _of_file("--ids", help="Take CNTK's sparse one-hot inputs as int64 ids.")] = False,
    rounding: Annotated[
        Literal["onnx", "source"] | None,
        _of_file("--rounding", help="For a quantised model: ONNX's fast form, or the source's exact arithmetic."),
    ] = None,
    verify: Annotated[bool, Option(help="Run the file in onnxruntime, and keep it only if it matches.")] = True,
    inputs: Inputs = None,
    against: Annotated[
        str | None,
        Option(metavar="FILE.npz", help="A recording to verify against, in place of ngimport's own run of the source."),
    ] = None,
    rtol: Rtol = None,
    atol: Atol = None,
    seed: Seed = 0,
    ranges: SeededRanges = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="Stop onnxruntime after this long.")] = TIME_LIMIT,
    json: Annotated[str | None, _of_report("--json", "Write the report as JSON, also after a mismatch.")] = None,
    html: Annotated[str | None, _of_report("--html", "Write the report as one HTML file, likewise.")] = None,
    *,
    options: DirectOptions,
    reading: Reading,
) -> None:
    """Convert a model to ONNX and verify the result. After a mismatch it writes no model, and exits with 1."""
    require_apart({"-o": output, "--json": json, "--html": html})
    conversion = ngimport.convert(
        model,
        output,
        read_feeds(inputs, model, options, reading),
        against,
        opset=opset,
        constants=read_feeds(constant, model, options),
        ids=ids,
        drop_sequence_axis=drop_sequence_axis,
        ragged=ragged,
        rounding=rounding,
        verify=verify,
        rtol=parse_setting("rtol", rtol),
        atol=parse_setting("atol", atol),
        seed=seed,
        ranges=parse_ranges(ranges),
        timeout=timeout,
        **options,
    )
    if conversion.report is not None:
        conversion = replace(conversion, report=with_command(conversion.report, context))
    show(conversion)
    if json is not None:
        conversion.write_json(json)
    if html is not None:
        conversion.write_html(html)
    if not conversion.passed:
        raise Exit(MISMATCH)
