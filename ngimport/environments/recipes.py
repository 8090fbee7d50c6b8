"""The environments that the frontends ask for."""

from __future__ import annotations

from frontends.common.frontend import Recipe
from frontends.registry import FRONTENDS
from ngcore.support.errors import Error, listing, near_matches


def recipes() -> dict[str, Recipe]:
    references = (frontend.reference for frontend in [*FRONTENDS.values()][::-1])
    return {name: recipe for reference in references for name, recipe in reference.environments.items()}


def recipe_for(name: str) -> Recipe:
    if name in (known := recipes()):
        return known[name]
    hints = [
        f"For {frontend.title}, `pip install {frontend.reference.title}` is enough."
        for frontend in FRONTENDS.values()
        if frontend.name in name and not frontend.reference.environments
    ]
    raise Error(
        f"there is no environment {name!r}; the environments are {listing(known)}",
        *(hints or [near_matches(name, known)]),
    )
