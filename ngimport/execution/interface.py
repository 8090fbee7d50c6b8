"""From the names that a user gives to the source's tensors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import field, replace

import numpy as np
from numpy.typing import DTypeLike

from frontends.common.cut import Cut
from frontends.common.driver import needed_nodes
from frontends.common.edges import before, operands
from frontends.common.nodes import INPUT, Port
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from frontends.common.state import effects_of
from ngcore.ir.axes import unnamed
from ngcore.ir.lengths import Symbol
from ngcore.runtime.executable import REFERENCE
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import STRING, DType, as_dtype
from ngcore.support.errors import Error, listing, near_matches
from ngcore.support.records import record
from ngimport.support.shell import shell_line

Shape = Sequence[int | None]


class UnclearPrediction(Error):
    pass


@record
class Interface:
    """The inputs and outputs that a caller has chosen, before anything is translated."""

    inputs: dict[str, Port]
    outputs: dict[str, Port]
    specs: dict[Port, TensorSpec]
    # What a training graph predicts, unless the caller has named the outputs.
    predictions: dict[str, Port] = field(default_factory=dict)

    @staticmethod
    def of(
        source: Source,
        inputs: Iterable[str] | None = None,
        outputs: Iterable[str] | None = None,
        shapes: Mapping[str, Shape] | None = None,
        dtypes: Mapping[str, DTypeLike] | None = None,
        has_labels: bool = True,
    ) -> Interface:
        """The named inputs, and whichever of the file's own the outputs still need. Uncut, all the file's.

        Without labels, a training graph gives its predictions in place of its losses.
        """
        fed = {name: find_input(source, name) for name in as_names(inputs)}
        if len(set(fed.values())) < len(fed):
            raise Error(f"two of the inputs {listing(fed)} name the same tensor")
        fetched = {name: find_output(source, name) for name in as_names(outputs)}
        if not fetched and not source.outputs:
            raise Error("the model has no outputs", "Name the tensors to compute with --fetch (outputs=).")
        predictions = {} if fetched else _predictions(source)
        if predictions and not has_labels and predictions != source.outputs:
            fetched = predictions
        uncut = {} if fed or fetched else source.inputs
        fetched = fetched or source.outputs
        given = set(fed.values())
        ends = [*fetched.values(), *effects_of(source, fetched.values(), given).writes.values()]
        fed = uncut | fed | unfed_inputs(source, ends, given)
        return Interface(fed, fetched, _overridden(source, fed, shapes or {}, dtypes or {}), predictions)

    @property
    def notes(self) -> list[str]:
        """What was chosen for the caller."""
        return [prediction_note(self.outputs)] if self.predictions and self.predictions == self.outputs else []

    @cached_property
    def main_prediction(self) -> str | None:
        """The one that all the others lead to, as scores do to their softmax."""
        earlier = set(before(port for each in self.predictions.values() for port in operands(each.node)))
        last = [name for name, port in self.predictions.items() if port not in earlier]
        return last[0] if len(last) == 1 else None


def prediction_note(names: Iterable[str]) -> str:
    return f"this is a training graph, whose prediction is taken to be {listing(names)}; --fetch names others"


def feeds_labels(source: Source, fed: Iterable[str]) -> bool:
    return bool(source.training and source.training.labels & {find_input(source, name) for name in fed})


def without_labels(source: Source, inputs: Mapping[str, Port]) -> dict[str, Port]:
    """Those that a lone array may be meant for: no label, and none with a stored sample, while another is left."""
    for passed_over in (source.training.labels if source.training else (), source.samples):
        inputs = {name: port for name, port in inputs.items() if port not in passed_over} or inputs
    return dict(inputs)


def _predictions(source: Source) -> dict[str, Port]:
    if source.training and (rivals := source.training.rivals):
        raise UnclearPrediction(
            f"it trains {len(rivals)} networks, so the prediction is ambiguous",
            "Choose one of these (outputs=):",
            *(shell_line([word for name in names for word in ("--fetch", name)]) for names in rivals),
        )
    return source.training.predictions if source.training else {}


def as_names(names: Iterable[str] | None) -> list[str]:
    """One name stands for a list of it, not for its letters."""
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def find_input(source: Source, name: str) -> Port:
    if port := source.inputs.get(name) or source.optional_inputs.get(name) or _inner(source, name, source.outputs):
        return port
    raise _unknown(source, name, "input", source.inputs)


def find_output(source: Source, name: str) -> Port:
    if port := output_port(source, name):
        return port
    raise _unknown(source, name, "output", source.outputs)


def output_port(source: Source, name: str) -> Port | None:
    return source.outputs.get(name) or _inner(source, name, source.inputs)


def _inner(source: Source, name: str, other_side: Mapping[str, Port]) -> Port | None:
    return (source.find(name) or other_side.get(name)) if isinstance(name, str) else None


def _unknown(source: Source, name: str, side: str, declared: Mapping[str, Port]) -> Error:
    return Error(
        f"the model has no {side} or other tensor {name!r}; its {side}s are {listing(declared)}",
        near_matches(str(name), {**declared, **source.tensors}),
        "`ngimport inspect --tensors` lists every name.",
    )


def unfed_inputs(source: Source, outputs: Iterable[Port], given: set[Port]) -> dict[str, Port]:
    """The inputs that `outputs` need besides `given`, in the file's order."""
    own = set(source.inputs.values())
    reached = {Port(node): node.name for node in needed_nodes(outputs, given) if node.op == INPUT or Port(node) in own}
    declared = {name: port for name, port in source.inputs.items() if port in reached}
    named = set(declared.values())
    return declared | {name: port for port, name in reached.items() if port not in named}


def _overridden(
    source: Source, inputs: Mapping[str, Port], shapes: Mapping[str, Shape], dtypes: Mapping[str, DTypeLike]
) -> dict[Port, TensorSpec]:
    """What the file declares, with the caller's shapes and dtypes in its place."""
    specs = source.declared | {port: _feed_spec(source, port) for port in inputs.values()}
    feedable = {**source.optional_inputs, **source.inputs, **inputs}
    for name in {**shapes, **dtypes}:
        port = feedable.get(name) or _inner(source, name, {})
        if not port or port not in feedable.values():
            raise Error(
                f"the model has no input {name!r}; its inputs are {listing(inputs)}", near_matches(str(name), feedable)
            )
        spec = specs.get(port, TensorSpec())
        spec = _reshaped(spec, name, shapes[name]) if name in shapes else spec
        specs[port] = replace(spec, dtype=_dtype(name, dtypes[name])) if name in dtypes else spec
    return specs


def _feed_spec(source: Source, port: Port) -> TensorSpec:
    """A fed inner tensor has the dtype that the model would have computed for it, where that can be told."""
    spec = source.spec_of(port)
    if spec.dtype is None and port.node.op != INPUT:
        # A cut is often made to leave out what cannot be translated.
        with suppress(Error):
            inputs = unfed_inputs(source, [port], set())
            upstream = Cut(source, REFERENCE, inputs, {port.node.name: port}, source.declared)
            return replace(spec, dtype=upstream.general().graph.outputs[0].dtype)
    return spec


def _reshaped(spec: TensorSpec, name: str, shape: Shape) -> TensorSpec:
    if not isinstance(shape, Sequence | np.ndarray) or not all(
        n is None or (isinstance(n, int | np.integer) and n >= 0) for n in shape
    ):
        raise Error(f"the shape {shape!r} of input {name!r} must be a list of sizes, with None for a dynamic dimension")
    lengths = [Symbol() if n is None else int(n) for n in shape]
    if spec.axes is None or len(spec.axes) != len(lengths):
        return replace(spec, axes=unnamed(lengths))
    return replace(spec, axes=tuple(axis.resized(n) for axis, n in zip(spec.axes, lengths, strict=True)))


def _dtype(name: str, given: DTypeLike) -> DType:
    try:
        dtype = as_dtype(given)
    except (TypeError, ValueError, SyntaxError):
        raise Error(f"{given!r}, given for input {name!r}, is not a dtype such as float32 or int64") from None
    return STRING if dtype.kind in "SUT" else dtype.newbyteorder("=")
