"""How far a number may be from the one expected."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TypeAlias

from ngcore.support.dtypes import DType
from ngcore.support.errors import Error, listing, near_matches

# What a user gives for `rtol` or `atol`: one number, or numbers by output. None leaves it to the dtype.
Setting: TypeAlias = float | Mapping[str, float] | None
# In a setting by output, the key for every tensor that has no entry of its own.
OTHERS = "*"


@dataclass(frozen=True)
class Tolerance:
    """An element matches when it is within `atol + rtol * |expected|`."""

    rtol: float
    atol: float


# These allow for sums taken in another order. Each `atol` is for values of about 1; `scales.py` scales it.
SINGLE = Tolerance(1e-4, 1e-5)
# Frameworks keep attributes such as an epsilon in float32, even where they compute in float64.
DOUBLE = Tolerance(1e-7, 1e-8)
_BY_DTYPE = {
    "float16": Tolerance(4e-3, 1e-3),
    "bfloat16": Tolerance(3e-2, 8e-3),
    "float64": DOUBLE,
    "complex128": DOUBLE,
}


def default_tolerance(dtype: DType) -> Tolerance:
    return _BY_DTYPE.get(dtype.name, SINGLE)


def loosest(tolerances: Iterable[Tolerance]) -> Tolerance:
    return max(tolerances, key=lambda tolerance: tolerance.rtol, default=DOUBLE)


def setting_for(setting: Setting, name: str = OTHERS) -> float | None:
    """The number that holds for one tensor. An element of a list, NAME[0], falls under NAME."""
    if not isinstance(setting, Mapping):
        return setting
    return next((setting[key] for key in (name, re.sub(r"\[\d+\]\Z", "", name), OTHERS) if key in setting), None)


def check_tolerances(rtol: Setting, atol: Setting, outputs: Collection[str] | None = None) -> None:
    """Refuse a number that decides nothing and, once the outputs are known, a name that is none of them."""
    for option, setting in (("rtol", rtol), ("atol", atol)):
        by_name = setting if isinstance(setting, Mapping) else {} if setting is None else {OTHERS: setting}
        for name, number in by_name.items():
            if not isinstance(number, Real) or not 0 <= float(number) < math.inf:
                raise Error(f"{option} must be finite and not negative, not {number!r}")
            if outputs is not None and name != OTHERS and name not in outputs:
                raise Error(
                    f"{option} is given for {name!r}, and the outputs compared are {listing(outputs)}",
                    near_matches(str(name), outputs),
                )


def parse_setting(option: str, texts: Iterable[str] | None) -> Setting:
    """The setting that a command line spells as `--rtol 1e-3 --rtol NAME=1e-2`."""
    by_name = {}
    for text in texts or ():
        name, _, number = text.rpartition("=")
        try:
            by_name[name or OTHERS] = float(number)
        except ValueError:
            raise Error(f"--{option} takes a number or NAME=NUMBER, not {text!r}") from None
    return by_name if by_name.keys() - {OTHERS} else by_name.get(OTHERS)
