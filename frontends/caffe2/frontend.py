"""All that the rest of the project knows about Caffe2."""

from __future__ import annotations

from pathlib import Path

from frontends.caffe2.recognition import recognises
from frontends.common.frontend import LINUX, WINDOWS, Build, Finder, Frontend, Recipe, Reference
from frontends.common.source import Source
from frontends.common.translators import Registry


def _read(path: Path, weights: Path | None, signature: str | None) -> Source:
    from frontends.caffe2.reader import read

    return read(path, weights, signature)


def _finder() -> Finder:
    from frontends.caffe2.finder import FINDER

    return FINDER


def _translators() -> Registry:
    from frontends.caffe2.ops import REGISTRY

    return REGISTRY


# protobuf 4 rejects Caffe2's generated modules, and torch imports pkg_resources, which new setuptools lack.
_HELPERS = ("protobuf==3.20.3", "future==1.0.0", "six==1.16.0", "setuptools==59.5.0")

_CAFFE2 = Recipe(
    # The last release that was built with Caffe2.
    title="Caffe2 of PyTorch 1.10.2",
    builds={
        # Its wheel for Linux bundles CUDA, and conda-forge's build does not.
        LINUX: Build(1.3, ("python=3.8", "pip", "numpy=1.21", "pytorch ==1.10.2 cpu*"), _HELPERS),
        WINDOWS: Build(1.5, ("python=3.8", "pip"), ("torch==1.10.2", "numpy==1.21.6", *_HELPERS), longest_path=177),
    },
    check="""
import numpy
from caffe2.python import core, workspace
workspace.FeedBlob("x", numpy.float32([-1, 2]))
workspace.RunOperatorOnce(core.CreateOperator("Relu", "x", "y"))
assert workspace.FetchBlob("y").tolist() == [0, 2]
""",
)


FRONTEND = Frontend(
    name="caffe2",
    title="Caffe2",
    recognises=recognises,
    read=_read,
    finder=_finder,
    translators=_translators,
    reference=Reference("Caffe2", Path(__file__).parent / "recorder" / "caffe2_recorder.py", {"caffe2": _CAFFE2}),
)
