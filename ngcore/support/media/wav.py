"""WAV files. Python's `wave` reads neither floats nor, before 3.12, the extensible header."""

from __future__ import annotations

import io
import struct
import wave
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ngcore.support.dtypes import FLOAT32, Array
from ngcore.support.errors import Error

_PCM, _FLOATS, _EXTENSIBLE = 1, 3, 0xFFFE
_WIDTHS = {_PCM: (8, 16, 24, 32), _FLOATS: (32, 64)}
_FORMAT = struct.Struct("<HHIIHH")


class Sound(NamedTuple):
    # [sample, channel], from -1 to 1.
    samples: Array
    rate: int
    encoding: str
    # Whether it is 16-bit PCM under the simple header.
    is_plain: bool


def is_wav(head: bytes) -> bool:
    return head[:4] == b"RIFF" and head[8:12] == b"WAVE"


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview, int]]:
    """Each with the size that it states."""
    at = 12
    while at + 8 <= len(data):
        name, size = struct.unpack_from("<4sI", data, at)
        yield name, memoryview(data)[at + 8 : at + 8 + size], size
        at += 8 + size + size % 2


def read_wav(data: bytes) -> Sound:
    if not is_wav(data):
        raise Error(f"this is not a WAV file: it starts with {data[:12]!r}")
    chunks = {name: (body, size) for name, body, size in _chunks(data) if name in (b"fmt ", b"data")}
    if len(chunks) < 2 or len(chunks[b"fmt "][0]) < _FORMAT.size:
        raise Error("the WAV file is truncated or damaged: it lacks its format or its samples")
    (header, _), (body, size) = chunks[b"fmt "], chunks[b"data"]
    stated, channels, rate, per_second, per_frame, bits = _FORMAT.unpack_from(header)
    kind = int.from_bytes(header[24:26], "little") if stated == _EXTENSIBLE else stated
    if bits not in _WIDTHS.get(kind, ()):
        raise Error(f"the WAV file has {bits}-bit samples in encoding {kind}, which is not read", "Save it as PCM.")
    if not channels or per_frame != channels * bits // 8 or per_second != per_frame * rate:
        raise Error("the WAV file is damaged: the sizes in its header disagree")
    if len(body) < (whole := size - size % per_frame):
        raise Error(f"the WAV file is truncated: it has {len(body):,} of its {size:,} bytes of samples")
    encoding = f"{bits}-bit {'PCM' if kind == _PCM else 'floats'}{' with an extensible header' * (stated != kind)}"
    is_plain = (stated, bits) == (_PCM, 16) and len(header) in (16, 18)
    return Sound(_samples(body[:whole], kind, bits // 8).reshape(-1, channels), rate, encoding, is_plain)


def _samples(body: memoryview, kind: int, width: int) -> Array:
    if kind == _FLOATS:
        return np.frombuffer(body, f"<f{width}")
    if width == 1:
        return np.frombuffer(body, np.uint8).astype(FLOAT32) / 128 - 1
    if width == 3:
        wide = np.pad(np.frombuffer(body, np.uint8).reshape(-1, 3), [(0, 0), (1, 0)])
        return wide.view("<i4").astype(FLOAT32) / 2**31
    samples: Array = np.frombuffer(body, f"<i{width}").astype(FLOAT32) / 2 ** (8 * width - 1)
    return samples


def to_int16(samples: Array) -> Array:
    """Halves round away from zero."""
    scaled = samples.astype(np.float64) * 2**15
    integers: Array = np.trunc(scaled + np.copysign(0.5, scaled)).clip(-(2**15), 2**15 - 1).astype(np.int16)
    return integers


def write_wav(samples: Array, rate: int) -> bytes:
    """From [sample, channel] to 16-bit PCM."""
    if samples.ndim != 2 or not 0 < samples.shape[1] < 2**15 or not 0 < 2 * rate * samples.shape[1] < 2**32:
        raise Error(f"a WAV file cannot hold samples of shape {list(samples.shape)} at {rate} Hz")
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((samples.shape[1], 2, rate, 0, "NONE", ""))
        writer.writeframes(to_int16(samples).tobytes())
    return file.getvalue()
