"""Giving a loop's program its buffers, and taking as many trips as those have room for."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ngcore.kernels import Ending, LengthTable, Trips
from ngcore.runtime.native.assembly import ARENA, as_buffer
from ngcore.runtime.plan import new_arena
from ngcore.support import limits
from ngcore.support.dtypes import Array, DType
from ngcore.support.records import record

# What grows gets twice its size and this much more. Pages that are never touched cost nothing.
_SPARE_BYTES = 2**16
_UNUSED = np.empty(0, np.uint8)


class State(NamedTuple):
    """A carried tensor. Each trip reads one of its two buffers and writes the other."""

    place: int
    buffer: int
    successor: int
    next_bytes: int  # an index in the table
    growing: list[tuple[int, int]]  # axes, each with its place among the free lengths


class Emission(NamedTuple):
    """A tensor of which every trip adds a row."""

    buffer: int
    shape: list[int]  # indices in the table
    dtype: DType


class Sized(NamedTuple):
    free: list[int]
    numbers: list[int]


class Outcome(NamedTuple):
    trips: int
    ending: Ending
    states: list[Array]
    emitted: list[Array]


@record
class LoopProgram:
    """Operands go by their place. Their lengths, all in a row, are those of one item for a sequence."""

    trips: Trips
    table: LengthTable
    buffer_count: int
    # Where the loop's own free lengths are in that row, and the table's index for each length of it.
    own: list[int]
    lengths: list[int]
    arena: int
    changes_lengths: bool
    states: list[State]
    # Pairs of a place and a buffer.
    sequences: list[tuple[int, int]]
    unchanging: list[tuple[int, int]]
    emissions: list[Emission]
    # Buffers that only the program uses, with their bytes.
    private: list[tuple[int, int]]
    alarm: int
    detail: str
    flops: int
    # Keeps the packed weights among those that the model's plans share.
    held: object

    def sized(self, outer: Sequence[int], lengths: list[int]) -> Sized | None:
        """None unless it serves these lengths."""
        if len(lengths) != len(self.lengths):
            return None
        free = [*outer, *[lengths[place] for place in self.own]]
        if (evaluated := self.table.evaluate(free)) is None:
            return None
        numbers = evaluated.tolist()
        return Sized(free, numbers) if [numbers[index] for index in self.lengths] == lengths else None

    def row_bytes(self, sized: Sized) -> int:
        return sum(math.prod([sized.numbers[i] for i in each.shape]) * each.dtype.itemsize for each in self.emissions)

    def run(self, operands: Mapping[int, Array], sized: Sized, most: int, reverse: bool, held: int) -> Outcome | None:
        """None if the limits leave no room for `most` rows of each emission, besides the bytes that are `held`."""
        numbers, direction, allowed = sized.numbers, -1 if reverse else 1, limits.current()
        needs = [numbers[self.arena], *[max(operands[x.place].nbytes, numbers[x.next_bytes]) for x in self.states]]
        if self.changes_lengths:
            needs = [2 * need + _SPARE_BYTES for need in needs]
        stacked = most * self.row_bytes(sized)
        if stacked > allowed.tensor or held + stacked + 2 * sum(needs) > allowed.memory:
            return None

        buffers, moves = [_UNUSED] * self.buffer_count, [0] * self.buffer_count
        buffers[ARENA], buffers[self.alarm] = new_arena(needs[0]), np.zeros(1, np.float32)
        for buffer, size in self.private:
            buffers[buffer] = np.empty(size, np.uint8)
        for place, buffer in self.unchanging:
            buffers[buffer] = as_buffer(operands[place])
        for place, buffer in self.sequences:
            buffers[buffer] = sequence = as_buffer(operands[place])
            moves[buffer] = direction * (sequence.nbytes // len(sequence))
        for buffer, shape, dtype in self.emissions:
            buffers[buffer] = rows = np.empty([most, *[numbers[i] for i in shape]], dtype)
            moves[buffer] = direction * (rows.nbytes // most)
        for state, need in zip(self.states, needs[1:], strict=True):
            x = operands[state.place]
            buffers[state.buffer], buffers[state.successor] = np.empty(need, np.uint8), np.empty(need, np.uint8)
            np.ndarray(x.shape, x.dtype, buffers[state.buffer])[...] = x

        trips, ending = self.trips.run(buffers, moves, free := np.array(sized.free, np.int64), most)

        states: list[Array] = []
        for state in self.states:
            x = operands[state.place]
            shape = list(x.shape)
            for axis, place in state.growing:
                shape[axis] = int(free[place])
            states.append(np.ndarray(shape, x.dtype, buffers[state.successor if trips % 2 else state.buffer]))
        taken = slice(most - trips, None) if reverse else slice(trips)
        return Outcome(trips, ending, states, [buffers[each.buffer][taken] for each in self.emissions])
