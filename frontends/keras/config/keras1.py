"""Keras 1's names for classes and their options, as those of Keras 2."""

from __future__ import annotations

import re
from typing import Any

from frontends.keras.config.releases import Release

_CLASSES = r"(?:Atrous)?(Separable)?(?:Convolution|Conv)([123]D)"
_RENAMED = {
    "nb_filter": "filters",
    "filter_length": "kernel_size",
    "subsample": "strides",
    "subsample_length": "strides",
    "stride": "strides",
    "atrous_rate": "dilation_rate",
    "border_mode": "padding",
    "pool_length": "pool_size",
    "length": "size",
    "bias": "use_bias",
    "output_dim": "units",
    "inner_activation": "recurrent_activation",
    "p": "rate",
    "sigma": "stddev",
    "input_dtype": "dtype",
}
_KERNEL_SIZES = ("nb_row", "nb_col", "kernel_dim1", "kernel_dim2", "kernel_dim3")
_DATA_FORMATS = {"th": "channels_first", "tf": "channels_last"}
# These only steer training, or repeat the input's shape.
_DROPPED = re.compile(r"(\w+_)?init|dropout(_[WU])?|input_length")
_WITH_OWN_NAMES = ("Embedding", "Sequential", "Model", "Merge", "Lambda")


def upgraded(class_name: str, config: dict[str, Any], release: Release) -> tuple[str, dict[str, Any]]:
    if release.major != 1:
        return class_name, config
    if convolution := re.fullmatch(_CLASSES, class_name):
        class_name = f"{convolution[1] or ''}Conv{convolution[2]}"
    renamed = {"input_dtype": "dtype"} if class_name in _WITH_OWN_NAMES else _RENAMED
    new = {renamed.get(key, key): value for key, value in config.items() if not _DROPPED.fullmatch(key)}
    if size := [new.pop(key) for key in _KERNEL_SIZES if key in new]:
        new["kernel_size"] = size
    if "dim_ordering" in new:
        ordering = new.pop("dim_ordering")
        new["data_format"] = _DATA_FORMATS.get(ordering, ordering)
    if class_name != "Embedding":
        new.pop("input_dim", None)
    return class_name, new
