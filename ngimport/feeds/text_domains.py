"""Random strings: words, and the files and records that a model decodes."""

from __future__ import annotations

import math
from base64 import urlsafe_b64encode
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from frontends.common.input_rows import RecordType
from ngcore.ops.decoding.records import Entry, Field
from ngcore.support.dtypes import STRING, Array, DType, Ints
from ngcore.support.errors import listing
from ngcore.support.limits import require_parts, require_tensor
from ngcore.support.media import UINT8, needing_pillow
from ngcore.support.media.wav import write_wav
from ngcore.support.strings import mapped
from ngimport.feeds.domains import Domain, Patches

USUAL_RATE = 16_000
_MOST_WORDS, _MOST_VALUES = 12, 3


class _Strings:
    def one(self, generator: Generator) -> bytes:
        raise NotImplementedError

    def draw(self, shape: Ints, generator: Generator) -> Array:
        require_parts(count := math.prod(shape))
        return np.fromiter((self.one(generator) for _ in range(count)), STRING, count).reshape(shape)


class Letters(_Strings):
    def one(self, generator: Generator) -> bytes:
        return generator.integers(ord("a"), ord("z") + 1, generator.integers(3, 9), UINT8).tobytes()

    def __str__(self) -> str:
        return "random letters"


class Numerals(_Strings):
    def one(self, generator: Generator) -> bytes:
        return b"%d" % generator.integers(10)

    def __str__(self) -> str:
        return "digits"


@dataclass(frozen=True)
class Sentences(_Strings):
    words: Domain
    separator: bytes

    def one(self, generator: Generator) -> bytes:
        return self.separator.join(self.words.draw((int(generator.integers(3, _MOST_WORDS + 1)),), generator))

    def __str__(self) -> str:
        return f"up to {_MOST_WORDS} words, which are {self.words}"


@dataclass(frozen=True)
class Base64:
    files: Domain

    def draw(self, shape: Ints, generator: Generator) -> Array:
        return mapped(urlsafe_b64encode, self.files.draw(shape, generator))

    def __str__(self) -> str:
        return f"{self.files}, in base64"


@dataclass(frozen=True)
class ImageFiles(_Strings):
    format: str
    # Height, width and channels.
    shape: Ints

    def one(self, generator: Generator) -> bytes:
        with needing_pillow():
            from ngcore.support.media.images import encode

        require_tensor(self.shape, 8, "generating an image")
        return encode(Patches(0, 255, 30).draw(self.shape, generator).astype(UINT8), self.format)

    def __str__(self) -> str:
        return f"{self.format} files of {self.shape[1]}×{self.shape[0]} pixels"


@dataclass(frozen=True)
class FileBytes:
    """One file as uint8, at whatever length it has."""

    files: Domain

    def draw(self, shape: Ints, generator: Generator) -> Array:
        return np.frombuffer(self.files.draw((), generator).item(), UINT8)

    def __str__(self) -> str:
        return f"the bytes of one of the {self.files}"


@dataclass(frozen=True)
class SoundFiles(_Strings):
    samples: int

    def one(self, generator: Generator) -> bytes:
        require_tensor((self.samples, _MOST_VALUES), 8, "generating a sound")
        seconds = np.arange(self.samples)[:, None] / USUAL_RATE
        pitches, beats = generator.uniform(100, 3000, _MOST_VALUES), generator.uniform(1, 4, _MOST_VALUES)
        tones = np.sin(2 * np.pi * pitches * seconds) * np.sin(np.pi * beats * seconds)
        return write_wav(0.2 * tones.sum(1, keepdims=True) + generator.normal(0, 0.02, seconds.shape), USUAL_RATE)

    def __str__(self) -> str:
        return f"WAV files of tones and noise, {self.samples:,} samples at {USUAL_RATE:,} Hz"


@dataclass(frozen=True)
class PackedNumbers(_Strings):
    numbers: Domain
    count: int
    dtype: DType

    def one(self, generator: Generator) -> bytes:
        require_tensor((self.count,), 8, "generating numbers")
        return self.numbers.draw((self.count,), generator).astype(self.dtype).tobytes()

    def __str__(self) -> str:
        return f"the bytes of {self.count} {self.dtype.name}, {self.numbers}"


@dataclass(frozen=True)
class Records(_Strings):
    type: RecordType
    # For each field.
    values: tuple[Domain, ...]

    def one(self, generator: Generator) -> bytes:
        # A sequence's fields have the same number of steps, and ids as many weights.
        count = int(generator.integers(1, _MOST_VALUES + 1))
        entries = [_entry(*pair, count, generator) for pair in zip(self.type.fields, self.values, strict=True)]
        return self.type.codec.write(entries, self.type.fields)

    def __str__(self) -> str:
        return f"{self.type.codec.title} records with the fields {listing((x.key for x in self.type.fields), 6)}"


def _entry(field: Field, values: Domain, count: int, generator: Generator) -> Entry:
    shape = (1 if field.steps == "none" else count, count if field.size is None else field.size)
    require_parts(math.prod(shape))
    drawn = values.draw(shape, generator).astype(field.dtype)
    entry: list[Any] = (drawn if field.steps == "listed" else drawn.ravel()).tolist()
    return entry
