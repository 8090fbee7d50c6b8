"""Arrays in the terminal, one to a line."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ngcore.support.dtypes import Array, short_name
from ngcore.support.files import storable
from ngimport.cli.terminal import show
from ngimport.feeds.array_files import flattened
from ngimport.support.text_tables import shortened, table

_SHOWN_VALUES = 6
_SHOWN_CHARACTERS = 200


def show_arrays(results: Mapping[str, Any]) -> None:
    show(*table(((name, _type(array), _preview(array)) for name, array in flattened(results).items()), indent=0))


def _type(array: Array) -> str:
    return f"{'str' if array.dtype.kind in 'OU' else short_name(array.dtype)}{list(array.shape)}"


def _preview(array: Array) -> str:
    values = storable(array).reshape(-1)
    texts: Any = {"numpystr": _quoted, "object": _quoted}
    return np.array2string(
        values, formatter=texts, max_line_width=10**6, precision=6, threshold=2 * _SHOWN_VALUES, edgeitems=3
    )


def _quoted(text: str) -> str:
    return shortened(repr(str(text)), _SHOWN_CHARACTERS)
