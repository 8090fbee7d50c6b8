"""The steps of TensorFlow's own derivatives, which a saved gradient function has if it used a tape."""

from __future__ import annotations

from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value


@translator("TanhGrad")
def tanh_grad(y: Value, grad: Value) -> Value:
    return grad * (1 - y * y)


@translator("SigmoidGrad")
def sigmoid_grad(y: Value, grad: Value) -> Value:
    return grad * y * (1 - y)


@translator("SqrtGrad")
def sqrt_grad(y: Value, grad: Value) -> Value:
    return ops.where(grad == 0, grad, grad / (2 * y))


@translator("RsqrtGrad")
def rsqrt_grad(y: Value, grad: Value) -> Value:
    return ops.where(grad == 0, grad, -grad * y * y * y / 2)


@translator("ReciprocalGrad", "InvGrad")
def reciprocal_grad(y: Value, grad: Value) -> Value:
    return ops.where(grad == 0, grad, -grad * y * y)


@translator("ReluGrad")
def relu_grad(grad: Value, x: Value) -> Value:
    return grad * ops.cast(x > 0, grad.dtype)


@translator("Relu6Grad")
def relu6_grad(grad: Value, x: Value) -> Value:
    return grad * ops.cast((x > 0) & (x < 6), grad.dtype)


@translator("LeakyReluGrad")
def leaky_relu_grad(grad: Value, x: Value, *, alpha: float = 0.2) -> Value:
    return ops.where(x > 0, grad, grad * alpha)


@translator("EluGrad")
def elu_grad(grad: Value, y: Value) -> Value:
    return ops.where(y < 0, grad * (y + 1), grad)


@translator("SeluGrad")
def selu_grad(grad: Value, y: Value) -> Value:
    return grad * ops.where(y < 0, y + ops.SELU_SCALE * ops.SELU_ALPHA, ops.SELU_SCALE)


@translator("SoftsignGrad")
def softsign_grad(grad: Value, x: Value) -> Value:
    return grad / ops.square(1 + abs(x))


@translator("SoftplusGrad")
def softplus_grad(grad: Value, x: Value) -> Value:
    return grad * ops.sigmoid(x)


@translator("BiasAddGrad")
def bias_add_grad(grad: Value, *, data_format: str = "NHWC") -> Value:
    channels = 1 if data_format.startswith("NC") else grad.rank - 1
    return ops.sum(grad, [axis for axis in range(grad.rank) if axis != channels])


@translator("BroadcastGradientArgs")
def broadcast_gradient_args(first: Value, second: Value) -> tuple[Value, Value]:
    """For each of two shapes, the axes along which it is broadcast. Equal shapes have none, even of length 1."""
    ranks = [ops.known_length(shape, 0) for shape in (first, second)]
    a, b = (
        ops.pad(shape, [max(ranks) - rank], [0], fill=1) for shape, rank in zip((first, second), ranks, strict=True)
    )
    differ = ops.sum(ops.cast(a != b, a.dtype)) + abs(ranks[0] - ranks[1]) > 0
    left, right = (ops.cast(ops.argwhere((shape == 1) & differ)[:, 0], shape.dtype) for shape in (a, b))
    return left, right
