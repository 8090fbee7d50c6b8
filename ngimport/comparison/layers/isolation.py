"""Running a piece of a model alone, with nothing fused or rearranged."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from frontends.common.cut import Cut, Translation
from frontends.common.nodes import Port
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from ngcore.ir.graph import Value
from ngcore.runtime.executable import Executable, choose_compiler
from ngcore.support.dtypes import STRING, Array
from ngimport.comparison.layers.division import Piece
from ngimport.comparison.rounding import jittered
from ngimport.execution.runner import with_text_arrays

# Each an array, or a list of them.
Tensors = Mapping[Port, Any]


class Isolated:
    """Call it with the piece's inputs. They may have any shapes, but the dtypes of `like`."""

    def __init__(
        self, source: Source, piece: Piece, like: Tensors, fed: Mapping[Port, TensorSpec], max_iterations: int
    ) -> None:
        # A compiler keeps what it makes of the weights, so one for all the pieces would come to hold them all.
        self._compiler = compiler = choose_compiler("numpy", max_iterations=max_iterations)
        specs = {
            port: source.packing.recorded_spec(port, fed[port]) if port in fed else _spec_of(like[port])
            for port in piece.inputs
        }
        self._cut = Cut(source, compiler, _named(source, piece.inputs), _named(source, piece.outputs), specs)
        self._compiled = cache(lambda translation: Executable(translation.graph, compiler))
        # The graph's value for each result of the latest run.
        self.values: dict[Port, Value] = {}

    def __call__(self, tensors: Tensors) -> dict[Port, Any]:
        translation, arrays = self._prepared(tensors)
        self.values = dict(zip(self._cut.outputs.values(), translation.graph.outputs, strict=True))
        return self._results(self._compiled(translation), arrays)

    def jittered(self, tensors: Tensors) -> Callable[[], dict[Port, Any]]:
        """A run that rounds differently each time."""
        translation, arrays = self._prepared(tensors)
        return partial(self._results, Executable(jittered(translation.graph, arrays), self._compiler), arrays)

    def _prepared(self, tensors: Tensors) -> tuple[Translation, list[Array]]:
        source, specs = self._cut.source, self._cut.specs
        given, _ = source.packing.arrange(
            {port: source.packing.accept(port, tensors[port], specs[port]) for port in specs}, specs
        )
        arrays = [given[port] for port in specs]
        return self._cut.translation_for(arrays), arrays

    def _results(self, executable: Executable, arrays: list[Array]) -> dict[Port, Any]:
        results = zip(self._cut.outputs.values(), executable(*arrays), strict=True)
        return {port: self._cut.source.packing.as_recorded(with_text_arrays(result)) for port, result in results}


def _spec_of(tensor: Any) -> TensorSpec:
    arrays = tensor if isinstance(tensor, list) else [tensor]
    dtype = STRING if arrays[0].dtype.kind in "SU" else arrays[0].dtype
    return TensorSpec(dtype, kind="list" if isinstance(tensor, list) else "tensor")


def _named(source: Source, ports: list[Port]) -> dict[str, Port]:
    """Numbered, since tensors may share a name or have none."""
    return {f"{source.names.get(port, port.node.name)} ({number})": port for number, port in enumerate(ports, 1)}
