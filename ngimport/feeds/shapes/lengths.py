"""The lengths for inputs of known dtype and rank: one translation on symbols gives the constraints to solve."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from frontends.common.nodes import Port, SourceNode
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from ngcore.ir.axes import Role
from ngcore.ir.constraints import Constraint, Unsolved
from ngcore.ir.lengths import Length, Symbol, substituted
from ngimport.feeds.shapes.attempts import attempt
from ngimport.feeds.shapes.intentions import intentions
from ngimport.feeds.shapes.open_axes import open_positions
from ngimport.feeds.shapes.solver import Values, dictated, evaluated, holds, reduced, solved

# For lengths that nothing settles.
_IMAGE_SIDE, _OTHER_LENGTH = 224, 16


class LengthProblem:
    def __init__(self, source: Source, nodes: Sequence[SourceNode], outlines: Mapping[Port, TensorSpec]) -> None:
        """`outlines` leave open only lengths."""
        self._asked: dict[Constraint, None] = {}
        self._specs = {port: _on_symbols(outline, self._asked) for port, outline in outlines.items()}
        self._axes = [axis for spec in self._specs.values() for axis in spec.axes or ()]
        self._symbols: list[Symbol] = [axis.length for axis in self._axes if isinstance(axis.length, Unsolved)]
        self.outline = attempt(source, nodes, self._specs)
        self._gather()
        # Such a translator is told the solution so far. That may be wrong, and then so is an error behind it.
        self.is_guessed = bool(self._symbols) and self.outline.needs_lengths
        if self.is_guessed:
            self.outline = attempt(source, nodes, self._specs, self._values()[0])
            self._gather()

    def _gather(self) -> None:
        required = self._decidable(self._asked)
        self._known = dictated(required, self._symbols)
        meant = self._decidable(intentions(self.outline.nodes, self._axes, self._known))
        self._required, self._meant = reduced(required, self._known), reduced(meant, self._known)

    def _decidable(self, constraints: Iterable[Constraint]) -> list[Constraint]:
        """Without those on lengths that depend on data."""
        return [each for each in constraints if each.symbols.issubset(self._symbols)]

    @property
    def open_count(self) -> int:
        """How many lengths the weights leave to choose."""
        return len({length for spec in self._resized(self._known).values() for length in _open_lengths(spec)})

    def solutions(self) -> list[dict[Port, TensorSpec]]:
        return list(map(self._resized, self._values()))

    def _values(self) -> list[Values]:
        """One for each way to read an image whose channels nothing tells; those that meet all constraints first.

        The last has several steps, for a model that selects some by their values, which no type rule can see.
        """
        specs = self._resized(self._known).values()
        sizes = {length for spec in specs for length in _open_lengths(spec)}
        counts = [symbol for symbol in self._symbols if symbol not in sizes and symbol not in self._known]
        pairs = [(self._solved(dict.fromkeys(counts, 1) | start, counts), start) for start in _starts(specs)]
        pairs.sort(key=lambda pair: (self._broken(pair[0]), not pair[1].items() <= pair[0].items()))
        found = [values for values, _ in pairs]
        if counts and found[0][counts[-1]] == 1:
            found.append(self._solved(found[0] | {counts[-1]: _OTHER_LENGTH}, counts))
        return [values | {x: evaluated(n, values) or 0 for x, n in self._known.items()} for values in found]

    def _solved(self, start: Values, counts: Sequence[Symbol]) -> Values:
        values = solved([*self._meant, *self._required], start, counts)
        if self._meant and self._broken(values)[0]:
            return solved([*self._required, *self._meant], start, counts)
        return values

    def _broken(self, values: Values) -> list[int]:
        return [sum(not holds(each, values) for each in kind) for kind in (self._required, self._meant)]

    def loosened(self, found: Mapping[Port, TensorSpec]) -> dict[Port, TensorSpec]:
        """The specs that were `found`, with each length free again that the model also takes twice as long."""
        values: Values = {}
        groups: dict[object, list[Symbol]] = {}
        for port, spec in self._specs.items():
            for place, (axis, length) in enumerate(zip(spec.axes or (), found[port].shape or (), strict=True)):
                if isinstance(axis.length, Symbol) and length is not None:
                    values[axis.length] = length
                    # Equal lengths often must be, as those of a batch's images and masks.
                    groups.setdefault((length, place == 0), []).append(axis.length)
        met = [each for each in (*self._required, *self._meant) if holds(each, values)]

        def can_double(symbols: Iterable[Symbol]) -> bool:
            longer = values | {symbol: 2 * values[symbol] for symbol in symbols}
            return all(holds(each, longer) for each in met)

        free: list[Symbol] = []
        for group in groups.values():
            own = [symbol for symbol in group if symbol not in self._known]
            free += own if can_double(own) else [symbol for symbol in own if can_double([symbol])]
        return self._resized({x: Symbol() if self._known.get(x, x) in free else n for x, n in values.items()})

    def _resized(self, lengths: Mapping[Symbol, Length]) -> dict[Port, TensorSpec]:
        return {
            port: replace(spec, axes=tuple(axis.resized(substituted(axis.length, lengths)) for axis in spec.axes or ()))
            for port, spec in self._specs.items()
        }


def _on_symbols(outline: TensorSpec, asked: dict[Constraint, None]) -> TensorSpec:
    axes = (x if isinstance(x.length, int) else x.resized(Unsolved(str(x.length), asked)) for x in outline.axes or ())
    return replace(outline, axes=tuple(axes))


def _open_lengths(spec: TensorSpec) -> list[Symbol]:
    lengths = ((spec.axes or ())[place].length for place in open_positions(spec))
    return [length for length in lengths if isinstance(length, Symbol)]


def _starts(specs: Iterable[TensorSpec]) -> Iterator[Values]:
    """The usual values. Three open lengths of an image are its height, width and channels, in either layout."""
    side, starts = _IMAGE_SIDE, list[Values]([{}, {}, {}, {}])
    for spec in specs:
        lengths = _open_lengths(spec)
        is_image = len(lengths) > 1 and sum(axis.role is not Role.SEQUENCE for axis in spec.axes or ()) == 4
        choices = [(side if is_image else _OTHER_LENGTH,) * len(lengths)] * len(starts)
        if is_image and len(lengths) == 3:
            choices = [each for channels in (3, 1) for each in ((channels, side, side), (side, side, channels))]
        starts = [dict(zip(lengths, own, strict=True)) | start for own, start in zip(choices, starts, strict=True)]
    yield from (start for place, start in enumerate(starts) if start not in starts[:place])
