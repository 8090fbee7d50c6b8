"""The work of one graph, in order, and where each of its values lies. The rules in `lowering` fill it in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol, TypeAlias

from ngcore.ir.graph import Graph, Node, Value, ancestors
from ngcore.ops.shapes import CONCATENATE, TRANSPOSE, inverse
from ngcore.runtime.native.copies import copies
from ngcore.runtime.native.kernel_calls import Exposure, KernelCall
from ngcore.runtime.native.views import STRIDED_RANK, Buffer, View, fixed, is_dense

Work: TypeAlias = KernelCall | Exposure | Node
Accepts: TypeAlias = Callable[[View], bool]


class Pending(Protocol):
    """Nodes whose one call waits, since it may yet take in more."""

    def finish(self) -> None: ...


class Join(NamedTuple):
    """Where a concatenation's result lies, and each of its operands within that."""

    whole: View
    parts: list[View]
    by_operand: dict[Value, View]

    @staticmethod
    def of(node: Node) -> Join | None:
        """None unless the node is a concatenation that the kernels can make."""
        (result,) = node.outputs
        if node.primitive is not CONCATENATE or result.rank > STRIDED_RANK or not all(map(is_dense, node.inputs)):
            return None
        whole, axis = View.fresh(fixed(result)), node.attributes["axis"]
        bounds = accumulate((fixed(part)[axis] for part in node.inputs), initial=0)
        parts = [whole.sliced(axis, range(start, stop)) for start, stop in pairwise(bounds)]
        return Join(whole, parts, dict(zip(node.inputs, parts, strict=True)))


class Schedule:
    def __init__(self, graph: Graph, instruction_set: str, winograd: bool) -> None:
        self.instruction_set, self.winograd = instruction_set, winograd
        self.consumers = graph.consumers()
        self.work: list[Work] = []
        # Nodes that a call stands for. The last of them has what adds the call.
        self.claimed: dict[Node, Callable[[], None] | None] = {}
        self.pending: dict[Value, Pending] = {}
        # The values that kernels write, and views of any value. All others are arrays from outside the arena.
        self.views: dict[Value, View] = {}
        self._joins: dict[Node, Join | None] = {}
        self._known_to_numpy: set[Value] = set()

    def claim(self, nodes: Sequence[Node], add_call: Callable[[], None]) -> None:
        """The call waits for the last node: only by then are all its operands sure to be ready."""
        self.claimed |= dict.fromkeys(nodes)
        self.claimed[nodes[-1]] = add_call

    def settle(self, value: Value) -> None:
        if value in self.pending:
            self.pending[value].finish()

    def view(self, value: Value) -> View:
        self.settle(value)
        return self.views.get(value) or View.whole(value, fixed(value))

    def operand(self, value: Value, accepts: Accepts) -> View:
        """The value where it lies, or else a contiguous copy, which later readers then get too."""
        view = self.view(value)
        if not accepts(view):
            source, view = view, View.fresh(view.shape)
            self.copy(value, source, view)
            self.views[value] = view
        return view

    def copy(self, value: Value, source: View, target: View) -> None:
        self.work += copies(value, source, target)

    def target(self, value: Value, accepts: Accepts) -> View:
        """A place for a kernel's result: if it can be, the one that its only reader would move it to."""
        wanted = self._wanted_place(value)
        view = self.views[value] = wanted if wanted and accepts(wanted) else View.fresh(fixed(value))
        return view

    def join(self, node: Node) -> Join | None:
        if node not in self._joins:
            self._joins[node] = Join.of(node)
        return self._joins[node]

    def add_numpy_step(self, node: Node) -> None:
        for value in node.inputs:
            self.show_to_numpy(value)
        self.work.append(node)

    def show_to_numpy(self, value: Value) -> None:
        self.settle(value)
        if value not in self.views or value in self._known_to_numpy:
            return
        if isinstance(self.views[value].base, Buffer):
            self.work.append(Exposure(value, self.operand(value, View.is_contiguous)))
            self._known_to_numpy.add(value)
            return
        # A view of an outside array, which NumPy can take just as cheaply.
        nodes = ancestors([value], stop=lambda x: x not in self.views or x in self._known_to_numpy)
        self.work += nodes
        self._known_to_numpy.update(node.outputs[0] for node in nodes)

    def _wanted_place(self, value: Value) -> View | None:
        readers = self.consumers[value]
        if len(readers) > 1 or (reader := readers[0]) is None or value.rank > STRIDED_RANK:
            return None
        if join := self.join(reader):
            return join.by_operand[value]
        if reader.primitive is TRANSPOSE:
            return View.fresh(fixed(reader.outputs[0])).transposed(inverse(reader.attributes["order"]))
        return None
