"""The many ways in which convolutions and pools spell their windows, and the legacy padding rules."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from ngcore import ops
from ngcore.support.dtypes import Ints
from ngcore.support.errors import Error, ShapeError, Unsupported

LegacyPad: TypeAlias = Literal[0, 1, 2, 3]
EXPLICIT, VALID, SAME, CAFFE_POOLING = range(4)


@dataclass(frozen=True)
class LegacySame:
    """Pad for ceil(length / stride) windows. Unlike TensorFlow, Caffe2 lets the padding be negative."""

    def __call__(self, length: int, extent: int, stride: int) -> ops.Pads:
        total = ops.same_total(length, extent, stride)
        before = int(total / 2)
        return before, total - before

    def room(self, extent: int, stride: int) -> int:
        return extent - 1

    def __repr__(self) -> str:
        return "legacy_same"


@dataclass(frozen=True)
class CaffePooling:
    """Round the number of windows up. Only with padding is a last window beyond the input dropped."""

    pad: int

    def __call__(self, length: int, extent: int, stride: int) -> ops.Pads:
        if self.pad:
            return ops.RoundUp(self.pad, self.pad)(length, extent, stride)
        overhang = (extent - length) % stride
        if overhang >= extent:
            raise ShapeError(
                f"with legacy_pad {CAFFE_POOLING}, the last window lies wholly beyond an axis of length {length}, "
                "where Caffe2's result is undefined"
            )
        return 0, overhang

    def room(self, extent: int, stride: int) -> int:
        return ops.RoundUp(self.pad, self.pad).room(extent, stride) if self.pad else stride - 1

    def __repr__(self) -> str:
        return f"caffe_pooling({self.pad})"


def spelt(arguments: Mapping[str, Any], name: str, suffixes: str = "hw") -> Ints:
    """An argument given as a list (`kernels`), as one number (`kernel`) or axis by axis (`kernel_h`, ...).

    The last two are for 2-D windows, and a set of suffixed arguments counts only if it is complete.
    """
    listed, singles = arguments.get(f"{name}s", ()), [arguments.get(f"{name}_{suffix}") for suffix in suffixes]
    if name in arguments:
        listed = (*listed, *[arguments[name]] * len(suffixes))[: len(suffixes)]
    elif None not in singles:
        listed = (*listed, *singles)
    if not all(isinstance(entry, int) for entry in listed):
        raise Error(f"{name!r} must be given in integers, not as {list(listed)}")
    return tuple(listed)


def stated_pads(arguments: Mapping[str, Any], rank: int) -> list[ops.Pads]:
    """Caffe2 lists every axis's padding in front, then every axis's behind."""
    pads = spelt(arguments, "pad", "tlbr") or (0,) * 2 * rank
    if len(pads) != 2 * rank:
        raise ShapeError(f"a {rank}-D window needs {2 * rank} pads, not {list(pads)}")
    return list(zip(pads[:rank], pads[rank:], strict=True))


def kernel_of(arguments: Mapping[str, Any], layout: ops.Layout) -> Ints:
    kernel = spelt(arguments, "kernel")
    if not kernel:
        raise Error("it has no kernel size: neither 'kernels', 'kernel', nor both 'kernel_h' and 'kernel_w'")
    if len(kernel) != len(layout.spatial):
        raise ShapeError(f"a {len(kernel)}-D window needs an input of rank {len(kernel) + 2}, not {len(layout.order)}")
    return kernel


def window_of(arguments: Mapping[str, Any], layout: ops.Layout, legacy_pad: LegacyPad) -> ops.Window:
    """The window of a convolution or a pool."""
    kernel, dilation = kernel_of(arguments, layout), spelt(arguments, "dilation")
    if legacy_pad in (SAME, CAFFE_POOLING) and any(each != 1 for each in dilation):
        raise Unsupported(f"legacy_pad {legacy_pad} cannot be combined with dilation")
    pads = stated_pads(arguments, len(kernel))
    paddings: dict[int, Sequence[ops.Padding]] = {
        EXPLICIT: pads,
        VALID: [(0, 0)] * len(kernel),
        SAME: [LegacySame()] * len(kernel),
        CAFFE_POOLING: [CaffePooling(before) for before, _ in pads],
    }
    return ops.window(kernel, spelt(arguments, "stride") or 1, dilation or 1, paddings[legacy_pad])
