"""`ngimport inspect`."""

from __future__ import annotations

from typing import Annotated

from typer import Option

import ngimport
from ngimport.cli.arguments import (
    DTypes,
    Feed,
    Fetch,
    ModelPath,
    Shapes,
    Signature,
    Weights,
    load_options,
)
from ngimport.cli.terminal import show
from ngimport.tables import table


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
    show(inspection)
    if tensors:
        show("tensors:", *table(inspection.tensors.items()))
    if graph:
        show(ngimport.load(model, **options).graph)
