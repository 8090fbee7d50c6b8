"""Placing the kernels' results in one block of memory."""

from __future__ import annotations

from bisect import insort
from collections.abc import Iterable, Sequence

from ngcore.graph import Value
from ngcore.runtime.native.calls import Call, Exposure
from ngcore.runtime.native.schedule import Work
from ngcore.runtime.native.views import Buffer
from ngcore.runtime.plan import CACHE_LINE_FLOATS


def place_buffers(work: Sequence[Work], outputs: Iterable[Value]) -> tuple[dict[Buffer, int], int]:
    """An offset for each buffer, and the size of the whole."""
    last_use = _last_uses(work, outputs)
    spent: list[list[Buffer]] = [[] for _ in range(len(work) + 1)]
    for buffer, time in last_use.items():
        spent[time].append(buffer)
    memory, offsets = _Memory(), dict[Buffer, int]()
    for item, freed in zip(work, spent, strict=False):
        for view in item.writes if isinstance(item, Call) else ():
            if not isinstance(view.base, Buffer) or view.base in offsets:
                continue
            if isinstance(item, Call) and (donor := _overwritable(item)) and donor in freed:
                freed.remove(donor)
                offsets[view.base] = offsets[donor]
            else:
                offsets[view.base] = memory.take(view.base.size)
        for buffer in freed:
            memory.give_back(offsets[buffer], buffer.size)
    return offsets, memory.size


def _last_uses(work: Sequence[Work], outputs: Iterable[Value]) -> dict[Buffer, int]:
    exposed = {item.value: item.view for item in work if isinstance(item, Exposure)}
    uses = []
    for item in work:
        if isinstance(item, Call):
            uses.append([*item.reads, *item.writes])
        else:
            uses.append(
                [item.view] if isinstance(item, Exposure) else [exposed[x] for x in item.inputs if x in exposed]
            )
    uses.append([exposed[value] for value in outputs if value in exposed])
    return {view.base: time for time, views in enumerate(uses) for view in views if isinstance(view.base, Buffer)}


def _overwritable(call: Call) -> Buffer | None:
    """The residual's buffer, if the result can take its place. Those lines are then in the cache when it is written."""
    residual = call.residual
    if not (
        residual and isinstance(residual.base, Buffer) and residual.fills_buffer() and call.writes[0].fills_buffer()
    ):
        return None
    return residual.base if sum(view.base is residual.base for view in call.reads) == 1 else None


class _Memory:
    """Gives out the lowest gap that fits, which is also the memory most likely to be in the cache."""

    def __init__(self) -> None:
        self.size = 0
        self._top = 0  # all from here on is free
        self._gaps: list[tuple[int, int]] = []  # start and stop, in order

    def take(self, floats: int) -> int:
        floats += -floats % CACHE_LINE_FLOATS
        for index, (start, stop) in enumerate(self._gaps):
            if start + floats <= stop:
                self._gaps[index : index + 1] = [(start + floats, stop)] if start + floats < stop else []
                return start
        self._top += floats
        self.size = max(self.size, self._top)
        return self._top - floats

    def give_back(self, start: int, floats: int) -> None:
        stop = start + floats + -floats % CACHE_LINE_FLOATS
        for neighbour in [gap for gap in self._gaps if gap[1] == start or gap[0] == stop]:
            self._gaps.remove(neighbour)
            start, stop = min(start, neighbour[0]), max(stop, neighbour[1])
        if stop == self._top:
            self._top = start
        else:
            insort(self._gaps, (start, stop))
