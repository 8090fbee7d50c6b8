"""Placing the kernels' results in one block of memory."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence

from ngcore.ir.graph import Value
from ngcore.runtime.native.kernel_calls import Exposure, KernelCall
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
        for view in item.writes if isinstance(item, KernelCall) else ():
            if not isinstance(view.base, Buffer) or view.base in offsets:
                continue
            if isinstance(item, KernelCall) and (donor := _overwritable(item)) and donor in freed:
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
        if isinstance(item, KernelCall):
            uses.append([*item.reads, *item.writes])
        else:
            uses.append(
                [item.view] if isinstance(item, Exposure) else [exposed[x] for x in item.inputs if x in exposed]
            )
    uses.append([exposed[value] for value in outputs if value in exposed])
    return {view.base: time for time, views in enumerate(uses) for view in views if isinstance(view.base, Buffer)}


def _overwritable(call: KernelCall) -> Buffer | None:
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
        # Each gap by its start, by its stop and by its size, so that nothing has to go through them all.
        self._stops: dict[int, int] = {}
        self._starts: dict[int, int] = {}
        self._by_size: dict[int, list[int]] = {}  # the starts, in order

    def take(self, floats: int) -> int:
        floats += -floats % CACHE_LINE_FLOATS
        start = min((starts[0] for size, starts in self._by_size.items() if size >= floats), default=self._top)
        if start == self._top:
            self._top += floats
            self.size = max(self.size, self._top)
        elif start + floats < (stop := self._close_gap(start)):
            self._open_gap(start + floats, stop)
        return start

    def give_back(self, start: int, floats: int) -> None:
        stop = start + floats + -floats % CACHE_LINE_FLOATS
        if start in self._starts:
            self._close_gap(start := self._starts[start])
        if stop in self._stops:
            stop = self._close_gap(stop)
        if stop == self._top:
            self._top = start
        else:
            self._open_gap(start, stop)

    def _open_gap(self, start: int, stop: int) -> None:
        self._stops[start], self._starts[stop] = stop, start
        insort(self._by_size.setdefault(stop - start, []), start)

    def _close_gap(self, start: int) -> int:
        """Gives its stop."""
        stop = self._stops.pop(start)
        alike = self._by_size[stop - start]
        del self._starts[stop], alike[bisect_left(alike, start)]
        if not alike:
            del self._by_size[stop - start]
        return stop
