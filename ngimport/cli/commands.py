"""The list of commands. Each is a call of the Python interface, and a printed result."""

from __future__ import annotations

from importlib.metadata import version
from typing import Annotated

from typer import Exit, Option, Typer

from ngimport.cli.bench import bench
from ngimport.cli.compare import compare
from ngimport.cli.convert import convert
from ngimport.cli.env import env
from ngimport.cli.inspect import inspect
from ngimport.cli.recorder import recorder
from ngimport.cli.run import run
from ngimport.cli.terminal import show

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        show(f"ngimport {version('ngimport')}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Run TensorFlow, Caffe2, CNTK and ONNX models without their frameworks, and check the results."""


app.command()(inspect)
app.command()(run)
app.command()(compare)
app.command()(convert)
app.command()(bench)
app.command()(recorder)
app.add_typer(env, name="env")
