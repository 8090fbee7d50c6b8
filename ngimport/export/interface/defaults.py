"""Inputs that have a default. In ONNX each is an input with an initialiser of the same name."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

from onnx import helper

from frontends.common.cut import Cut
from frontends.common.nodes import Port
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from ngcore.ir.axes import unnamed
from ngcore.ir.graph import static_value
from ngcore.runtime.executable import REFERENCE
from ngcore.support.dtypes import Array, is_float, is_integer
from ngcore.support.errors import Error
from ngimport.execution.runner import Runner
from ngimport.export.graphs import Exported


def defaults_of(runner: Runner, fixed: Collection[str]) -> dict[str, Array]:
    """The stored values of those that the outputs read, but for the `fixed` ones."""
    source, nodes = runner.source, set(runner.whole.nodes)
    defaults = {}
    # A signature may have several keys for one input.
    for port, name in {port: name for name, port in reversed(source.optional_inputs.items())}.items():
        if port.node in nodes and name not in fixed and port in source.with_default:
            with suppress(Error):  # it is computed from other inputs
                defaults[name] = static_value(Cut(source, REFERENCE, {}, {name: port}, {}).general().graph.outputs[0])
    return dict(reversed(defaults.items()))


def specs_for(source: Source, defaults: Mapping[str, Array]) -> dict[str, TensorSpec]:
    """Only for numbers. A boolean is a switch such as `is_training`, whose other side a deployed file does without."""

    def spec(port: Port, default: Array) -> TensorSpec:
        axes = source.spec_of(port).axes
        return TensorSpec(default.dtype, unnamed([None] * default.ndim) if axes is None else axes)

    return {
        name: spec(source.optional_inputs[name], default)
        for name, default in defaults.items()
        if is_float(default.dtype) or is_integer(default.dtype)
    }


def with_defaults(exported: Exported, defaults: Mapping[str, Array]) -> Exported:
    for name, array in defaults.items():
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        exported.model.graph.initializer.add(name=name, dims=array.shape, data_type=code)
    return replace(exported, large={**exported.large, **defaults})
