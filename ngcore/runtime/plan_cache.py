"""The plans that one executable keeps."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable
from contextlib import suppress

from ngcore.runtime.plan import Plan

# A text model meets hundreds of lengths, and its plans are small. Those of another model may each hold a large table.
_FEWEST_PLANS, _MOST_PLANS = 32, 512
_MOST_BYTES = 256 * 2**20


class PlanCache:
    """Drops the plan that has gone unused for longest. Each change is one atomic call, so threads may share it."""

    def __init__(self) -> None:
        self._plans: OrderedDict[Hashable, Plan] = OrderedDict()

    def get(self, key: Hashable) -> Plan | None:
        try:
            self._plans.move_to_end(key)
        except KeyError:
            return None
        return self._plans.get(key)

    def add(self, key: Hashable, plan: Plan) -> None:
        self._plans[key] = plan
        with suppress(KeyError):
            while self._is_overfull():
                self._plans.popitem(last=False)

    def _is_overfull(self) -> bool:
        plans = list(self._plans.values())
        is_large = len(plans) > _MOST_PLANS or sum(plan.own_bytes for plan in plans) > _MOST_BYTES
        return is_large and len(plans) > _FEWEST_PLANS
