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

import math
import typing
from collections.abc import Callable, Collection, Sequence
from dataclasses import field
from inspect import Parameter, signature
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
from ngcore.support.records import record
from ngcore.support.strings import to_bytes, to_str

Floats: TypeAlias = tuple[float, ...]
_Function = TypeVar("_Function", bound=Callable[..., Any])

_EITHER, _KEYWORD = Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY
_ALL_OPERANDS, _ALL_ATTRIBUTES = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD


def _plain(given: Any) -> Any:
    if isinstance(given, Value):
        require_parts(given.type.least_size)
        given = known(given)
    return given.tolist() if isinstance(given, np.ndarray | np.generic) else given


def _items(given: Any) -> list[Any]:
    given = _plain(given)
    return list(given) if isinstance(given, list | tuple) else [given]


def _scalar(name: str, given: Any, kind: type) -> Any:
    if type(given) is kind:
        return given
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
    if isinstance(given, Value) or not isinstance(given, int | float | list | tuple | np.ndarray):
        return given
    array = np.asarray(given)
    if isinstance(given, np.ndarray) or array.dtype != FLOAT64:
        return constant(array)
    return constant(array, FLOAT32 if array.size else np.int64)


def _choice(name: str, given: Any, choices: tuple[Any, ...]) -> Any:
    if (choice := _scalar(name, given, type(choices[0]))) not in choices:
        raise Unsupported(f"{name!r} is {choice!r}; the supported values are {listing(choices)}")
    return choice


def _converter(name: str, annotation: Any) -> Callable[[Any], Any]:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, UnionType):
        options = [option for option in arguments if option is not NoneType]
        return _converter(name, options[0] if len(options) == 1 else Any)
    if origin is Literal:
        return lambda given: _choice(name, given, arguments)
    if annotation in (int, float, bool, str, bytes):
        return lambda given: _scalar(name, given, annotation)
    if annotation in (Ints, Floats, tuple[str, ...], tuple[bytes, ...]):
        return lambda given: tuple([_scalar(name, item, arguments[0]) for item in _items(given)])
    if annotation == Array:
        return lambda given: known(given) if isinstance(given, Value) else np.asarray(given)
    return _to_value if annotation is Value else lambda given: given


class _Parameter:
    """One of a translator's, with its annotation read once for all nodes."""

    def __init__(self, declared: Parameter) -> None:
        self.keyword, self.name = declared.name, declared.name.removesuffix("_")
        self.kind, self.default, self.annotation = declared.kind, declared.default, declared.annotation
        self.takes_operands = self.kind not in (_KEYWORD, _ALL_ATTRIBUTES)
        self._convert = _converter(self.name, declared.annotation)

    def bind(self, given: Any) -> Any:
        if given is not None:
            return self._convert(given)
        if self.default is Parameter.empty:
            raise Error(f"its {'attribute' if self.kind is _KEYWORD else 'input'} {self.name!r} is missing")
        return self.default


@record
class Translator:
    function: Callable[..., Any]
    since: int
    before: float = field(default=math.inf, kw_only=True)
    # Attributes that cannot change a result.
    ignored: Callable[[str], bool]

    @cached_property
    def _parameters(self) -> dict[str, _Parameter]:
        declared = signature(self.function, eval_str=True).parameters
        return {each.name: each for each in map(_Parameter, declared.values())}

    @cached_property
    def _takes_any_attribute(self) -> bool:
        return any(parameter.kind is _ALL_ATTRIBUTES for parameter in self._parameters.values())

    def _takes(self, attribute: str) -> bool:
        parameter = self._parameters.get(attribute)
        return parameter is not None and parameter.kind in (_EITHER, _KEYWORD)

    def unknown_attributes(self, node: SourceNode) -> list[str]:
        if self._takes_any_attribute:
            return []
        return [name for name in node.attributes if not self._takes(name) and not self.ignored(name)]

    def __call__(self, node: SourceNode, operands: Sequence[Any]) -> list[Any]:
        waiting = list(operands)
        positional: list[Any] = []
        keywords: dict[str, Any] = {}
        for name, parameter in self._parameters.items():
            if (kind := parameter.kind) is _ALL_OPERANDS:
                if parameter.annotation is Value and any(each is None for each in waiting):
                    raise Error(f"one of its inputs {name!r} is missing")
                positional += [None if each is None else parameter.bind(each) for each in waiting]
                waiting = []
            elif kind is _ALL_ATTRIBUTES:
                keywords |= {k: v for k, v in node.attributes.items() if not self._takes(k) and not self.ignored(k)}
            elif kind is _KEYWORD:
                keywords[parameter.keyword] = node if name == "node" else parameter.bind(node.attributes.get(name))
            else:
                operand = waiting.pop(0) if waiting else None
                from_attribute = operand is None and kind is _EITHER
                positional.append(parameter.bind(node.attributes.get(name) if from_attribute else operand))
        if waiting and any(operand is not None for operand in waiting):
            raise Error(f"it has {len(operands)} inputs, and takes at most {len(positional)}")
        results = self.function(*positional, **keywords)
        return list(results) if type(results) in (list, tuple) else [results]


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
            self._add(ops, added)
            return function

        return register

    def _add(self, ops: Collection[str], added: Translator) -> None:
        for op in ops:
            versions = self._translators.get(op, [])
            ranges = [(each.since, each.before) for each in versions]
            assert (added.since, added.before) not in ranges, f"{op} has two translators"
            # A new list, since another thread may be going through the old one. `find` takes the first that fits.
            self._translators[op] = sorted([*versions, added], key=lambda each: (-each.since, each.before))

    def find(self, node: SourceNode) -> Translator | None:
        for each in self._translators.get(node.op, ()):
            if each.since <= node.version < each.before:
                return each
        return None

    def ignores(self, attribute: str) -> bool:
        return self._ignored(attribute)

    def advice(self, op: str) -> str:
        """What to tell a user about an operator that has no translator, if anything."""
        return refusal(op)

    def operators(self) -> list[str]:
        return sorted(self._translators)
