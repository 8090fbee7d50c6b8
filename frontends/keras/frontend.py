"""All that the rest of the project knows about Keras."""

from __future__ import annotations

from pathlib import Path

from frontends.common.frontend import ARM_PLATFORMS, LINUX, WINDOWS, Build, Finder, Frontend, Recipe, Reference
from frontends.common.source import Source
from frontends.common.translators import Registry
from frontends.keras.recognition import parts, recognises


def _read(path: Path, weights: Path | None, signature: str | None) -> Source:
    from frontends.keras.reader import read

    return read(path, weights, signature)


def _finder() -> Finder:
    from frontends.keras.finder import FINDER

    return FINDER


def _translators() -> Registry:
    from frontends.keras.ops import REGISTRY

    return REGISTRY


# tf_keras asks for `tensorflow` by that name, which `tensorflow-cpu` does not satisfy.
_BUILD = Build(1.6, ("python=3.11", "pip"), ("tensorflow==2.22.0", "tf_keras==2.22.0", "pyyaml"))
_WINDOWS_BUILD = _BUILD._replace(gigabytes=1.9, longest_path=185)

_KERAS_2 = Recipe(
    title="Keras 2 (tf_keras 2.22)",
    builds={LINUX: _BUILD, WINDOWS: _WINDOWS_BUILD, **dict.fromkeys(ARM_PLATFORMS, _BUILD)},
    check="""
import numpy, tf_keras
assert tf_keras.layers.ReLU()(numpy.float32([-1, 2])).numpy().tolist() == [0, 2]
""",
    defaults={"TF_CPP_MIN_LOG_LEVEL": "2"},
)

FRONTEND = Frontend(
    name="keras",
    title="Keras",
    recognises=recognises,
    is_archive=True,
    read=_read,
    finder=_finder,
    translators=_translators,
    reference=Reference("Keras", Path(__file__).parent / "recorder" / "keras_recorder.py", {"keras2": _KERAS_2}),
    parts=parts,
)
