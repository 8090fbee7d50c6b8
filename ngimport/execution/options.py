"""The options of `load`, which every function that opens a model takes, and what they choose."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypedDict, cast

from numpy.typing import DTypeLike

from frontends import registry as formats
from frontends.common.nodes import Port
from frontends.common.source import Source
from ngcore.runtime.executable import Compiler, choose_compiler
from ngcore.support.errors import Error, listing
from ngcore.support.files import PathLike
from ngcore.support.limits import MAX_ITERATIONS
from ngimport.execution.interface import Interface, Shape, as_names, feeds_labels, find_input, find_output
from ngimport.execution.runner import Runner
from ngimport.execution.user_operators import Operators, with_operators


class CompilerOptions(TypedDict, total=False):
    backend: str
    threads: int | None
    max_iterations: int
    winograd: bool


class LoadOptions(CompilerOptions, total=False):
    weights: PathLike | None
    inputs: Iterable[str] | None
    outputs: Iterable[str] | None
    signature: str | None
    input_shapes: Mapping[str, Shape] | None
    input_dtypes: Mapping[str, DTypeLike] | None
    operators: Operators | None


DEFAULTS = cast(LoadOptions, dict.fromkeys(LoadOptions.__annotations__))
DEFAULTS |= {"backend": "native", "max_iterations": MAX_ITERATIONS, "winograd": True}


def read_source(path: PathLike, options: LoadOptions) -> Source:
    if unknown := options.keys() - DEFAULTS.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if isinstance(path, bytes) or isinstance(options.get("weights"), bytes):
        raise TypeError("a path is needed: only `load` and `InferenceSession` take bytes, and not for `weights`")
    return with_operators(
        formats.read(path, options.get("weights"), options.get("signature")), options.get("operators")
    )


def as_feeds(feeds: Mapping[str, Any] | None) -> dict[str, Any]:
    if feeds is not None and not isinstance(feeds, Mapping):
        raise Error(f"feeds must map input names to arrays, and {type(feeds).__name__} does not")
    return dict(feeds or {})


def _feedable(source: Source, options: LoadOptions) -> set[Port]:
    chosen = (find_input(source, name) for name in as_names(options.get("inputs")))
    return {*source.inputs.values(), *source.optional_inputs.values(), *chosen}


def fed_outputs(source: Source, options: LoadOptions, fed: Iterable[str]) -> list[str]:
    """Those of the `fed` that name an output and no input. A cut there would leave nothing to compute."""
    fetched = [find_output(source, name) for name in as_names(options.get("outputs"))] or source.outputs.values()
    outputs = set(fetched) - _feedable(source, options)
    return [name for name in fed if find_input(source, name) in outputs]


def choose_interface(source: Source, options: LoadOptions, fed: Collection[str] | None = None) -> Interface:
    """The interface that the options ask for, cut also at any inner tensor that is among the `fed`.

    If those are stated, and no labels are among them, a training graph gives its predictions alone.
    """
    has_labels = fed is None or feeds_labels(source, [*fed, *as_names(options.get("inputs"))])
    fed = fed or ()
    if outputs := fed_outputs(source, options, fed):
        raise Error(
            f"{listing(outputs)} is an output, and was given as an input", "Pass the inputs alone, as in -i NAME=FILE."
        )
    feedable = _feedable(source, options)
    inputs = [*as_names(options.get("inputs")), *(name for name in fed if find_input(source, name) not in feedable)]
    shapes, dtypes = options.get("input_shapes"), options.get("input_dtypes")
    return Interface.of(source, inputs, options.get("outputs"), shapes, dtypes, has_labels)


def compiler_for(options: LoadOptions) -> Compiler:
    chosen = DEFAULTS | options
    return choose_compiler(chosen["backend"], chosen["threads"], chosen["max_iterations"], chosen["winograd"])


def make_runner(source: Source, options: LoadOptions, fed: Collection[str] | None = None) -> Runner:
    compiler = compiler_for(options)
    return Runner(source, choose_interface(source, options, fed), compiler)
