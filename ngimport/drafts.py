"""Writing a file whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from frontends.formats import PathLike
from ngcore.errors import Error


@contextmanager
def drafted(path: PathLike) -> Iterator[Path]:
    """A place to write to, which takes the place of `path` once the block has ended well."""
    target = Path(os.path.realpath(path))
    try:
        if target.exists() and not target.is_file():
            raise Error(f"cannot write {os.fspath(path)!r}: it is not a regular file")
        with TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder) / "draft"
            yield draft
            os.replace(draft, target)
    except OSError as error:
        raise Error(f"cannot write {os.fspath(path)!r}: {error.strerror}") from None
