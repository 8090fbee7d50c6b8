"""What only CNTK's files say about an input."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeGuard

from frontends.common.source import Port, Source

if TYPE_CHECKING:
    from frontends.cntk.source import CntkSource


def _is_cntk(source: Source) -> TypeGuard[CntkSource]:
    """Not `isinstance`, which would import that frontend for every model."""
    return source.framework == "cntk"


def sequence_axis(source: Source, port: Port) -> str | None:
    """The name of the input's sequence axis. Inputs that share one have sequences of the same lengths."""
    dynamic = source.dynamic.get(port.node) if _is_cntk(source) else None
    return dynamic.sequence if dynamic else None


def takes_sequences(source: Source, port: Port) -> bool:
    """Many feed-forward models have a sequence axis that nothing uses."""
    return _is_cntk(source) and source.works_along_sequences and sequence_axis(source, port) is not None


def is_sparse(source: Source, port: Port) -> bool:
    return _is_cntk(source) and port in source.sparse
