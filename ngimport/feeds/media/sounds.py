"""WAV files for an input that takes samples."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ngcore.ir.graph import static_value
from ngcore.ops.audio import mel_bands
from ngcore.support.dtypes import FLOAT32, Array, is_float
from ngcore.support.errors import Error, located
from ngcore.support.limits import require_tensor, require_within
from ngcore.support.media.wav import Sound, read_wav, to_int16
from ngimport.execution.interface import find_input
from ngimport.execution.runner import Runner
from ngimport.feeds.concrete import concrete_trace
from ngimport.feeds.feeds import TooManyItems

# A longer axis is not one of channels, and a shorter one not one of samples.
_MOST_CHANNELS, _FEWEST_SAMPLES = 2, 64


def read_sound(path: Path) -> Sound:
    with located(path):
        try:
            require_within("tensor", "reading it needs", 4 * path.stat().st_size)
            return read_wav(path.read_bytes())
        except OSError as error:
            raise Error(f"it cannot be read: {error.strerror}") from None


class SoundInput:
    def __init__(self, runner: Runner, name: str) -> None:
        self._spec = spec = runner.spec(find_input(runner.source, name))
        shape = spec.shape
        # Those that the graph states.
        self._rates: set[int] = set()
        with suppress(Error):
            trace = concrete_trace(runner, {}, 1)
            rates = [trace.behind(node.inputs[1]) for node in trace.nodes if node.primitive is mel_bands]
            self._rates = {int(static_value(rate).item()) for rate in rates if rate.is_static}

            shape = (None,) * trace.inputs[name].rank if shape is None and name in trace.inputs else shape
        self._shape = shape = shape or ()
        long = [axis for axis, length in enumerate(shape) if length and length >= _FEWEST_SAMPLES]
        free = [axis for axis, length in enumerate(shape) if length is None]
        self._time = (long or free or [-1])[-1]
        after = [length or 1 for length in shape[self._time + 1 :]]
        if self._time < 0 or len(long) > 1 or np.prod(after) > _MOST_CHANNELS:
            raise Error(f"the input is {spec}, which is not the shape of samples", "Compute its features, as an array.")
        if not is_float(spec.dtype or FLOAT32) and spec.dtype != np.int16:
            raise Error(f"the input is {spec}, and samples are floats or int16")
        # Channels come after the samples, or else between the batch and them.
        near = [axis for axis in range(bool(self._time), len(shape)) if axis != self._time and shape[axis] == 2]
        self._channel = near[0] if near else None

    def read(self, paths: Sequence[Path]) -> tuple[Array, list[str]]:
        room = self._shape[0] if self._time else 1
        if room not in (None, len(paths)):
            message = f"the input, {self._spec}, takes {room} of them at a time, not {len(paths)}"
            raise TooManyItems(message, room=room or 1)
        return self._read(paths)

    def read_one(self, path: Path) -> tuple[Array, list[str]]:
        return self._read([path])

    def _read(self, paths: Sequence[Path]) -> tuple[Array, list[str]]:
        steps: list[str] = []
        sounds = [self._fitted(path, steps) for path in paths]
        if len({len(sound) for sound in sounds}) > 1:
            raise TooManyItems("the sounds differ in length, and the model does not fix one", room=1)
        samples = np.stack(sounds)
        shape = [len(paths), *[1] * (len(self._shape) - 1)]
        shape[self._time] = samples.shape[1]
        if self._channel is not None:
            shape[self._channel] = _MOST_CHANNELS
            samples = samples.swapaxes(1, 2) if self._channel < self._time else samples
        is_whole = self._spec.dtype == np.int16
        steps.append("samples as 16-bit integers" if is_whole else "samples from -1 to 1")
        return (to_int16(samples) if is_whole else samples).reshape(shape), list(dict.fromkeys(steps))

    def _fitted(self, path: Path, steps: list[str]) -> Array:
        samples, rate, *_ = read_sound(path)
        if self._rates and rate not in self._rates:
            raise Error(f"{path}: its rate is {rate:,} Hz, and the model's is {min(self._rates):,}", "Resample it.")
        steps.append(f"at {rate:,} Hz" + ", not resampled" * (not self._rates))
        channels = 1 if self._channel is None else _MOST_CHANNELS
        if samples.shape[1] != channels:
            steps.append(f"{samples.shape[1]} channels averaged" if samples.shape[1] > 1 else "one channel repeated")
            samples = samples.mean(1, keepdims=True).repeat(channels, 1)
        if (length := self._shape[self._time]) not in (None, len(samples)) and length:
            require_tensor((length, channels), FLOAT32.itemsize, "a sound")
            steps.append(f"{'cut' if len(samples) > length else 'padded with silence'} to {length:,} samples")
            samples = np.pad(samples[:length], [(0, max(length - len(samples), 0)), (0, 0)])
        return samples.astype(FLOAT32)
