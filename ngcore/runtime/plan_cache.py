"""How many plans are kept."""

from __future__ import annotations

from typing import Any

from ngcore.runtime.plan import Plan
from ngcore.support.caching import BuildLock, Recent

# A text model meets hundreds of lengths, and its plans are small. Those of another model may each hold a large table.
_FEWEST_PLANS, _MOST_PLANS = 32, 512
_MOST_BYTES = 256 * 2**20
_MOST_BODY_PLANS, _MOST_BODY_BYTES = 2048, 128 * 2**20


def graph_plans(lock: BuildLock) -> Recent[Any, Plan]:
    """For one graph."""
    return _within(lock, _MOST_PLANS, _MOST_BYTES)


def body_plans(lock: BuildLock) -> Recent[Any, Plan]:
    """For all of a model's branches and loops. Each plan has bodies of its own, so a limit for each would multiply."""
    return _within(lock, _MOST_BODY_PLANS, _MOST_BODY_BYTES)


def _within(lock: BuildLock, plans: int, size: int) -> Recent[Any, Plan]:
    return Recent(lock, _FEWEST_PLANS, size, lambda plan: max(plan.own_bytes, size // plans, 1))
