"""What happens between two trips of a loop whose body is a program."""

from collections.abc import Sequence
from typing import NamedTuple

from ngcore.kernels._native import Steps, Trips, element_of
from ngcore.kernels.length_table import LengthTable
from ngcore.support.dtypes import DType, NamedDtypes

FILLED_DTYPES = NamedDtypes("int32", "int64", "float32")


class Fill(NamedTuple):
    """An element of a buffer that holds a length, for kernels that compute with it."""

    buffer: int
    element: int
    length: int
    dtype: DType


class Wiring(NamedTuple):
    """Buffers go by their index, and lengths by theirs in the table."""

    buffer_count: int
    # Buffers that change places: one with a carried value, and one for its successor.
    swaps: Sequence[tuple[int, int]] = ()
    # A free length, and the length that it takes for the next trip.
    updates: Sequence[tuple[int, int]] = ()
    fills: Sequence[Fill] = ()
    # A truth that says whether another trip follows.
    going: int | None = None
    # A trip does not count if it leaves the truth in `sound` false, or sets the float in `alarm`.
    sound: int | None = None
    alarm: int | None = None


def wired(steps: Steps, table: LengthTable, wiring: Wiring) -> Trips:
    count, swaps, updates, fills, *flags = wiring
    if table.code is None or not len(table.code):
        raise ValueError("a loop needs a finished table with at least one length")
    buffers = [*(each for pair in swaps for each in pair), *(fill.buffer for fill in fills)]
    for name, indices, stop in [
        ("buffers", [*buffers, *(flag for flag in flags if flag is not None)], count),
        ("free lengths", [free for free, _ in updates], table.free_count),
        ("lengths", [*(length for _, length in updates), *(fill.length for fill in fills)], len(table.code)),
    ]:
        if not all(0 <= index < stop for index in indices):
            raise ValueError(f"the loop has {stop} {name}, and uses {indices}")
    if not all(fill.dtype in FILLED_DTYPES and fill.element >= 0 for fill in fills):
        raise ValueError(f"lengths cannot be put in {fills}")
    numbers = [(buffer, element, length, element_of(dtype)) for buffer, element, length, dtype in fills]
    going, sound, alarm = (-1 if flag is None else flag for flag in flags)
    return Trips(steps, table.code, table.free_count, count, updates, swaps, numbers, going, sound, alarm)
