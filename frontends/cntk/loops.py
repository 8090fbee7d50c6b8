"""Translating nodes among which are cycles: each cycle becomes one scan along its sequences.

Only the nodes on a cycle run step by step. They are translated as ever, on sequences of one step.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby

from frontends.cntk.cycles import components, is_cycle, step_order
from frontends.cntk.declarations import Declarations
from frontends.cntk.dynamic_axes import DELAYS, OVER_WHOLE_SEQUENCES
from frontends.cntk.ops.batches import reconcile_dynamic_axis
from frontends.cntk.ops.delays import backwards, delayed_sizes, prehistory
from frontends.cntk.sequences import Sequences
from frontends.cntk.variable import Variable, widest
from frontends.common.driver import Driver, needed_nodes, result_at
from frontends.common.nodes import Port, SourceNode
from frontends.common.specs import TensorSpec
from ngcore import ops
from ngcore.ir.facts import MissingFact
from ngcore.ir.graph import Value, originating
from ngcore.ops import Size
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import INT64, DType
from ngcore.support.errors import Error, ShapeError, located

Values = dict[Port, Variable]


def translate_with_loops(
    driver: Driver, declarations: Declarations, nodes: Sequence[SourceNode], values: Values
) -> None:
    given, groups = set(values), components(nodes, values)
    group_of = {node: group for group in groups for node in group}
    exported = {port for node in nodes for port in _operands(node) if group_of.get(port.node) is not group_of[node]}
    for cyclic, run in groupby(groups, lambda group: is_cycle(group, given)):
        if not cyclic:
            driver.translate_nodes(chain.from_iterable(run), values)
            continue
        for members in run:
            try:
                _Loop(driver, declarations, members, values).translate(exported)
            except MissingFact:
                # Nothing inside a step can be a fact, but the free lengths of what goes into it can.
                _Loop(driver, declarations, members, values, pinned=True).translate(exported)


def _operands(node: SourceNode) -> list[Port]:
    return [port for port in node.inputs if port]


@dataclass(frozen=True)
class _Delay:
    """A delay on a cycle. It carries its last value from step to step or, with a larger offset, a queue of them."""

    node: SourceNode
    initial: Variable
    sizes: list[Size]
    dtype: DType

    @property
    def offset(self) -> int:
        return int(self.node.attributes["offset"])

    @property
    def operand(self) -> Port:
        return _operands(self.node)[0]

    def start(self, sequences: Sequences) -> Value:
        with originating(self.node):
            queue = ops.cast(prehistory(self.initial, self.offset, sequences, self.sizes), self.dtype)
            return queue if self.offset > 1 else ops.reshape(queue, [sequences.count, *self.sizes])

    def result(self, carried: Value) -> Value:
        return carried[:, 0] if self.offset > 1 else carried

    def advanced(self, carried: Value, x: Variable) -> Value:
        with originating(self.node):
            latest = ops.broadcast_to(x.with_rank(len(self.sizes)).value, [x.timeline.count, *self.sizes])
            return ops.concatenate([carried[:, 1:], latest[:, None]], 1) if self.offset > 1 else latest


class _Loop:
    def __init__(
        self,
        driver: Driver,
        declarations: Declarations,
        members: list[SourceNode],
        values: Values,
        pinned: bool = False,
    ) -> None:
        self.driver, self.declarations, self.members, self.values = driver, declarations, members, values
        inside = set(members)
        read = (port for node in members for port in _operands(node) if port in values or port.node not in inside)
        self.outside: Values = {port: result_at(port, values) for port in read}
        if pinned:
            self.outside = {port: _pinned(x) for port, x in self.outside.items()}
        self.order = step_order(members, self.outside)
        self.delays = [node for node in members if node.op in DELAYS]
        for node in self.order:
            if node.op in OVER_WHOLE_SEQUENCES or declarations.dynamic[node].sequence is None:
                with located(node):
                    raise Error("it is on a cycle, but does not operate step by step on the cycle's sequences")

    def translate(self, exported: Collection[Port]) -> None:
        """Add the cycle's tensors to the values. The scan stacks only those that something is sure to read."""
        results = (Port(node, index) for node in self.order for index in range(node.output_count))
        stacked = [port for port in results if port in exported or port.node.op == "RandomDistribution"]
        stacked += [_operands(delay)[0] for delay in self.delays]
        stacked = [port for port in dict.fromkeys(stacked) if port not in self.values]
        with originating(self.delays[0]):
            self.values.update(zip(stacked, self._scan(stacked), strict=True))
        # The others follow from those for all steps at once, which costs nothing unless one is fetched.
        self.driver.translate_nodes([*self.delays, *self.order], self.values)

    @cached_property
    def _like(self) -> Variable:
        """Something from outside on the cycle's own sequence axis."""
        read = (port for node in self.order for port in _operands(node)[node.op == "ReconcileDynamicAxis" :])
        sequential = [x for port in read if (x := self.outside.get(port)) and x.sequences]
        if not sequential:
            raise ShapeError("it is on a cycle that reads no sequence, so the number of steps is unknown")
        like = widest(sequential)
        # What the cycle reconciles with its own axis is on another, whose lengths must fit too.
        for x in self._scanned.values():
            like = replace(like, sequences=like.timeline.matching(x.timeline, or_single_steps=True))
        return like

    @cached_property
    def _scanned(self) -> Values:
        """The sequences from outside of which each step reads its own."""
        read = (port for node in self.order for port in _operands(node))
        return {port: x for port in read if (x := self.outside.get(port)) and x.sequences}

    def _scan(self, stacked: list[Port]) -> list[Variable]:
        sequences = self._like.timeline
        oriented: Callable[[Variable], Variable] = backwards if self.delays[0].op == "FutureValue" else lambda x: x
        delays = [replace(delay, initial=oriented(delay.initial)) for delay in self._sized_delays()]
        scanned = {
            port: ops.swapaxes(oriented(reconcile_dynamic_axis(x, self._like)).unfolded(), 0, 1)
            for port, x in self._scanned.items()
        }

        def step(*operands: Value) -> list[Value]:
            carried, (running, *items) = operands[: len(delays)], operands[len(delays) :]
            # A sequence that has ended goes on as padding.
            now = Sequences(sequences.count, 1, None if sequences.ragged is None else running)
            given = {Port(delay.node): delay.result(x) for delay, x in zip(delays, carried, strict=True)}
            given |= dict(zip(scanned, items, strict=True))
            values = self.outside | {port: Variable(x, True, now) for port, x in given.items()}
            self.driver.translate_nodes(self.order, values)
            state = [delay.advanced(x, values[delay.operand]) for delay, x in zip(delays, carried, strict=True)]
            return [*state, *(values[port].value for port in stacked)]

        running = ops.transpose(ops.cast(sequences.mask, INT64))
        results = ops.scan(step, [delay.start(sequences) for delay in delays], [running, *scanned.values()])
        return [oriented(Variable.along(sequences, ops.swapaxes(y, 0, 1))) for y in results[len(delays) :]]

    def _sized_delays(self) -> list[_Delay]:
        """An initial value is mostly a scalar, so a state's shape has to be found by going round the cycle.

        That starts from the shapes that the file declares on the cycle, with 1 for a free length, and is done on
        stand-ins of which only the shapes are ever used.
        """
        specs = self.declarations.on_cycles
        results = (Port(node, index) for node in self.members for index in range(node.output_count))
        seeds = {port: specs[port] for port in results if port in specs}
        ports = [Port(node) for node in self.delays]
        if not _is_acyclic(needed_nodes(ports, {*self.outside, *seeds}), {*self.outside, *seeds}):
            seeds = dict.fromkeys(ports, TensorSpec()) | seeds
        values = self.outside | {port: self._stand_in(spec) for port, spec in seeds.items()}
        self.driver.translate_nodes(needed_nodes(ports, values), values)
        states = {port: values[port] for port in ports}
        for _ in range(len(ports) + 1):
            values = self.outside | states
            self.driver.translate_nodes(self.order, values)
            former, states = states, {port: self._grown(port.node, values) for port in ports}
            if _fixed_lengths(states) == _fixed_lengths(former):
                break
        return [_Delay(port.node, self._initial(port.node), x.sizes, x.value.dtype) for port, x in states.items()]

    def _initial(self, delay: SourceNode) -> Variable:
        return self.outside[_operands(delay)[1]]

    def _grown(self, delay: SourceNode, values: Values) -> Variable:
        x = values[_operands(delay)[0]]
        return self._zeros(delayed_sizes(x, self._initial(delay)), x.value.dtype)

    def _stand_in(self, spec: TensorSpec) -> Variable:
        return self._zeros([length or 1 for length in spec.shape or ()], spec.dtype or self._like.value.dtype)

    def _zeros(self, sizes: Sequence[Size], dtype: DType) -> Variable:
        return self._like.holding(ops.full([ops.length(self._like.value, 0), *sizes], 0, dtype))


def _pinned(x: Variable) -> Variable:
    return x.reshaped([ops.known_length(x.value, axis) for axis in x.static_axes])


def _is_acyclic(nodes: Sequence[SourceNode], given: Collection[Port]) -> bool:
    return not any(is_cycle(group, given) for group in components(nodes, given))


def _fixed_lengths(states: Mapping[Port, Variable]) -> list[list[int | None]]:
    return [[length if isinstance(length, int) else None for length in x.shape] for x in states.values()]
