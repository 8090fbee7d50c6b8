"""Choosing what a file leaves open about its inputs, dtypes and lengths, so that the model takes them."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np

from frontends.common.driver import needed_nodes
from frontends.common.source import Port, TensorSpec, declared_type
from ngcore.axes import Axis, Role, TensorType, unnamed
from ngcore.containers import type_of
from ngcore.dtypes import BOOL, FLOAT32, INT64
from ngcore.errors import Error, located
from ngcore.ops.gathering import TAKE
from ngcore.primitive import static_value
from ngimport.inputs.cntk_inputs import takes_sequences
from ngimport.inputs.flow import Flow
from ngimport.inputs.layouts import layout_in_graph
from ngimport.interface import find_input
from ngimport.runner import Runner

# In the order in which they are tried. The first survives the five halvings of most image networks.
_FREE_LENGTHS = (64, 224, 227, 299, 256, 128, 96, 32, 28, 16, 8, 4)
# Of a CNTK sequence: enough for the usual windows and delays.
_STEPS = 12
_OTHER_DTYPES = (np.dtype(np.int32), INT64, BOOL)
# How many of the inputs behind a failing node are tried with those.
_SUSPECTS = 4


def concrete_flow(runner: Runner, given: Mapping[str, Any], batch: int) -> Flow:
    """The flow of the first types that the model takes, or else of the first that were tried."""
    fed = {find_input(runner.source, name): _type_of_feed(runner, name, value) for name, value in given.items()}
    inputs = runner.needed_inputs()
    types = {name: fed[port] for name, port in inputs.items() if port in fed}
    specs = {name: _with_rank(runner, name) for name in inputs if name not in types}
    # Inputs that go together, such as tokens and their mask, have free axes of one name or at least one length.
    settled = [
        (axis.name, length)
        for name, type in types.items()
        for axis, length in list(zip(runner.spec(inputs[name]).axes or (), type.shape, strict=False))[1:]
        if isinstance(length, int) and not isinstance(axis.length, int)
    ]
    named = {name: length for name, length in settled if name}

    def length(name: str, place: int, axis: Axis, batch: int, free: int) -> int:
        if isinstance(axis.length, int):
            return axis.length
        if axis.role is Role.SEQUENCE:
            return named.get(axis.name, _STEPS if takes_sequences(runner.source, inputs[name]) else batch)
        return named.get(axis.name, batch if place == 0 or axis.role is Role.BATCH else free)

    tried: list[Flow] = []
    for rows, free in product([batch] if given else [batch, 1], [*(n for _, n in settled), *_FREE_LENGTHS]):
        for name, spec in specs.items():
            axes = tuple(axis.resized(length(name, i, axis, rows, free)) for i, axis in enumerate(spec.axes or ()))
            type = declared_type(replace(spec, dtype=spec.dtype or FLOAT32, axes=axes))
            assert type
            types[name] = type
        if all(types != flow.types for flow in tried):
            flow = _retyped(runner, Flow(runner, types), [name for name, spec in specs.items() if spec.dtype is None])
            if not flow.error and _tables_suffice(flow):
                return flow
            tried.append(flow)
    return tried[0]


def _type_of_feed(runner: Runner, name: str, given: Any) -> TensorType:
    source, port = runner.source, find_input(runner.source, name)
    spec = runner.spec(port)
    with located(f"input {name!r}"):
        arranged, _ = source.arrange({port: source.accept(port, given, spec)}, {port: spec})
    return type_of(arranged[port])


def _with_rank(runner: Runner, name: str) -> TensorSpec:
    """An input's spec, with what its use as an image adds."""
    spec = runner.spec(runner.interface.inputs[name])
    if spec.shape is None or (len(spec.shape) == 4 and spec.shape[1:] == (None,) * 3):
        layout = layout_in_graph(runner, runner.interface.inputs[name])
        if layout and layout.channels and layout.reshaped is None:
            return replace(spec, axes=unnamed(layout.shape))
    if spec.shape is None:
        quoted = shlex.quote(name)
        raise Error(
            f"the file gives no shape for input {name!r}, so no array can be made up for it",
            f"Pass an array with -i {quoted}=FILE.npy (feeds=).",
            f"Or give its shape, as in --shape {quoted}=1,3,224,224 (input_shapes=).",
        )
    return spec


def _retyped(runner: Runner, flow: Flow, untyped: list[str]) -> Flow:
    """Caffe2 records no dtypes, so an input is float32 unless another dtype gets past a node that refuses that."""
    while better := next(
        (other for other in _retypings(runner, flow, untyped) if other.progress > flow.progress), None
    ):
        flow = better
    return flow


def _retypings(runner: Runner, flow: Flow, untyped: list[str]) -> Iterator[Flow]:
    if not untyped or not (failed := flow.failed_node):
        return
    names = {runner.interface.inputs[name]: name for name in untyped if flow.types[name].dtype == FLOAT32}
    nodes = needed_nodes([Port(failed)], set(runner.interface.inputs.values()))
    nearest = dict.fromkeys(names[port] for node in reversed(nodes) for port in node.inputs if port in names)
    for count, dtype in product((1, 2), _OTHER_DTYPES):
        for chosen in combinations(list(nearest)[:_SUSPECTS], count):
            yield Flow(runner, flow.types | {name: replace(flow.types[name], dtype=dtype) for name in chosen})


def _tables_suffice(flow: Flow) -> bool:
    """Whether indices that follow from the lengths alone, such as a transformer's positions, are in range."""
    for node in flow.nodes:
        if node.primitive is TAKE and node.inputs[1].is_static:
            rows = node.inputs[0].shape[node.attributes["axis"]]
            if isinstance(rows, int) and (static_value(node.inputs[1]) >= rows).any():
                return False
    return True
