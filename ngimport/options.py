"""`load`'s options, for the functions that load a model on their caller's behalf."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypedDict

from numpy.typing import DTypeLike

from frontends import formats
from frontends.common.source import Source
from frontends.formats import PathLike
from ngcore.runtime.executable import MAX_ITERATIONS, choose_engine
from ngimport.custom import Operators, with_operators
from ngimport.interface import Interface, Shape, as_names, find_input
from ngimport.runner import Runner


class LoadOptions(TypedDict, total=False):
    weights: PathLike | None
    inputs: Iterable[str] | None
    outputs: Iterable[str] | None
    signature: str | None
    input_shapes: Mapping[str, Shape] | None
    input_dtypes: Mapping[str, DTypeLike] | None
    backend: str
    threads: int | None
    max_iterations: int
    operators: Operators | None


def read_source(path: PathLike, options: LoadOptions) -> Source:
    if unknown := options.keys() - LoadOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return with_operators(
        formats.read(path, options.get("weights"), options.get("signature")), options.get("operators")
    )


def choose_interface(source: Source, options: LoadOptions, fed: Iterable[str] = ()) -> Interface:
    """The interface that the options ask for, cut also at any inner tensor that is among the `fed`."""
    inputs = as_names(options.get("inputs"))
    own = {*source.inputs.values(), *source.optional_inputs.values(), *(find_input(source, name) for name in inputs)}
    inputs += [name for name in fed if find_input(source, name) not in own]
    return Interface.of(
        source, inputs, options.get("outputs"), options.get("input_shapes"), options.get("input_dtypes")
    )


def make_runner(source: Source, options: LoadOptions, fed: Iterable[str] = ()) -> Runner:
    limit = options.get("max_iterations", MAX_ITERATIONS)
    engine = choose_engine(options.get("backend", "native"), options.get("threads"), limit)
    return Runner(source, choose_interface(source, options, fed), engine)
