"""Batch normalisation."""

from __future__ import annotations

from ngcore import ops
from ngcore.named.arithmetic import cast, maximum
from ngcore.named.tensor import AxisKeys, Tensor
from ngcore.named.variables import Variable
from ngcore.nn import modes
from ngcore.nn.functional import batch_norm
from ngcore.nn.layer import Layer, Transform
from ngcore.nn.roles import channel_axes, weighted, with_channel
from ngcore.nn.settings import require_not_negative
from ngcore.support.errors import Error


class BatchNorm(Layer):
    """Standardise each channel, or each position `along` other axes, then scale and shift it.

    Training uses the batch's statistics, and inference their running averages. Each step keeps the fraction
    `momentum` of those.
    """

    def __init__(
        self,
        along: AxisKeys | None = None,
        *,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        activation: Transform | None = None,
        name: str = "",
    ) -> None:
        super().__init__(name)
        if not 0 <= momentum <= 1:
            raise Error(f"batch norm's momentum is from 0 to 1, not {momentum}")
        require_not_negative(epsilon=epsilon)
        self._along, self._momentum, self._epsilon, self._activation = along, momentum, epsilon, activation

    def forward(self, x: Tensor) -> Tensor:
        x = x if channel_axes(x, self._along) else with_channel(x)
        axes = weighted(channel_axes(x, self._along))
        scale, bias = self.variable("scale", 1, axes, x.dtype), self.variable("bias", 0, axes, x.dtype)
        running_mean = self.variable("mean", 0, axes, x.dtype, trainable=False)
        running_variance = self.variable("variance", 1, axes, x.dtype, trainable=False)
        mean: Tensor = running_mean
        variance: Tensor = running_variance
        if modes.is_training():
            pooled = [i for i, axis in enumerate(x.axes) if axis not in axes]
            mean, variance = map(Tensor, ops.moments(x.value, pooled))
            count = Tensor(ops.cast(ops.product(ops.length(x.value, i) for i in pooled), mean.dtype))
            self._follow(running_mean, mean)
            # Inference meets new samples, so it needs the unbiased estimate.
            self._follow(running_variance, variance * (count / maximum(count - 1, 1)))
        y = batch_norm(x, scale, bias, mean, variance, epsilon=self._epsilon, activation=self._activation)
        return modes.marked(y)

    def _follow(self, average: Variable, seen: Tensor) -> None:
        modes.update(average, self._momentum * modes.latest(average) + (1 - self._momentum) * cast(seen, average.dtype))
