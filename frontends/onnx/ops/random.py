"""Random operators. ONNX names no generator, so a seed cannot settle a result and is not used."""

from __future__ import annotations

from frontends.common.nodes import SourceNode
from frontends.onnx.element_types import FLOAT, INT32, dtype_of
from frontends.onnx.ops.operands import scalar
from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import BOOL, FLOAT64, Ints


@translator("RandomUniform", ignore=["seed"])
def random_uniform(*, shape: Ints, low: float = 0.0, high: float = 1.0, dtype: int = FLOAT) -> Value:
    return low + (high - low) * ops.random_uniform(shape, dtype_of(dtype))


@translator("RandomUniformLike", ignore=["seed"])
def random_uniform_like(x: Value, *, low: float = 0.0, high: float = 1.0, dtype: int | None = None) -> Value:
    return low + (high - low) * ops.random_uniform(ops.lengths(x), x.dtype if dtype is None else dtype_of(dtype))


@translator("RandomNormal", ignore=["seed"])
def random_normal(*, shape: Ints, mean: float = 0.0, scale: float = 1.0, dtype: int = FLOAT) -> Value:
    return mean + scale * ops.random_normal(shape, dtype_of(dtype))


@translator("RandomNormalLike", ignore=["seed"])
def random_normal_like(x: Value, *, mean: float = 0.0, scale: float = 1.0, dtype: int | None = None) -> Value:
    return mean + scale * ops.random_normal(ops.lengths(x), x.dtype if dtype is None else dtype_of(dtype))


@translator("Bernoulli", ignore=["seed"])
def bernoulli(probabilities: Value, *, dtype: int | None = None) -> Value:
    drawn = ops.random_uniform(ops.lengths(probabilities), FLOAT64) < ops.cast(probabilities, FLOAT64)
    return ops.cast(drawn, probabilities.dtype if dtype is None else dtype_of(dtype))


@translator("Multinomial", ignore=["seed"])
def multinomial(logits: Value, *, sample_size: int = 1, dtype: int = INT32) -> Value:
    batch, classes = ops.lengths(logits)
    gumbel_noise = -ops.log(-ops.log(ops.random_uniform([batch, sample_size, classes], FLOAT64)))
    return ops.cast(ops.argmax(ops.cast(logits, FLOAT64)[:, None] + gumbel_noise), dtype_of(dtype))


@translator("Dropout", ignore=["seed"])
def dropout(
    x: Value, ratio: Value | None = None, training_mode: bool = False, *, node: SourceNode
) -> tuple[Value, Value]:
    if not training_mode:
        # Only opset 12 says what the mask holds outside training. Before it, onnxruntime gives zeros.
        return x, ops.full_like(x, node.version >= 12, BOOL if node.version >= 10 else x.dtype)
    dropped = ops.cast(0.5 if ratio is None else scalar(ratio), FLOAT64)
    kept = ops.random_uniform(ops.lengths(x), FLOAT64) >= dropped
    return x * ops.cast(kept, x.dtype) * ops.cast(1 / (1 - dropped), x.dtype), kept
