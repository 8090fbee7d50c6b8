"""Translators, and how a source node's operands and attributes reach their parameters.

A translator is a function whose signature is the operator's specification:

    @translator("Squeeze")
    def squeeze(x: Value, axes: Ints | None = None, *, mode: Literal["a", "b"] = "a") -> Value: ...

Operands fill the positional parameters, and attributes fill any parameter by name, so one function
serves an operator whose `axes` moved from an attribute to an input. The annotation says what arrives:

- `Value`: a graph value. An attribute becomes a constant.
- `int`, `float`, `bool`, `str`, `Ints`, `Floats`, `Array`, a `Literal`: that Python type, checked. An
  operand's contents are looked up, which makes them a fact if they depend on the model's inputs.
- anything else, such as `Sizes` or a frontend's own wrapper: whatever was given.

A keyword parameter called `node` receives the source node. A trailing underscore is no part of a name.
The function returns one result, or a sequence with one for each output.
"""

from __future__ import annotations

import inspect
import math
import typing
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from types import NoneType, UnionType
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from frontends.common.forbidden_operators import refusal
from frontends.common.nodes import SourceNode
from ngcore.ir.facts import known
from ngcore.ir.graph import Value, constant
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import FLOAT32, FLOAT64, Array, Ints
from ngcore.support.errors import Error, Unsupported, listing
from ngcore.support.limits import require_parts
from ngcore.support.strings import to_bytes, to_str

Floats: TypeAlias = tuple[float, ...]
_Function = TypeVar("_Function", bound=Callable[..., Any])


def _plain(given: Any) -> Any:
    if isinstance(given, Value):
        require_parts(given.type.least_size)
        given = known(given)
    return given.tolist() if isinstance(given, np.ndarray | np.generic) else given


def _items(given: Any) -> list[Any]:
    given = _plain(given)
    return list(given) if isinstance(given, list | tuple) else [given]


def _scalar(name: str, given: Any, kind: type) -> Any:
    items = _items(given)
    item = items[0] if len(items) == 1 else None
    if kind is bytes and isinstance(item, str | bytes):
        return to_bytes(item)
    item = to_str(item) if isinstance(item, bytes) else item
    fits = isinstance(item, kind) if kind in (str, bytes) else isinstance(item, int | float)
    if not fits or (kind is int and isinstance(item, float) and not item.is_integer()):
        raise Error(f"{name!r} must be one {kind.__name__}, not {_plain(given)!r:.80}")
    return kind(item)


def _to_value(given: Any) -> Any:
    if not isinstance(given, int | float | list | tuple | np.ndarray):
        return given
    array = np.asarray(given)
    if isinstance(given, np.ndarray) or array.dtype != FLOAT64:
        return constant(array)
    return constant(array, FLOAT32 if array.size else np.int64)


def _convert(name: str, given: Any, annotation: Any) -> Any:
    if typing.get_origin(annotation) in (typing.Union, UnionType):
        options = [option for option in typing.get_args(annotation) if option is not NoneType]
        return _convert(name, given, options[0]) if len(options) == 1 else given
    if typing.get_origin(annotation) is Literal:
        choices = typing.get_args(annotation)
        if (choice := _scalar(name, given, type(choices[0]))) not in choices:
            raise Unsupported(f"{name!r} is {choice!r}; the supported values are {listing(choices)}")
        return choice
    if annotation in (int, float, bool, str, bytes):
        return _scalar(name, given, annotation)
    if annotation in (Ints, Floats, tuple[str, ...], tuple[bytes, ...]):
        return tuple(_scalar(name, item, typing.get_args(annotation)[0]) for item in _items(given))
    if annotation == Array:
        return known(given) if isinstance(given, Value) else np.asarray(given)
    return _to_value(given) if annotation is Value else given


@dataclass(frozen=True)
class Translator:
    function: Callable[..., Any]
    since: int
    before: float = field(default=math.inf, kw_only=True)
    # Attributes that cannot change a result.
    ignored: Callable[[str], bool]

    @cached_property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        declared = inspect.signature(self.function, eval_str=True).parameters
        return {name.removesuffix("_"): parameter for name, parameter in declared.items()}

    @cached_property
    def _takes_any_attribute(self) -> bool:
        return any(parameter.kind is parameter.VAR_KEYWORD for parameter in self._parameters.values())

    def _takes(self, attribute: str) -> bool:
        parameter = self._parameters.get(attribute)
        return parameter is not None and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)

    def unknown_attributes(self, node: SourceNode) -> list[str]:
        if self._takes_any_attribute:
            return []
        return [name for name in node.attributes if not self._takes(name) and not self.ignored(name)]

    def __call__(self, node: SourceNode, operands: Sequence[Any]) -> list[Any]:
        waiting = list(operands)
        positional: list[Any] = []
        keywords: dict[str, Any] = {}
        for name, parameter in self._parameters.items():
            if parameter.kind is parameter.VAR_POSITIONAL:
                if parameter.annotation is Value and any(each is None for each in waiting):
                    raise Error(f"one of its inputs {name!r} is missing")
                positional += [None if each is None else _bind(name, parameter, each) for each in waiting]
                waiting = []
            elif parameter.kind is parameter.VAR_KEYWORD:
                keywords |= {k: v for k, v in node.attributes.items() if not self._takes(k) and not self.ignored(k)}
            elif parameter.kind is parameter.KEYWORD_ONLY:
                keywords[parameter.name] = node if name == "node" else _bind(name, parameter, node.attributes.get(name))
            else:
                operand = waiting.pop(0) if waiting else None
                from_attribute = operand is None and parameter.kind is not parameter.POSITIONAL_ONLY
                positional.append(_bind(name, parameter, node.attributes.get(name) if from_attribute else operand))
        if any(operand is not None for operand in waiting):
            raise Error(f"it has {len(operands)} inputs, and takes at most {len(positional)}")
        results = self.function(*positional, **keywords)
        return list(results) if type(results) in (list, tuple) else [results]


def _bind(name: str, parameter: inspect.Parameter, given: Any) -> Any:
    if given is None:
        if parameter.default is parameter.empty:
            raise Error(
                f"its {'attribute' if parameter.kind is parameter.KEYWORD_ONLY else 'input'} {name!r} is missing"
            )
        return parameter.default
    return _convert(name, given, parameter.annotation)


class Registry:
    """One framework's translators, by operator."""

    def __init__(self, ignored: Callable[[str], bool] = lambda attribute: False) -> None:
        self._ignored = ignored
        self._translators: dict[str, list[Translator]] = {}

    def translator(
        self, *ops: str, since: int = 0, before: float = math.inf, ignore: Collection[str] = ()
    ) -> Callable[[_Function], _Function]:
        """Register a function for `ops`, for a range of versions of the operator set. The narrowest range wins."""

        def register(function: _Function) -> _Function:
            added = Translator(function, since, lambda name: name in ignore or self._ignored(name), before=before)
            for op in ops:
                versions = self._translators.setdefault(op, [])
                assert all((each.since, each.before) != (since, before) for each in versions), (
                    f"{op} has two translators"
                )
                versions.append(added)
            return function

        return register

    def find(self, node: SourceNode) -> Translator | None:
        eligible = [each for each in self._translators.get(node.op, []) if each.since <= node.version < each.before]
        return max(eligible, key=lambda each: (each.since, -each.before), default=None)

    def ignores(self, attribute: str) -> bool:
        return self._ignored(attribute)

    def advice(self, op: str) -> str:
        """What to tell a user about an operator that has no translator, if anything."""
        return refusal(op)

    def operators(self) -> list[str]:
        return sorted(self._translators)
