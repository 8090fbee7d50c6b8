"""A user's own operators, for what a frontend lacks."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import update_wrapper
from traceback import walk_stack
from typing import Any, TypeAlias
from warnings import warn

from numpy.typing import DTypeLike

from frontends.common.driver import with_bodies
from frontends.common.nodes import INPUT, WEIGHT, SourceNode
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from frontends.common.translators import Registry, Translator
from ngcore.ir.axes import TensorType, unnamed
from ngcore.ir.graph import Value
from ngcore.named.tensor import Tensor
from ngcore.ops.callbacks import call_numpy
from ngcore.support.dtypes import Array, as_dtype
from ngcore.support.errors import Error
from ngcore.support.records import record

Operators: TypeAlias = Mapping[str, Callable[..., Any]]
Result: TypeAlias = tuple[DTypeLike, Sequence[int | None]]


def numpy_operator(
    function: Callable[..., Any], result: Callable[..., Result | list[Result]] | None = None
) -> Callable[..., Any]:
    """A translator, for `load(operators=...)`, that calls a NumPy function each time the model runs.

    `function` takes the node's inputs as read-only arrays and its attributes as keywords. Its result has the
    dtype and shape of the first input, unless `result` says otherwise: that takes each input's `dtype` and
    `shape` (None is a dynamic dimension) and the attributes, and returns (dtype, shape), or a list of those.
    """
    return _NumpyOperator(function, result)


class _NumpyOperator:
    """A class rather than a closure, so that a model that uses one can be pickled."""

    def __init__(self, function: Callable[..., Any], result: Callable[..., Result | list[Result]] | None) -> None:
        update_wrapper(self, function)
        self._function, self._result = function, result
        # Whatever the function's own annotations say, its inputs must reach this as graph values.
        signature = inspect.signature(function, eval_str=True)
        parameters = [
            p if p.kind in (p.KEYWORD_ONLY, p.VAR_KEYWORD) else p.replace(annotation=Value)
            for p in signature.parameters.values()
        ]
        self.__signature__ = signature.replace(parameters=parameters)

    def __call__(self, /, *operands: Any, **attributes: Any) -> list[Value]:
        function, result = self._function, self._result

        def filled(values: Iterable[Any]) -> list[Any]:
            """The operands with `values` in place of the graph values; the rest are parameters' defaults."""
            remaining = iter(values)
            return [next(remaining) if isinstance(operand, Value) else operand for operand in operands]

        def describe(*values: Value) -> list[TensorType]:
            if result is None:
                return [values[0].type]
            stated = result(*filled(TensorSpec.of(value.type) for value in values), **attributes)
            results = stated if isinstance(stated, list) else [stated]
            return [TensorType(as_dtype(dtype), unnamed(shape)) for dtype, shape in results]

        def call(*arrays: Array) -> Any:
            return function(*filled(arrays), **attributes)

        return call_numpy(call, describe, *(operand for operand in operands if isinstance(operand, Value)))

    def __reduce__(self) -> str | tuple[Any, ...]:
        # Used as a decorator, this has taken the name by which pickle would look for the function.
        name = getattr(self, "__name__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return _NumpyOperator, (self._function, self._result)


@record
class _UsersTranslator(Translator):
    """It sees plain values, whatever wrappers its frontend uses."""

    source: Source

    def __call__(self, node: SourceNode, operands: Sequence[Any]) -> list[Any]:
        results = super().__call__(
            node, [None if operand is None else self.source.driver.leave(operand) for operand in operands]
        )
        if not all(isinstance(result, Value | Tensor) for result in results):
            raise Error(
                "its translator must return graph values", "Wrap a NumPy function in `ngimport.numpy_operator`."
            )
        return [self.source.driver.adopt(result.value, operands) for result in results]


class _Extended(Registry):
    def __init__(self, source: Source, operators: Operators) -> None:
        self._base = source.driver.registry
        self._own = {
            op: _UsersTranslator(function, 0, self._base.ignores, source) for op, function in operators.items()
        }
        super().__init__(self._base.ignores)

    def find(self, node: SourceNode) -> Translator | None:
        own = (self._own[name] for name in (*node.aliases, node.op) if name in self._own)
        return next(own, None) or self._base.find(node)

    def advice(self, op: str) -> str:
        return self._base.advice(op)


def _check_names(source: Source, operators: Operators) -> None:
    """A name that the model lacks is no error, since one mapping may serve many. One that ngimport knows is no slip."""
    used = {name for node in with_bodies(source.nodes) for name in (node.op, *node.aliases)} - {INPUT, WEIGHT}
    # A name such as "com.example.Gelu" is also meant by its last part.
    spellings = {spelling.lower(): op for op in sorted(used - operators.keys()) for spelling in (op, op.split(".")[-1])}
    for name in operators.keys() - used - {*source.driver.registry.operators()}:
        from difflib import get_close_matches  # slow to import, and needed only for warnings

        meant = get_close_matches(str(name).strip().lower(), spellings, n=1)
        hint = f"; did you mean {spellings[meant[0]]!r}?" if meant else ""
        warn(f"operators: the model has no {name!r} node, so that translator is not used{hint}", stacklevel=_user())


def _user() -> int:
    """The `stacklevel` of the code that called into ngimport, which several of its functions may lie below."""
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in walk_stack(sys._getframe(1)))
    return next((level for level, name in enumerate(modules, 1) if not name.startswith("ngimport.")), 1)


def with_operators(source: Source, operators: Operators | None) -> Source:
    """Let the user's translators take precedence, for this one source."""
    if operators:
        _check_names(source, operators)
        source.driver.registry = _Extended(source, operators)
    return source
