"""Which backends this installation has. Where no C compiler could build the kernels, it has only NumPy's."""

from __future__ import annotations

import warnings
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]

WITHOUT_KERNELS = "ngimport was installed without its native kernels, so it uses the slower NumPy backend"


@cache
def has_kernels() -> bool:
    """This looks for the file and does not import it, so that one that is there but broken stays an error."""
    return PathFinder.find_spec("_native", [str(_PACKAGE / "kernels")]) is not None


def backend_in_effect(backend: str) -> str:
    """The backend that runs when this one is asked for. The first time that they differ, it warns."""
    if backend != "native" or has_kernels():
        return backend
    _warn_once()
    return "numpy"


def backend_notes(backend: str) -> list[str]:
    """What a report must say about the backend that was asked for."""
    return [] if backend_in_effect(backend) == backend else [WITHOUT_KERNELS]


@cache
def _warn_once() -> None:
    # The folder matters: a checkout that was never built hides a good installation from a Python started in it.
    warnings.warn(
        f"{WITHOUT_KERNELS} (the copy in {_PACKAGE.parent}). To build them, install it again with GCC or Clang "
        "and Python's headers, or with MinGW-w64 on Windows. To do without this warning, choose the backend 'numpy'.",
        stacklevel=1,
    )
