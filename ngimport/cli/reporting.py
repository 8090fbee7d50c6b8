"""What the commands that write reports have in common."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

from typer import Context, Option

from ngcore.support.errors import Error
from ngimport.comparison.report import Report
from ngimport.support.shell import shell_line

MISMATCH = 1


def _tolerance(help: str) -> Any:
    return Option(metavar="[NAME=]NUMBER", help=f"{help} For all outputs, or for one.")


Rtol = Annotated[list[str] | None, _tolerance("Relative tolerance; 1e-4 for float32.")]
Atol = Annotated[list[str] | None, _tolerance("Absolute tolerance; by default scaled to each element.")]
Seed = Annotated[int, Option(metavar="N", help="Seed of the random inputs.")]


def require_apart(paths: Mapping[str, str | None]) -> None:
    """`paths` has the files to write, by their flags."""
    written = [os.path.realpath(path) for path in paths.values() if path]
    if len(set(written)) < len(written):
        *others, last = paths
        raise Error(f"{', '.join(others)} and {last} each need a file of their own")


def with_command(report: Report, context: Context) -> Report:
    return replace(report, provenance=report.provenance and replace(report.provenance, command=_command(context)))


def _command(context: Context) -> str:
    """The command line that these arguments came from, but for their order."""
    words = [*context.command_path.split(), context.params["model"]]
    for parameter in context.command.params:
        flag, given = parameter.opts[0], context.params.get(str(parameter.name))
        if not flag.startswith("-") or given in (None, parameter.default):
            continue
        if isinstance(given, bool):
            words.append(flag if given else parameter.secondary_opts[0])
        else:
            for value in given if isinstance(given, list | tuple) else [given]:
                words += [flag, str(value)]
    return shell_line(words)
