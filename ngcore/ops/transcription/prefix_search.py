"""The beam search over prefixes with which CTC finds likely sequences of labels. The last class is the blank."""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass, field
from itertools import count, groupby

import numpy as np

from ngcore import ops
from ngcore.ir.axes import Axis, TensorType
from ngcore.ir.containers import Several, TupleType, box
from ngcore.ir.graph import Primitive, Value
from ngcore.support.dtypes import INT64, Array
from ngcore.support.errors import Error
from ngcore.support.limits import require_parts

_NEVER = -math.inf


@dataclass(eq=False, slots=True)
class _Prefix:
    parent: _Prefix | None = None
    label: int = -1
    # The log probabilities of its paths that end in a blank, in its label, and in either. Outside the beam it has none.
    in_blank: float = _NEVER
    in_label: float = _NEVER
    total: float = _NEVER

    def labels(self) -> list[int]:
        labels, prefix = [], self
        while prefix.parent:
            labels.append(prefix.label)
            prefix = prefix.parent
        return labels[::-1]


def _add(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b))) if a > _NEVER < b else max(a, b)


@dataclass
class _Search:
    """It follows TensorFlow's order of work, on which it depends what a narrow beam keeps."""

    width: int
    # The best first.
    beam: list[_Prefix] = field(default_factory=lambda: [_Prefix(in_blank=0, total=0)])
    # A prefix that comes back into the beam must be the same object, since its extensions may have stayed there.
    known: dict[tuple[_Prefix, int], _Prefix] = field(default_factory=dict)

    def step(self, scores: Array) -> None:
        before = {prefix: (prefix.in_blank, prefix.total) for prefix in self.beam}
        extensions: dict[_Prefix | None, list[int]] = {}
        for prefix, (_, total) in before.items():
            extensions.setdefault(prefix.parent, []).append(prefix.label)
            if prefix.parent in before:
                from_parent = before[prefix.parent][prefix.label != prefix.parent.label]
                prefix.in_label = _add(prefix.in_label, from_parent)
            prefix.in_label += scores.item(prefix.label)
            prefix.in_blank = total + scores.item(-1)
            prefix.total = _add(prefix.in_blank, prefix.in_label)
        # The worst on top, and of equals the latest.
        serials = count(0, -1)
        kept = sorted((prefix.total, next(serials), prefix) for prefix in self.beam)

        def bar() -> float:
            return kept[0][0] if len(kept) == self.width else _NEVER

        for prefix in self.beam:
            in_blank, total = before.get(prefix, (_NEVER, _NEVER))
            if not total > bar():
                continue
            for label in sorted({*np.flatnonzero(scores[:-1] + total > bar()).tolist(), *extensions.get(prefix, ())}):
                longer = self.known.get((prefix, label)) or _Prefix(prefix, label)
                if longer.total > _NEVER:
                    continue
                score = scores.item(label) + (in_blank if label == prefix.label else total)
                if not score > bar():
                    # One that has been pushed out of the beam in this step is then not extended either.
                    before.pop(longer, None)
                    continue
                if len(kept) == self.width:
                    heapq.heappop(kept)[2].total = _NEVER
                longer.in_blank, longer.in_label, longer.total = _NEVER, score, score
                self.known[prefix, label] = longer
                heapq.heappush(kept, (score, next(serials), longer))
        self.beam = [prefix for *_, prefix in sorted(kept, reverse=True)]


def _search_type(scores: Value, lengths: Value, *, width: int, paths: int, merge_repeats: bool) -> TupleType:
    (time, batch, _), ranks = scores.axes, Axis(length=paths)
    return TupleType((TensorType(INT64, (batch, ranks, time)), TensorType(scores.dtype, (batch, ranks))))


def _search(scores: Array, lengths: Array, *, width: int, paths: int, merge_repeats: bool) -> Array:
    steps, batch, classes = scores.shape
    require_parts(min(width, classes ** min(steps, 64)))
    labels, totals = np.full((batch, paths, steps), -1, INT64), np.empty((batch, paths), scores.dtype)
    for item, length in enumerate(lengths.tolist()):
        search = _Search(width)
        for step_scores in scores[:length, item].astype(float):
            search.step(step_scores)
        if len(search.beam) < paths:
            raise Error(f"the beam holds {len(search.beam)} sequences, and {paths} are asked for")
        for rank, prefix in enumerate(search.beam[:paths]):
            found = [label for label, _ in groupby(prefix.labels())] if merge_repeats else prefix.labels()
            labels[item, rank, : len(found)], totals[item, rank] = found, prefix.total
    return box(Several((labels, totals)))


PREFIX_SEARCH = Primitive("prefix_search", _search_type, _search, derivative="a beam search has none")


def prefix_search(logits: Value, lengths: Value, width: int, paths: int, merge_repeats: bool) -> list[Value]:
    """The labels of the best `paths`, as [batch, paths, time] padded with -1, and their log probabilities.

    `merge_repeats` also merges equal labels that a blank kept apart.
    """
    scores = ops.log_softmax(logits)
    return ops.unpack(PREFIX_SEARCH(scores, lengths, width=width, paths=paths, merge_repeats=bool(merge_repeats)))
