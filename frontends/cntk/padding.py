"""Padding that cannot spoil a derivative.

A result's padding is masked, so its derivative there is zero. But zero times the infinite slope of a logarithm or a
norm at a padding of zeros is NaN, and a weight's derivative sums over all samples. So for derivatives each operator
sees its sequences padded with their last steps, where it is as finite as on the real ones.
"""

from __future__ import annotations

from frontends.cntk.variable import Variable
from frontends.common.nodes import Port
from ngcore import ops


class PaddedWithLastSteps(dict[Port, Variable]):
    """A translation's values, which are padded afresh whenever one is read."""

    def __getitem__(self, port: Port) -> Variable:
        x = super().__getitem__(port)
        if x.sparse or not x.sequences or x.sequences.ragged is None:
            return x
        times = ops.minimum(x.sequences.times, ops.maximum(x.sequences.ragged[:, None] - 1, 0))
        return Variable.along(x.sequences, x.at(times))
