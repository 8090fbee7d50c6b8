"""The option that every command has, without its function taking it."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

from typer import Option

import ngimport

_HELP = "Set a resource limit, as in memory=2GiB: tensor, memory, nodes, nesting, inlining, call_depth or seconds."
_Limit = Annotated[list[str] | None, Option("--limit", metavar="NAME=AMOUNT", help=_HELP)]


def with_limits(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def limited(*, limit: list[str] | None = None, **arguments: Any) -> None:
        before = ngimport.set_limits(**dict(each.partition("=")[::2] for each in limit or ()))
        try:
            command(**arguments)
        finally:
            ngimport.set_limits(**before)

    own = signature(command, eval_str=True)
    added = Parameter("limit", Parameter.KEYWORD_ONLY, default=None, annotation=_Limit)
    vars(limited)["__signature__"] = own.replace(parameters=[*own.parameters.values(), added])
    return limited
