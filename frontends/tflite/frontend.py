"""All that the rest of the project knows about TensorFlow Lite."""

from __future__ import annotations

from pathlib import Path

from frontends.common.frontend import LINUX, WINDOWS, Build, Finder, Frontend, Recipe, Reference
from frontends.common.source import Source
from frontends.common.translators import Registry


def _recognises(path: Path, data: memoryview) -> bool:
    return bytes(data[4:8]) == b"TFL3"


def _read(path: Path, weights: Path | None, signature: str | None) -> Source:
    from frontends.tflite.reader import read

    return read(path, weights, signature)


def _finder() -> Finder:
    return Finder(r"\.(tflite|lite)$")


def _translators() -> Registry:
    from frontends.tflite.ops import REGISTRY

    return REGISTRY


# LiteRT opens the newest files, and TensorFlow has the Flex delegate.
_BUILD = Build(1.3, ("python=3.11", "pip"), ("ai-edge-litert==2.4.1", "tensorflow-cpu==2.15.1"))

_TFLITE = Recipe(
    title="LiteRT 2.4 and TensorFlow 2.15",
    builds={LINUX: _BUILD, WINDOWS: _BUILD._replace(gigabytes=1.6, longest_path=175)},
    check="""
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
relu = tf.function(tf.nn.relu).get_concrete_function(tf.TensorSpec([2]))
model = tf.lite.TFLiteConverter.from_concrete_functions([relu], tf.Module()).convert()
Interpreter(model_content=model).allocate_tensors()
""",
    defaults={"TF_CPP_MIN_LOG_LEVEL": "2"},
)

FRONTEND = Frontend(
    name="tflite",
    title="TensorFlow Lite",
    recognises=_recognises,
    read=_read,
    finder=_finder,
    translators=_translators,
    reference=Reference(
        "TensorFlow Lite",
        Path(__file__).parent / "recorder" / "tflite_recorder.py",
        {"tflite": _TFLITE},
        other_titles=("LiteRT",),
    ),
)
