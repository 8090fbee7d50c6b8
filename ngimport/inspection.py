"""What a file holds, also where ngimport cannot run it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Unpack

from frontends.common.driver import needed_nodes, unsupported, with_bodies
from frontends.common.source import INPUT, WEIGHT, Port, TensorSpec
from frontends.formats import PathLike
from ngcore.errors import Error, located
from ngcore.printing import printable
from ngcore.runtime.executable import REFERENCE
from ngimport.model import weight_array
from ngimport.options import LoadOptions, choose_interface, read_source
from ngimport.runner import Runner
from ngimport.tables import table


@dataclass(frozen=True, repr=False)
class Inspection:
    path: str
    format: str
    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]
    tensors: dict[str, TensorSpec]
    # How often the outputs need each operator, and which of those cannot be translated.
    operators: dict[str, int]
    unsupported: list[str]
    # The number of elements in the weights that the outputs need.
    parameters: int
    # Why `load` would fail, if it would.
    problem: str | None

    def __repr__(self) -> str:
        operators = ", ".join(f"{printable(op)} ×{count}" for op, count in self.operators.items())
        lines = [
            f"{printable(self.path)}: {printable(self.format)}",
            "inputs:",
            *table(self.inputs.items()),
            "outputs:",
            *table(self.outputs.items()),
            f"parameters: {self.parameters:,}",
            f"operators: {operators or 'none'}",
        ]
        if self.problem:
            lines += map(printable, f"cannot run: {self.problem}".split("\n"))
        return "\n".join(lines)


def inspect(path: PathLike, **options: Unpack[LoadOptions]) -> Inspection:
    """Describe a model. It takes `load`'s options, and also opens files whose operators `load` refuses."""
    source = read_source(path, options)
    with located(path):
        interface = choose_interface(source, options)
    nodes = with_bodies(needed_nodes(interface.outputs.values(), set(interface.inputs.values())))
    read = {*interface.outputs.values(), *(port for node in nodes for port in node.inputs)}
    runner, problem, parameters = None, None, 0
    try:
        parameters = sum(weight_array(source, port).size for port in read.intersection(source.weights.values()) if port)
        runner = Runner(source, interface, REFERENCE)
    except Error as error:
        problem = str(error)

    def specs(ports: dict[str, Port]) -> dict[str, TensorSpec]:
        return {name: runner.spec(p) if runner else interface.specs.get(p, TensorSpec()) for name, p in ports.items()}

    return Inspection(
        path=str(path),
        format=source.description,
        inputs=specs(interface.inputs),
        outputs=specs(interface.outputs),
        tensors=specs(source.tensors),
        operators=dict(Counter(node.op for node in nodes if node.op not in (INPUT, WEIGHT)).most_common()),
        unsupported=list(unsupported(source.registry, nodes)),
        parameters=parameters,
        problem=problem,
    )
