"""`ngimport recorder`."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Option

import ngimport
from frontends.registry import FRONTENDS
from ngimport.cli.terminal import show
from ngimport.support.shell import as_operand, shell_line

_INSTRUCTIONS = """\
Wrote {path}. It needs only NumPy and {title}, under Python 2.7 or 3.

1. Take it and the model to a machine where the framework runs.
2. There, save the inputs under the names that `ngimport inspect MODEL` shows:
     numpy.savez("inputs.npz", **{{"NAME": array}})
3. Record the outputs, and with --layers the intermediate tensors too:
     python {script} MODEL --inputs inputs.npz --output recording.npz --layers
   It also takes --weights, --signature and --fetch, as ngimport does.
4. Bring the recording back. It holds the inputs as well:
     ngimport compare MODEL --against recording.npz --layers"""


def recorder(
    framework: Annotated[str, Argument(metavar="FRAMEWORK", help=f"One of {', '.join(FRONTENDS)}.")],
    output: Annotated[str, Option("--output", "-o", metavar="PATH", help="The file to write, or its folder.")] = ".",
) -> None:
    """Write out the script that records a model on a machine where its framework still runs."""
    path = ngimport.write_recorder(framework, output)
    title = FRONTENDS[framework].reference.title
    show(_INSTRUCTIONS.format(path=shell_line([str(path)]), title=title, script=shell_line([as_operand(path.name)])))
