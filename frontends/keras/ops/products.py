"""Dense layers of other forms."""

from __future__ import annotations

from collections.abc import Sequence

from frontends.keras.config.layers import Layer
from frontends.keras.ops.calls import keep_mask
from frontends.keras.ops.core import BIAS, LORA, biased
from frontends.keras.ops.functions import Activation, linear
from frontends.keras.ops.registry import Weight, require_shapes, translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32
from ngcore.support.errors import ShapeError


def _einsum_weights(layer: Layer) -> Sequence[str]:
    return ["kernel", "bias"] if layer.config.get("bias_axes") else ["kernel"]


@translator(
    "EinsumDense", weights=_einsum_weights, ignore=["output_shape", "bias_axes", "gptq_unpacked_column_size", *LORA]
)
def einsum_dense(
    x: Value, *, kernel: Value, bias: Value | None = None, equation: str, activation: Activation = linear
) -> Value:
    """The bias is stored with the axes that make it broadcast."""
    y = ops.einsum(equation, ops.cast(x, kernel.dtype), kernel)
    if bias is not None and bias.rank > y.rank:
        raise ShapeError(f"its bias of shape {list(bias.shape)} does not fit the result {list(y.axes)}")
    return activation(y if bias is None else y + bias)


@translator("TernaryDense", since=300, weights=["kernel", BIAS], mask=keep_mask, autocast=False)
def ternary_dense(
    x: Value,
    *,
    kernel: Value,
    bias: Value | None = None,
    units: int,
    threshold: float | None = None,
    activation: Activation = linear,
    layer: Layer,
) -> Value:
    """The kernel counts as -1, 0 or 1, and its gradient passes straight through that rounding."""
    require_shapes({"kernel": kernel, "bias": bias}, kernel=[ops.length(kernel, 0), units], bias=[units])
    dtype, sizes = layer.compute_dtype, abs(ops.cast(kernel, FLOAT32))
    scale, kernel = ops.mean(sizes), ops.cast(kernel, dtype)
    signs = ops.where(sizes > (scale / 2 if threshold is None else threshold), ops.sign(kernel), 0)
    y = ops.matmul(ops.cast(x, dtype), kernel + ops.stop_gradient(signs - kernel))
    y = y * ops.cast(scale, dtype) if threshold is None else y
    return activation(y if bias is None else y + ops.cast(bias, dtype))


@translator("MaxoutDense", weights=["kernel", BIAS], ignore=["units", "nb_feature"])
def maxout_dense(x: Value, *, kernel: Value, bias: Value | None = None) -> Value:
    y = ops.einsum("ni,kio->nko", x, kernel)
    return ops.max(y if bias is None else y + bias, 1)


@translator(
    "Highway",
    weights=["kernel", "carry_kernel", BIAS, Weight("carry_bias", when="use_bias")],
    mask=keep_mask,
    ignore=["transform_bias"],
)
def highway(
    x: Value,
    *,
    kernel: Value,
    carry_kernel: Value,
    bias: Value | None = None,
    carry_bias: Value | None = None,
    activation: Activation = linear,
) -> Value:
    gate = ops.sigmoid(biased(ops.matmul(x, carry_kernel), carry_bias))
    return gate * activation(biased(ops.matmul(x, kernel), bias)) + (1 - gate) * x
