"""The list of commands. Each is a call of the Python interface, and a printed result.

Importing NumPy alone takes longer than `ngimport --help` should, so only the command that is asked for is imported.
"""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

from typer import Exit, Option, Typer

from ngimport.cli.groups import with_groups
from ngimport.cli.limits import with_limits
from ngimport.cli.terminal import show

# Each is the function, or the group, of that name in the module of that name.
SUMMARIES = {
    "inspect": "Show a model's inputs, outputs, layers and FLOPs, and how to run it.",
    "run": "Run a model, and show or save its outputs.",
    "compare": "Check a model's outputs against its own framework's.",
    "convert": "Convert a model to ONNX, and verify the result.",
    "migrate": "Convert and verify every model in a folder, and write a summary.",
    "bench": "Time a model, and show its slowest steps.",
    "recorder": "Write out the script that records a model in its framework.",
    "env": "Install the real frameworks, for `compare` to run.",
}


def application(arguments: Sequence[str]) -> Typer:
    """The program, as far as these arguments need it."""
    app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    # No option before the command takes a value.
    asked = next((word for word in arguments if not word.startswith("-")), None)
    for name, summary in SUMMARIES.items():
        command = getattr(import_module(f"ngimport.cli.{name}"), name) if name == asked else lambda: None
        if isinstance(command, Typer):
            app.add_typer(command, name=name, help=summary)
        else:
            app.command(name, short_help=summary)(with_limits(with_groups(command)))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        show(f"ngimport {version('ngimport')}", _kernels())
        raise Exit


def _kernels() -> str:
    from ngcore.runtime.availability import has_kernels

    if not has_kernels():
        return "native kernels: not built, so models run on the slower NumPy backend"
    from ngcore.kernels import instruction_sets

    return f"native kernels: {instruction_sets()[0]}"


def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version, and which kernels it runs on.")
    ] = False,
) -> None:
    """Run TensorFlow, Keras, TFLite, Caffe, Caffe2, CNTK and ONNX models without their frameworks, and check them."""
