"""Python's operators, spelt once for the values of both builders."""

from __future__ import annotations

from typing import Any, NoReturn, Self


class Operators:
    __slots__ = ()
    # Makes `array * value` defer to us instead of building an array of objects.
    __array_ufunc__ = None

    def _apply(self, operation: str, *operands: Any) -> Self:
        """Build the element-wise `operation`, lining the operands up in this builder's way."""
        raise NotImplementedError

    def __bool__(self) -> NoReturn:
        raise TypeError("a graph value cannot be used as a Python bool; use `where` to choose by it")

    def __iter__(self) -> NoReturn:
        raise TypeError("a graph value cannot be iterated; index it instead")

    # Defining == below would otherwise make values unhashable.
    __hash__ = object.__hash__

    def __neg__(self) -> Self:
        return self._apply("negative", self)

    def __abs__(self) -> Self:
        return self._apply("absolute", self)

    def __invert__(self) -> Self:
        return self._apply("bitwise_not", self)

    def __add__(self, other: Any) -> Self:
        return self._apply("add", self, other)

    def __radd__(self, other: Any) -> Self:
        return self._apply("add", other, self)

    def __sub__(self, other: Any) -> Self:
        return self._apply("subtract", self, other)

    def __rsub__(self, other: Any) -> Self:
        return self._apply("subtract", other, self)

    def __mul__(self, other: Any) -> Self:
        return self._apply("multiply", self, other)

    def __rmul__(self, other: Any) -> Self:
        return self._apply("multiply", other, self)

    def __truediv__(self, other: Any) -> Self:
        return self._apply("divide", self, other)

    def __rtruediv__(self, other: Any) -> Self:
        return self._apply("divide", other, self)

    def __floordiv__(self, other: Any) -> Self:
        return self._apply("floor_divide", self, other)

    def __rfloordiv__(self, other: Any) -> Self:
        return self._apply("floor_divide", other, self)

    def __mod__(self, other: Any) -> Self:
        return self._apply("mod", self, other)

    def __rmod__(self, other: Any) -> Self:
        return self._apply("mod", other, self)

    def __pow__(self, other: Any) -> Self:
        return self._apply("power", self, other)

    def __rpow__(self, other: Any) -> Self:
        return self._apply("power", other, self)

    def __and__(self, other: Any) -> Self:
        return self._apply("bitwise_and", self, other)

    def __or__(self, other: Any) -> Self:
        return self._apply("bitwise_or", self, other)

    def __xor__(self, other: Any) -> Self:
        return self._apply("bitwise_xor", self, other)

    def __lt__(self, other: Any) -> Self:
        return self._apply("less", self, other)

    def __le__(self, other: Any) -> Self:
        return self._apply("less_equal", self, other)

    def __gt__(self, other: Any) -> Self:
        return self._apply("greater", self, other)

    def __ge__(self, other: Any) -> Self:
        return self._apply("greater_equal", self, other)

    def __eq__(self, other: Any) -> Self:  # type: ignore[override]
        return self._apply("equal", self, other)

    def __ne__(self, other: Any) -> Self:  # type: ignore[override]
        return self._apply("not_equal", self, other)
