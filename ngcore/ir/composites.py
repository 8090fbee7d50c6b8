"""Functions over operations that build one node, and so keep their identity until a pass expands them."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Generic, ParamSpec

from ngcore.ir.assumptions import Assumptions, current_assumptions
from ngcore.ir.axes import TensorType, broadcast_axes
from ngcore.ir.graph import DerivativeRule, Primitive, Value, constant, placeholder, static_value
from ngcore.ir.lengths import symbols_in
from ngcore.support.dtypes import Array, DType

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
    by_types: bool = False,
    **properties: Any,
) -> Composite[_Parameters]:
    """Make a function over operations build a single node, which a pass expands or a backend takes whole.

    The function takes values by position and hashable attributes by keyword. Give a `derivative` where that of the
    expansion would be unstable, or another one than is meant, and `infer` where expanding costs too much for a type.
    With `by_types`, its type and its checks follow from the operands' types alone, so like layers are expanded once.
    """
    body: Callable[..., Value] = expand

    def expanded_type(*inputs: Value, **attributes: Any) -> TensorType:
        return body(*inputs, **attributes).type

    def evaluate(*arrays: Array, **attributes: Any) -> Array:
        return static_value(body(*map(constant, arrays), **attributes))

    name = expand.__name__.lstrip("_")
    rule = infer or expanded_type

    def remembered_type(*inputs: Value, **attributes: Any) -> TensorType:
        found = _type_for(rule, tuple([x.type for x in inputs]), tuple(attributes.items()), current_assumptions())
        return found or rule(*inputs, **attributes)

    return Composite(
        name, remembered_type if by_types else rule, evaluate, expand=body, derivative=derivative, **properties
    )


def position_by_position(expand: Callable[..., Value]) -> Callable[..., TensorType]:
    """The type rule of a function that only broadcasts its operands. Expanding it on scalars settles the dtype."""

    @lru_cache(64)
    def dtype_for(*dtypes: DType, **attributes: Any) -> DType:
        return expand(*(placeholder(TensorType(dtype, ())) for dtype in dtypes), **attributes).dtype

    def infer(*inputs: Value, **attributes: Any) -> TensorType:
        dtype = dtype_for(*[x.dtype for x in inputs], **attributes)
        return TensorType(dtype, broadcast_axes(*[x.axes for x in inputs]))

    return infer


@lru_cache(512)
def _type_for(
    rule: Callable[..., TensorType],
    types: tuple[TensorType, ...],
    attributes: tuple[tuple[str, Any], ...],
    assumptions: Assumptions | None,
) -> TensorType | None:
    """None if it has new symbols, which no two nodes may share. The rule adds to the `assumptions`, so they count."""
    result = rule(*map(placeholder, types), **dict(attributes))
    given = {symbol for type in types for length in type.shape for symbol in symbols_in(length)}
    return result if all(symbols_in(length) <= given for length in result.shape) else None
