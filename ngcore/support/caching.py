"""Keeping what is costly to make, among threads and across `fork`. Finding something never waits for a lock."""

from __future__ import annotations

import os
import sys
from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import RLock
from typing import TYPE_CHECKING, Any, Generic, TypeVar
from weakref import WeakSet

_Key = TypeVar("_Key", bound=Hashable)
_Item = TypeVar("_Item")


class BuildLock:
    """Lets one thread at a time translate and plan, so that those which arrive together do not each pack the weights.

    A forked child finds it free. That is safe because nothing is put in a cache until it is whole.
    """

    def __init__(self) -> None:
        self.renew()
        _LOCKS.add(self)

    def renew(self) -> None:
        self._lock = RLock()

    def held(self) -> RLock:
        return self._lock


_LOCKS: WeakSet[BuildLock] = WeakSet()


def _renew_locks() -> None:
    for lock in _LOCKS:
        lock.renew()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_renew_locks)


class Recent(Generic[_Key, _Item]):
    """Keeps the `fewest` items that were used last, and more while they all `weigh` no more than `budget`."""

    def __init__(
        self, lock: BuildLock, fewest: int, budget: int = 0, weigh: Callable[[_Item], int] = lambda item: 1
    ) -> None:
        self._lock, self._fewest, self._budget, self._weigh = lock, fewest, budget, weigh
        self._items: OrderedDict[_Key, _Item] = OrderedDict()
        self._weight = 0

    def get(self, key: _Key, make: Callable[[_Key], _Item]) -> _Item:
        try:
            self._items.move_to_end(key)
            return self._items[key]
        except KeyError:
            pass
        with self._lock.held():
            if key in self._items:
                return self._items[key]
            item = self._items[key] = make(key)
            self._weight += self._weigh(item)
            while self._weight > self._budget and len(self._items) > self._fewest:
                self._weight -= self._weigh(self._items.popitem(last=False)[1])
            return item


if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """Python 3.11's own has a lock, for which a child waits for ever if it was forked while a thread held it."""

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute, self.__doc__ = compute, compute.__doc__

        def __get__(self, instance: object, owner: type | None = None) -> Any:
            if instance is None:
                return self
            # Of two threads that both compute it, the later takes the earlier's.
            return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
