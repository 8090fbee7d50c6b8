"""Working on the next block of a table while the last is used. Arrow lets go of the GIL."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import repeat, takewhile
from typing import TypeVar, cast

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def overlapped(work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int) -> Iterator[_Result]:
    """In order. Unlike an executor's own `map`, it takes the items only as they are needed."""
    with ThreadPoolExecutor(threads) as pool:
        started: deque[Future[_Result]] = deque()
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > threads:
                yield started.popleft().result()
        yield from (each.result() for each in started)


def read_ahead(items: Iterator[_Item]) -> Iterator[_Item]:
    results = overlapped(lambda source: next(source, None), repeat(items), threads=1)
    return cast(Iterator[_Item], takewhile(lambda item: item is not None, results))
