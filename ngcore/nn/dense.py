"""Layers that connect every input feature to every output, add a bias, or look rows up."""

from __future__ import annotations

from numpy.typing import DTypeLike

from ngcore import ops
from ngcore.ir.axes import Axis
from ngcore.named.arithmetic import dot
from ngcore.named.scopes import unused_name
from ngcore.named.structure import cast_axes
from ngcore.named.tensor import AxisKeys, Tensor, derived
from ngcore.named.variables import Initial
from ngcore.nn.functional import finished
from ngcore.nn.initializers import GLOROT, Gaussian, as_matrix
from ngcore.nn.layer import Layer, Transform
from ngcore.nn.roles import Output, apart_from, channel_axes, feature_axes, output_axes, weighted
from ngcore.nn.settings import require_count
from ngcore.support.dtypes import FLOAT32

_SMALL_GAUSSIAN = Gaussian()


class Linear(Layer):
    """A matmul with weights. It sums `over` some axes, by default all but the batch and the sequence."""

    def __init__(self, output: Output, *, over: AxisKeys | None = None, init: Initial = GLOROT, name: str = "") -> None:
        super().__init__(name)
        self._output, self._over, self._init = output, over, init

    def forward(self, x: Tensor) -> Tensor:
        return self._product(x)[0]

    def _product(self, x: Tensor) -> tuple[Tensor, list[Axis]]:
        """The result, and its new axes."""
        inputs = weighted(feature_axes(x, self._over))
        outputs = weighted(output_axes(self._output, x, inputs))
        axes = [*inputs, *apart_from(outputs, x.axes)]
        y = dot(x, self.variable("weights", as_matrix(self._init, inputs), axes, x.dtype))
        return cast_axes(y, [*(axis for axis in x.axes if axis not in inputs), *outputs]), outputs


class Affine(Linear):
    """`Linear`, then a bias for each output, then the activation."""

    def __init__(
        self,
        output: Output,
        *,
        over: AxisKeys | None = None,
        activation: Transform | None = None,
        init: Initial = GLOROT,
        bias_init: Initial = 0.0,
        name: str = "",
    ) -> None:
        super().__init__(output, over=over, init=init, name=name)
        self._activation, self._bias_init = activation, bias_init

    def forward(self, x: Tensor) -> Tensor:
        y, outputs = self._product(x)
        return finished(y, self.variable("bias", self._bias_init, outputs, x.dtype), self._activation)


class Bias(Layer):
    """Add a weight per position `along` some axes: by default the channel axis, or else the axes without a role."""

    def __init__(self, along: AxisKeys | None = None, *, init: Initial = 0.0, name: str = "") -> None:
        super().__init__(name)
        self._along, self._init = along, init

    def forward(self, x: Tensor) -> Tensor:
        return x + self.variable("bias", self._init, weighted(channel_axes(x, self._along)), x.dtype)


class Embedding(Layer):
    """For each integer of the input, a row of a table with `count` rows."""

    def __init__(
        self, count: int, output: Output, *, init: Initial = _SMALL_GAUSSIAN, dtype: DTypeLike = FLOAT32, name: str = ""
    ) -> None:
        super().__init__(name)
        require_count(1, count=count)
        self._count, self._output, self._init, self._dtype = int(count), output, init, dtype

    def forward(self, x: Tensor) -> Tensor:
        outputs = weighted(output_axes(self._output, x, []))
        rows = Axis(unused_name("row", [axis.name for axis in outputs], "_"), length=self._count)
        table = self.variable("weights", as_matrix(self._init, [rows]), [rows, *outputs], self._dtype)
        return derived(ops.take(table.value, x.value), x)
