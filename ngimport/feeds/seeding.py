"""Random inputs, the same every time, for the inputs that a caller does not give."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from frontends.common.nodes import Port
from frontends.common.specs import TensorSpec
from ngcore.ir.arrays import to_array
from ngcore.support.dtypes import BOOL, STRING, Array, DType, Ints, is_integer, limits
from ngcore.support.errors import Error, listing, located
from ngcore.support.limits import declared_bytes, require_tensor, require_within
from ngimport.execution.interface import find_input
from ngimport.execution.runner import Runner, with_text_arrays
from ngimport.feeds.concrete import concrete_trace
from ngimport.feeds.domains import (
    Boxes,
    Domain,
    ImageSize,
    Integers,
    Keys,
    Mask,
    Normal,
    OneHot,
    Patches,
    Probabilities,
    Uniform,
)
from ngimport.feeds.feeds import Feeds
from ngimport.feeds.find_domains import domains_of
from ngimport.feeds.find_text_domains import text_domain
from ngimport.support.shell import shell_line

# The lowest and the highest value, by input.
Ranges: TypeAlias = Mapping[str, tuple[float, float]]

# What an input is given that takes any floats. The others are for when the first leaves the outputs empty.
Style: TypeAlias = Normal | Uniform | Patches
FLOAT_STYLES: tuple[Style, ...] = (
    Normal(),
    Uniform(0, 1),
    *(Patches(low, high, count) for count in (12, 60) for low, high in ((0, 1), (-2, 2), (0, 255), (-128, 128))),
    Uniform(0, 255),
    Uniform(-128, 128),
)

# What NumPy's generator can count, with room to spare.
_LARGEST_INTEGER = 2**61
_MOST_AXES = 64  # NumPy's


@dataclass(frozen=True)
class _Sampler:
    dtype: DType
    shape: Ints
    # Under None, for the whole array; then for cells of its last axis that need other values.
    domains: dict[range | None, Domain]

    def __post_init__(self) -> None:
        if len(self.shape) > _MOST_AXES:
            raise Error(f"it has {len(self.shape)} axes, and an array can have {_MOST_AXES}")
        # The values are drawn 8 bytes wide.
        require_tensor(self.shape, max(self.dtype.itemsize, 8), "generating a tensor")

    def draw(self, generator: np.random.Generator) -> Array:
        array = np.asarray(self.domains[None].draw(self.shape, generator)).astype(self.dtype)
        for columns, domain in self.domains.items():
            if columns:
                array[..., columns] = domain.draw((*self.shape[:-1], len(columns)), generator)
        return array

    def __str__(self) -> str:
        parts = {columns: f"{domain} in columns {list(columns)}" for columns, domain in self.domains.items() if columns}
        covered = self.shape and len({column for columns in parts for column in columns}) == self.shape[-1]
        return f"{list(self.shape)} ({', '.join([str(self.domains[None])] * (not covered) + [*parts.values()])})"


def seeded_feeds(
    runner: Runner,
    given: Mapping[str, Any],
    batch: int,
    seed: int = 0,
    ranges: Ranges | None = None,
    style: Style = FLOAT_STYLES[0],
) -> Feeds:
    """A value for each input that the outputs need and that is not among the `given`, and a note on them."""
    source = runner.source
    fed = {find_input(source, name): value for name, value in given.items()}
    missing = {name: port for name, port in runner.needed_inputs().items() if port not in fed}
    ends = {find_input(source, name): pair for name, pair in (ranges or {}).items()}
    if unused := [name for name in ranges or {} if find_input(source, name) not in missing.values()]:
        raise Error(f"a range is given for {listing(unused)}, and the random inputs are {listing(missing)}")
    if not missing:
        return Feeds()
    batch = next((len(x) for x in given.values() if isinstance(x, list) or np.ndim(x) > 1), batch)
    trace = concrete_trace(runner, given, batch)
    generator = np.random.default_rng(seed)
    steps = {
        source.packing.sequence_axis(port): _steps(value)
        for port, value in fed.items()
        if source.packing.takes_sequences(port)
    }
    specs, samplers = {name: TensorSpec.of(trace.types[name]) for name in missing}, {}
    for name, port in missing.items():
        with located(f"input {name!r}"):
            required = domains_of(trace, name)
            if text := text_domain(trace, trace.inputs[name]):
                # A word that is looked up whole may be so column by column.
                required = {None: text} | (required if isinstance(text, Keys) else {})
            samplers[name] = _sampler(name, specs[name], required, ends.get(port), port in source.packing.sparse, style)
    total = sum(declared_bytes(sampler.shape, sampler.dtype.itemsize) for sampler in samplers.values())
    require_within("memory", "the random inputs need", total)
    feeds, told = Feeds(), []
    for name, port in missing.items():
        spec, sampler = specs[name], samplers[name]
        with located(f"input {name!r}"):
            if _is_ragged(runner, port):
                if (axis := source.packing.sequence_axis(port)) not in steps:
                    steps[axis] = _ragged_steps(sampler.shape, generator)
                sampler = replace(sampler, shape=(len(steps[axis]), max(steps[axis]), *sampler.shape[2:]))
                padded = sampler.draw(generator)
                rows = [row[:count] for row, count in zip(padded, steps[axis], strict=True)]
                value: Any = rows if len(set(steps[axis])) > 1 else padded
                told.append(f"{name!r} {sampler} in sequences of {listing(steps[axis])} steps")
            elif "list" in spec.kind:
                value = [sampler.draw(generator) for _ in range(batch)]
                told.append(f"{name!r}, a list of {batch} of {sampler}")
            else:
                value = sampler.draw(generator)
                told.append(f"{name!r} {replace(sampler, shape=value.shape)}")
        feeds[name] = with_text_arrays(value)
    unshaped = [name for name, port in missing.items() if runner.spec(port).axes is None]
    tried = f"; the file has no shape for {listing(unshaped)}, so one was found by trial (--shape sets it)"
    feeds.notes.append(f"random inputs from seed {seed}: {', '.join(told)}{tried if unshaped else ''}")
    return feeds


def _is_ragged(runner: Runner, port: Port) -> bool:
    """Whether the input takes sequences, whose length the caller has left free."""
    return runner.source.packing.takes_sequences(port) and (runner.spec(port).shape or ())[1:2] == (None,)


def _steps(sequences: Any) -> list[int]:
    return [np.shape(sequence)[0] for sequence in sequences]


def _ragged_steps(shape: Ints, generator: np.random.Generator) -> list[int]:
    """The first is the longest and the others are shorter, so that padding which leaks into a result shows."""
    count, longest = shape[:2]
    return [longest, *map(int, generator.integers((longest + 1) // 2, max(longest, 2), count - 1))]


def _sampler(
    name: str, spec: TensorSpec, required: dict[range | None, Domain], ends: object, sparse: bool, style: Style
) -> _Sampler:
    assert spec.dtype is not None
    assert spec.shape is not None
    dtype, shape = spec.dtype, tuple(length or 0 for length in spec.shape)
    if dtype == STRING and ends is not None:
        raise Error("it is text, which has no range", f"Pass it with -i {shell_line([name])}=FILE (feeds=).")
    if ends is not None:
        required = {None: _asked(ends, dtype, required.get(None))}
    elif dtype == BOOL or (not shape and _admits_one(required.get(None))):
        required = {}
    if sparse:
        return _Sampler(dtype, shape, {None: OneHot(Integers(1, 1) if ends is None else required[None])})
    suiting = {columns: domain for columns, domain in required.items() if _suits(domain, dtype)}
    domains = {None: _default(dtype, shape, style)} | suiting
    return _Sampler(dtype, shape, {columns: _within(domain, dtype) for columns, domain in domains.items()})


def _default(dtype: DType, shape: Ints, style: Style) -> Domain:
    if not shape:
        # Scalars are mostly switches: these values turn training and dropout off.
        return Integers(0, 0) if dtype == BOOL else Integers(1, 1)
    if is_integer(dtype) and dtype.itemsize == 1:
        # Pixels or quantised values.
        low = int(limits(dtype).min)
        return replace(style, low=low, high=low + 255) if isinstance(style, Patches) else Integers(-128, 255)
    return Mask() if is_integer(dtype) or dtype == BOOL else style


def _admits_one(domain: Domain | None) -> bool:
    return isinstance(domain, Uniform) and domain.low <= 1 <= domain.high


def _suits(domain: Domain, dtype: DType) -> bool:
    return not (is_integer(dtype) and isinstance(domain, Uniform | Probabilities))


def _within(domain: Domain, dtype: DType) -> Domain:
    """A table may have more rows than the dtype can count."""
    if not isinstance(domain, Integers) or dtype == BOOL:
        return domain
    if is_integer(dtype):
        low, high = int(limits(dtype).min), int(limits(dtype).max)
    else:
        high = 2 ** (int(limits(dtype).nmant) + 1)
        low = -high
    return replace(domain, low=max(domain.low, low), high=min(domain.high, high))


def _asked(ends: object, dtype: DType, required: Domain | None) -> Domain:
    """The user's range, of whole numbers if the dtype or the graph calls for those."""
    pair = list(ends) if isinstance(ends, tuple | list | np.ndarray) else []
    if len(pair) != 2 or not all(isinstance(end, Real) for end in pair) or not 0 <= pair[1] - pair[0] < math.inf:
        raise Error(f"its range must be two finite numbers, the lower first, not {ends!r}")
    low, high = pair
    are_real = isinstance(required, Uniform | Boxes | Probabilities | ImageSize | None)
    whole = is_integer(dtype) or dtype == BOOL or not are_real
    if whole:
        low, high = math.ceil(low), math.floor(high)
        if low > high:
            raise Error(f"it takes whole numbers, and there are none from {pair[0]} to {pair[1]}")
        if max(-low, high) > _LARGEST_INTEGER:
            raise Error("its range must lie within ±2**61")
    with located("its range"):
        to_array([low, high], dtype)
    return Integers(low, high) if whole else Uniform(low, high)
