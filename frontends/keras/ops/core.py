"""Dense layers, embeddings, and the layers that make a mask."""

from __future__ import annotations

from frontends.keras.config.layers import Layer, dtype_named
from frontends.keras.config.releases import Release
from frontends.keras.ops.calls import Call, Tensor, keep_mask
from frontends.keras.ops.functions import Activation, linear
from frontends.keras.ops.operands import promoted
from frontends.keras.ops.registry import Weight, require_shapes, translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64, is_float

BIAS = Weight("bias", when="use_bias")
# Keras saves the kernel with the low-rank update added in.
LORA = ("lora_rank", "lora_alpha")


def biased(x: Value, bias: Value | None, axis: int = -1) -> Value:
    return x if bias is None else ops.scale_and_shift(x, None, bias, axis % x.rank)


@translator("Dense", "TimeDistributedDense", weights=["kernel", BIAS], mask=keep_mask, ignore=LORA)
def dense(x: Value, *, kernel: Value, bias: Value | None = None, units: int, activation: Activation = linear) -> Value:
    require_shapes({"kernel": kernel, "bias": bias}, kernel=[ops.length(kernel, 0), units], bias=[units])
    return activation(biased(ops.matmul(ops.cast(x, kernel.dtype), kernel), bias))


def _embedding_mask(call: Call) -> Tensor | None:
    is_lookup = not any(call.arguments[1:2]) and not call.keywords.get("reverse")
    return call.step("Embedding.mask", call.first) if is_lookup and call.layer.config.get("mask_zero") else None


@translator("Embedding.mask", autocast=False)
def is_not_zero(x: Value) -> Value:
    return ops.not_equal(x, 0)


@translator(
    "Embedding",
    weights=["embeddings"],
    mask=_embedding_mask,
    autocast=False,
    ignore=["mask_zero", "input_length", "sparse", "use_one_hot_matmul", "weights", *LORA],
)
def embedding(x: Value, *, embeddings: Value, input_dim: int, output_dim: int, layer: Layer, release: Release) -> Value:
    require_shapes({"embeddings": embeddings}, embeddings=[input_dim, output_dim])
    indices = ops.cast(x, INT64)
    if release.major < 3 and release.backend == "tensorflow":
        indices = ops.not_negative(indices, "an embedding has no row {}")
    rows = ops.take(embeddings, indices)
    # Up to Keras 2.2 its "dtype" is that of the indices.
    return ops.cast(rows, layer.compute_dtype) if is_float(layer.compute_dtype) else rows


def _reversible_weights(layer: Layer) -> list[str]:
    return ["embeddings"] if layer.config.get("tie_weights", True) else ["embeddings", "reverse_embeddings"]


@translator(
    "ReversibleEmbedding",
    since=300,
    weights=_reversible_weights,
    mask=_embedding_mask,
    autocast=False,
    ignore=["mask_zero", "tie_weights", *LORA],
)
def reversible_embedding(
    x: Value,
    reverse: bool = False,
    *,
    embeddings: Value,
    reverse_embeddings: Value | None = None,
    input_dim: int,
    output_dim: int,
    reverse_dtype: str = "",
    logit_soft_cap: float | None = None,
    layer: Layer,
) -> Value:
    """In reverse it scores each row of the table against a vector."""
    if not reverse:
        return embedding(
            x, embeddings=embeddings, input_dim=input_dim, output_dim=output_dim, layer=layer, release=layer.release
        )
    kernel = ops.swapaxes(embeddings, 0, 1) if reverse_embeddings is None else reverse_embeddings
    require_shapes({"kernel": kernel}, kernel=[output_dim, input_dim])
    operands = [x, ops.cast(kernel, layer.compute_dtype)]
    if reverse_dtype:
        operands = [ops.cast(each, dtype_named(reverse_dtype)) for each in operands]
    logits = ops.matmul(*promoted(layer.release, *operands))
    return logits if logit_soft_cap is None else ops.tanh(logits / logit_soft_cap) * logit_soft_cap


def _masking_mask(call: Call) -> Tensor:
    return call.step("Masking.mask", call.first, mask_value=call.layer.config.get("mask_value"))


@translator("Masking.mask")
def is_not_padding(x: Value, *, mask_value: float = 0.0) -> Value:
    return ops.max(ops.not_equal(x if is_float(x.dtype) else ops.cast(x, float), mask_value), -1)


@translator("Masking", mask=_masking_mask)
def masking(x: Value, *, mask_value: float = 0.0) -> Value:
    return ops.where(is_not_padding(x, mask_value=mask_value)[..., None], x, 0)


@translator("Identity", "ActivityRegularization", mask=keep_mask, ignore=["l1", "l2"])
def identity(x: Value) -> Value:
    return x


@translator("Activation", mask=keep_mask)
def activation_layer(x: Value, *, activation: Activation = linear) -> Value:
    return activation(x)
