"""TensorFlow's products, `tf.nn` and `tf.image`, where their arguments are not those of `keras.ops`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from frontends.keras.config.releases import Release
from frontends.keras.ops import noise
from frontends.keras.ops.calls import LayerNode
from frontends.keras.ops.operands import function, promoted, size, sizes, tensor
from frontends.keras.ops.operations import images, networks
from frontends.keras.ops.operations.elementwise import unary
from frontends.keras.ops.windows import DataFormat, layout_of
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import image_resizing
from ngcore.support.dtypes import FLOAT32, INT64, Ints, is_float
from ngcore.support.errors import Unsupported

Format: TypeAlias = Literal["NWC", "NHWC", "NDHWC", "NCW", "NCHW", "NCDHW"]
Padding: TypeAlias = Literal["VALID", "SAME"]
_PADDINGS: dict[str, networks.Padding] = {"VALID": "valid", "SAME": "same"}
# TensorFlow 1 numbers its methods.
_METHODS = {0: "bilinear", 1: "nearest", 2: "bicubic", 3: "area"}


@function("linalg.matmul", ignore=["a_is_sparse", "b_is_sparse", "grad_a", "grad_b"])
def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    *,
    release: Release,
) -> Value:
    a, b = promoted(release, a, b)
    a = ops.swapaxes(a, -2, -1) if transpose_a or adjoint_a else a
    return ops.matmul(a, ops.swapaxes(b, -2, -1) if transpose_b or adjoint_b else b)


@function("linalg.matvec")
def matvec(a: Any, b: Any, transpose_a: bool = False, *, release: Release) -> Value:
    a, b = promoted(release, a, b)
    return matmul(a, b[..., None], transpose_a, release=release)[..., 0]


@function("linalg.band_part")
def band_part(x: Value, num_lower: int, num_upper: int) -> Value:
    return ops.band(x, -num_lower if num_lower >= 0 else None, num_upper if num_upper >= 0 else None)


@function("linalg.diag_part")
def diag_part(x: Value, k: Literal[0] = 0) -> Value:
    count = size(ops.minimum(ops.cast(ops.length(x, -2), INT64), ops.length(x, -1)))
    return ops.einsum("...ii->...i", x[..., :count, :count])


@function("nn.gelu")
def gelu(x: Value, approximate: bool = False) -> Value:
    return ops.gelu(x, approximate)


@function("nn.dropout")
def dropout(x: Value, rate: float, noise_shape: Any = None) -> Value:
    return noise.dropout(x, rate=rate, noise_shape=noise_shape, training=True)


def _format(data_format: Format) -> DataFormat:
    return "channels_first" if data_format.startswith("NC") else "channels_last"


def _spatial(numbers: Ints, x: Value, data_format: Format) -> Ints:
    """TensorFlow also takes a number for every axis."""
    if len(numbers) != x.rank:
        return numbers
    layout = layout_of(x, x.rank - 2, _format(data_format))
    if (numbers[layout.batch], numbers[layout.channel]) != (1, 1):
        raise Unsupported("a window that moves along the batch or the channels is not supported")
    return tuple(numbers[axis] for axis in layout.spatial)


@function("nn.bias_add")
def bias_add(x: Value, bias: Any, data_format: Format = "NHWC") -> Value:
    channel = 1 if _format(data_format) == "channels_first" else x.rank - 1
    return ops.scale_and_shift(x, None, tensor(bias, x.dtype), channel)


def _pool(pool: Callable[..., Value]) -> Callable[..., Value]:
    def translate(x: Value, ksize: Ints, strides: Ints, padding: Padding, data_format: Format = "NHWC") -> Value:
        cells, steps = (_spatial(each, x, data_format) for each in (ksize, strides))
        return pool(x, cells, steps, _PADDINGS[padding], _format(data_format))

    return translate


def _convolution(convolve: Callable[..., Value]) -> Callable[..., Value]:
    def translate(
        x: Value,
        filters: Any = None,
        strides: Ints = (1,),
        padding: Padding = "VALID",
        data_format: Format = "NHWC",
        dilations: Ints = (1,),
        *,
        filter: Any = None,
        stride: Ints = (),
    ) -> Value:
        steps, gaps = (_spatial(each, x, data_format) for each in (stride or strides, dilations))
        kernel = filter if filters is None else filters
        return convolve(x, kernel, steps, _PADDINGS[padding], _format(data_format), gaps)

    return translate


_RANKS = ("", "1d", "2d", "3d", "_v2")
function(*(f"nn.max_pool{rank}" for rank in _RANKS))(_pool(networks.max_pool))
function(*(f"nn.avg_pool{rank}" for rank in _RANKS))(_pool(networks.average_pool))
function("nn.conv1d", "nn.conv2d", "nn.conv3d", "nn.convolution", ignore=["use_cudnn_on_gpu"])(
    _convolution(networks.conv)
)
function("nn.depthwise_conv2d")(_convolution(networks.depthwise_conv))
function("image.flip_left_right")(unary(lambda x: ops.flip(x, images.image_axes(x)[1])))
function("image.flip_up_down")(unary(lambda x: ops.flip(x, images.image_axes(x)[0])))
function("image.transpose")(unary(lambda x: ops.swapaxes(x, *images.image_axes(x))))
function("image.grayscale_to_rgb")(unary(lambda x: ops.concatenate([ops.squeeze(x, -1)[..., None]] * 3, -1)))


@function("nn.depth_to_space", "depth_to_space")
def depth_to_space(x: Value, block_size: int, data_format: Format = "NHWC") -> Value:
    return ops.depth_to_space(x, block_size, layout_of(x, 2, _format(data_format)))


@function("nn.space_to_depth", "space_to_depth")
def space_to_depth(x: Value, block_size: int, data_format: Format = "NHWC") -> Value:
    return ops.space_to_depth(x, block_size, layout_of(x, 2, _format(data_format)))


def _of_floats(x: Value) -> Value:
    if not is_float(x.dtype):
        raise Unsupported(f"an image of {x.dtype} is not supported here")
    return x


@function("image.rgb_to_grayscale")
def rgb_to_grayscale(x: Value) -> Value:
    return images.rgb_to_grayscale(_of_floats(x))


@function("image.per_image_standardization")
def per_image_standardization(x: Value) -> Value:
    x = ops.cast(x, FLOAT32)
    mean, variance = ops.moments(x, (-3, -2, -1), keepdims=True)
    least = 1 / ops.sqrt(ops.cast(ops.product(ops.lengths(x)[-3:]), FLOAT32))
    return (x - mean) / ops.maximum(ops.sqrt(variance), least)


@function("image.crop_to_bounding_box")
def crop_to_bounding_box(
    x: Value, offset_height: int, offset_width: int, target_height: int, target_width: int
) -> Value:
    return images.crop_images(
        x,
        top_cropping=offset_height,
        left_cropping=offset_width,
        target_height=target_height,
        target_width=target_width,
    )


@function("image.pad_to_bounding_box")
def pad_to_bounding_box(
    x: Value, offset_height: int, offset_width: int, target_height: int, target_width: int
) -> Value:
    return images.pad_images(
        x, top_padding=offset_height, left_padding=offset_width, target_height=target_height, target_width=target_width
    )


@function("image.extract_patches")
def extract_patches(x: Value, sizes: Ints, strides: Ints, rates: Ints, padding: Padding) -> Value:
    cells, steps, gaps = (_spatial(each, x, "NHWC") for each in (sizes, strides, rates))
    return images.extract_patches(x, cells, steps, gaps, _PADDINGS[padding])


def _targets(x: Value, size: Any) -> dict[int, ops.Size]:
    return dict(zip(images.image_axes(x), sizes(size), strict=True))


@function("image.resize", "image.resize_images")
def resize(
    x: Value,
    size: Any,
    method: Any = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    align_corners: bool = False,
    *,
    node: LayerNode,
) -> Value:
    targets, method = _targets(x, size), _METHODS.get(method, method)
    if preserve_aspect_ratio:
        old = {axis: ops.cast(ops.length(x, axis), FLOAT32) for axis in targets}
        scale = ops.minimum(*(ops.cast(targets[axis], FLOAT32) / old[axis] for axis in targets))
        targets = _targets(x, [ops.rint(scale * each) for each in old.values()])
    if node.op == "tf.image.resize":
        return image_resizing.resize_image(x, targets, method, antialias)
    if all(isinstance(count, int) and count == x.shape[axis] for axis, count in targets.items()):
        return x
    return _BEFORE_HALF_PIXELS[method](x, targets, align_corners)


def _resize_by(method: Callable[..., Value]) -> Callable[..., Value]:
    def translate(x: Value, size: Any, align_corners: bool = False, half_pixel_centers: bool = False) -> Value:
        return method(x, _targets(x, size), align_corners, half_pixel_centers)

    return translate


_BEFORE_HALF_PIXELS: dict[str, Callable[..., Value]] = {
    "area": image_resizing.area,
    "bicubic": image_resizing.bicubic,
    "bilinear": image_resizing.bilinear,
    "nearest": image_resizing.nearest,
}
function("image.resize_bicubic")(_resize_by(image_resizing.bicubic))
function("image.resize_bilinear")(_resize_by(image_resizing.bilinear))
function("image.resize_nearest_neighbor")(_resize_by(image_resizing.nearest))
