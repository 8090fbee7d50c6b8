"""All that the rest of the project knows about ONNX."""

from __future__ import annotations

from pathlib import Path

from frontends.common.frontend import DataSetFormat, Finder, Frontend, Reference
from frontends.common.source import Source
from frontends.common.translators import Registry
from frontends.onnx.data_sets import companions, data_sets, read_data_set, read_value
from frontends.onnx.recognition import recognises


def _read(path: Path, weights: Path | None, signature: str | None) -> Source:
    from frontends.onnx.reader import read

    return read(path, weights, signature)


def _finder() -> Finder:
    from frontends.onnx.finder import FINDER

    return FINDER


def _translators() -> Registry:
    from frontends.onnx.ops import REGISTRY

    return REGISTRY


FRONTEND = Frontend(
    name="onnx",
    title="ONNX",
    recognises=recognises,
    read=_read,
    finder=_finder,
    translators=_translators,
    reference=Reference("onnxruntime", Path(__file__).parent / "recorder" / "onnx_recorder.py"),
    companions=companions,
    data_set_format=DataSetFormat(
        "ONNX's test data (input_0.pb and so on)", ".pb", data_sets, read_data_set, read_value
    ),
)
