"""Which of the lengths that a search has chosen could be others."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from frontends.common.nodes import Port, SourceNode
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from ngcore.ir.lengths import Length, Symbol
from ngimport.feeds.shapes.lengths import Dictates
from ngimport.feeds.shapes.search import Trial, attempt

# An input, and the position of one of its axes.
_Place = tuple[Port, int]
# Each try translates the model.
_MOST_TRIED = 8


def loosened(
    source: Source, nodes: Sequence[SourceNode], declared: Mapping[Port, TensorSpec], found: Trial
) -> dict[Port, TensorSpec]:
    """The specs that were `found`, with each length free again that the model also takes twice as long."""
    shapes = {port: spec.shape or () for port, spec in found.specs.items()}
    stated = {port: declared[port].shape or [None] * len(shape) for port, shape in shapes.items()}
    chosen = [(port, axis) for port in shapes for axis, length in enumerate(stated[port]) if length is None]
    outline = attempt(source, nodes, _resized(found.specs, chosen, lambda _: Symbol()))
    dictates = Dictates(outline.nodes)
    groups: dict[object, list[_Place]] = {}
    for port, axis in chosen:
        if isinstance(dictates.applied((outline.specs[port].axes or ())[axis]).length, Symbol):
            # Equal lengths often must be, as those of a batch's images and masks.
            groups.setdefault((shapes[port][axis], axis == 0), []).append((port, axis))

    def can_double(places: Sequence[_Place]) -> bool:
        trial = attempt(source, nodes, _resized(found.specs, places, lambda length: 2 * length))
        return trial.fits and trial.flaws <= found.flaws

    free: list[_Place] = []
    for places in islice(groups.values(), _MOST_TRIED):
        if can_double(places):
            free += places
        elif 1 < len(places) <= _MOST_TRIED:
            free += [place for place in places if can_double([place])]
    return _resized(found.specs, free, lambda _: Symbol())


def _resized(
    specs: Mapping[Port, TensorSpec], places: Sequence[_Place], change: Callable[[int], Length]
) -> dict[Port, TensorSpec]:
    axes = {port: list(spec.axes or ()) for port, spec in specs.items()}
    for port, place in places:
        if isinstance(length := axes[port][place].length, int):
            axes[port][place] = axes[port][place].resized(change(length))
    return {port: replace(spec, axes=tuple(axes[port])) for port, spec in specs.items()}
