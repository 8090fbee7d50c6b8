"""CNTK's text format. A line holds one sample of each stream: `7 |words 12:1 |weight 0.5 |# a comment`.

The number in front is optional, and joins lines into a sequence.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from frontends.common.input_rows import Target, counted, shape_for
from frontends.common.sparse_rows import from_rows, to_dense
from ngcore.ir.arrays import to_array
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64, Array, DType
from ngcore.support.errors import Error, listing, located


@dataclass
class Stream:
    """For each sequence that has any, the line and the words of each sample."""

    sequences: dict[int, list[tuple[int, list[str]]]] = field(default_factory=dict)

    @property
    def samples(self) -> list[tuple[int, list[str]]]:
        return [sample for steps in self.sequences.values() for sample in steps]

    @cached_property
    def is_sparse(self) -> bool:
        return any(":" in word for _, words in self.samples for word in words[:1])

    @cached_property
    def width(self) -> int:
        """The fewest values that a sample can have."""
        samples = [words for _, words in self.samples]
        if not self.is_sparse:
            return max(map(len, samples))
        indices = (word.partition(":")[0] for words in samples for word in words)
        return max((int(index) + 1 for index in indices if index.isdecimal()), default=0)

    @property
    def short_lines(self) -> list[int]:
        """CNTK fills these dense samples out with zeros."""
        return [] if self.is_sparse else [line for line, words in self.samples if len(words) < self.width]

    def fits(self, target: Target) -> bool:
        return self.width <= (target.width or 0) if self.is_sparse else self.width == target.width


@dataclass(frozen=True)
class Streams:
    by_name: dict[str, Stream]
    # The line on which each sequence starts.
    starts: list[int]


def read(path: Path, text: str, targets: Mapping[str, Target], stream: str | None) -> tuple[dict[str, Any], list[str]]:
    streams = _parse_streams(text)
    pairs = _paired(streams, targets) if stream is None else dict.fromkeys(targets, stream)
    feeds = {name: _stream_values(streams, alias, targets[name]) for name, alias in pairs.items()}
    count, notes = counted(len(streams.starts), "sequence"), []
    for name, alias in pairs.items():
        short = streams.by_name[alias].short_lines
        filled = f"; the short lines {listing(short, 4)} are padded with zeros" if short else ""
        notes.append(f"input {name!r} is the stream {alias!r} of {path}: {count}{filled}")
    return feeds, notes


def _parse_streams(text: str) -> Streams:
    streams = Streams({}, [])
    current: int | None = None
    for line, content in enumerate(text.split("\n"), 1):
        id, *samples = (part.split() for part in content.split("|"))
        samples = [words for words in samples if not (words and words[0].startswith("#"))]
        if not id and not samples:
            continue
        if len(id) > 1 or not all(map(str.isdecimal, id)) or not all(samples):
            raise Error(f"line {line} is not of the form `[sequence id] |stream values |stream values`")
        # As in CNTK, ids count only if the first line has one.
        if current is None and (streams.starts or not id):
            streams.starts.append(line)
        elif id and int(id[0]) != current:
            current = int(id[0])
            streams.starts.append(line)
        for name, *words in samples:
            steps = streams.by_name.setdefault(name, Stream()).sequences.setdefault(len(streams.starts) - 1, [])
            if steps and steps[-1][0] == line:
                raise Error(f"line {line} has the stream {name!r} twice")
            steps.append((line, words))
    return streams


def _paired(streams: Streams, targets: Mapping[str, Target]) -> dict[str, str]:
    """The stream for each input: that of its name, or else the only one that fits it and no other input."""
    pairs = {name: name for name in targets if name in streams.by_name}
    spare = {alias: stream for alias, stream in streams.by_name.items() if alias not in pairs}
    fitting = {
        name: [alias for alias, stream in spare.items() if stream.fits(target)]
        for name, target in targets.items()
        if name not in pairs
    }
    for name, aliases in fitting.items():
        # A sparse stream fits any input that is wide enough, so one of the input's own kind comes first.
        aliases[:] = [alias for alias in aliases if spare[alias].is_sparse == targets[name].sparse] or aliases
    claims = [alias for aliases in fitting.values() for alias in aliases]
    pairs |= {name: found[0] for name, found in fitting.items() if len(found) == 1 and claims.count(found[0]) == 1}
    if len(targets) == len(streams.by_name) == 1:
        return dict(zip(targets, streams.by_name, strict=True))
    if not pairs or any(found and name not in pairs for name, found in fitting.items()):
        raise Error(
            f"its streams {listing(streams.by_name)} cannot be paired with the inputs {listing(targets)}",
            "Name each input's stream, as in -i NAME=FILE#STREAM.",
        )
    return pairs


def _stream_values(streams: Streams, alias: str, target: Target) -> Any:
    """An array, or a list with an array for each sequence."""
    if alias not in streams.by_name:
        raise Error(f"it has no stream {alias!r}, only {listing(streams.by_name)}")
    stream = streams.by_name[alias]
    with located(f"stream {alias!r}"):
        if lacking := [line for index, line in enumerate(streams.starts) if index not in stream.sequences]:
            raise Error(f"it has no sample in the sequence on line {lacking[0]}")
        if stream.is_sparse and target.width is None:
            raise Error("it is sparse, and the input's size is not known", "Give that with --shape (input_shapes=).")
        sparse = stream.is_sparse or not stream.width
        width = (target.width or 0) if sparse else stream.width
        dtype = FLOAT32 if target.spec.dtype in (None, FLOAT32) else FLOAT64
        table = _entries(stream.samples, width, sparse, dtype)
        stays_sparse = sparse and target.sparse and target.sample_shape == (width,)
        table = table if stays_sparse else to_dense(table, width)

        def shaped(rows: Array, target: Target) -> Array:
            shape = shape_for(len(rows), width, target)
            return rows.reshape(*shape[:-1], rows.shape[-1]) if stays_sparse else rows.reshape(shape)

        counts = [len(steps) for steps in stream.sequences.values()]
        if not target.sequential and set(counts) == {1}:
            return shaped(table, target)
        if target.has_steps:
            whole = Target(target.spec, sequential=True)
            return [shaped(rows, whole)[0] for rows in np.split(table, np.cumsum(counts)[:-1])]
        if len(counts) > 1:
            raise Error(f"it holds {len(counts)} sequences, and the input, {target.spec}, has no sequence axis")
        return shaped(table, target)


def _entries(samples: list[tuple[int, list[str]]], width: int, sparse: bool, dtype: DType) -> Array:
    indices, values = [], []
    for line, words in samples:
        for place, word in enumerate(words):
            index, _, value = word.partition(":") if sparse else (str(place), "", word)
            try:
                if not index.isdecimal():
                    raise ValueError
                indices.append(int(index))
                values.append(float(value))
            except ValueError:
                raise Error(f"line {line}: {word!r:.40} is not {'index:value' if sparse else 'a number'}") from None
            if indices[-1] >= width:
                raise Error(f"line {line}: index {index} is beyond the input's {width} values")
    counts = np.array([len(words) for _, words in samples])
    return from_rows(counts, np.array(indices, INT64), to_array(values, dtype))
