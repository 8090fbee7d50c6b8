"""A file as `--mean`: an image of means, which a framework has computed from the training set."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from frontends.registry import FRONTENDS
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error, located
from ngcore.support.files import PathLike


def names_a_file(mean: PathLike) -> bool:
    """Text that has an extension does, whether or not the file is there. A number has none."""
    return not isinstance(mean, str) or os.path.splitext(mean)[1][1:].isalpha()


def read_mean_image(path: PathLike) -> Array:
    (read,) = (frontend.read_mean_image for frontend in FRONTENDS.values() if frontend.read_mean_image)
    with located("--mean"), located(path):
        if not np.isfinite(mean := read(Path(path))).all():
            raise Error("it holds numbers that are not finite")
    return mean


def fitted(mean: Array, order: str, shape: tuple[int, ...]) -> tuple[Array, str]:
    """A BGR mean image for pictures of this shape, [height, width, channels], and what was done to it.

    Training crops the mean as it does each picture, so a larger one gives its centre.
    """
    height, width, channels = shape
    if mean.shape[2] != channels:
        raise Error(f"--mean is an image with {mean.shape[2]} channels, and the input has {channels}")
    mean = mean[..., ::-1] if order == "rgb" and channels == 3 else mean
    top, left = (mean.shape[0] - height) // 2, (mean.shape[1] - width) // 2
    if min(top, left) < 0:
        return mean.mean((0, 1), np.float64), "the mean image's average colour"
    words = "the mean image" if mean.shape == shape else "the centre of the mean image"
    return mean[top : top + height, left : left + width].astype(np.float64), words
