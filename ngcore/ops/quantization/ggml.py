"""The blocks in which GGML packs weights: a few scales, and codes of a few bits."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ngcore.ir.axes import Axis, TensorType
from ngcore.ir.graph import Primitive
from ngcore.support.dtypes import FLOAT32, Array

_NONLINEAR = np.array([-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113], FLOAT32)
# Twice the values of a float of four bits, whose scales are therefore halved.
_FLOAT4 = np.array([0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12], FLOAT32)


class Format(NamedTuple):
    elements: int
    size: int
    # From [blocks, size] bytes to [blocks, elements] floats.
    decode: Callable[[Array], Array]


def _half(blocks: Array, at: int) -> Array:
    return blocks[:, at : at + 2].copy().view("<f2").astype(FLOAT32)


def _codes(data: Array, bits: int, run: int) -> Array:
    """Each `run` of bytes gives its lowest `bits` in turn, then the next higher, and so on."""
    planes = data.reshape(len(data), -1, 1, run) >> np.arange(0, 8, bits, dtype=np.uint8)[:, None]
    return np.asarray(planes & (2**bits - 1), np.int8).reshape(len(data), -1)


def _scaled(scales: Array, codes: Array) -> Array:
    """Each scale serves an equal share of its block's codes."""
    scaled: Array = scales.repeat(codes.shape[1] // scales.shape[1], axis=1) * codes
    return scaled


def _of_32(blocks: Array, bits: int, has_offset: bool) -> Array:
    codes = _codes(blocks[:, -16:], 4, 16)
    codes = codes | (_codes(blocks[:, -20:-16], 1, 1) << 4) if bits == 5 else codes
    if has_offset:
        return np.add(_scaled(_half(blocks, 0), codes), _half(blocks, 2))
    return _scaled(_half(blocks, 0), codes - 2 ** (bits - 1))


def _less(minima: Array, values: Array) -> Array:
    return np.subtract(values, minima.repeat(values.shape[1] // minima.shape[1], axis=1))


def _q2_k(blocks: Array) -> Array:
    scales, minima = _half(blocks, 80) * (blocks[:, :16] & 15), _half(blocks, 82) * (blocks[:, :16] >> 4)
    return _less(minima, _scaled(scales, _codes(blocks[:, 16:80], 2, 32)))


def _q3_k(blocks: Array) -> Array:
    scales = (_codes(blocks[:, 96:104], 4, 8) | (_codes(blocks[:, 104:108], 2, 4) << 4)) - 32
    codes = (_codes(blocks[:, 32:96], 2, 32) | (_codes(blocks[:, :32], 1, 32) << 2)) - 4
    return _scaled(_half(blocks, 108) * scales, codes)


def _q4_k(blocks: Array, bits: int) -> Array:
    """Eight scales and eight minima of six bits. The later four of each have their top bits above the earlier four."""
    first, second, third = np.split(blocks[:, 4:16], 3, axis=1)
    scales = np.hstack([first & 63, (third & 15) | (first >> 6 << 4)])
    minima = np.hstack([second & 63, (third >> 4) | (second >> 6 << 4)])
    codes = _codes(blocks[:, -128:], 4, 32)
    codes = codes | (_codes(blocks[:, 16:48], 1, 32) << 4) if bits == 5 else codes
    return _less(_half(blocks, 2) * minima, _scaled(_half(blocks, 0) * scales, codes))


def _q6_k(blocks: Array) -> Array:
    codes = (_codes(blocks[:, :128], 4, 64) | (_codes(blocks[:, 128:192], 2, 32) << 4)) - 32
    return _scaled(_half(blocks, 208) * blocks[:, 192:208].view(np.int8), codes)


def _iq4_xs(blocks: Array) -> Array:
    scales = (_codes(blocks[:, 4:8], 4, 1) | (_codes(blocks[:, 2:4], 2, 1) << 4)) - 32
    return _scaled(_half(blocks, 0) * scales, _NONLINEAR[_codes(blocks[:, 8:], 4, 16)])


def _tq1_0(blocks: Array) -> Array:
    """A byte is a fraction of 256, whose digits in base 3 are the codes."""
    runs = ((blocks[:, :32], 5), (blocks[:, 32:48], 5), (blocks[:, 48:52], 4))
    fractions = np.hstack([run * 3**digit for run, digits in runs for digit in range(digits)])
    return _scaled(_half(blocks, 52), (fractions.astype(np.int16) * 3 >> 8) - 1)


def _mxfp4(blocks: Array) -> Array:
    return _scaled(np.ldexp(np.float32(1), blocks[:, :1].astype(np.int32) - 128), _FLOAT4[_codes(blocks[:, 1:], 4, 16)])


def _nvfp4(blocks: Array) -> Array:
    """The scales are unsigned floats with four bits of exponent and three of fraction, whose NaN counts as 0."""
    exponent, fraction = (blocks[:, :4] >> 3 & 15).astype(np.int32), (blocks[:, :4] & 7).astype(FLOAT32)
    scales = np.ldexp(np.where(exponent, fraction + 8, fraction), np.maximum(exponent, 1) - 11) * (blocks[:, :4] != 127)
    return _scaled(scales, _FLOAT4[_codes(blocks[:, 4:], 4, 8)])


FORMATS = {
    "q4_0": Format(32, 18, partial(_of_32, bits=4, has_offset=False)),
    "q4_1": Format(32, 20, partial(_of_32, bits=4, has_offset=True)),
    "q5_0": Format(32, 22, partial(_of_32, bits=5, has_offset=False)),
    "q5_1": Format(32, 24, partial(_of_32, bits=5, has_offset=True)),
    "q8_0": Format(32, 34, lambda x: _scaled(_half(x, 0), x[:, 2:].view(np.int8))),
    "q8_1": Format(32, 36, lambda x: _scaled(_half(x, 0), x[:, 4:].view(np.int8))),
    "q2_k": Format(256, 84, _q2_k),
    "q3_k": Format(256, 110, _q3_k),
    "q4_k": Format(256, 144, partial(_q4_k, bits=4)),
    "q5_k": Format(256, 176, partial(_q4_k, bits=5)),
    "q6_k": Format(256, 210, _q6_k),
    "q8_k": Format(256, 292, lambda x: _scaled(x[:, :4].copy().view("<f4"), x[:, 4:260].view(np.int8))),
    "iq4_nl": Format(32, 18, lambda x: _scaled(_half(x, 0), _NONLINEAR[_codes(x[:, 2:], 4, 16)])),
    "iq4_xs": Format(256, 136, _iq4_xs),
    "tq1_0": Format(256, 54, _tq1_0),
    "tq2_0": Format(256, 66, lambda x: _scaled(_half(x, 64), _codes(x[:, :64], 2, 32) - 1)),
    "mxfp4": Format(32, 17, _mxfp4),
    "nvfp4": Format(64, 36, _nvfp4),
    "q1_0": Format(128, 18, lambda x: _scaled(_half(x, 0), 2 * _codes(x[:, 2:], 1, 1) - 1)),
    "q2_0": Format(64, 18, lambda x: _scaled(_half(x, 0), _codes(x[:, 2:], 2, 1) - 1)),
}


def _unpack(blocks: Array, *, format: Format) -> Array:
    return format.decode(np.ascontiguousarray(blocks)) if len(blocks) else np.zeros((0, format.elements), FLOAT32)


UNPACK_BLOCKS = Primitive(
    "unpack_blocks",
    lambda blocks, *, format: TensorType(FLOAT32, (blocks.axes[0], Axis(length=format.elements))),
    _unpack,
    derivative="packed weights are integer codes",
)
