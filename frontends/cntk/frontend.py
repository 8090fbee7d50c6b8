"""All that the rest of the project knows about CNTK."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from frontends.cntk.recognition import is_text_format, recognises
from frontends.common.frontend import LINUX, WINDOWS, Build, Finder, Frontend, Recipe, Reference, TextFormat
from frontends.common.input_rows import Target
from frontends.common.source import Source
from frontends.common.translators import Registry


def _read(path: Path, weights: Path | None, signature: str | None) -> Source:
    from frontends.cntk.reader import read

    return read(path, weights, signature)


def _finder() -> Finder:
    from frontends.cntk.finder import FINDER

    return FINDER


def _translators() -> Registry:
    from frontends.cntk.ops import REGISTRY

    return REGISTRY


def _read_text(
    path: Path, text: str, targets: Mapping[str, Target], stream: str | None
) -> tuple[dict[str, Any], list[str]]:
    from frontends.cntk.text_format import read

    return read(path, text, targets, stream)


_LINUX_BUILD = Build(
    gigabytes=0.6,
    # 3.6 is the last Python that CNTK has a wheel for.
    conda=("python=3.6", "pip", "openmpi=3.1"),
    pip=("cntk==2.7", "numpy==1.19.5", "scipy==1.5.4"),
    libraries=("lib/python3.6/site-packages/cntk/libs", "lib"),
    # The wheel asks for Open MPI 1.10. Only distributed training starts MPI, so a later one serves under its names.
    links={"lib/libmpi.so.12": "libmpi.so.40", "lib/libmpi_cxx.so.1": "libmpi_cxx.so.40"},
)

_WINDOWS_BUILD = Build(
    gigabytes=0.5,
    conda=("python=3.6", "pip"),
    # The plain 2.7 wheel for Windows lacks MKL, which its matrix products need.
    pip=("cntk==2.7.post2", "numpy==1.19.5", "scipy==1.5.4"),
    # CNTK itself puts this folder last on PATH, behind any other copy of its DLLs.
    libraries=("Lib/site-packages/cntk/libs",),
    # For MKL.
    system_libraries={"msvcr120.dll": "Microsoft's Visual C++ 2013 Redistributable (x64)"},
    longest_path=150,
)

_CNTK = Recipe(
    title="CNTK 2.7",
    builds={LINUX: _LINUX_BUILD, WINDOWS: _WINDOWS_BUILD},
    # Windows loads MKL only when a product needs it.
    check="""
import cntk, numpy
x = cntk.input_variable(2)
assert cntk.times(x, numpy.float32([[1, 2], [3, 4]])).eval({x: numpy.float32([[-1, 2]])}).tolist() == [[5, 6]]
""",
    # On import CNTK warns that any Linux but Ubuntu is unsupported. Python 3.6 takes its encoding from the locale.
    defaults={"PYTHONWARNINGS": "ignore::UserWarning", "LC_ALL": "C.UTF-8", "OMP_NUM_THREADS": "1"},
)


FRONTEND = Frontend(
    name="cntk",
    title="CNTK",
    recognises=recognises,
    read=_read,
    finder=_finder,
    translators=_translators,
    reference=Reference("CNTK", Path(__file__).parent / "recorder" / "cntk_recorder.py", {"cntk": _CNTK}),
    text_format=TextFormat("CNTK's text format", is_text_format, _read_text),
)
