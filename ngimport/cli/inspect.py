"""`ngimport inspect`."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Option

import ngimport
from ngcore.support.errors import Error
from ngimport.cli.arguments import ModelOptions, ModelPath
from ngimport.cli.reporting import require_apart
from ngimport.cli.terminal import show
from ngimport.support.text_tables import table


def inspect(
    model: ModelPath,
    file: Annotated[str | None, Argument(metavar="[FILE]", help="Where --json writes.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead, or with --json FILE write it there.")] = False,
    html: Annotated[str | None, Option(metavar="FILE", help="Also draw the network in one HTML file.")] = None,
    layers: Annotated[bool, Option("--layers", help="List every layer, however many there are.")] = False,
    tensors: Annotated[bool, Option("--tensors", help="Also list every tensor that can be fed or fetched.")] = False,
    graph: Annotated[bool, Option("--graph", help="Also print the translated graph.")] = False,
    *,
    options: ModelOptions,
) -> None:
    """Show a model's inputs, outputs, layers and FLOPs, and how to run it. It may have unsupported operators."""
    if file is not None and not as_json:
        raise Error(
            f"inspect takes only one model, but {file!r} was given too", "A file of weights goes after --weights."
        )
    require_apart({"--json": file, "--html": html})
    inspection = ngimport.inspect(model, **options)
    if html is not None:
        inspection.write_html(html)
    if as_json and file in (None, "-"):
        show(inspection.to_json())
        return
    if file is not None:
        inspection.write_json(file)
    show(inspection.to_text(all_layers=layers))
    if tensors:
        show("tensors:", *table(inspection.tensors.items()))
    if graph:
        options["signature"] = inspection.signature
        show(ngimport.load(model, **options).graph)
