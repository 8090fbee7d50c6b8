"""Moving blocks of cells between space and the batch or the channels."""

from __future__ import annotations

from frontends.tensorflow.ops.operands import before_and_after
from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.ops.windows import DataFormat, layout_of
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import blocks
from ngcore.support.dtypes import Ints


@translator("DepthToSpace")
def depth_to_space(x: Value, *, block_size: int, data_format: DataFormat = "NHWC") -> Value:
    return ops.depth_to_space(x, block_size, layout_of(x, data_format))


@translator("SpaceToDepth")
def space_to_depth(x: Value, *, block_size: int, data_format: DataFormat = "NHWC") -> Value:
    return ops.space_to_depth(x, block_size, layout_of(x, data_format))


@translator("SpaceToBatchND")
def space_to_batch_nd(x: Value, block_shape: Ints, paddings: Value) -> Value:
    """With `BatchToSpaceND` after it, this makes a plain convolution an atrous one."""
    padded = ops.pad(x, *before_and_after(paddings), axes=range(1, len(block_shape) + 1))
    return blocks.space_to_batch(padded, block_shape)


@translator("BatchToSpaceND")
def batch_to_space_nd(x: Value, block_shape: Ints, crops: Value) -> Value:
    x, (before, after) = blocks.batch_to_space(x, block_shape), before_and_after(crops)
    return ops.pad(x, [-each for each in before], [-each for each in after], axes=range(1, len(block_shape) + 1))


@translator("SpaceToBatch")
def space_to_batch(x: Value, paddings: Value, *, block_size: int) -> Value:
    return space_to_batch_nd(x, (block_size, block_size), paddings)


@translator("BatchToSpace")
def batch_to_space(x: Value, crops: Value, *, block_size: int) -> Value:
    return batch_to_space_nd(x, (block_size, block_size), crops)
