"""Functions applied to a model's tensors: `keras.ops` under Keras 3, and TensorFlow's under Keras 2.

Each configuration has several, on `x` and `y` of shape [batch, 4, 6], the positive `p`, the integers `i` from 0 to 3,
the booleans `b` and the images `m` of shape [batch, 4, 6, 3].
"""

import importlib

import numpy as np
from drawing import IS_MULTI_BACKEND, VERSION, keras

BOTH = """
x + 1 | 2 - x | x * y | x / p | 1 / p | -x | abs(x) | p ** 1.5 | 2 ** x | x // p | x % p | i // 2 | i % 3 | i / 2
i * 2 | x > 0 | x <= y | (x > 0) & b | ~b | x * np.arange(6, dtype="float32") | x + [1.0, 2, 3, 4, 5, 6] | x[:, 0]
x[..., 1:] | x[:, ::-1, 1:5:2] | x[:, None, -1] | x[:, -3:, ..., None] | m[..., 0] | f.abs(x) | f.square(x) | f.sqrt(p)
f.exp(x) | f.sin(x) | f.cos(x) | f.tan(p / 4) | f.tanh(x) | f.sinh(x) | f.cosh(x) | f.sign(x) | f.floor(x)
f.round(3 * x) | f.maximum(x, 0.2) | f.minimum(x, y) | f.equal(i, 1) | f.not_equal(i, 0) | f.less(x, y)
f.greater_equal(x, 0.1) | f.logical_or(b, x > 1) | f.logical_not(b) | f.add(x, y) | f.subtract(x, 3)
f.multiply(2.0, x) | f.divide(x, p) | f.sigmoid(x) | f.cast(3 * x, "int32") | f.cast(b, "float32")
f.cast(i, "float32") * x | f.where(b, x, y) | f.where(x > 0, x, 0.0) | f.reshape(x, (-1, 3, 8)) | f.expand_dims(x, 1)
f.expand_dims(x, axis=-1) | f.squeeze(x[:, :1], 1) | f.transpose(x, (0, 2, 1)) | f.stack([x, y], axis=2)
f.unstack(x, axis=1) | f.split(x, 3, axis=2) | f.tile(x, [1, 2, 1]) | f.repeat(x, 2, axis=1)
f.repeat(x, [1, 0, 2, 1], axis=1) | f.roll(x, 2, 2) | f.zeros_like(i) | f.ones_like(x) | f.zeros_like(x, dtype="int32")
f.argmax(x, axis=-1) | f.argmin(x, 1) | f.cumsum(x, axis=1) | f.pad(x, [[0, 0], [1, 2], [0, 1]])
f.pad(x, [[0, 0], [1, 2], [0, 1]], constant_values=2.0) | f.one_hot(i, 5) | f.matmul(x, f.transpose(y, (0, 2, 1)))
x @ np.ones((6, 2), "float32") | f.sort(x) | f.argsort(x, axis=1) | f.tensordot(x, np.ones((6, 2), "float32"), 1)
f.stop_gradient(x) | f.norm(x, axis=-1) | f.norm(x, 1, 1, True) | f.norm(x, axis=(1, 2)) | f.nn.relu(x)
f.nn.relu6(9 * x) | f.nn.elu(x) | f.nn.selu(x) | f.nn.silu(x) | f.nn.gelu(x) | f.nn.gelu(x, approximate=False)
f.nn.leaky_relu(x, 0.1) | f.nn.softmax(x) | f.nn.softmax(x, axis=1) | f.nn.log_softmax(x) | f.nn.softplus(x)
f.nn.softsign(x) | f.nn.moments(x, [1], keepdims=True) | f.image.resize(m, (7, 5))
f.image.resize(m, (8, 12), "nearest") | f.image.resize(m, (3, 9), "bicubic", antialias=True)
f.image.rgb_to_grayscale(m) | keras.activations.relu(x) | keras.activations.relu(x, 0.1, 1.0, 0.2)
keras.activations.sigmoid(x) | keras.activations.hard_sigmoid(4 * x) | keras.activations.gelu(x)
keras.activations.mish(x)
"""

KERAS_OPS = """
f.einsum("bij,bkj->bik", x, y) | x + i | i + 0.5 | b * x | f.sum(b, axis=1) | f.mean(i, axis=1)
f.sum(x, axis=(1, 2), keepdims=True) | f.mean(x, -1) | f.max(x, axis=1) | f.min(x, axis=-1, initial=-0.5) | f.amax(x, 2)
f.prod(x, axis=1) | f.std(x, axis=1) | f.var(x, -1, True) | f.any(b, axis=-1) | f.all(i, axis=1)
f.logsumexp(x, axis=1) | f.count_nonzero(i, axis=1) | f.median(x, axis=-1)
f.median(x[..., 1:], axis=(1, 2), keepdims=True) | f.average(x, axis=1, weights=np.float32([1, 2, 3, 4])) | f.ptp(x, 1)
f.cumprod(x, axis=2) | f.cumsum(b, axis=1) | f.diff(x) | f.diff(x, 2, 1) | f.top_k(x, 2) | f.argmax(x, 1, keepdims=True)
f.log(p) | f.log2(p) | f.log10(p) | f.log1p(p) | f.expm1(x) | f.exp2(x) | f.sqrt(i) | f.rsqrt(p) | f.reciprocal(p)
f.erf(x) | f.ceil(x) | f.trunc(3 * x) | f.round(x, 1) | f.arctan(x) | f.arcsin(p / 3) | f.arccos(p / 3) | f.arcsinh(x)
f.cbrt(x) | f.arccosh(p + 1) | f.arctanh(p / 3) | f.arctan2(x, y) | f.hypot(x, y) | f.logaddexp(x, y) | f.power(p, x)
f.sinc(x) | f.deg2rad(x) | f.rad2deg(x) | f.heaviside(x, y) | f.fmod(x, p) | f.fmax(x, y) | f.fmin(x, y)
f.clip(x, -0.5, 0.5) | f.divide_no_nan(x, f.cast(i, "float32")) | f.logical_xor(b, i) | f.bitwise_and(i, 1)
f.bitwise_xor(i, 2) | f.left_shift(i, 2) | f.isnan(f.log(x)) | f.isfinite(x / i) | f.isinf(x / i)
f.nan_to_num(x / i, posinf=9.0, neginf=-9.0) | f.isclose(x, f.round(x), atol=0.2)
f.digitize(x, np.float32([-1, 0, 1])) | f.select([b, x > 0], [x, y], 7.0) | f.concatenate([x, y], axis=-1) | f.copy(x)
f.concatenate([x, i], 1) | f.append(x, y, 1) | f.hstack([x, y]) | f.split(x, [1, 4], 2) | f.swapaxes(x, 1, 2)
f.flip(x, 1) | f.moveaxis(m, [1, 2], [-1, 1]) | f.rot90(m, 3, (1, 2)) | f.tile(x, 2) | f.tril(x) | f.triu(x, 1)
f.diagonal(x, 1, 1, 2) | f.trace(x, 0, 1, 2) | f.full_like(x, 2.5) | f.pad(x, [[0, 0], [1, 2], [0, 1]], "reflect")
f.take(x, [2, -1], axis=1) | f.take(np.float32([5, 6, 7, 8]), i) | f.take_along_axis(x, i[..., :2], 2)
f.take_along_axis(x, i[:, :2, :1], 1) | f.multi_hot(i[:, 0], 5) | f.slice(x, (0, 1, 2), (-1, 2, 3))
f.dot(x, np.ones((6, 2), "float32")) | f.inner(x, np.ones(6, "float32")) | f.hard_sigmoid(4 * x) | f.hard_silu(4 * x)
f.hard_tanh(x) | f.log_sigmoid(x) | f.celu(x, 0.5) | f.elu(x, 0.5) | f.glu(x) | f.soft_shrink(x, 0.3) | f.hard_shrink(x)
f.tanh_shrink(x) | f.squareplus(x, 2) | f.sparse_plus(x) | f.sparsemax(x) | f.threshold(x, 0.1, 3.0) | f.normalize(x)
f.normalize(x, 1, 1) | f.rms_normalization(x) | f.layer_normalization(x, np.ones(6) * 2)
f.batch_normalization(x, np.ones(4), np.ones(4) * 2, 1) | f.max_pool(m, 2) | f.average_pool(m, 3, 2, "same")
f.max_pool(x, 2, 1) | f.conv(m, w, 2, "same") | f.conv(m, w, dilation_rate=2) | f.depthwise_conv(m, w)
f.dot_product_attention(m, m, m, is_causal=True) | f.image.resize(m, (5, 5), crop_to_aspect_ratio=True)
f.image.extract_patches(m, 2) | f.image.extract_patches(m, (3, 2), 1, padding="same")
f.image.pad_images(m, 1, 2, target_height=7, target_width=9) | f.image.crop_images(m, 1, 0, 1, 2)
f.space_to_depth(m, 2) | f.depth_to_space(f.tile(m, [1, 1, 1, 4]), 2)
f.space_to_depth(f.transpose(m, (0, 3, 1, 2)), 2, "channels_first") | f.extract_sequences(x, 3, 2) | f.rfft(x)
f.rfft(x, 9) | f.fft((x, y)) | f.stft(x, 3, 2, 4)
"""

TENSORFLOW = """
f.reduce_sum(x, axis=[1, 2], keepdims=True) | f.reduce_mean(x, -1) | f.reduce_max(x, 1) | f.reduce_min(i, 2)
f.reduce_prod(x, 1) | f.reduce_any(b, 1) | f.reduce_all(b, -1) | f.reduce_logsumexp(x, 1) | f.math.reduce_std(x, 1)
f.math.reduce_variance(x, -1) | f.math.count_nonzero(i, 1) | f.cumsum(x, 2, exclusive=True, reverse=True)
f.math.cumprod(x, 1) | f.math.log(p) | f.math.log1p(p) | f.math.rsqrt(p) | f.math.reciprocal(p) | f.math.erf(x)
f.math.ceil(x) | f.atan(x) | f.atan2(x, y) | f.pow(p, x) | f.math.squared_difference(x, y)
f.math.divide_no_nan(x, f.cast(i, f.float32)) | f.add_n([x, y, p]) | f.math.is_nan(f.math.log(x))
f.math.log_sigmoid(x) | f.clip_by_value(x, -0.5, 0.5) | f.math.l2_normalize(x, -1) | f.identity(x)
f.concat([x, y], -1) | f.split(x, [1, -1, 2], 2) | f.reverse(x, [1]) | f.slice(x, [0, 1, 2], [-1, 2, 3])
f.gather(x, [2, 0], axis=1) | f.gather(x, i[..., :2], batch_dims=2) | f.gather(np.float32([5, 6, 7, 8]), i)
f.gather_nd(x, i[:, 0, :2], batch_dims=1) | f.strided_slice(x, [0, 1, 0], [9, 3, 6], [1, 1, 2])
f.pad(x, [[0, 0], [1, 2], [0, 1]], "REFLECT") | f.math.top_k(x, 2) | f.reshape(x, [f.shape(x)[0], -1])
x[:, : f.shape(y)[1] - 1] | f.zeros([f.shape(x)[0], 2]) | f.fill(f.shape(x), 2.0)
x + f.cast(f.range(f.shape(x)[2]), "float32") | f.broadcast_to(x[:, :1], f.shape(y)) | f.sequence_mask(i[:, 0], 5)
f.one_hot(i, 5, 2.0, -1.0, 1) | f.argmax(x, 1, "int32") | f.sort(x, direction="DESCENDING")
f.matmul(x, y, transpose_b=True) | f.linalg.band_part(x, -1, 0) | f.linalg.matrix_transpose(x) | f.linalg.diag_part(x)
f.linalg.matvec(x, y[:, 0]) | f.ensure_shape(x, [None, 4, 6]) | f.boolean_mask(x, [True, False, True, True], axis=1)
f.nn.bias_add(x, np.ones(6, "float32")) | f.nn.max_pool(m, 2, 2, "VALID")
f.nn.avg_pool2d(m, [1, 3, 3, 1], [1, 2, 2, 1], "SAME") | f.nn.max_pool1d(x, 2, 1, "SAME")
f.nn.conv2d(m, w, [1, 2, 2, 1], "SAME") | f.nn.convolution(m, w, dilations=2)
f.nn.depthwise_conv2d(m, w, [1, 1, 1, 1], "VALID") | f.nn.space_to_depth(m, 2)
f.nn.depth_to_space(f.tile(m, [1, 1, 1, 4]), 2) | f.image.flip_left_right(m) | f.image.flip_up_down(m)
f.image.grayscale_to_rgb(m[..., :1]) | f.image.per_image_standardization(m)
f.image.crop_to_bounding_box(m, 1, 2, 2, 3) | f.image.pad_to_bounding_box(m, 1, 2, 6, 9)
f.image.extract_patches(m, [1, 2, 3, 1], [1, 2, 2, 1], [1, 1, 1, 1], "SAME") | f.image.resize(m, 2 * f.shape(m)[1:3])
f.image.resize(m, (8, 8), preserve_aspect_ratio=True) | f.compat.v1.image.resize(m, (7, 5))
f.compat.v1.image.resize_bilinear(m, (7, 5), align_corners=True) | f.compat.v1.where(b[:, 0, 0], x, y)
keras.backend.mean(x, axis=1) | keras.backend.clip(x, 0, 1) | keras.backend.batch_dot(x, y, axes=2)
keras.backend.l2_normalize(x, 1) | keras.applications.vgg16.preprocess_input(m)
keras.applications.mobilenet_v2.preprocess_input(m) | keras.applications.densenet.preprocess_input(m)
"""


def expressions():
    lines = (BOTH + (KERAS_OPS if VERSION >= (3,) else TENSORFLOW)).splitlines()
    return [each for line in lines if line for each in line.split(" | ")]


class _Names(dict):
    """An input is made when an expression first reads it."""

    def __init__(self, draw):
        module = keras.ops if VERSION >= (3,) else importlib.import_module("tensorflow")
        super().__init__(f=module, keras=keras, np=np, abs=abs, w=draw.normal((2, 2, 3, 2)))
        self.draw = draw

    def __missing__(self, name):
        shape = (self.draw.batch, 4, 6, *[3] * (name == "m"))
        normal, uniform = self.draw.normal(shape), self.draw.random.rand(*shape).astype(np.float32)
        arrays = {"p": uniform * 2 + 0.5, "i": (uniform * 4).astype(np.int32), "b": uniform < 0.5}
        self[name] = self.draw.fed(arrays.get(name, normal))
        return self[name]


def applied(draw, chosen):
    draw.hardship.avoid("nan", "infinity", "overflow", "empty", "stray", "misfit")
    draw.notes += [" | ".join(chosen)]
    names, outputs = _Names(draw), []
    for expression in chosen:
        result = eval(expression, {}, names)
        outputs += result if isinstance(result, (list, tuple)) else [result]
    return outputs


def functions(draw):
    return applied(draw, [draw.choice(expressions()) for _ in range(5)])


FAMILIES = [] if IS_MULTI_BACKEND else [functions]
