"""What a net's `Input` and data layers say of their tops."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

from frontends.caffe.blobs import checked_shape, dimensions
from frontends.caffe.messages import Message, every, parameters_of, single
from frontends.caffe.nets import Layer
from ngcore.support.dtypes import Ints
from ngcore.support.errors import Error

_IMAGE_READERS = ("Data", "ImageData", "WindowData", "AnnotatedData")
# Those whose labels are a number for each image.
_CLASSIFIED = ("Data", "ImageData", "WindowData", "MemoryData")
_AXES = ("channels", "height", "width")
_Value = TypeVar("_Value")


class Stated(NamedTuple):
    # None for a length, or for the whole, that only the data would show.
    shape: tuple[int | None, ...] | None = None
    # What it holds unless it is fed.
    fill: float | None = None


def stated_tops(layer: Layer) -> list[Stated]:
    own = next((layer.parameters(kind) for kind in parameters_of(layer.type)), {})
    if layer.type == "Input":
        return _for_each_top(layer, list(map(Stated, _shapes(own))), Stated())
    if layer.type == "DummyData":
        return _dummies(layer, own)
    if layer.type == "MemoryData":
        images = Stated(checked_shape(tuple(single(own, name, 0) for name in ("batch_size", *_AXES))))
    else:
        images = Stated(_image_shape(layer, own)) if layer.type in _IMAGE_READERS else Stated()
    return [images, *[Stated((None,) if layer.type in _CLASSIFIED else None)] * (len(layer.tops) - 1)]


def _shapes(parameters: Message) -> list[Ints]:
    return [checked_shape(dimensions(shape)) for shape in every(parameters, "shape", dict)]


def _for_each_top(layer: Layer, values: list[_Value], default: _Value) -> list[_Value]:
    if len(values) not in (0, 1, len(layer.tops)):
        raise Error(f"it describes {len(values)} blobs, and has {len(layer.tops)} tops")
    return values if len(values) > 1 else (values or [default]) * len(layer.tops)


def _dummies(layer: Layer, own: Message) -> list[Stated]:
    shapes = _for_each_top(layer, _shapes(own), ())
    if "num" in own:
        lengths = (_for_each_top(layer, every(own, name, int), 0) for name in ("num", *_AXES))
        shapes = list(map(checked_shape, zip(*lengths, strict=True)))
    fills = [
        float([0, *every(filler, "value", int | float)][-1])
        if single(filler, "type", "constant") == "constant"
        else None
        for filler in _for_each_top(layer, every(own, "data_filler", dict), {})
    ]
    return list(map(Stated, shapes, fills))


def _image_shape(layer: Layer, own: Message) -> tuple[int | None, ...]:
    transform = layer.parameters("transform")
    # SSD's fork resizes, and some of its own forks to several sizes in turn.
    resized = sizes[0] if len(sizes := every(transform, "resize_param", dict)) == 1 else {}
    crop = single(transform, "crop_size", 0) or single(own, "crop_size", 0)
    sides = [crop or single(own, f"new_{side}", 0) or single(resized, side, 0) for side in _AXES[1:]]
    channels = (3 if single(own, "is_color", 1) else 1) if layer.type == "ImageData" else 0
    return tuple(length or None for length in checked_shape((0, channels, *sides)))
