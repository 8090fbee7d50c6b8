"""`ngimport bench`."""

from __future__ import annotations

from typing import Annotated

from typer import Option

import ngimport
from ngimport.cli.arguments import Inputs, ModelPath, Reading, RunOptions, SeededRanges, parse_ranges, read_feeds
from ngimport.cli.terminal import show


def bench(
    model: ModelPath,
    inputs: Inputs = None,
    seconds: Annotated[float, Option(help="How long to keep running.")] = 1.0,
    ranges: SeededRanges = None,
    *,
    options: RunOptions,
    reading: Reading,
) -> None:
    """Time a model, and show its slowest steps."""
    feeds = read_feeds(inputs, model, options, reading)
    show(ngimport.bench(model, feeds, seconds=seconds, ranges=parse_ranges(ranges), **options))
