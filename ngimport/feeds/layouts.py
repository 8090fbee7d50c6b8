"""Which axes of an input are an image's height, width and channels. Few files say, but the first convolution shows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from frontends.common.nodes import Port
from frontends.common.specs import TensorSpec
from ngcore.ir.axes import Role, TensorType, unnamed
from ngcore.ir.graph import Node, Value
from ngcore.ir.lengths import Length
from ngcore.ops.convolutions import CONVOLUTION
from ngcore.ops.products import MATMUL
from ngcore.ops.quantization.block_weights import BLOCK_QUANTIZED_MATMUL
from ngcore.ops.quantization.layers import QUANTIZED_CONVOLUTION, QUANTIZED_MATMUL
from ngcore.ops.quantization.products import INTEGER_CONVOLUTION, INTEGER_MATMUL
from ngcore.ops.shapes import TRANSPOSE
from ngcore.support.dtypes import FLOAT32, Ints
from ngcore.support.errors import Error
from ngimport.execution.interface import find_input
from ngimport.execution.runner import Runner
from ngimport.feeds.tracing import InputTrace

# Grey, colour, and colour with alpha.
CHANNEL_COUNTS = (1, 3, 4)
_CONVOLUTIONS = (CONVOLUTION, INTEGER_CONVOLUTION, QUANTIZED_CONVOLUTION)
_PRODUCTS = (MATMUL, INTEGER_MATMUL, QUANTIZED_MATMUL, BLOCK_QUANTIZED_MATMUL)


@dataclass(frozen=True)
class ImageLayout:
    # A letter for each axis: H, W, C if there is a channel axis, and N for any other.
    order: str
    shape: tuple[int | None, ...]
    # How it was found, for the user.
    evidence: str
    # The input's own shape, if the graph has to reshape it to an image.
    reshaped: Ints | None = None

    def length(self, letter: str) -> int | None:
        return self.shape[self.order.index(letter)] if letter in self.order else 1

    @property
    def channels(self) -> int | None:
        return self.length("C")

    def for_one(self) -> ImageLayout:
        """With a batch of one in place of a fixed, longer one."""
        batch = self.shape[0] if self.order.startswith("N") else None
        if batch in (None, 1):
            return self
        reshaped = (1, *self.reshaped[1:]) if self.reshaped and self.reshaped[0] == batch else self.reshaped
        return replace(self, shape=(1, *self.shape[1:]), reshaped=reshaped)

    def sized(self, shape: Ints | None) -> ImageLayout:
        """With the height and width of an image of this shape."""
        if shape is None:
            return self
        lengths = zip(self.order, self.shape, shape, strict=True)
        evidence = f"{self.evidence}, at a size that the model was found to accept (--shape sets another)"
        return replace(self, shape=tuple(new if axis in "HW" else old for axis, old, new in lengths), evidence=evidence)


class _Trail(NamedTuple):
    """A value, and which axis of `shape` each of its own is. The input has that shape, or is reshaped to it."""

    value: Value
    origins: tuple[int | None, ...]
    shape: tuple[Length, ...]
    reshaped: bool = False


def image_layout(runner: Runner, name: str, stated: str | None = None) -> ImageLayout:
    """The layout that the user `stated`, or else the one that the graph or the input's shape shows."""
    port = find_input(runner.source, name)
    spec = runner.spec(port)
    if stated is None:
        layout = layout_in_graph(runner, port) or _from_shape(spec)
    else:
        layout = _from_letters(stated.upper(), spec)
        # Only the graph knows the channel count where the file has none, or the size of a flattened image.
        if (layout is None or layout.channels is None) and (used := layout_in_graph(runner, port)):
            layout = replace(used, evidence="as asked") if used.order == stated.upper() else layout
    if layout is None:
        raise Error(
            f"input {name!r} is {spec}, and "
            + (f"the layout {stated!r} does not fit that" if stated else "its image layout cannot be inferred"),
            "--layout (layout=) takes a letter for each axis, as in NCHW, NHWC or NHW.",
        )
    return layout


def _sample_shape(spec: TensorSpec) -> tuple[int | None, ...] | None:
    """An image needs no sequence axis, which most CNTK models have."""
    if spec.axes is None:
        return None
    axes = tuple(axis for axis in spec.axes if axis.role is not Role.SEQUENCE or isinstance(axis.length, int))
    return replace(spec, axes=axes).shape


def _from_letters(order: str, spec: TensorSpec) -> ImageLayout | None:
    if sorted(order.replace("N", "")) not in (["H", "W"], ["C", "H", "W"]):
        raise Error(f"{order!r} is not a layout such as NCHW, NHWC or NHW")
    shape = _sample_shape(spec) or (None,) * len(order)
    if len(shape) == len(order):
        return ImageLayout(order, shape, "as asked")
    return _flattened_square(order, shape, 3 if "C" in order else 1)


def _from_shape(spec: TensorSpec) -> ImageLayout | None:
    shape = _sample_shape(spec) or ()
    orders = {3: ["CHW", "HWC"], 4: ["NCHW", "NHWC"]}.get(len(shape), [])
    fitting = [order for order in orders if shape[order.index("C")] in CHANNEL_COUNTS]
    if len(shape) == 3 and not fitting:
        fitting = ["NHW"]
    if len(fitting) == 1:
        return ImageLayout(fitting[0], shape, "inferred from its shape")
    return _flattened_square("NHW", shape, 1)


def _flattened_square(order: str, shape: Sequence[int | None], channels: int) -> ImageLayout | None:
    if len(shape) not in (1, 2) or not (cells := shape[-1]):
        return None
    side = math.isqrt(cells // channels)
    lengths = {"N": shape[0] if len(shape) == 2 else 1, "C": channels, "H": side, "W": side}
    evidence = f"reading its {cells} values as a square image"
    layout = ImageLayout(order, tuple(lengths[letter] for letter in order), evidence, (-1, cells)[-len(shape) :])
    return layout if side * side * channels == cells else None


def layout_in_graph(runner: Runner, port: Port) -> ImageLayout | None:
    """The layout in which the first 2-D convolution or pooling to read an input sees it."""
    names = {each: name for name, each in runner.interface.inputs.items()}
    if (name := names.get(port)) is None:
        return None
    specs = {other: runner.spec(each) for each, other in names.items()}
    # Where the file has no rank, this input is tried as a batch of images, and the others are left out.
    spec = specs[name] = specs[name] if specs[name].axes is not None else replace(specs[name], axes=unnamed([None] * 4))
    types = {
        each: TensorType(other.dtype or FLOAT32, other.axes)
        for each, other in specs.items()
        if other.axes is not None and other.kind == "tensor"
    }
    if name not in types:
        return None
    if layout := _traced(InputTrace(runner, types), name, spec):
        return layout
    # TensorFlow's convolution cannot be translated without the channel count.
    axes = types[name].axes
    for place, count in product((len(axes) - 1, 1) if len(axes) > 2 else (), CHANNEL_COUNTS):
        if not isinstance(axes[place].length, int):
            type = replace(types[name], axes=(*axes[:place], axes[place].resized(count), *axes[place + 1 :]))
            layout = _traced(InputTrace(runner, types | {name: type}), name, spec)
            if layout and layout.order.find("C") == place:
                return layout
    return None


def _traced(trace: InputTrace, name: str, spec: TensorSpec) -> ImageLayout | None:
    start = trace.inputs[name]
    trails, seen = [_Trail(start, tuple(range(start.rank)), start.shape)], {start}
    for trail in trails:
        for node, place in trace.readers(trail.value):
            if node.inputs[place].rank != len(trail.origins):  # a loop that steps along the images
                continue
            if place == 0 and "window" in node.attributes:
                if layout := _seen_by(node, trail, spec):
                    return layout
            elif node.outputs[0] not in seen:
                onward = list(_followed(trail, node, place))
                seen.update(each.value for each in onward)
                trails += onward
    return None


def _followed(trail: _Trail, node: Node, place: int) -> Iterator[_Trail]:
    (result,), operand = node.outputs, node.inputs[place]
    if node.primitive is TRANSPOSE:
        yield trail._replace(value=result, origins=tuple(trail.origins[axis] for axis in node.attributes["order"]))
    elif node.primitive.reshapes and place == 0:
        # Axes are matched from the back, since a reshape often merges or adds leading ones.
        waiting = list(zip(operand.shape, trail.origins, strict=True))
        origins: list[int | None] = []
        for length in reversed(result.shape):
            while waiting and waiting[-1][0] == 1 != length:
                waiting.pop()
            origins.insert(0, waiting.pop()[1] if waiting and waiting[-1][0] == length else None)
        if all(origin is not None or n == 1 for origin, n in zip(origins[1:], result.shape[1:], strict=True)):
            yield trail._replace(value=result, origins=tuple(origins))
        elif operand.shape == trail.shape and trail.origins == tuple(range(operand.rank)):
            yield _Trail(result, tuple(range(result.rank)), result.shape, reshaped=True)
    elif result.rank == operand.rank and node.primitive not in _PRODUCTS:
        yield trail._replace(value=result)


def _seen_by(node: Node, trail: _Trail, spec: TensorSpec) -> ImageLayout | None:
    x, known = node.inputs[0], node.attributes
    spatial = known["layout"].spatial if "layout" in known else known["axes"]
    # CNTK's filters may slide along the channels too, which they span.
    if len(spatial) == 3 and known["window"].size[0] == x.shape[spatial[0]]:
        channel, spatial = spatial[0], spatial[1:]
    elif "layout" in known:
        channel = known["layout"].channel
    else:
        channel = max(set(range(x.rank)) - set(spatial), default=None)
    if len(spatial) != 2 or any(trail.origins[axis] is None for axis in spatial):
        return None
    letters = {trail.origins[axis]: letter for axis, letter in zip(spatial, "HW", strict=True)}
    shape = [length if isinstance(length, int) else None for length in trail.shape]
    if channel and (origin := trail.origins[channel]) is not None:
        letters[origin] = "C"
        if node.primitive in _CONVOLUTIONS and x.shape[channel] == trail.shape[origin] and shape[origin] is None:
            per_group = node.inputs[1].shape[known["filter"].channel]
            shape[origin] = per_group * known["groups"] if isinstance(per_group, int) else None
    axes = [(letters.get(axis, "N"), length) for axis, length in enumerate(shape)]
    own = _sample_shape(spec) or ()
    if trail.reshaped and own.count(None) > 1:
        return None
    if not trail.reshaped and own and len(own) < len(axes):
        del axes[1]
    reshaped = tuple(length or -1 for length in own) if trail.reshaped else None
    order, lengths = zip(*axes, strict=True)
    return ImageLayout("".join(order), lengths, f"as {node.origin} reads it", reshaped)
