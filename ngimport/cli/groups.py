"""Options that several commands share. Typer wants each spelled out in every command's signature."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, signature
from typing import Any


@dataclass(frozen=True)
class Group:
    """A parameter `Annotated` with this stands for the parameters of `build`, and gets what that makes of them."""

    build: Callable[..., Any]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def spelled_out(**given: Any) -> None:
        _call(command, given)

    vars(spelled_out)["__signature__"] = signature(command).replace(parameters=list(_flattened(command)))
    return spelled_out


def _parameters(function: Callable[..., Any]) -> Iterator[tuple[Parameter, Group | None]]:
    for parameter in signature(function, eval_str=True).parameters.values():
        notes = getattr(parameter.annotation, "__metadata__", ())
        yield parameter, next((note for note in notes if isinstance(note, Group)), None)


def _flattened(function: Callable[..., Any]) -> Iterator[Parameter]:
    for parameter, group in _parameters(function):
        yield from _flattened(group.build) if group else [parameter.replace(kind=Parameter.KEYWORD_ONLY)]


def _call(function: Callable[..., Any], given: Mapping[str, Any]) -> Any:
    parameters = _parameters(function)
    return function(**{x.name: _call(group.build, given) if group else given[x.name] for x, group in parameters})
