"""`ngimport compare`."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any

from typer import Context, Exit, Option

import ngimport
from ngcore.support.errors import Error
from ngimport.cli.arguments import Inputs, ModelPath, Reading, RunOptions, SeededRanges, parse_ranges, read_feeds
from ngimport.cli.reporting import MISMATCH, Atol, Rtol, Seed, require_apart, with_command
from ngimport.cli.terminal import show
from ngimport.comparison.live import TIME_LIMIT
from ngimport.comparison.tolerances import OTHERS, parse_setting


def _written(flag: str, metavar: str, help: str) -> Any:
    return Option(flag, metavar=metavar, help=help, rich_help_panel="Files to write")


def _of_other(flag: str, metavar: str, help: str) -> Any:
    return Option(flag, metavar=metavar, help=help, rich_help_panel="When --against is another model")


def _least(flag: str, metavar: str, help: str) -> Any:
    return Option(flag, metavar=metavar, help=help, rich_help_panel="For a lossy port, in place of the tolerances")


def compare(
    context: Context,
    model: ModelPath,
    inputs: Inputs = None,
    against: Annotated[
        str | None,
        Option(metavar="PATH", help="A recording, outputs by name, a folder of ONNX test data, or another model."),
    ] = None,
    python: Annotated[str | None, Option(metavar="PATH", help="The interpreter that has the framework.")] = None,
    layers: Annotated[bool, Option("--layers", help="Run each layer alone too, and name the wrong ones.")] = False,
    rtol: Rtol = None,
    atol: Atol = None,
    seed: Seed = 0,
    trials: Annotated[int, Option(metavar="N", help="Compare on this many sets of random inputs.")] = 1,
    ranges: SeededRanges = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="Stop the framework after this long.")] = TIME_LIMIT,
    record: Annotated[
        str | None, _written("--record", "FILE.npz", "Save the framework's results as a recording, for --against.")
    ] = None,
    json: Annotated[str | None, _written("--json", "FILE", "Write the report as JSON.")] = None,
    html: Annotated[str | None, _written("--html", "FILE", "Write the report as one HTML file.")] = None,
    names: Annotated[
        list[str] | None, _of_other("--map", "NAME=OTHER_NAME", "The other model's name for a tensor or a layer.")
    ] = None,
    layouts: Annotated[
        list[str] | None,
        _of_other("--other-layout", "[NAME=]NHWC:NCHW", "This model's layout, then the other model's."),
    ] = None,
    other_weights: Annotated[str | None, _of_other("--other-weights", "PATH", "As --weights.")] = None,
    other_signature: Annotated[str | None, _of_other("--other-signature", "NAME", "As --signature.")] = None,
    min_top1: Annotated[
        float | None, _least("--min-top1", "SHARE", "The least share of samples with the same top class.")
    ] = None,
    min_cosine: Annotated[float | None, _least("--min-cosine", "NUMBER", "The least cosine similarity.")] = None,
    min_snr: Annotated[float | None, _least("--min-snr", "DECIBELS", "The least signal-to-noise ratio.")] = None,
    *,
    options: RunOptions,
    reading: Reading,
) -> None:
    """Check a model's outputs against its own framework's, or another model's. Exits with 1 if they differ.

    Without --against, the model runs live in that framework.
    There it can do whatever the framework allows a file to do,
    such as read and write files or run code: run only what you trust.
    """
    require_apart({"--record": record, "--json": json, "--html": html})
    report = ngimport.compare(
        model,
        read_feeds(inputs, model, options, replace(reading, may_sample=True)),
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
        other_weights=other_weights,
        other_signature=other_signature,
        names=_pairs("--map", names),
        layouts=_pairs("--other-layout", layouts, OTHERS),
        min_top1=min_top1,
        min_cosine=min_cosine,
        min_snr=min_snr,
        **options,
    )
    report = with_command(report, context)
    show(report)
    if json is not None:
        report.write_json(json)
    if html is not None:
        report.write_html(html)
    if not report.passed:
        raise Exit(MISMATCH)


def _pairs(flag: str, items: list[str] | None, default_name: str = "") -> dict[str, str]:
    pairs = {name or default_name: value for name, _, value in (item.rpartition("=") for item in items or ())}
    if "" in pairs:
        raise Error(f"{flag} takes NAME=OTHER_NAME, not {pairs['']!r}")
    return pairs
