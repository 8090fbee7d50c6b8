"""Functions over operations that build one node, and so keep their identity until a pass expands them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, ParamSpec

from ngcore.ir.axes import TensorType
from ngcore.ir.graph import DerivativeRule, Primitive, Value, constant, static_value
from ngcore.support.dtypes import Array

_Parameters = ParamSpec("_Parameters")


class Composite(Primitive, Generic[_Parameters]):
    """A primitive that is called as the function that it expands to."""

    if TYPE_CHECKING:

        def __call__(self, *inputs: _Parameters.args, **attributes: _Parameters.kwargs) -> Value: ...  # type: ignore[override]


def composite(
    expand: Callable[_Parameters, Value],
    derivative: DerivativeRule | str | None = None,
    *,
    infer: Callable[..., TensorType] | None = None,
    **properties: Any,
) -> Composite[_Parameters]:
    """Make a function over operations build a single node, which a pass expands or a backend takes whole.

    The function takes values by position and hashable attributes by keyword. Give a `derivative` where that of the
    expansion would be unstable, or another one than is meant, and `infer` where expanding costs too much for a type.
    """
    body: Callable[..., Value] = expand

    def expanded_type(*inputs: Value, **attributes: Any) -> TensorType:
        return body(*inputs, **attributes).type

    def evaluate(*arrays: Array, **attributes: Any) -> Array:
        return static_value(body(*map(constant, arrays), **attributes))

    name = expand.__name__.lstrip("_")
    return Composite(name, infer or expanded_type, evaluate, expand=body, derivative=derivative, **properties)
