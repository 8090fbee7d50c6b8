"""All that the browser needs to draw a network: its boxes, what they say, and how strongly each is coloured."""

from __future__ import annotations

import math
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import takewhile
from typing import Any

from ngcore.support.errors import printable
from ngimport.pages.blocks import Block, evenly, fold, joined
from ngimport.pages.links import Links

# More inputs or outputs than this fold into a block.
_MOST_ENDS = 4
_MOST_LEADERS = 10


@dataclass(frozen=True)
class DrawnLayer:
    name: str
    operator: str
    links: Links
    # Its result's type, or whatever else fits beside the measure.
    note: str
    # What a click on it shows, by label.
    facts: Mapping[str, str]
    # Whether it is drawn in red, as is every block that holds it.
    is_flagged: bool = False
    # The position of the layer whose measures cover this one too, and whose colour it takes.
    part_of: int | None = None


@dataclass(frozen=True)
class Measure:
    """One way to colour the layers."""

    name: str
    # For each layer; None where it is unknown.
    values: Sequence[float | None]
    # A block's value, from the known ones of its layers.
    combine: Callable[[list[float]], float]
    text: Callable[[float], str]
    # The values that get the faintest and the full colour, and whether the scale between them is logarithmic.
    ends: tuple[float, float]
    is_logarithmic: bool = True
    # What it means that a value is unknown.
    unknown: str = "unknown"
    # What goes in front of a block's value if some of its layers' are unknown.
    incomplete: str = ""

    def reading(self, layers: Sequence[int]) -> tuple[str, float] | None:
        """The value in words, and its place on the scale from 0 to 1."""
        if not (known := [value for layer in layers if (value := self.values[layer]) is not None]):
            return None
        value = self.combine(known)
        text = self.text(value)
        text = self.incomplete + text if text and len(known) < len(layers) else text
        return text, round(min(1, max(0, self._place(value))), 2)

    def leaders(self) -> list[int]:
        """The layers that lie furthest along the scale."""
        places = {layer: self._place(value) for layer, value in enumerate(self.values) if value is not None}
        return nlargest(_MOST_LEADERS, (layer for layer in places if places[layer] > -math.inf), places.__getitem__)

    def _place(self, value: float) -> float:
        if self.is_logarithmic and value <= 0:
            return -math.inf
        low, high, place = (math.log(x) if self.is_logarithmic else x for x in (*self.ends, value))
        return (place - low) / (high - low)


def drawing(
    layers: Sequence[DrawnLayer],
    measures: Sequence[Measure],
    flag: str,
    inputs: Mapping[str, str] | None = None,
    outputs: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """The data of `network.js`. `flag` names a flagged layer; `inputs` and `outputs` have notes for the model's ends.

    Boxes refer to each other by position. The layers come first, in their order, and the last box holds all others.
    """
    # The layers that say the most have the labels in their order.
    fullest_first = sorted((layer.facts for layer in layers), key=len, reverse=True)
    labels = list(dict.fromkeys(label for facts in fullest_first for label in facts))
    boxes: list[dict[str, Any]] = [
        {
            "kind": "layer",
            "title": layer.operator,
            "name": layer.name,
            "note": layer.note,
            "reads": list(layer.links.layers),
            "facts": [layer.facts.get(label) for label in labels],
            "readings": [measure.reading([position]) for measure in measures],
            **({"flagged": 1} if layer.is_flagged else {}),
            **({} if layer.part_of is None else {"partOf": layer.part_of}),
        }
        for position, layer in enumerate(layers)
    ]

    def added(box: dict[str, Any]) -> int:
        boxes.append(box)
        return len(boxes) - 1

    def ends(kind: str, names: Iterable[str], notes: Mapping[str, str]) -> dict[str, int]:
        return {
            name: added({"kind": kind, "title": name, "note": notes.get(name, ""), "reads": []})
            for name in dict.fromkeys(names)
        }

    sources = ends("input", (name for layer in layers for name in layer.links.inputs), inputs or {})
    sinks = ends("output", (name for layer in layers for name in layer.links.outputs), outputs or {})
    for position, layer in enumerate(layers):
        boxes[position]["reads"] += [sources[name] for name in layer.links.inputs]
        for name in layer.links.outputs:
            boxes[sinks[name]]["reads"].append(position)
    titles = _Titles(layers)

    def box_of(block: Block) -> int:
        if not block.parts:
            return block.layers[0]
        box: dict[str, Any] = {"kind": "block", "parts": list(map(box_of, block.parts))}
        if (kind := boxes[block.layers[0]]["kind"]) != "layer":
            return added(
                box | {"title": f"{len(block.layers):,} {kind}s", "note": boxes[block.layers[0]]["title"] + ", …"}
            )
        box |= {"title": titles.of(block), "note": f"{len(block.layers):,} layers"}
        box["span"] = f"layers {min(block.layers) + 1:,} to {max(block.layers) + 1:,}"
        box |= {"flagged": sum(layers[position].is_flagged for position in block.layers)}
        return added(box | {"readings": [measure.reading(block.layers) for measure in measures]})

    body = fold([x.name for x in layers], [x.operator for x in layers], [x.links.layers for x in layers])
    parts = [*_bundled(sources.values()), *body, *_bundled(sinks.values())]
    added({"kind": "block", "title": "", "parts": list(map(box_of, parts))})
    scales = [
        {"name": x.name, "ends": list(map(x.text, x.ends)), "unknown": x.unknown, "leaders": x.leaders()}
        for x in measures
    ]
    return {"boxes": _visible(boxes), "labels": labels, "measures": scales, "flag": flag}


def _bundled(ends: Iterable[int]) -> list[Block]:
    blocks = [Block([position]) for position in ends]
    return blocks if len(blocks) <= _MOST_ENDS else [joined(evenly(blocks))]


def _visible(value: Any) -> Any:
    match value:
        case str():
            return printable(value)
        case list():
            return list(map(_visible, value))
        case dict():
            return {key: _visible(item) for key, item in value.items()}
    return value


class _Titles:
    def __init__(self, layers: Sequence[DrawnLayer]) -> None:
        self._layers, self._names = layers, sorted(layer.name for layer in layers)

    def of(self, block: Block) -> str:
        if name := self._name(block):
            return name
        named = list(self._named_parts(block))
        if sum(len(part.layers) for _, part in named) >= 0.6 * len(block.layers):
            first, last = named[0][0], named[-1][0]
            return f"{first}, …" if first == last else f"{first} … {last}"
        listed = ", ".join(dict.fromkeys(self._layers[position].operator for position in block.layers))
        return f"{block.copies:,} × {listed}" if block.copies > 1 else listed

    def _named_parts(self, block: Block) -> Iterator[tuple[str, Block]]:
        """The outermost blocks in it that have a name."""
        for part in block.parts:
            yield from [(name, part)] if (name := self._name(part)) else self._named_parts(part)

    def _name(self, block: Block) -> str | None:
        """Its scope, or else the words that its layers' names begin with and hardly any others do."""
        if block.scope or not block.parts:
            return block.scope
        names = [self._layers[position].name for position in block.layers]
        shared = "".join(
            a for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(min(names), max(names), strict=False))
        )
        if not (words := re.match(r"(.*[^\W_])[_/.-]", shared)):
            return None
        alike = bisect_left(self._names, words[0] + "\U0010ffff") - bisect_left(self._names, words[0])
        is_own = alike <= 1.1 * len(block.layers) and alike < len(self._names)
        return words[1].rpartition("/")[2] if is_own else None
