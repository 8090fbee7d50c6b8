"""All that the rest of the project knows about Caffe."""

from __future__ import annotations

from pathlib import Path

from frontends.caffe.recognition import recognises
from frontends.common.frontend import LINUX, Build, Finder, Frontend, Recipe, Reference
from frontends.common.source import Source
from frontends.common.translators import Registry
from ngcore.support.dtypes import Array


def _read(path: Path, weights: Path | None, signature: str | None) -> Source:
    from frontends.caffe.reader import read

    return read(path, weights, signature)


def _finder() -> Finder:
    from frontends.caffe.finder import FINDER

    return FINDER


def _translators() -> Registry:
    from frontends.caffe.ops import REGISTRY

    return REGISTRY


def _read_mean_image(path: Path) -> Array:
    from frontends.caffe.mean_files import read_mean_image

    return read_mean_image(path)


_LINUX_BUILD = Build(
    gigabytes=1.8,
    # The last release, built for the CPU. OpenCV runs the layers that only Caffe's forks have.
    conda=("caffe ==1.0 py36h3167481_210", "opencv=4.5.1"),
    # The build links OpenCV 4.2, which cannot be installed beside its HDF5. Only its data layers call that library.
    links={f"lib/libopencv_{part}.so.4.2": f"libopencv_{part}.so.4.5" for part in ("core", "imgproc", "imgcodecs")},
)

_CAFFE = Recipe(
    title="Caffe 1.0 with OpenCV 4.5",
    builds={LINUX: _LINUX_BUILD},
    check="""
import tempfile
import caffe, cv2
with tempfile.NamedTemporaryFile("w") as text:
    text.write('input: "x" input_shape { dim: 2 } layer { name: "y" type: "ReLU" bottom: "x" top: "y" }')
    text.flush()
    net = caffe.Net(text.name, caffe.TEST)
    assert cv2.dnn.readNetFromCaffe(text.name).getLayerNames() == ["y"]
net.blobs["x"].data[...] = [-1, 2]
assert net.forward()["y"].tolist() == [0, 2]
""",
    defaults={"GLOG_minloglevel": "2"},
)


FRONTEND = Frontend(
    name="caffe",
    title="Caffe",
    recognises=recognises,
    read=_read,
    finder=_finder,
    translators=_translators,
    reference=Reference("Caffe", Path(__file__).parent / "recorder" / "caffe_recorder.py", {"caffe": _CAFFE}),
    read_mean_image=_read_mean_image,
)
