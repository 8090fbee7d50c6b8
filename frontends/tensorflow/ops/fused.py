"""The nodes that Grappler, TensorFlow's optimiser, makes from several."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Literal, TypeAlias

from frontends.tensorflow.ops.activations import ACTIVATIONS
from frontends.tensorflow.ops.convolutions import bias_add, convolution, depthwise_convolution
from frontends.tensorflow.ops.elementwise import UNARY
from frontends.tensorflow.ops.matrices import matmul
from frontends.tensorflow.ops.normalization import fused_batch_norm
from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.ops.windows import DataFormat, Padding
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError, Unsupported

Names: TypeAlias = tuple[str, ...]

_COUNTS = ("num_args", "num_host_args", "TArgs")
_OF_ONE: dict[str, Callable[[Value], Value]] = {
    **UNARY,
    **ACTIVATIONS,
    "GeluApproximate": partial(ops.gelu, approximate=True),
    "GeluExact": ops.gelu,
    "Identity": lambda x: x,
    "_FusedHardSwish": lambda x: x * ops.clip(x + 3, 0, 6) / 6,
    "_MklFusedMish": ops.mish,
    "_MklSwish": ops.swish,
}


def _applied(x: Value, name: str) -> Value:
    if name not in _OF_ONE:
        raise Unsupported(f"the fused operator {name!r} is not supported")
    return _OF_ONE[name](x)


def _epilogue(
    x: Value, operands: Sequence[Value], names: Names, data_format: DataFormat, epsilon: float, slope: float
) -> Value:
    """Each of the operators takes as many of the `operands` as it needs."""
    channel = 1 if data_format.startswith("NC") else -1
    steps: dict[str, tuple[int, Callable[..., Value]]] = {
        "Add": (1, ops.add),
        "BiasAdd": (1, partial(bias_add, data_format=data_format)),
        "FusedBatchNorm": (
            4,
            lambda x, a, b, mean, variance: ops.batch_norm(x, a, b, mean, variance, channel, epsilon),
        ),
        "LeakyRelu": (0, lambda x: ops.leaky_relu(x, slope)),
    }
    plan = [steps.get(name) or (0, partial(_applied, name=name)) for name in names]
    if len(operands) != (needed := sum(count for count, _ in plan)):
        raise ShapeError(f"the fused operators {list(names)} take {needed} inputs, and are given {len(operands)}")
    for count, step in plan:
        x, operands = step(x, *operands[:count]), operands[count:]
    return x


def _fused(convolve: Callable[..., Value]) -> Callable[..., Value]:
    def translate(
        x: Value,
        w: Value,
        *operands: Value,
        strides: Ints,
        padding: Padding,
        explicit_paddings: Ints = (),
        padding_list: Ints = (),
        dilations: Ints = (),
        data_format: DataFormat | None = None,
        filter_format: Literal["HWIO"] = "HWIO",
        fused_ops: Names = (),
        epsilon: float = 1e-4,
        leakyrelu_alpha: float = 0.2,
    ) -> Value:
        window = {"strides": strides, "padding": padding, "dilations": dilations}
        y = convolve(x, w, **window, explicit_paddings=explicit_paddings or padding_list, data_format=data_format)
        return _epilogue(y, operands, fused_ops, data_format or "NHWC", epsilon, leakyrelu_alpha)

    return translate


translator("_FusedConv2D", "_FusedConv3D", ignore=[*_COUNTS, "use_cudnn_on_gpu"])(_fused(convolution))
translator("_FusedDepthwiseConv2dNative", ignore=_COUNTS)(_fused(depthwise_convolution))


@translator("_FusedMatMul", ignore=_COUNTS)
def fused_matmul(
    a: Value,
    b: Value,
    *operands: Value,
    transpose_a: bool = False,
    transpose_b: bool = False,
    fused_ops: Names = (),
    epsilon: float = 1e-4,
    leakyrelu_alpha: float = 0.2,
) -> Value:
    y = matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b)
    return _epilogue(y, operands, fused_ops, "NHWC", epsilon, leakyrelu_alpha)


@translator("_FusedBatchNormEx", ignore=["num_side_inputs"])
def batch_norm_and_activation(
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    side_input: Value | None = None,
    *,
    activation_mode: Literal["Identity", "Relu"] = "Identity",
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1.0,
    data_format: DataFormat = "NHWC",
    is_training: bool = True,
) -> list[Value]:
    y, *statistics = fused_batch_norm(
        *(x, scale, offset, mean, variance),
        epsilon=epsilon,
        exponential_avg_factor=exponential_avg_factor,
        data_format=data_format,
        is_training=is_training,
    )
    return [
        _applied(y if side_input is None else ops.add(*ops.of_one_shape([y, side_input])), activation_mode),
        *statistics,
    ]


@translator("_UnaryOpsComposition")
def composition(x: Value, *, op_names: Names) -> Value:
    return reduce(_applied, op_names, x)
