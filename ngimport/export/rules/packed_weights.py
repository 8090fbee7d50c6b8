"""Weights in GGML's blocks. Stored ones never come here, since they are written as the floats that they stand for."""

from __future__ import annotations

from ngcore.ir.graph import Value
from ngcore.ops.quantization.ggml import UNPACK_BLOCKS, Format
from ngcore.support.errors import Unsupported
from ngimport.export.selection.sites import Rules, Site

rule = Rules()


@rule(UNPACK_BLOCKS)
def unpack_blocks(site: Site, blocks: Value, *, format: Format) -> Value:
    raise Unsupported("DequantizePacked of bytes that are not stored in the model needs opset 29")
