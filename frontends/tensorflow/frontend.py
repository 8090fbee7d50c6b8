"""All that the rest of the project knows about TensorFlow."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from frontends.common.borrowing import Lender
from frontends.common.frontend import (
    ARM_PLATFORMS,
    LINUX,
    WINDOWS,
    Build,
    Finder,
    Frontend,
    Recipe,
    RecordFormat,
    Reference,
)
from frontends.common.source import Source
from frontends.common.translators import Registry
from frontends.tensorflow.model_parts import companions, parts
from frontends.tensorflow.recognition import recognises
from frontends.tensorflow.records import record_files


def _read(path: Path, weights: Path | None, signature: str | None) -> Source:
    from frontends.tensorflow.reader import read

    return read(path, weights, signature)


def _finder() -> Finder:
    from frontends.tensorflow.finder import FINDER

    return FINDER


def _translators() -> Registry:
    from frontends.tensorflow.ops import REGISTRY

    return REGISTRY


def _lender() -> Lender:
    from frontends.tensorflow.lending import LENDER

    return LENDER


def _features(record: bytes) -> dict[str, Any]:
    from frontends.tensorflow.records.examples import all_features

    return all_features(record)


_BUILD = Build(1.6, ("python=3.11", "pip"), ("tensorflow-cpu==2.22.0", "keras==3.16.0"))
_WINDOWS_BUILD = _BUILD._replace(gigabytes=1.9, longest_path=185)
_ARM_BUILD = _BUILD._replace(pip=("tensorflow==2.22.0", "keras==3.16.0"))

_TENSORFLOW = Recipe(
    title="TensorFlow 2.22",
    builds={LINUX: _BUILD, WINDOWS: _WINDOWS_BUILD, **dict.fromkeys(ARM_PLATFORMS, _ARM_BUILD)},
    check="""
import tensorflow
assert tensorflow.nn.relu([-1.0, 2.0]).numpy().tolist() == [0, 2]
""",
    defaults={"TF_CPP_MIN_LOG_LEVEL": "2"},
)

# protobuf 4 rejects this release's generated modules, and h5py 3 breaks its Keras.
_BUILD_1 = Build(0.8, ("python=3.7", "pip"), ("tensorflow==1.15.5", "protobuf<3.21", "numpy<1.19", "h5py<3"))

_TENSORFLOW_1 = Recipe(
    title="TensorFlow 1.15",
    builds={LINUX: _BUILD_1, WINDOWS: _BUILD_1._replace(gigabytes=0.5, longest_path=150)},
    check="""
import tensorflow
assert tensorflow.compat.v1.Session().run(tensorflow.nn.relu([-1.0, 2.0])).tolist() == [0, 2]
""",
    defaults=_TENSORFLOW.defaults,
)

_TENSORFLOW_1_PYTHON_2 = _TENSORFLOW_1._replace(
    title="TensorFlow 1.15 under Python 2.7",
    # The last releases with wheels for Python 2.7. TensorFlow never had one for Windows.
    builds={LINUX: Build(1.6, ("python=2.7", "pip"), ("tensorflow==1.15.0", "protobuf==3.17.3", "grpcio==1.39.0"))},
)

FRONTEND = Frontend(
    name="tensorflow",
    title="TensorFlow",
    recognises=recognises,
    read=_read,
    finder=_finder,
    translators=_translators,
    reference=Reference(
        "TensorFlow",
        Path(__file__).parent / "recorder" / "tensorflow_recorder.py",
        {"tensorflow": _TENSORFLOW, "tensorflow1": _TENSORFLOW_1, "tensorflow1-py27": _TENSORFLOW_1_PYTHON_2},
    ),
    parts=parts,
    companions=companions,
    record_format=RecordFormat("a TFRecord file", record_files.recognises, record_files.read_records, _features),
    lender=_lender,
)
