"""What only CNTK's files say about an input."""

from __future__ import annotations

from frontends.cntk.source import CntkSource
from frontends.common.source import Port, Source


def sequence_axis(source: Source, port: Port) -> str | None:
    """The name of the input's sequence axis. Inputs that share one have sequences of the same lengths."""
    dynamic = source.dynamic.get(port.node) if isinstance(source, CntkSource) else None
    return dynamic.sequence if dynamic else None


def takes_sequences(source: Source, port: Port) -> bool:
    """Many feed-forward models have a sequence axis that nothing uses."""
    return isinstance(source, CntkSource) and source.works_along_sequences and sequence_axis(source, port) is not None


def is_sparse(source: Source, port: Port) -> bool:
    return isinstance(source, CntkSource) and port in source.sparse
