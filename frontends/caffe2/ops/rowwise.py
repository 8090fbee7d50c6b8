"""Tables whose rows are quantised one by one: a row's numbers are its codes * its scale + its bias.

A "fused" row is bytes: its codes, packed from the low bits up, then its scale and its bias.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from frontends.caffe2.ops.base import translator
from frontends.caffe2.ops.segments import REDUCERS, by_lengths, looked_up, weighted
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.bits import reinterpret
from ngcore.ops.quantization import unpack_codes
from ngcore.support.dtypes import FLOAT32
from ngcore.support.errors import Error, ShapeError

_LEAST_RANGE = 1e-8
_LEAST_SEPARATE_RANGE = 1e-10
_BYTE_SHIFTS = np.arange(0, 32, 8, dtype=np.uint32)


def _bytes(table: Value) -> Value:
    if table.dtype != np.uint8 or not table.rank:
        raise ShapeError(f"a quantised table is rows of uint8, not {table.type}")
    return table


@dataclass(frozen=True)
class _Fused:
    bits: int
    # Of the scale and the bias.
    dtype: DTypeLike

    def decode(self, rows: Value) -> Value:
        width = np.dtype(self.dtype).itemsize
        codes, tail = _bytes(rows)[..., : -2 * width], rows[..., -2 * width :]
        tail = ops.with_length(tail, -1, 2 * width, "a row has {} bytes, and its scale and bias alone take {}")
        octets = ops.cast(ops.split_axis(tail, -1, [2, width]), np.uint32)
        words = ops.cast(ops.sum(ops.left_shift(octets, ops.constant(_BYTE_SHIFTS[:width])), -1), f"u{width}")
        pairs = ops.cast(reinterpret(words, self.dtype), FLOAT32)
        return ops.cast(unpack_codes(codes, self.bits), FLOAT32) * pairs[..., :1] + pairs[..., 1:]


_FUSED = {"8Bit": _Fused(8, np.float32), "4Bit": _Fused(4, np.float16), "2Bit": _Fused(2, np.float16)}


def _decoder(format: _Fused, dtype: DTypeLike) -> Callable[..., Value]:
    def translate(rows: Value) -> Value:
        return ops.cast(format.decode(rows), dtype)

    return translate


@translator("FloatToFused8BitRowwiseQuantized", "HalfFloatToFused8BitRowwiseQuantized")
def float_to_fused_8bit(x: Value) -> Value:
    x = ops.widened(x)
    low = ops.min(x, -1, keepdims=True)
    span = ops.max(x, -1, keepdims=True) - low
    codes = ops.rint((x - low) * (255 / (span + _LEAST_RANGE)))
    words = (reinterpret(number, np.uint32) for number in (span / 255, low))
    tail = (ops.right_shift(word, ops.constant(_BYTE_SHIFTS)) & 0xFF for word in words)
    return ops.concatenate([ops.cast(part, np.uint8) for part in (codes, *tail)], -1)


@translator("GatherFused8BitRowwise")
def gather_fused_8bit(table: Value, indices: Value) -> Value:
    return _FUSED["8Bit"].decode(looked_up(table, indices))


@translator("FloatToRowwiseQuantized8Bits")
def float_to_rowwise(x: Value) -> list[Value]:
    """The codes, and apart from them a scale and a bias for each row."""
    rows = ops.as_matrix(x, 1)
    low = ops.min(rows, 1, keepdims=True)
    span = ops.max(rows, 1, keepdims=True) - low
    scale = ops.where(span < _LEAST_SEPARATE_RANGE, 1, span / 255)
    steps = (rows - low) * (1 / scale)
    codes = ops.cast(steps, np.uint8) + ops.cast(steps % 1 >= 0.5, np.uint8)
    return [ops.reshape(codes, ops.lengths(x)), ops.concatenate([scale, low], 1)]


@translator("Rowwise8BitQuantizedToFloat")
def rowwise_to_float(codes: Value, pairs: Value) -> Value:
    pairs = ops.with_length(pairs, 1, 2, "a row has {} numbers for its scale and bias, and needs {}")
    return ops.scale_and_shift(ops.cast(_bytes(codes), FLOAT32), pairs[:, 0], pairs[:, 1], 0)


def _bags(name: str, format: _Fused | None) -> Callable[..., Value]:
    """SparseLengths reductions, which decode only the rows that they look up."""
    is_weighted = name.startswith("Weighted")

    def translate(*operands: Value) -> Value:
        """The inputs are the table, any weights, the indices, the lengths and, unless fused, the scales and biases."""
        if len(operands) != (count := 3 + is_weighted + (format is None)):
            raise Error(f"it has {len(operands)} inputs, and takes {count}")
        indices, lengths = operands[1 + is_weighted : 3 + is_weighted]
        codes = looked_up(operands[0], indices)
        rows = format.decode(codes) if format else rowwise_to_float(codes, looked_up(operands[-1], indices))
        rows = weighted(rows, operands[1]) if is_weighted else rows
        return by_lengths(REDUCERS[name.removeprefix("Weighted")], rows, lengths)

    return translate


for _name in ("Sum", "Mean", "WeightedSum", "WeightedMean"):
    translator(f"SparseLengths{_name}8BitsRowwise")(_bags(_name, None))
for _width, _format in _FUSED.items():
    for _name in ("Sum", "Mean", "WeightedSum"):
        translator(f"SparseLengths{_name}Fused{_width}Rowwise")(_bags(_name, _format))

_DECODERS = {
    "Fused8BitRowwiseQuantizedToFloat": (_FUSED["8Bit"], np.float32),
    "Fused8BitRowwiseQuantizedToHalfFloat": (_FUSED["8Bit"], np.float16),
    "Fused8BitRowwiseQuantizedHalfScaleBiasToFloat": (_Fused(8, np.float16), np.float32),
    "Fused8BitRowwiseQuantizedHalfScaleBiasToHalfFloat": (_Fused(8, np.float16), np.float16),
    "Fused4BitRowwiseQuantizedToFloat": (_FUSED["4Bit"], np.float32),
    "Fused4BitRowwiseQuantizedToHalf": (_FUSED["4Bit"], np.float16),
    "Fused2BitRowwiseQuantizedToFloat": (_FUSED["2Bit"], np.float32),
    "Fused2BitRowwiseQuantizedToHalf": (_FUSED["2Bit"], np.float16),
}
for _name, (_format, _dtype) in _DECODERS.items():
    translator(_name)(_decoder(_format, _dtype))
