"""Checking the numbers that steer training, where a wrong one would otherwise show only as a bad result."""

from __future__ import annotations

import math
from numbers import Integral, Real

from ngcore.support.errors import Error


def require_count(least: int, **settings: object) -> None:
    for name, value in settings.items():
        if not isinstance(value, Integral) or int(value) < least:
            raise Error(f"{name} must be an integer of at least {least}, not {value!r}")


def require_not_negative(**settings: object) -> None:
    for name, value in settings.items():
        if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
            raise Error(f"{name} must be a number of at least 0, not {value!r}")


def require_positive(**settings: object) -> None:
    for name, value in settings.items():
        if not isinstance(value, Real) or not 0 < float(value) < math.inf:
            raise Error(f"{name} must be a number above 0, not {value!r}")


def require_fraction(**settings: object) -> None:
    for name, value in settings.items():
        if not isinstance(value, Real) or not 0 <= float(value) < 1:
            raise Error(f"{name} must be at least 0 and less than 1, not {value!r}")
