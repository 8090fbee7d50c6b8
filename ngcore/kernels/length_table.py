"""The lengths that a plan's steps use, as a list of operations that C works through for each new set of inputs."""

from collections.abc import Sequence
from operator import add, floordiv, mul

import numpy as np
from numpy.typing import NDArray

from ngcore.ir.assumptions import LENGTH_LIMIT, Assumptions, NotGeneral
from ngcore.ir.lengths import Expression, Length, Symbol, greatest, interpreted, least, stretched
from ngcore.kernels._native import evaluate_lengths

# In the order of `enum length_operation` in csrc/lengths.h.
_GIVEN, _NUMBER = 0, 1
_CODES = {function: code for code, function in enumerate([add, mul, floordiv, least, greatest, stretched], start=2)}


class LengthTable:
    """Ask for the `index` of each length, then `finish` it, and then `evaluate` it for the free lengths."""

    def __init__(self, assumptions: Assumptions) -> None:
        self._assumptions = assumptions
        self._rows: dict[tuple[int, int, int], int] = {}
        self._indices: dict[Length, int] = {x: self._row(_GIVEN, i, 0) for i, x in enumerate(assumptions.free)}
        self.free_count = len(assumptions.free)
        self.code: NDArray[np.int64] | None = None

    def index(self, length: Length) -> int:
        if length not in self._indices:
            # In order, so that a long line of definitions needs no deep recursion.
            for symbol in [symbol for symbol in self._assumptions.definitions if symbol not in self._indices]:
                self._indices[symbol] = self._compiled(self._assumptions.definitions[symbol])
        return self._compiled(length)

    def finish(self) -> None:
        """Once all that the plan assumes is known."""
        bounds = [(self.index(length), pair) for length, pair in self._assumptions.bounds.items()]
        code = np.array([(*row, -LENGTH_LIMIT, LENGTH_LIMIT) for row in self._rows], np.int64).reshape(-1, 5)
        for index, (low, high) in bounds:
            code[index, 3:] = max(low, code[index, 3]), min(high, code[index, 4])
        self.code = code
        del self._assumptions, self._rows, self._indices

    def evaluate(self, free: Sequence[int]) -> NDArray[np.int64] | None:
        """Every length by its index, or None if an assumption does not hold."""
        assert self.code is not None
        return evaluate_lengths(self.code, np.array(free, np.int64))

    def _compiled(self, length: Length) -> int:
        if length not in self._indices:
            if isinstance(length, Symbol):
                raise NotGeneral
            if isinstance(length, Expression):
                index = interpreted(length, self._compiled, lambda function, a, b: self._row(_CODES[function], a, b))
            else:
                index = self._row(_NUMBER, max(min(length, LENGTH_LIMIT + 1), -LENGTH_LIMIT - 1), 0)
            self._indices[length] = index
        return self._indices[length]

    def _row(self, operation: int, a: int, b: int) -> int:
        return self._rows.setdefault((operation, a, b), len(self._rows))
