"""A model's inputs and outputs, as onnxruntime describes them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from frontends.common.nodes import INPUT, Port
from frontends.common.specs import TensorSpec
from ngcore.support.dtypes import DType
from ngimport.execution.runner import Runner

_ELEMENT_NAMES = {"float32": "float", "float64": "double", "object": "string"}


@dataclass
class NodeArg:
    name: str
    # Such as "tensor(float)".
    type: str
    # A dynamic dimension is its name in the file, or None. An unknown rank reads as [], like a scalar's.
    shape: list[int | str | None]

    def copy(self) -> NodeArg:
        """Programs fill a dynamic dimension in, in the list that they were given."""
        return NodeArg(self.name, self.type, list(self.shape))


def describe(runner: Runner, ports: Mapping[str, Port]) -> list[NodeArg]:
    named = {axis.name for port in runner.interface.inputs.values() for axis in runner.spec(port).axes or ()}
    dtypes = {port: runner.spec(port).dtype for port in ports.values()}
    lacking = [port for port, dtype in dtypes.items() if dtype is None and port not in runner.source.packing.maps]
    dtypes |= _found_dtypes(runner, lacking) if lacking else {}
    return [_described(runner, name, port, dtypes[port], named) for name, port in ports.items()]


def _found_dtypes(runner: Runner, ports: Collection[Port]) -> dict[Port, DType | None]:
    """For a file that states none, as Caffe2's, those that it runs with. A shape found so would be one of many."""
    from ngimport.feeds.shapes.search import fit  # slow to import, and seldom needed

    declared = {port: runner.spec(port) for port in runner.needed_inputs().values()}
    if not (attempt := fit(runner.source, runner.whole.nodes, declared)).fits:
        return {}
    return {port: getattr(attempt.specs.get(port) or attempt.values.get(port), "dtype", None) for port in ports}


def _described(runner: Runner, name: str, port: Port, dtype: DType | None, input_axes: Collection[str]) -> NodeArg:
    source, spec = runner.source, runner.spec(port)
    type = f"tensor({_element_name(dtype)})"
    if columns := source.packing.maps.get(port):
        is_input = port.node.op == INPUT
        key = "string" if columns.keys and isinstance(columns.keys[0], str) else "int64"
        return NodeArg(name, f"map({key},{type})" if is_input else f"seq(map({key},tensor(float)))", [])
    type = f"seq({type})" if "list" in spec.kind else type
    type = f"optional({type})" if "optional" in spec.kind else type
    stated = runner.interface.specs.get(port, TensorSpec()).axes
    axes = () if "list" in spec.kind else spec.axes or stated or ()
    shape: list[int | str | None] = []
    for axis, own in zip(axes, stated if stated and len(stated) == len(axes) else [None] * len(axes), strict=True):
        if isinstance(axis.length, int):
            shape.append(axis.length)
        elif not source.names_lengths:
            shape.append(None)
        elif own and (isinstance(own.length, int) or own.name):
            shape.append(own.length if isinstance(own.length, int) else own.name)
        else:
            shape.append(str(axis.length) if str(axis.length) in input_axes else None)
    return NodeArg(name, type, shape)


def _element_name(dtype: DType | None) -> str:
    return "undefined" if dtype is None else _ELEMENT_NAMES.get(dtype.name, dtype.name.replace("_", ""))
