"""`ngimport env`."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Option, Typer

from ngimport import environments
from ngimport.cli.terminal import show
from ngimport.environments.recipes import recipes
from ngimport.support.text_tables import table

env = Typer(no_args_is_help=True)

Name = Annotated[str, Argument(metavar="NAME", help=f"One of {', '.join(recipes())}.")]


@env.command()
def create(name: Name, quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress.")] = False) -> None:
    """Download a framework from conda-forge and PyPI into your cache folder. It needs no root."""
    made = environments.create(name, progress=not quiet)
    show(f"{made.framework} is ready: {made.python}")


@env.command("list")
def list_all() -> None:
    """Show each environment's state and interpreter."""
    rows = [(each.name, each.framework, each.state, each.python or "") for each in environments.available().values()]
    show(*table([("name", "framework", "state", "interpreter"), *rows], indent=0))


@env.command()
def remove(name: Name) -> None:
    """Delete an environment."""
    show(f"removed {name}" if environments.remove(name) else f"{name} is not installed")
