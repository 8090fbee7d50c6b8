"""The options that the commands share, and their meaning in Python's terms."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any

from typer import Argument, Option

from ngcore.errors import Error, listing, located
from ngcore.runtime.executable import MAX_ITERATIONS
from ngimport.array_files import read_arrays
from ngimport.comparison.recording import as_recording
from ngimport.options import LoadOptions, choose_interface, read_source


def _model_option(flag: str, metavar: str, help: str) -> Any:
    return Option(flag, metavar=metavar, help=help, rich_help_panel="Choosing the model")


ModelPath = Annotated[str, Argument(metavar="MODEL", help="An ONNX, TensorFlow, Caffe2 or CNTK model.")]
Weights = Annotated[str | None, _model_option("--weights", "PATH", "Caffe2's init net, or a checkpoint's prefix.")]
Signature = Annotated[str | None, _model_option("--signature", "NAME", "The signature of a SavedModel.")]
Feed = Annotated[list[str] | None, _model_option("--feed", "NAME", "Make this tensor an input.")]
Fetch = Annotated[list[str] | None, _model_option("--fetch", "NAME", "Make this tensor an output.")]
Shapes = Annotated[list[str] | None, _model_option("--shape", "NAME=1,3,?,?", "An input's shape; ? is a free length.")]
DTypes = Annotated[list[str] | None, _model_option("--dtype", "NAME=int32", "An input's dtype.")]
Backend = Annotated[str, Option("--backend", metavar="native|numpy", help="What runs the graph.")]
Threads = Annotated[int | None, Option("--threads", metavar="N", help="Default: all the cores this process may use.")]
MaxIterations = Annotated[int, Option("--max-iterations", metavar="N", help="Stop any one loop after this many.")]
Inputs = Annotated[
    list[str] | None,
    Option("--input", "-i", metavar="FILE|NAME=...", help="FILE.npz, NAME=FILE.npy or a scalar such as keep_prob=1."),
]

_FREE = ("?", "None", "-1")


def load_options(
    weights: str | None,
    signature: str | None,
    feed: list[str] | None,
    fetch: list[str] | None,
    shapes: list[str] | None,
    dtypes: list[str] | None,
    backend: str = "native",
    threads: int | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> LoadOptions:
    return LoadOptions(
        weights=weights,
        signature=signature,
        inputs=feed,
        outputs=fetch,
        input_shapes={name: _shape(text) for name, text in _assignments("--shape", shapes).items()},
        input_dtypes=_assignments("--dtype", dtypes),
        backend=backend,
        threads=threads,
        max_iterations=max_iterations,
    )


def _assignments(flag: str, items: Iterable[str] | None) -> dict[str, str]:
    if bad := [item for item in items or () if "=" not in item]:
        raise Error(f"{flag} takes NAME=VALUE, not {bad[0]!r}")
    return {name: value for name, _, value in (item.rpartition("=") for item in items or ())}


def _shape(text: str) -> list[int | None]:
    parts = [part.strip() for part in text.strip("[]() ").split(",") if part.strip()]
    if not all(part in _FREE or part.isdecimal() for part in parts):
        raise Error(f"--shape takes lengths apart by commas, such as 1,3,224,224 or ?,10, not {text!r}")
    return [None if part in _FREE else int(part) for part in parts]


def read_feeds(items: Iterable[str] | None, model: str, options: LoadOptions) -> dict[str, Any]:
    """The arrays that the -i options give."""
    feeds: dict[str, Any] = {}
    for item in items or ():
        name, equals, value = item.partition("=")
        found = (
            {name: _named_feed(name, value)}
            if equals and not os.path.exists(item)
            else _file_feeds(item, model, options)
        )
        if twice := found.keys() & feeds.keys():
            raise Error(f"input {listing(sorted(twice))} is given twice")
        feeds |= found
    return feeds


def _file_feeds(path: str, model: str, options: LoadOptions) -> dict[str, Any]:
    arrays = read_arrays(path)
    if isinstance(arrays, dict):
        with located(path):
            recording = as_recording(arrays)
        return recording.inputs if recording.maker else arrays
    source = read_source(model, options)
    with located(model):
        names = choose_interface(source, options).inputs
        if len(names) != 1:
            raise Error(f"say which input {path!r} is for, as in -i NAME=FILE; the inputs are {listing(names)}")
    return dict.fromkeys(names, arrays)


def _named_feed(name: str, value: str) -> Any:
    if not os.path.exists(value):
        # Whatever is no literal was meant as a file, and reading it says what is wrong.
        with suppress(ValueError, SyntaxError, TypeError):
            if value.lstrip("+-") in ("inf", "nan"):
                return float(value)
            return ast.literal_eval(value.capitalize() if value.lower() in ("true", "false") else value)
    arrays = read_arrays(value)
    if not isinstance(arrays, dict):
        return arrays
    if name not in arrays and len(arrays) != 1:
        raise Error(f"{value}: it has no array {name!r}, only {listing(arrays)}")
    return arrays[name] if name in arrays else next(iter(arrays.values()))
