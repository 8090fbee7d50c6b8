"""What must be the same for a job to go on where an earlier one stopped."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ngcore.support.errors import Error
from ngimport.batches.folders import FileItems
from ngimport.batches.job import Job
from ngimport.batches.portions import as_array
from ngimport.batches.stored_arrays import StoredArray
from ngimport.comparison.provenance import own_version
from ngimport.execution.origin import Origin
from ngimport.support.fingerprints import stamp

_HASHED_AT_ONCE = 1 << 20
# Results are the same for any number of threads, and other parts of the identity cover the rest.
_LEFT_OUT = ("threads", "weights", "inputs")


def identity_of(origin: Origin, job: Job, format: int) -> dict[str, str]:
    """A digest of each part, under the words by which a message calls it, as progress of this format has it."""
    inputs = {name: _stand_in(each, format) for name, each in job.found.varying.items()}
    parts: dict[str, Any] = {
        "version of ngimport": own_version(),
        "model": sorted(origin.digests.values()),
        "choice of model options": {name: x for name, x in origin.options.items() if x and name not in _LEFT_OUT},
        "set of inputs": [inputs, job.found.constants],
        "choice of image options": asdict(job.found.reading.images),
        "batch size": job.batch_size,
        "choice of --top or --labels": [job.top, job.labels and job.labels.names],
    }
    # These two count only where there are any, so that other jobs are the same as in format 1.
    parts |= {"choice of prediction": job.predictions} if job.predictions else {}
    parts["set of inputs"] += [
        x for x in asdict(job.found.reading.tables).items() if x[1] is not None and x[0] != "keep"
    ]
    return {name: _digest(_pieces(part)) for name, part in parts.items()}


def _stand_in(given: Any, format: int) -> Any:
    """A table counts as any file does. Format 1 counted the array that was read from it."""
    if not hasattr(given, "table"):
        return given
    feeder = given.table.feeder
    if format > 1:
        return [feeder.path.name, _size_and_time(feeder.path), given.shape, feeder.sources[given.name]]
    array = np.asarray(feeder.read()[given.name])
    return array.astype(str) if array.dtype.hasobject else array


def _digest(pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(b"%d:%b" % (len(piece), piece))
    return digest.hexdigest()


def _pieces(value: Any) -> Iterator[bytes]:
    """Files count by their names, sizes and times: to hash them would be to read the whole job twice."""
    match value:
        case FileItems():
            for name, path in zip(value.names, value.paths(), strict=True):
                files = sorted(path.iterdir()) if path.is_dir() else [path]
                yield from _pieces([name, *map(_size_and_time, files)])
        case StoredArray():
            yield from _pieces([value.path.name, value.member, _size_and_time(value.path)])
        case Mapping():
            yield from _pieces(sorted(value.items(), key=lambda pair: pair[0]))
        case list() | tuple():
            yield b"[%d" % len(value)
            for each in value:
                yield from _pieces(each)
        case str() | int() | float() | None:
            yield json.dumps(value).encode()
        case np.dtype():
            yield value.name.encode()
        case _ if callable(value):
            # A user's translator, or a type that stands for a dtype.
            yield getattr(value, "__qualname__", type(value).__qualname__).encode()
        case _:
            yield from _array_pieces(value if hasattr(value, "shape") else as_array(value))


def _array_pieces(array: Any) -> Iterator[bytes]:
    yield repr(array.shape).encode()
    step = max(1, _HASHED_AT_ONCE // max(1, int(np.prod(array.shape[1:]))))
    for part in (array[start : start + step] for start in range(0, array.shape[0], step)) if array.shape else [array]:
        part = as_array(part)
        yield part.dtype.str.encode()
        yield repr(part.tolist()).encode() if part.dtype.hasobject else part.tobytes()


def _size_and_time(path: Path) -> tuple[int, int] | None:
    try:
        return stamp(path)[1:]
    except Error:
        return None
