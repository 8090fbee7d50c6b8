"""A source's recording in the terms of the ONNX file that `convert` made of it, so that it can check that file too."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from frontends.common.source import Source
from ngcore.passes.layout import reordered_name
from ngimport.comparison.calls import next_value_name
from ngimport.comparison.ragged_batches import lengths_name, lengths_of, padded
from ngimport.feeds.recordings import Recording


def as_converted(recording: Recording, source: Source) -> Iterator[Recording]:
    """One for each run that the file needs. A model's own recording stays as it is."""
    outputs, *later = (_renamed(each, source) for each in (recording.outputs, *recording.later))
    tensors = recording.tensors | _reordered(recording.tensors, source)
    recording = replace(recording, outputs=outputs, later=later, tensors=tensors)
    ranks = {name: _dense_rank(source, name) for name in recording.inputs}
    takes_lengths = any(lengths_name(name) in source.inputs.keys() - ranks.keys() for name in ranks)
    lists = {name: rows for name, rows in recording.inputs.items() if isinstance(rows, list) and rows and ranks[name]}
    if takes_lengths:
        yield _padded(recording, source)
    elif any(ranks[name] == rows[0].ndim for name, rows in lists.items()):
        yield replace(recording, inputs=_joined(recording.inputs), outputs=_joined(outputs), tensors={})
    elif lists:
        count = len(next(iter(lists.values())))
        for row in range(count):
            inputs, own = (_sample(arrays, row, count) for arrays in (recording.inputs, outputs))
            yield replace(recording, inputs=inputs, outputs=own, tensors={})
    else:
        yield recording


def _renamed(outputs: Mapping[str, Any], source: Source) -> dict[str, Any]:
    inputs = {*source.inputs, *source.optional_inputs} - source.outputs.keys()
    new = {name: next_value_name(name) for name in inputs if next_value_name(name) in source.outputs.keys() - outputs}
    return {new.get(name, name): array for name, array in outputs.items()}


def _reordered(tensors: Mapping[str, Any], source: Source) -> dict[str, Any]:
    """The recorded tensors that the file holds with their channels first."""
    found = {}
    for name, array in tensors.items():
        if isinstance(array, np.ndarray) and array.ndim > 2:
            order = (0, array.ndim - 1, *range(1, array.ndim - 1))
            if reordered_name(name, order) in source.tensors:
                found[reordered_name(name, order)] = array.transpose(order)
    return found


def _dense_rank(source: Source, name: str) -> int | None:
    """None for an input that takes a list itself."""
    if source.packing.takes_ragged_batches or name not in source.inputs:
        return None
    spec = source.spec_of(source.inputs[name])
    return len(spec.axes) if spec.axes and spec.kind == "tensor" else None


def _padded(recording: Recording, source: Source) -> Recording:
    def dense(arrays: Mapping[str, Any], names: Mapping[str, object]) -> dict[str, Any]:
        lengths = {lengths_name(name): lengths_of(x) for name, x in arrays.items() if lengths_name(name) in names}
        return lengths | {name: padded(x) if isinstance(x, list) else x for name, x in arrays.items()}

    inputs, outputs = dense(recording.inputs, source.inputs), dense(recording.outputs, source.outputs)
    return replace(recording, inputs=inputs, outputs=outputs, tensors={})


def _joined(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Every step as a sample of its own."""
    return {name: np.concatenate(x) if isinstance(x, list) else x for name, x in arrays.items()}


def _sample(arrays: Mapping[str, Any], row: int, count: int) -> dict[str, Any]:
    batched = (name for name, x in arrays.items() if isinstance(x, list) or x.shape[:1] == (count,))
    return {**arrays, **{name: arrays[name][row][None] for name in batched}}
