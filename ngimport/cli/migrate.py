"""`ngimport migrate`."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Exit, Option

import ngimport
from ngimport.cli.reporting import MISMATCH
from ngimport.cli.terminal import show
from ngimport.comparison.live import TIME_LIMIT


def migrate(
    folder: Annotated[str, Argument(metavar="FOLDER", help="It is searched with all its subfolders.")],
    output: Annotated[
        str, Option("--output", "-o", metavar="OUT", help="The folder for the ONNX files, the reports and the summary.")
    ],
    jobs: Annotated[
        int | None, Option("--jobs", "-j", metavar="N", help="Models at a time. Default: one for each core, up to 8.")
    ] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="Give up on a model after this long.")] = TIME_LIMIT,
    frameworks: Annotated[bool, Option(help="Run a model that has no recording in its framework.")] = True,
    force: Annotated[bool, Option("--force", help="Convert the models that have not changed too.")] = False,
    opset: Annotated[int | None, Option(metavar="N", help="Default: 17, or 20 where text needs it.")] = None,
    rtol: Annotated[float | None, Option(metavar="NUMBER", help="Relative tolerance; 1e-4 for float32.")] = None,
    atol: Annotated[
        float | None, Option(metavar="NUMBER", help="Absolute tolerance; by default scaled to each element.")
    ] = None,
    progress: Annotated[bool, Option(help="Show progress on standard error.")] = True,
) -> None:
    """Convert every model below a folder to ONNX, verify each, and write a summary. Exits with 1 unless all pass.

    A model without a recording runs in its framework, if that is installed.
    There it can do whatever the framework allows a file to do:
    use --no-frameworks on a folder that you do not trust.
    """
    migration = ngimport.migrate(
        folder,
        output,
        jobs=jobs,
        timeout=timeout,
        frameworks=frameworks,
        force=force,
        opset=opset,
        rtol=rtol,
        atol=atol,
        progress=progress,
    )
    show(migration)
    if not migration.passed:
        raise Exit(MISMATCH)
