"""Ragged batches of sequences, for a model that takes and gives only dense arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from frontends.common.specs import TensorSpec
from ngcore.ir.axes import Role
from ngcore.support.dtypes import INT64, Array
from ngcore.support.errors import Error
from ngimport.execution.interface import find_input
from ngimport.execution.runner import Runner

Arrays: TypeAlias = dict[str, Any]
# From feeds to results, both by the source's names. The lengths of NAME's sequences go by `lengths_name(NAME)`.
Run: TypeAlias = Callable[[Arrays], Arrays]


def lengths_name(name: str) -> str:
    return f"{name}_lengths"


class Batch:
    """One set of feeds. Each way to run it gives results in the form that the source itself would."""

    def __init__(self, runner: Runner, feeds: Mapping[str, Any]) -> None:
        self._runner, self._feeds, source = runner, dict(feeds), runner.source
        ports = {name: find_input(source, name) for name in feeds}
        specs = {port: runner.spec(port) for port in ports.values()}
        axes = {name: axis for name, port in ports.items() if (axis := source.packing.sequence_axis(port, specs[port]))}
        accepted = {ports[name]: source.packing.accept(ports[name], feeds[name], specs[ports[name]]) for name in axes}
        arranged, self._restore = source.packing.arrange(accepted, specs)
        self.sequences = {name: _rows(source.packing.unboxed(arranged[ports[name]])) for name in axes}
        self._lengths = {axes[name]: lengths_of(rows) for name, rows in self.sequences.items()}
        self._batched = [name for name, port in ports.items() if _has_batch(specs[port])]

    @property
    def is_ragged(self) -> bool:
        return any(len(set(lengths)) > 1 for lengths in self._lengths.values())

    def padded(self, run: Run) -> Arrays:
        """All at once, as [N, T, ...] and the lengths."""
        feeds = self._feeds | {name: padded(rows) for name, rows in self.sequences.items()}
        feeds |= {lengths_name(name): lengths_of(rows) for name, rows in self.sequences.items()}
        return self._in_kind(self._trimmed(run(feeds), self._lengths))

    def singly(self, run: Run) -> Arrays:
        """One sequence at a time, which needs no padding."""
        count, runs = len(next(iter(self._lengths.values()))), []
        for row in (slice(index, index + 1) for index in range(count)):
            feeds = self._feeds | {name: self._feeds[name][row] for name in self._batched}
            feeds |= {name: np.stack(rows[row]) for name, rows in self.sequences.items()}
            runs.append(self._trimmed(run(feeds), {axis: each[row] for axis, each in self._lengths.items()}))
        joined: Arrays = {}
        for name, first in runs[0].items():
            # An unpacked sequence is padded to the longest of its batch.
            is_unpacked = not isinstance(first, list) and len({np.shape(results[name]) for results in runs}) > 1
            if is_unpacked or not _has_batch(self._runner.spec(self._runner.interface.outputs[name])):
                raise Error(
                    f"output {name!r} depends on the whole batch, whose sequences differ in length, "
                    "and the other model takes no lengths",
                    "Give sequences of one length, or convert with --ragged (ragged=).",
                )
            rows = [each for results in runs for each in results[name]]
            joined[name] = rows if isinstance(first, list) else np.stack(rows)
        return self._in_kind(joined)

    def stepwise(self, run: Run) -> Arrays:
        """Every step as a sample of its own, for a model without the sequence axis."""
        results = run(self._feeds | {name: np.concatenate(rows) for name, rows in self.sequences.items()})
        for name, result in results.items():
            lengths = self._lengths.get(self._axis_of(name) or "")
            if lengths is not None and np.shape(result)[:1] == (lengths.sum(),):
                results[name] = np.split(result, np.cumsum(lengths)[:-1])
        return self._in_kind(results)

    def _axis_of(self, output: str) -> str | None:
        port = self._runner.interface.outputs.get(output)
        return self._runner.source.packing.sequence_axis(port) if port else None

    def _trimmed(self, results: Arrays, fed: Mapping[str, Array]) -> Arrays:
        """Sequences as lists, without their padding. A result of the wrong shape stays, to be reported as that."""
        trimmed = {name: results[name] for name in self._runner.interface.outputs if name in results}
        for name, result in trimmed.items():
            if (axis := self._axis_of(name)) is None:
                continue
            lengths = results.get(lengths_name(name), fed.get(axis))
            if lengths is not None and np.size(lengths) and np.shape(result)[:2] == (len(lengths), max(lengths)):
                trimmed[name] = _rows((result, lengths))
        return trimmed

    def _in_kind(self, results: Arrays) -> Arrays:
        ports = self._runner.interface.outputs
        return {
            name: self._restore(ports[name], (padded(result), lengths_of(result)))
            if isinstance(result, list) and self._axis_of(name)
            else result
            for name, result in results.items()
            if name in ports
        }


def _has_batch(spec: TensorSpec) -> bool:
    return any(axis.role is Role.BATCH for axis in spec.axes or ())


def _rows(batch: Any) -> list[Array]:
    if isinstance(batch, tuple):
        return [row[:length] for row, length in zip(*batch, strict=True)]
    return list(batch)


def lengths_of(rows: Sequence[Array]) -> Array:
    return np.array([len(row) for row in rows], INT64)


def padded(rows: Sequence[Array]) -> Array:
    padded = np.zeros((len(rows), max(map(len, rows)), *rows[0].shape[1:]), rows[0].dtype)
    for place, row in zip(padded, rows, strict=True):
        place[: len(row)] = row
    return padded
