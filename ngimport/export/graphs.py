"""From an axis graph to an ONNX model.

    graph ─ preparation ─ rules ─ a graph of ONNX operators ─ names ─ protobuf

`idioms/` recognises layers that a framework spells out, `selection/` is the machinery that applies the rules, `rules/`
says what each primitive is in ONNX, and `serializing/` names and serialises the result.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version

import onnx
from onnx import helper, numpy_helper

from ngcore.ir.graph import Graph, stored_arrays
from ngcore.passes.simplification import bind_symbols
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error
from ngcore.support.mapped_files import require_unchanged
from ngimport.export.remainder import Inexpressible
from ngimport.export.rules import RULES
from ngimport.export.selection.apply_rules import Problems, select_operators
from ngimport.export.selection.checks import CheckKeeper
from ngimport.export.selection.schemas import opset_imports
from ngimport.export.serializing.programs import main_program
from ngimport.export.serializing.protos import graph_proto

# The first with LayerNormalization. onnxruntime has read it since 1.13.
DEFAULT_OPSET = 17
# The first that splits and joins strings.
TEXT_OPSET = 20
OPSETS = range(11, 24)


@dataclass(frozen=True)
class Exported:
    """A model whose large initialisers have a name, a type and a shape, and their contents in `large`."""

    model: onnx.ModelProto
    large: Mapping[str, Array]
    # The source nodes whose checks it lacks.
    lost_checks: Sequence[str] = ()

    def whole(self) -> onnx.ModelProto:
        """A copy of the model that holds all its contents."""
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        for tensor in model.graph.initializer:
            if tensor.name in self.large:
                tensor.CopyFrom(numpy_helper.from_array(self.large[tensor.name], tensor.name))
        return model


def export_graph(
    graph: Graph,
    input_names: Sequence[str],
    output_names: Sequence[str],
    opset: int = DEFAULT_OPSET,
    name: str = "model",
) -> Exported:
    """`graph` in standard operators. All that they cannot express is listed in one `Unsupported`."""
    if opset not in OPSETS:
        raise Error(f"opset {opset} cannot be written", f"Choose one from {OPSETS[0]} to {OPSETS[-1]}.")
    require_unchanged(*stored_arrays(graph))
    graph, keeper = bind_symbols(graph), CheckKeeper()
    selected = select_operators(keeper(graph), RULES, opset, problems := Problems())
    if problems.reasons:
        # What only a check needs is no reason to refuse the model.
        keeper = CheckKeeper(problems.reasons)
        selected = select_operators(keeper(graph), RULES, opset, problems := Problems())
    for side, names, values in (("input", input_names, graph.inputs), ("output", output_names, graph.outputs)):
        for own, value in zip(names, values, strict=True):
            problems.check_interface(f"{side} {own!r}", value.type, opset)
    if problems.reasons:
        raise Inexpressible(opset, problems.reasons)
    proto, large = graph_proto(program := main_program(selected, input_names, output_names, name))
    imports = [helper.make_opsetid("", opset), *opset_imports(program.operators())]
    model = helper.make_model(
        proto,
        opset_imports=imports,
        ir_version=helper.find_min_ir_version_for(imports, ignore_unknown=True),
        producer_name="ngimport",
        producer_version=version("ngimport"),
    )
    require_unchanged(*stored_arrays(graph))
    return Exported(model, large, list(keeper.lost))
