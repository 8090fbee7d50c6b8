"""The files of images and sound. This module and `wav` need no Pillow, and the others do."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ngcore.support.dtypes import DType
from ngcore.support.errors import Error

UINT8, UINT16 = np.dtype(np.uint8), np.dtype(np.uint16)


@dataclass(frozen=True, repr=False)
class ImageDecoding:
    # By Pillow's names, the usual one first.
    formats: tuple[str, ...]
    # None for those that the file has.
    channels: int | None = None
    dtype: DType = UINT8
    # An animation is an error where there must be "one", and so is any format that can hold one where "still".
    frames: Literal["first", "one", "still", "all"] = "first"
    # Whether a BMP file's bytes are taken as they are, without its palette and masks.
    raw_bmp: bool = False
    # For JPEG: the divisor of its size, and libjpeg's choices of the fast transform and of interpolated colours.
    ratio: int = 1
    fast: bool = False
    smooth: bool = True

    def __repr__(self) -> str:
        return "/".join(self.formats)


@contextmanager
def needing_pillow() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise Error(f"reading images needs Pillow: {error}", "Install it with `pip install pillow`.") from None
