"""The work of one graph, in order, and where each of its values lies. The rules in `lowering` fill it in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple, Protocol, TypeAlias

from ngcore.ir.graph import Graph, Node, Value, ancestors
from ngcore.ops.shapes import CONCATENATE, TRANSPOSE, inverse
from ngcore.runtime.native.copies import copies
from ngcore.runtime.native.kernel_calls import Exposure, KernelCall
from ngcore.runtime.native.views import STRIDED_RANK, Buffer, View, is_held

Work: TypeAlias = KernelCall | Exposure | Node
Accepts: TypeAlias = Callable[[View], bool]


class Permits(NamedTuple):
    """Kernels that may have to raise an alarm. That needs a plan without them to start again with."""

    winograd: bool = False
    # NumPy has the message for an index that is out of range.
    indices: bool = False


class Pending(Protocol):
    """Nodes whose one call waits, since it may yet take in more."""

    def finish(self) -> None: ...


class Join(NamedTuple):
    """Where a concatenation's result lies, and each of its operands within that."""

    whole: View
    parts: list[tuple[Value, View]]
    by_operand: dict[Value, View]

    @staticmethod
    def of(node: Node) -> Join | None:
        """None unless the node is a concatenation that the kernels can make."""
        (result,) = node.outputs
        if node.primitive is not CONCATENATE or result.rank > STRIDED_RANK or not is_held(result):
            return None
        if not all(part.type.is_settled for part in node.inputs):
            return None
        whole, axis = View.fresh(result.shape, result.dtype), node.attributes["axis"]
        starts = accumulate((part.shape[axis] for part in node.inputs), initial=0)
        # An operand may be empty, as a cache is at first.
        filled = ((part, start) for part, start in zip(node.inputs, starts, strict=False) if part.shape[axis] != 0)
        parts = [(part, whole.sliced(axis, start, part.shape[axis])) for part, start in filled]
        return Join(whole, parts, {part: place for part, place in parts if place.shape == part.shape})


class Schedule:
    def __init__(self, graph: Graph, instruction_set: str, permits: Permits) -> None:
        self.instruction_set, self.permits = instruction_set, permits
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
        return self.views.get(value) or View.whole(value)

    def operand(self, value: Value, accepts: Accepts) -> View:
        """The value where it lies, or else a contiguous copy, which later readers then get too."""
        view = self.view(value)
        if not accepts(view):
            source, view = view, View.fresh(view.shape, view.dtype)
            self.copy(value, source, view)
            self.views[value] = view
        return view

    def copy(self, value: Value, source: View, target: View) -> None:
        self.work += copies(value, source, target)

    def target(self, value: Value, accepts: Accepts) -> View:
        """A place for a kernel's result: if it can be, the one that its only reader would move it to."""
        wanted = self._wanted_place(value)
        view = self.views[value] = wanted if wanted and accepts(wanted) else View.fresh(value.shape, value.dtype)
        return view

    def join(self, node: Node) -> Join | None:
        if node not in self._joins:
            self._joins[node] = Join.of(node)
        return self._joins[node]

    def add_numpy_step(self, node: Node) -> None:
        self.show_to_numpy(node.inputs)
        self.work.append(node)

    def show_to_numpy(self, values: Sequence[Value]) -> None:
        # Any copies come first, so that they are part of the same program.
        for value in values:
            self.settle(value)
            if value in self.views and isinstance(self.views[value].base, Buffer):
                self.operand(value, View.is_contiguous)
        for value in values:
            self._show(value)

    def _show(self, value: Value) -> None:
        if value not in self.views or value in self._known_to_numpy:
            return
        if isinstance(self.views[value].base, Buffer):
            self.work.append(Exposure(value, self.views[value]))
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
            return join.by_operand.get(value)
        if reader.primitive is TRANSPOSE:
            return View.fresh(reader.outputs[0].shape, value.dtype).transposed(inverse(reader.attributes["order"]))
        return None
