"""CTC's beam search. The rest of `ngcore.ops.transcription` is built from operations that have rules."""

from __future__ import annotations

from ngcore.ir.graph import Value
from ngcore.ops.transcription.prefix_search import PREFIX_SEARCH
from ngcore.support.errors import Unsupported
from ngimport.export.selection.sites import Rules, Site

rule = Rules()


@rule(PREFIX_SEARCH)
def prefix_search(site: Site, *operands: Value, **attributes: object) -> Value:
    raise Unsupported("ONNX has no operator for CTC's beam search; export the logits, and decode them outside")
