"""The blobs that a net hands from one run to the next. Caffe2 keeps its whole workspace between runs."""

from __future__ import annotations

from collections.abc import Iterable

from frontends.caffe2.nets import Net
from frontends.caffe2.training import TRAINING_OPERATOR


def state_blobs(net: Net, filled: Iterable[str]) -> list[str]:
    """Those of the `filled` blobs that the net reads and then writes, unless it learns them."""
    learned: set[str] = set()
    for operator in net.operators:
        if TRAINING_OPERATOR.fullmatch(operator.type) or not learned.isdisjoint(operator.reads):
            learned.update(operator.writes)
    return [blob for blob in filled if blob in net.outside_reads and blob in net.writes and blob not in learned]
