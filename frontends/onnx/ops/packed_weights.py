"""DequantizePacked, for weights that come from GGUF files."""

from __future__ import annotations

import math
from functools import partial
from typing import Literal

import numpy as np

from frontends.onnx.element_types import dtype_of
from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.quantization.ggml import FORMATS, UNPACK_BLOCKS, Format
from ngcore.support.dtypes import Array, Ints
from ngcore.support.errors import ShapeError, Unsupported, listing

# The bytes in a block of 256, for the formats that index large codebooks.
_WITH_CODEBOOKS = {"iq1_s": 50, "iq1_m": 56, "iq2_xxs": 66, "iq2_xs": 74, "iq2_s": 82, "iq3_xxs": 98, "iq3_s": 110}


def _by_reference(format: str, blocks: Array) -> Array:
    """The onnx package has the codebooks, and decodes with them."""
    from onnx import helper
    from onnx.reference import ReferenceEvaluator

    node = helper.make_node("DequantizePacked", ["x"], ["y"], format=format, shape=[len(blocks), 256])
    return np.asarray(ReferenceEvaluator(node).run(None, {"x": blocks.ravel()}))[0, ...]


_FORMATS = {f"gguf:{name}": each for name, each in FORMATS.items()} | {
    f"gguf:{name}": Format(256, size, partial(_by_reference, f"gguf:{name}")) for name, size in _WITH_CODEBOOKS.items()
}


@translator("DequantizePacked")
def dequantize_packed(x: Value, *, format: str, shape: Ints, output_dtype: Literal[1, 10, 11, 16] = 1) -> Value:
    if not (block := _FORMATS.get(format)):
        raise Unsupported(f"'format' is {format!r}; the supported values are {listing(_FORMATS, len(_FORMATS))}")
    if x.dtype != np.uint8 or x.rank != 1:
        raise ShapeError(f"it takes a vector of bytes, not {x.type}")
    if not shape or min(shape) < 0 or shape[-1] % block.elements:
        raise ShapeError(f"the shape {list(shape)} does not end in whole blocks of {block.elements}")
    count = math.prod(shape) // block.elements
    x = ops.with_length(x, 0, count * block.size, "it has {} bytes, and its shape needs {}")
    weights = UNPACK_BLOCKS(ops.reshape(x, [count, block.size]), format=block)
    return ops.cast(ops.reshape(weights, shape), dtype_of(output_dtype))
