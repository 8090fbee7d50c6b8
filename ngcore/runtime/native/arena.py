"""Placing the kernels' results in one block of memory."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Container, Iterable, Sequence

from ngcore.ir.assumptions import abbreviated, estimate
from ngcore.ir.graph import Value
from ngcore.ir.lengths import Length, greatest
from ngcore.runtime.native.kernel_calls import Exposure, KernelCall
from ngcore.runtime.native.schedule import Work
from ngcore.runtime.native.views import Buffer
from ngcore.runtime.plan import CACHE_LINE


def place_buffers(
    work: Sequence[Work], outputs: Iterable[Value], elsewhere: Container[Buffer] = ()
) -> tuple[dict[Buffer, Length], Length]:
    """An offset for each buffer, and the size of the whole. Those of fixed size come first."""
    last_use = _last_uses(work, outputs)
    spent: list[list[Buffer]] = [[] for _ in range(len(work) + 1)]
    for buffer, time in last_use.items():
        if buffer not in elsewhere:
            spent[time].append(buffer)
    memory, shelves, places = _Memory(), _Shelves(), dict[Buffer, int]()
    for item, freed in zip(work, spent, strict=False):
        for view in item.writes if isinstance(item, KernelCall) else ():
            if not isinstance(new := view.base, Buffer) or new in places or new in elsewhere:
                continue
            if (
                isinstance(item, KernelCall)
                and (donor := _overwritable(item))
                and donor in freed
                and donor.size == new.size
            ):
                freed.remove(donor)
                places[new] = places[donor]
            else:
                places[new] = memory.take(new.size) if isinstance(new.size, int) else shelves.take(new.size)
        for buffer in freed:
            if isinstance(buffer.size, int):
                memory.give_back(places[buffer], buffer.size)
            else:
                shelves.give_back(places[buffer])
    starts = shelves.starts(memory.size)
    return {each: place if isinstance(each.size, int) else starts[place] for each, place in places.items()}, starts[-1]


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


class _Shelves:
    """For buffers whose size depends on the lengths. A shelf holds one at a time, and is as large as the largest."""

    def __init__(self) -> None:
        self._sizes: list[dict[Length, None]] = []
        self._free: list[int] = []

    def take(self, size: Length) -> int:
        """One that has held the same size grows at no length. The last freed is most likely to be in the cache."""

        def misfit(shelf: int) -> tuple[bool, int]:
            return size not in self._sizes[shelf], abs(max(map(estimate, self._sizes[shelf])) - estimate(size))

        if not self._free:
            self._free.append(len(self._sizes))
            self._sizes.append({size: None})
        self._free.remove(shelf := min(reversed(self._free), key=misfit))
        self._sizes[shelf][size] = None
        return shelf

    def give_back(self, shelf: int) -> None:
        self._free.append(shelf)

    def starts(self, first: int) -> list[Length]:
        """In bytes, and then the end of the last."""
        lines: list[Length] = [first // CACHE_LINE]
        for sizes in self._sizes:
            largest, *others = map(abbreviated, sizes)
            for other in others:
                largest = abbreviated(greatest(largest, other))
            lines.append(abbreviated(lines[-1] + (largest + CACHE_LINE - 1) // CACHE_LINE))
        return [CACHE_LINE * count for count in lines]


class _Memory:
    """Gives out the lowest gap that fits, which is also the memory most likely to be in the cache."""

    def __init__(self) -> None:
        self.size = 0
        self._top = 0  # all from here on is free
        # Each gap by its start, by its stop and by its size, so that nothing has to go through them all.
        self._stops: dict[int, int] = {}
        self._starts: dict[int, int] = {}
        self._by_size: dict[int, list[int]] = {}  # the starts, in order

    def take(self, size: int) -> int:
        size += -size % CACHE_LINE
        start = min((starts[0] for gap, starts in self._by_size.items() if gap >= size), default=self._top)
        if start == self._top:
            self._top += size
            self.size = max(self.size, self._top)
        elif start + size < (stop := self._close_gap(start)):
            self._open_gap(start + size, stop)
        return start

    def give_back(self, start: int, size: int) -> None:
        stop = start + size + -size % CACHE_LINE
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
