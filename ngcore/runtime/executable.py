"""A compiled graph: it plans once for each set of input shapes, and runs the plans."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol
from weakref import WeakValueDictionary

import numpy as np

from ngcore.ir.arrays import check_shape, from_box, to_array, to_box
from ngcore.ir.containers import BOX
from ngcore.ir.graph import Compiled, Graph, next_serial, stored_arrays
from ngcore.ir.lengths import Length
from ngcore.ops.control import SWITCH
from ngcore.passes.simplification import Lengths, bind_symbols, lengths_of, specialize
from ngcore.runtime.availability import backend_in_effect
from ngcore.runtime.numpy_backend import NumpyBackend
from ngcore.runtime.plan import Plan, PlanContext, SharedConstants, StartAgain, new_arena
from ngcore.runtime.plan_cache import body_plans, graph_plans
from ngcore.support.caching import BuildLock
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error, ShapeError, last_resort, located
from ngcore.support.gc_pause import collector_paused
from ngcore.support.limits import MAX_ITERATIONS, folding_at_most, require_bytes
from ngcore.support.mapped_files import files_behind


class Backend(Protocol):
    def prepare(self, graph: Graph) -> Graph:
        """The work that does not depend on the inputs' lengths."""

    def plan(self, graph: Graph, context: PlanContext) -> Plan:
        """The steps for a prepared graph whose inputs have fixed lengths."""


class Compiler:
    """What runs one model: a backend, the limit on any one loop, and what its plans have made of the weights."""

    def __init__(self, backend: Backend, max_iterations: int = MAX_ITERATIONS) -> None:
        self.backend, self.max_iterations = backend, max_iterations
        self.shared = SharedConstants()
        self.lock = BuildLock()
        self.body_plans = body_plans(self.lock)
        # Each run in progress takes one, whatever its plan.
        self.idle_arenas: list[Array] = []
        # Plans for different lengths may have a body in common. It lives while one of them does.
        self._bodies: WeakValueDictionary[Graph, _Body] = WeakValueDictionary()

    @contextmanager
    def building(self) -> Iterator[None]:
        """For translating and planning, which one thread does at a time."""
        with self.lock.held(), folding_at_most(self.max_iterations), collector_paused():
            yield

    def compile(self, graph: Graph) -> Compiled:
        """For the bodies of branches and loops, whose operands need no checks. The work waits for the first call."""
        body = self._bodies[graph] = self._bodies.get(graph) or _Body(graph, self)
        return body._run


REFERENCE = Compiler(NumpyBackend())


def choose_compiler(
    backend: str, threads: int | None = None, max_iterations: int = MAX_ITERATIONS, winograd: bool = True
) -> Compiler:
    for name, setting in (("threads", 1 if threads is None else threads), ("max_iterations", max_iterations)):
        if not isinstance(setting, int | np.integer) or setting < 1:
            raise Error(f"{name} must be a positive integer, not {setting!r}")
    if backend_in_effect(backend) == "numpy":
        return Compiler(NumpyBackend(), max_iterations)
    if backend == "native":
        # Imported here so that the NumPy backend works where the extension is not built.
        from ngcore.runtime.native.backend import NativeBackend

        return Compiler(NativeBackend(threads, winograd=winograd), max_iterations)
    raise Error(f"there is no backend {backend!r}; choose 'native' or 'numpy'")


class Executable:
    """Call it with an array for each of the graph's inputs, in order, to get a tuple of its outputs."""

    def __init__(self, graph: Graph, compiler: Compiler) -> None:
        self._graph, self._compiler, self._idle_arenas = graph, compiler, compiler.idle_arenas
        self._mapped_files = files_behind(stored_arrays(graph))
        self._require_unchanged()
        self._prepare()
        self._plans = graph_plans(compiler.lock)

    def _prepare(self) -> None:
        self._graph = bind_symbols(self._graph)
        with self._compiler.building(), last_resort("compiling it"):
            self._prepared = self._compiler.backend.prepare(self._graph)

    def __call__(self, *inputs: Any, out: Sequence[Array | None] | None = None) -> tuple[Any, ...]:
        """`out` holds, for each output, an array to write it into, or None for a new one."""
        return tuple(map(from_box, self._run(self._accept(inputs), out)))

    def _run(self, arrays: Sequence[Array], out: Sequence[Array | None] | None = None) -> Sequence[Array]:
        return self._run_plan(self._plan(arrays), arrays, out)

    def _for_shapes_of(self, arrays: Sequence[Array]) -> Compiled:
        plan = self._plan(arrays)
        if self._mapped_files:
            return self._run
        return plan.shortcut or partial(self._run_plan, plan)

    def _run_plan(
        self, plan: Plan, arrays: Sequence[Array], out: Sequence[Array | None] | None = None
    ) -> Sequence[Array]:
        try:
            results = self._follow(plan, arrays, out)
        except StartAgain:
            results = self._follow(self._fallback(plan), arrays, out)
        if self._mapped_files:
            self._require_unchanged()
        return results

    def _require_unchanged(self) -> None:
        """Before weights are read, since a shorter file would kill the process; and after, for the results' sake."""
        for file in self._mapped_files:
            file.require_unchanged()

    def _fallback(self, plan: Plan) -> Plan:
        assert plan.fallback
        with self._compiler.building():
            return plan.fallback()

    def _plan(self, arrays: Sequence[Array]) -> Plan:
        if self._mapped_files:
            self._require_unchanged()
        return self._plans.get(tuple(map(lengths_of, arrays)), self._build_plan)

    def _build_plan(self, lengths: tuple[Lengths, ...]) -> Plan:
        with self._compiler.building(), last_resort("planning it"):
            return self._make_plan(lengths)

    def _follow(
        self,
        plan: Plan,
        arrays: Sequence[Array],
        out: Sequence[Array | None] | None,
        seconds: list[float] | None = None,
    ) -> Sequence[Array]:
        arena = self._take_arena(plan.arena_size)
        try:
            if plan.uses_numpy:
                # Infinities and NaN are results like any other.
                with np.errstate(all="ignore"):
                    results = plan.run(arrays, arena, seconds)
                require_bytes(sum([result.nbytes for result in results]))
            else:
                results = plan.run(arrays, arena, seconds)
            return [np.array(result, order="C") for result in results] if out is None else _deliver(results, out)
        except MemoryError as error:
            raise Error(f"the outputs do not fit in memory: {error}") from None
        finally:
            self._idle_arenas.append(arena)

    def _accept(self, inputs: Sequence[Any]) -> list[Array]:
        declared = self._graph.inputs
        if len(inputs) != len(declared):
            raise Error(f"the graph takes {len(declared)} inputs, {list(declared)}, and got {len(inputs)}")
        arrays = []
        for index, (given, value) in enumerate(zip(inputs, declared, strict=True)):
            with located(f"input {value.name or index!r}"):
                arrays.append(to_box(given, value.type) if value.dtype == BOX else to_array(given, value.dtype))
        return arrays

    def _make_plan(self, lengths: tuple[Lengths, ...]) -> Plan:
        bound: dict[Length, int] = {}
        for index, (value, shape) in enumerate(zip(self._graph.inputs, lengths, strict=True)):
            if value.dtype == BOX:
                continue
            with located(f"input {value.name or index!r}"):
                check_shape(shape, value.axes)
                for axis, size in zip(value.axes, shape, strict=True):
                    if not isinstance(axis.length, int) and bound.setdefault(axis.length, size) != size:
                        raise ShapeError(f"axis {axis} has length {size} here and {bound[axis.length]} before")
        try:
            specialized = specialize(self._prepared, lengths)
        except ShapeError:
            # Let the graph as written complain first: passes reorder the axes that a message shows.
            specialize(self._graph, lengths)
            raise
        if any(node.primitive is SWITCH for node in self._prepared.nodes):
            # A condition on lengths may have folded away, which brings its branch into the graph unprepared.
            specialized = self._compiler.backend.prepare(specialized)
        return self._compiler.backend.plan(specialized, self._compiler)

    def _take_arena(self, size: int) -> Array:
        try:
            arena = self._idle_arenas.pop()
            if arena.size >= size:
                return arena
        except IndexError:
            pass
        return new_arena(size)

    def __repr__(self) -> str:
        return f"<compiled: {list(self._graph.inputs)} -> {list(self._graph.outputs)}>"


class _Body(Executable):
    """Most meet one set of shapes, and keep that plan themselves. Any others are kept by the compiler."""

    def __init__(self, graph: Graph, compiler: Compiler) -> None:
        self._graph, self._compiler, self._idle_arenas = graph, compiler, compiler.idle_arenas
        # The enclosing graph checks them, once for all iterations.
        self._mapped_files = set()
        self._serial = next_serial()
        self._first: tuple[tuple[Lengths, ...], Plan] | None = None

    def _plan(self, arrays: Sequence[Array]) -> Plan:
        lengths = tuple(map(lengths_of, arrays))
        if self._first is None:
            with self._compiler.building():
                if self._first is None:
                    self._prepare()
                    self._first = (lengths, self._make_plan(lengths))
        if self._first[0] == lengths:
            return self._first[1]
        return self._compiler.body_plans.get((self._serial, lengths), lambda _: self._build_plan(lengths))


def _deliver(results: Sequence[Array], out: Sequence[Array | None]) -> tuple[Array, ...]:
    if isinstance(out, np.ndarray) or len(out) != len(results):
        raise Error(f"`out` must be a list with an array or None for each of the {len(results)} outputs")
    targets = [np.empty(r.shape, r.dtype) if t is None else t for r, t in zip(results, out, strict=True)]
    for index, (result, target) in enumerate(zip(results, targets, strict=True)):
        fits = isinstance(target, np.ndarray) and (target.shape, target.dtype) == (result.shape, result.dtype)
        if not fits or not target.flags.writeable:
            raise Error(f"out[{index}] must be a writable {result.dtype} array of shape {list(result.shape)}")
    # A result may be a view of an input that is also a target, as when state is updated in place.
    results = [r.copy() if any(np.may_share_memory(r, target) for target in targets) else r for r in results]
    for result, target in zip(results, targets, strict=True):
        np.copyto(target, result)
    return tuple(targets)


# These take arrays and boxes that already have the inputs' dtypes. They are no part of the public class.
run_unchecked = Executable._run
for_shapes_of = Executable._for_shapes_of
plan_of = Executable._plan


def timed_run(executable: Executable, arrays: Sequence[Array]) -> tuple[Plan, list[float]]:
    """The plan that serves these arrays, and the seconds that each of its tasks takes in one run."""
    plan, seconds = executable._plan(arrays), list[float]()
    try:
        executable._follow(plan, arrays, None, seconds)
    except StartAgain:
        executable._follow(plan := executable._fallback(plan), arrays, None, seconds := [])
    return plan, seconds


def compile(
    graph: Graph,
    backend: str = "native",
    threads: int | None = None,
    max_iterations: int = MAX_ITERATIONS,
    *,
    winograd: bool = True,
) -> Executable:
    """Make a graph callable. `threads` defaults to the cores that the process may use.

    Without `winograd` every convolution is direct, which is slower and has less rounding error.
    """
    return Executable(graph, choose_compiler(backend, threads, max_iterations, winograd))
