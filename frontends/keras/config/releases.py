"""Which Keras wrote a file. Many layers mean something else from one release to the next."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ngcore.support.errors import Error, Unsupported


@dataclass(frozen=True)
class Release:
    # tf.keras says 2.2.4 up to TensorFlow 2.1, 2.3 in 2.2, 2.4 in 2.3 and 2.4, and TensorFlow's own number after that.
    version: tuple[int, ...]
    backend: str = "tensorflow"
    # As the file has it, if it does.
    stated: str = ""

    @property
    def major(self) -> int:
        return self.version[0]

    @property
    def number(self) -> int:
        """What a translator's `since` is compared with: 204 for 2.4, and 316 for 3.16."""
        return 100 * self.version[0] + self.version[1]

    @property
    def is_multi_backend(self) -> bool:
        """Whether this is the `keras` package before 2.4, and not the one inside TensorFlow."""
        return self.version < (2, 4) and "tf" not in self.stated

    def __str__(self) -> str:
        return f"Keras {self.stated or self.major}" + (f" on {self.backend}" if self.backend != "tensorflow" else "")


def release_of(writer: Mapping[str, Any], config: Mapping[str, Any]) -> Release:
    backend = str(writer.get("backend", "tensorflow"))
    if "keras_version" not in writer:
        return Release(_version_by_style(str(config)), backend)
    stated = str(writer["keras_version"])
    if not (numbers := re.match(r"(\d{1,3})\.(\d{1,2})(?:\.(\d{1,3}))?", stated)):
        raise Error(f"{stated!r:.40} is no version of Keras")
    version = tuple(int(number or 0) for number in numbers.groups())
    if not 1 <= version[0] <= 3:
        raise Unsupported(f"Keras {stated:.40} wrote it, and only the files of Keras 1, 2 and 3 are read")
    return Release(version, backend, stated[:40])


def _version_by_style(config: str) -> tuple[int, ...]:
    """The JSON of Keras 3 has no version, and neither has that of Keras 1.0."""
    if re.search(r"'(batch_shape|DTypePolicy|__keras_tensor__)'", config):
        return (3, 99, 0)
    return (1, 0, 0) if re.search(r"'(input_dtype|nb_filter|W_regularizer)'", config) else (2, 15, 0)
