"""Telling such files from others, and choosing how an input takes them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from ngcore.support.caching import cached_property
from ngcore.support.dtypes import STRING, Array
from ngcore.support.errors import Error
from ngcore.support.media.wav import is_wav
from ngimport.execution.interface import find_input
from ngimport.execution.runner import Runner
from ngimport.feeds.contents import input_contents
from ngimport.feeds.file_headers import head_if_nameless, read_head
from ngimport.feeds.images import ImageInput, ImageOptions, is_image
from ngimport.feeds.media.encoded import EncodedInput
from ngimport.feeds.media.sounds import SoundInput


def is_sound(path: Path, head: bytes = b"") -> bool:
    return is_wav(head) or path.suffix.lower() == ".wav"


def is_media(path: Path, head: bytes = b"") -> bool:
    return is_image(path, head) or is_sound(path, head)


def is_sound_item(path: Path) -> bool:
    return is_sound(path, head_if_nameless(path))


class _Reader(Protocol):
    def read(self, paths: Sequence[Path]) -> tuple[Array, list[str]]:
        """A batch of the files, and an account of what was done to them."""

    def read_one(self, path: Path) -> tuple[Array, list[str]]:
        """A batch of one, even where the input takes a fixed number at a time."""


class MediaInput:
    """What takes a search of the graph is found once."""

    def __init__(self, runner: Runner, name: str, options: ImageOptions) -> None:
        self._runner, self._name, self._options = runner, name, options
        self._spec, self._contents = runner.spec(find_input(runner.source, name)), input_contents(runner, name)

    def reader_for(self, path: Path) -> _Reader:
        if self._spec.dtype == STRING or self._contents:
            self._refuse_options("the model decodes its files itself")
            return self._encoded
        if is_sound(path, read_head(path)):
            self._refuse_options("this is a sound")
            return self._sounds
        return self._images

    def _refuse_options(self, reason: str) -> None:
        if self._options:
            raise Error(f"--mean, --scale, --channel-order, --fit and --layout apply to pixels, and {reason}")

    @cached_property
    def _encoded(self) -> EncodedInput:
        return EncodedInput(self._spec, self._contents)

    @cached_property
    def _sounds(self) -> SoundInput:
        return SoundInput(self._runner, self._name)

    @cached_property
    def _images(self) -> ImageInput:
        return ImageInput(self._runner, self._name, self._options)
