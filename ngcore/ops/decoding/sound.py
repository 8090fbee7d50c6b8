"""WAV files as samples."""

from __future__ import annotations

import numpy as np

from ngcore.ir.axes import TensorType, unnamed
from ngcore.ir.containers import Several, TupleType, box
from ngcore.ir.graph import Primitive, Value
from ngcore.ir.lengths import Symbol
from ngcore.ops.decoding import NO_DERIVATIVE
from ngcore.ops.tuples import unpack
from ngcore.support.dtypes import FLOAT32, STRING, Array
from ngcore.support.errors import Error, ShapeError
from ngcore.support.limits import require_tensor
from ngcore.support.media.wav import read_wav

_INT32 = np.dtype(np.int32)


def _wav_type(file: Value, *, samples: int | None, channels: int | None) -> TensorType:
    if file.dtype != STRING or file.rank:
        raise ShapeError(f"expected the bytes of one WAV file, not {file.type}")
    if min(samples or 0, channels or 0) < 0:
        raise ShapeError(f"it cannot give {samples} samples of {channels} channels")
    shape = [Symbol() if length is None else length for length in (samples, channels)]
    return TupleType((TensorType(FLOAT32, unnamed(shape)), TensorType(_INT32, ())))


def _wav(file: Array, *, samples: int | None, channels: int | None) -> Array:
    sound = read_wav(file.item())
    if not sound.is_plain:
        raise Error(f"the sound is {sound.encoding}, and only plain 16-bit PCM is decoded", "Save it as that.")
    own, own_channels = sound.samples.shape
    shape = own if samples is None else samples, own_channels if channels is None else channels
    require_tensor(shape, FLOAT32.itemsize, "a sound")
    fitted = np.zeros(shape, FLOAT32)
    fitted[:own] = sound.samples[: shape[0], np.minimum(np.arange(shape[1]), own_channels - 1)]
    return box(Several((fitted, np.array(sound.rate).astype(_INT32))))


DECODE_WAV = Primitive("decode_wav", _wav_type, _wav, derivative=NO_DERIVATIVE)


def decode_wav(file: Value, samples: int | None = None, channels: int | None = None) -> list[Value]:
    """[sample, channel] from -1 to 1, and the rate. Silence makes up the `samples`, and the last channel the rest."""
    return unpack(DECODE_WAV(file, samples=samples, channels=channels))
