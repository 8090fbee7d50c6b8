"""Images as an input's values. No file says how its model's images were prepared, so all that is done is stated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ImageOptions:
    """What the user chose; None stands for the default."""

    mean: float | Sequence[float] | None = None
    scale: float | Sequence[float] | None = None
    channel_order: str | None = None
    fit: str | None = None
    layout: str | None = None
