"""Files for an input that takes their bytes."""

from __future__ import annotations

import math
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from frontends.common.specs import TensorSpec
from ngcore.ops.decoding.images import DECODE_IMAGE
from ngcore.ops.decoding.records import Entry
from ngcore.ops.decoding.sound import DECODE_WAV
from ngcore.support.dtypes import STRING, Array
from ngcore.support.errors import Error, listing
from ngcore.support.limits import require_within
from ngimport.feeds.contents import Contents
from ngimport.feeds.feeds import TooManyItems


def _takes_files(contents: Contents | None) -> bool:
    return contents is not None and contents.decoder.primitive in (DECODE_IMAGE, DECODE_WAV)


class EncodedInput:
    def __init__(self, spec: TensorSpec, contents: Contents | None) -> None:
        self._spec, self._records = spec, contents.records if contents else None
        rank = contents.value.rank if contents else 1
        self._shape = (None,) * rank if spec.shape is None else spec.shape
        self._place, self._steps = 0, ["as bytes, undecoded"]
        if contents and self._records:
            self._place = self._field_for_files(contents)
            key = self._records.fields[self._place].key
            self._steps.append(f"as the field {key!r} of {self._records.codec.title} records")
            contents = contents.of_field(self._place)
        if contents and not _takes_files(contents):
            raise Error(f"it takes {contents}, and not the files of images or sounds")
        self._is_base64 = bool(contents and contents.is_base64)
        self._steps += ["in base64"] * self._is_base64

    def _field_for_files(self, contents: Contents) -> int:
        fields = self._records.fields if self._records else ()
        places = [place for place in range(len(fields)) if _takes_files(contents.of_field(place))]
        needed = [field.key for place, field in enumerate(fields) if field.required or place in places]
        if len(places) != 1 or len(needed) > 1:
            raise Error(f"it takes {contents} with the fields {listing(needed or fields)}", "Pass those as a table.")
        return places[0]

    def read(self, paths: Sequence[Path]) -> tuple[Array, list[str]]:
        fixed = math.prod(length for length in self._shape if length is not None)
        room = 1 if self._spec.dtype != STRING else None if None in self._shape and fixed == 1 else fixed
        if room is not None and len(paths) != room:
            raise TooManyItems(f"the input, {self._spec}, takes {room} of them at a time, not {len(paths)}", room=room)
        free = self._shape.index(None) if room is None else None
        return self._read(paths, [-1 if axis == free else length or 1 for axis, length in enumerate(self._shape)])

    def read_one(self, path: Path) -> tuple[Array, list[str]]:
        return self._read([path], [1] * len(self._shape))

    def _read(self, paths: Sequence[Path], shape: Sequence[int]) -> tuple[Array, list[str]]:
        try:
            require_within("memory", "the files need", sum(path.stat().st_size for path in paths))
            files = [self._wrapped(path.read_bytes()) for path in paths]
        except OSError as error:
            raise Error(f"cannot read {error.filename!r}: {error.strerror}") from None
        is_text = self._spec.dtype == STRING
        return np.array(files, STRING).reshape(shape) if is_text else np.frombuffer(files[0], np.uint8), self._steps

    def _wrapped(self, data: bytes) -> bytes:
        data = urlsafe_b64encode(data) if self._is_base64 else data
        if not self._records:
            return data
        field = self._records.fields[self._place]
        entry: Entry = [[data]] if field.steps == "listed" else [data]
        return self._records.codec.write([entry], [field])
