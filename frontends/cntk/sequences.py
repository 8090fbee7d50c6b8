"""The lengths of a batch of sequences, which lie padded to the longest."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import Size
from ngcore.support.dtypes import INT64


def checked(integers: Value, faults: Value, complaint: str) -> Value:
    """`integers`, which cannot be computed if any of `faults` is true. `complaint` has a `{}` for their number."""
    return integers + ops.require_equal(ops.sum(ops.cast(faults, INT64)), 0, complaint)


@dataclass(frozen=True, eq=False)
class Sequences:
    """How an axis of samples divides: into `count` sequences, each of which takes up `steps` samples.

    The samples past a sequence's end may hold anything, NaN included. Whatever combines samples, or can fail on
    one, must leave them out.
    """

    count: Size
    steps: Size
    # An int64 for each sequence, of which the largest is `steps`. None where no sequence is padded.
    ragged: Value | None = None

    @property
    def lengths(self) -> Value:
        return ops.full([self.count], self.steps, INT64) if self.ragged is None else self.ragged

    @property
    def times(self) -> Value:
        return ops.arange(0, self.steps)

    @property
    def mask(self) -> Value:
        """[count, steps]: which samples are real."""
        return self.times < self.lengths[:, None]

    def rows(self, times: Value) -> Value:
        """Where among the samples each sequence has these steps, given as [count, any]."""
        return ops.arange(0, self.count)[:, None] * self.steps + times

    def matching(self, other: Sequences, or_single_steps: bool = False) -> Sequences:
        """These sequences, checked to be as long as the `other`, unless those may and do have one step each."""
        if other.ragged is self.ragged:
            return self
        faults = self.lengths != other.lengths
        if or_single_steps:
            faults &= ops.cast(other.steps, INT64) != 1
        return replace(self, ragged=checked(self.lengths, faults, "its inputs differ in the lengths of {} sequences"))
