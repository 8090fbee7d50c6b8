"""Which of its inputs' lengths a plan leaves free, and whether other inputs have the same form."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import chain
from typing import NamedTuple

from ngcore.ir.assumptions import sample_of
from ngcore.ir.containers import BOX
from ngcore.ir.graph import Graph, Node, Value
from ngcore.ir.lengths import Length, Symbol, symbols_in
from ngcore.ops.control import SWITCH
from ngcore.passes.loop_trips import has_inner_loop
from ngcore.passes.simplification import Lengths


class Form(NamedTuple):
    """The inputs' shapes, with symbols for the free lengths."""

    shapes: tuple[Lengths, ...]
    sample: dict[Symbol, int]
    # For each symbol, its first place among the lengths of all the inputs in a row.
    places: list[int]

    def free_lengths(self, shapes: Sequence[Lengths]) -> list[int] | None:
        """What the symbols must be to give these shapes, if they can."""
        if list(map(len, shapes)) != list(map(len, self.shapes)):
            return None
        given, own = list(chain(*shapes)), list(chain(*self.shapes))
        free = [given[place] for place in self.places]
        values = dict(zip(self.sample, free, strict=True))
        return free if list(map(values.get, own, own)) == given else None


def general_form(graph: Graph, shapes: Sequence[Lengths]) -> Form:
    """Lengths with one name and one value share a symbol. That is only a guess: other inputs get another plan."""
    fixed = {symbol for node in graph.nodes if node.subgraphs for n in _needed_by(node) for symbol in symbols_in(n)}
    chosen: dict[Length, Length] = {}
    symbols: dict[tuple[Hashable, int], Symbol] = {}

    def length(declared: Length, size: int, axis: int) -> Length:
        # A batch of one is the usual case, and has the simplest steps.
        if isinstance(declared, int) or (axis == 0 and size < 2) or not fixed.isdisjoint(symbols_in(declared)):
            return size
        name = str(declared)
        return symbols.setdefault((axis if name == "?" else name, size), Symbol(name))

    def shape(value: Value, sizes: Lengths) -> Lengths:
        if value.dtype == BOX:
            return sizes
        axes = enumerate(zip(value.shape, sizes, strict=True))
        return tuple(chosen.setdefault(own, length(own, size, axis)) for axis, (own, size) in axes)

    general = tuple(map(shape, graph.inputs, shapes))
    in_a_row = list(chain(*general))
    sample = {symbol: size for (_, size), symbol in symbols.items() if symbol in chosen.values()}
    return Form(general, sample, [in_a_row.index(symbol) for symbol in sample])


def suits_free_lengths(specialized: Graph) -> bool:
    needed = (length for node in specialized.nodes if node.subgraphs for length in _needed_by(node))
    return all(isinstance(length, int) or sample_of(length) is None for length in needed)


def _needed_by(node: Node) -> list[Length]:
    """The lengths that a body computes with. Only the kernels of an innermost loop can be given those on each run."""
    operands = node.inputs if node.primitive is SWITCH or has_inner_loop(node) else ()
    return [entry for x in operands if x.entries is not None for entry in x.entries.flat]
