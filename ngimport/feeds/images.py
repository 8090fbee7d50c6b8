"""Images as an input's values. No file says how its model's images were prepared, so all that is done is stated."""

from __future__ import annotations

import mimetypes
import os
import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from frontends.common.specs import TensorSpec
from ngcore.support.dtypes import FLOAT32, Array, is_integer
from ngcore.support.errors import Error, listing, located
from ngcore.support.files import PathLike
from ngcore.support.limits import require_tensor
from ngcore.support.media import needing_pillow
from ngimport.execution.interface import find_input
from ngimport.execution.runner import Runner
from ngimport.feeds import mean_images
from ngimport.feeds.concrete import shape_instead_of
from ngimport.feeds.feeds import TooManyItems
from ngimport.feeds.file_headers import head_if_nameless
from ngimport.feeds.layouts import CHANNEL_COUNTS, ImageLayout, image_layout

if TYPE_CHECKING:
    from ngimport.feeds.image_files import Picture

# PNG, JPEG, GIF, TIFF and WebP, which are known whatever the file's name.
_MAGIC = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II[*+]\x00|MM\x00[*+]|RIFF....WEBP", re.DOTALL)
_FITS = ("crop", "stretch", "pad")
_CHANNEL_ORDERS = ("rgb", "bgr")


@dataclass(frozen=True)
class ImageOptions:
    """What the user chose; None stands for the default."""

    # A file is read at once, and its image takes its place.
    mean: float | Sequence[float] | Array | PathLike | None = None
    scale: float | Sequence[float] | None = None
    channel_order: str | None = None
    fit: str | None = None
    layout: str | None = None
    # What was read. It is no field, since a job goes by the mean image itself.
    files: ClassVar[tuple[PathLike, ...]] = ()

    def __post_init__(self) -> None:
        if isinstance(self.mean, str | os.PathLike) and mean_images.names_a_file(self.mean):
            object.__setattr__(self, "files", (self.mean,))
            object.__setattr__(self, "mean", mean_images.read_mean_image(self.mean))
            object.__setattr__(self, "channel_order", self.channel_order or "bgr")

    def __bool__(self) -> bool:
        return any(choice is not None for choice in astuple(self))


def is_image(path: Path, head: bytes = b"") -> bool:
    kind = mimetypes.guess_type(path.name)[0] or ""
    return bool(_MAGIC.match(head)) or kind.startswith("image/") or path.suffix.lower() == ".webp"


def is_image_item(path: Path) -> bool:
    """Of a folder's files, only those without an extension are opened to tell."""
    return is_image(path, head_if_nameless(path))


class ImageInput:
    """An input that images are read for. What takes a search of the graph is found once."""

    def __init__(self, runner: Runner, name: str, options: ImageOptions) -> None:
        self._spec, self._options = runner.spec(find_input(runner.source, name)), options
        self._layout = image_layout(runner, name, options.layout)
        self._shape_instead_of = lru_cache(partial(shape_instead_of, runner, name))

    def read(self, paths: Sequence[Path]) -> tuple[Array, list[str]]:
        """A batch of the images, and an account of what was done to them."""
        return self._read(paths, self._layout)

    def read_one(self, path: Path) -> tuple[Array, list[str]]:
        """A batch of one, even where the input takes a fixed number at a time."""
        return self._read([path], self._layout.for_one())

    def _read(self, paths: Sequence[Path], layout: ImageLayout) -> tuple[Array, list[str]]:
        if None in (layout.length("H"), layout.length("W")):
            own = _read_images(paths[:1], self._spec, layout, self._options)
            instead = self._shape_instead_of(own[0].shape)
            if instead is None and len(paths) == 1:
                return own
            layout = layout.sized(instead)
        return _read_images(paths, self._spec, layout, self._options)


def _read_images(
    paths: Sequence[Path], spec: TensorSpec, layout: ImageLayout, options: ImageOptions
) -> tuple[Array, list[str]]:
    order = _choice("--channel-order", options.channel_order, _CHANNEL_ORDERS)
    pictures = _pictures(paths, layout, _choice("--fit", options.fit, _FITS))
    pixels = np.stack([picture.pixels for picture in pictures])
    channels = pixels.shape[-1]
    if order == "bgr" and channels > 1:
        pixels = pixels[..., [2, 1, 0, 3][:channels]]
    if isinstance(options.mean, np.ndarray) and options.mean.ndim == 3:
        mean, subtracted = mean_images.fitted(options.mean, order, pixels.shape[1:])
    else:
        subtracted = _numbers(mean := _per_channel("--mean", options.mean, 0, channels))
    scale = _per_channel("--scale", options.scale, 1, channels)
    values = pixels - mean
    values *= scale
    if spec.dtype is not None and is_integer(spec.dtype):
        if (np.append(mean, scale) % 1).any():
            raise Error(f"the input is {spec.dtype}, so --mean and --scale must be whole numbers")
        values = np.rint(values)
    values = _laid_out(values if spec.dtype == np.float64 else values.astype(FLOAT32), layout, spec)
    arithmetic = f"(pixel − {subtracted}) × {_numbers(scale)}, for pixels of 0 to 255"
    if options.mean is None and options.scale is None:
        arithmetic = (
            "pixels left at 0 to 255 (mean 0, scale 1; set --mean and --scale to what the model was trained on)"
        )
    steps = dict.fromkeys(step for picture in pictures for step in picture.steps)
    colours = "grey" if channels == 1 else order.upper() + " and a fourth band" * (channels == 4)
    return values, [*steps, colours, arithmetic, f"laid out {layout.order}, {layout.evidence}"]


def _pictures(paths: Sequence[Path], layout: ImageLayout, fit: str) -> list[Picture]:
    with needing_pillow():
        from ngimport.feeds.image_files import read_picture

    if layout.channels not in (None, *CHANNEL_COUNTS):
        raise Error(f"the input has {layout.channels} channels, {layout.evidence}, and an image has 1, 3 or 4")
    pictures = []
    for path in paths:
        with located(path):
            pictures.append(read_picture(path, layout.channels, layout.length("W"), layout.length("H"), fit))
        require_tensor((len(pictures), *pictures[-1].pixels.shape), pictures[-1].pixels.itemsize, "a batch of images")
    if len({picture.pixels.shape for picture in pictures}) > 1:
        raise Error(
            "the images differ in size or in channels, and the model does not fix those",
            "Choose them with --shape (input_shapes=).",
        )
    return pictures


def _choice(flag: str, chosen: str | None, choices: Sequence[str]) -> str:
    if chosen is not None and str(chosen).lower() not in choices:
        raise Error(f"{flag} takes one of {listing(choices)}, not {chosen!r}")
    return (chosen or choices[0]).lower()


def _per_channel(flag: str, given: Any, default: float, channels: int) -> Array:
    numbers = np.ravel(default if given is None else given)
    if numbers.dtype.kind not in "iuf" or len(numbers) not in (1, channels) or not np.isfinite(numbers).all():
        each = f", or one for each of the {channels} channels" if channels > 1 else ", since the input is grey"
        raise Error(f"{flag} takes one finite number{each}, not {given!r}")
    return numbers.astype(np.float64)


def _numbers(numbers: Array) -> str:
    text = ", ".join(f"{number:g}" for number in numbers)
    return f"[{text}]" if len(numbers) > 1 else text


def _laid_out(images: Array, layout: ImageLayout, spec: TensorSpec) -> Array:
    """From [image, height, width, channel] to the input's own axes."""
    others = [axis for axis, letter in enumerate(layout.order) if letter == "N"]
    batch = next((axis for axis in others if layout.shape[axis] in (None, len(images))), None)
    room = [length for axis in others if axis != batch and (length := layout.shape[axis]) not in (None, 1)]
    if room or (batch is None and len(images) > 1):
        count = room[0] if room else 1
        raise TooManyItems(f"the input, {spec}, takes {count} of them at a time, not {len(images)}", room=count)
    # The batch's place counts only if there is one; axes of length 1 go anywhere.
    places = {"N": batch or 0, **{letter: layout.order.find(letter) for letter in "HWC"}}
    lengths = dict(zip(places, images.shape, strict=True))
    shape = [1 if axis in others and axis != batch else lengths[letter] for axis, letter in enumerate(layout.order)]
    arranged = images.transpose(np.argsort(list(places.values()), stable=True)).reshape(shape)
    return np.ascontiguousarray(arranged if layout.reshaped is None else arranged.reshape(layout.reshaped))
