"""Made-up inputs, the same every time, for the inputs that a caller does not give."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from frontends.common.source import TensorSpec
from ngcore.axes import Axis, Role
from ngcore.dtypes import BOOL, FLOAT32, STRING, Array, is_integer
from ngcore.errors import Error
from ngimport.inputs.feeds import Feeds
from ngimport.interface import find_input
from ngimport.runner import Runner

Ranges: TypeAlias = Mapping[str, tuple[float, float]]

# For a free length other than the batch: it survives the five halvings of most image networks.
_FREE_LENGTH = 64


def seeded_feeds(
    runner: Runner, given: Mapping[str, Any], batch: int, seed: int = 0, ranges: Ranges | None = None
) -> Feeds:
    """An array for each input that the outputs need and that is not among the `given`."""
    fed = {find_input(runner.source, name) for name in given}
    generator = np.random.default_rng(seed)
    needed = runner.needed_inputs().items()
    arrays = {name: _draw(name, runner.spec(port), batch, generator) for name, port in needed if port not in fed}
    shapes = ", ".join(f"{name!r} {list(array.shape)}" for name, array in arrays.items())
    return Feeds(arrays, [f"inputs made up from seed {seed}: {shapes}"] if arrays else [])


def _length(axis: Axis, position: int, batch: int) -> int:
    if isinstance(axis.length, int):
        return axis.length
    return batch if position == 0 or axis.role in (Role.BATCH, Role.SEQUENCE) else _FREE_LENGTH


def _draw(name: str, spec: TensorSpec, batch: int, generator: np.random.Generator) -> Array:
    dtype, quoted = spec.dtype or FLOAT32, shlex.quote(name)
    if spec.axes is None:
        raise Error(
            f"the file gives no shape for input {name!r}, so no array can be made up for it",
            f"Pass an array with -i {quoted}=FILE.npy (feeds=).",
            f"Or give its shape, as in --shape {quoted}=1,3,224,224 (input_shapes=).",
        )
    if dtype == STRING or spec.kind != "tensor":
        raise Error(
            f"input {name!r} is {spec}, which cannot be made up", f"Pass it with -i {quoted}=FILE.npy (feeds=)."
        )
    shape = [_length(axis, position, batch) for position, axis in enumerate(spec.axes)]
    if not shape:
        # Scalars are mostly switches: these values turn training and dropout off.
        return np.asarray(dtype != BOOL, dtype)
    try:
        if dtype == np.uint8:
            return generator.integers(0, 256, shape, np.uint8)
        if is_integer(dtype) or dtype == BOOL:
            # Wider integers are indices or masks, and only 0 and 1 are sure to suit both.
            return generator.integers(0, 2, shape).astype(dtype)
        return generator.standard_normal(shape).astype(dtype)
    except (MemoryError, ValueError):
        raise Error(f"input {name!r} of shape {shape} does not fit in memory") from None
