"""A compiled graph: it makes plans, each for as many input shapes as it can, and runs them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Protocol
from weakref import WeakValueDictionary

import numpy as np

from ngcore.ir.arrays import check_shape, from_box, to_array, to_box
from ngcore.ir.assumptions import Assumptions, NotGeneral, assuming
from ngcore.ir.containers import BOX
from ngcore.ir.graph import Compiled, Graph, next_serial, stored_arrays
from ngcore.ir.lengths import Length
from ngcore.ops.control import SWITCH
from ngcore.passes.simplification import Lengths, bind_symbols, lengths_of, specialize
from ngcore.runtime.availability import backend_in_effect
from ngcore.runtime.free_lengths import Form, general_form, suits_free_lengths
from ngcore.runtime.numpy_backend import NumpyBackend
from ngcore.runtime.plan import Plan, PlanContext, SharedConstants, StartAgain, Task, Timed, new_arena
from ngcore.runtime.plan_cache import body_plans, graph_plans
from ngcore.support.caching import BuildLock
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error, ShapeError, last_resort, located
from ngcore.support.gc_pause import collector_paused
from ngcore.support.limits import MAX_ITERATIONS, folding_at_most, needs_clock, require_bytes, timed
from ngcore.support.mapped_files import files_behind

# So many plans with free lengths are tried on new inputs.
_GENERAL_PLANS = 16


class Backend(Protocol):
    takes_free_lengths: bool

    def prepare(self, graph: Graph) -> Graph:
        """The work that does not depend on the inputs' lengths."""

    def plan(self, graph: Graph, context: PlanContext, is_careful: bool = False, stage: int = 0) -> Plan:
        """The steps for a prepared graph whose inputs have fixed or sampled lengths."""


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
        with self.lock.held(), timed(), folding_at_most(self.max_iterations), collector_paused():
            yield

    def compile(self, graph: Graph) -> Compiled:
        """For the bodies of branches and loops, whose operands need no checks. The work waits for the first call."""
        body = self._bodies[graph] = self._bodies.get(graph) or _Body(graph, self)
        return body._run

    def compile_stage(self, graph: Graph, stage: int) -> tuple[Compiled, Timed]:
        rest = _Body(graph, self, stage)
        return rest._run, rest._timed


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

    _stage = 0
    # The latest first. It is replaced whole, since other threads may be going through it.
    _general: tuple[tuple[Form, Plan], ...] = ()

    def __init__(self, graph: Graph, compiler: Compiler) -> None:
        self._graph, self._compiler, self._idle_arenas = graph, compiler, compiler.idle_arenas
        self._mapped_files = files_behind(stored_arrays(graph))
        self._serial = next_serial()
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
            results = self._follow(self._careful_plan(arrays), arrays, out)
        if self._mapped_files:
            self._require_unchanged()
        return results

    def _require_unchanged(self) -> None:
        """Before weights are read, since a shorter file would kill the process; and after, for the results' sake."""
        for file in self._mapped_files:
            file.require_unchanged()

    def _timed(self, arrays: Sequence[Array]) -> tuple[Sequence[Array], list[Task], list[float]]:
        plan, seconds = self._plan(arrays), list[float]()
        try:
            results = self._follow(plan, arrays, None, seconds)
        except StartAgain:
            results = self._follow(plan := self._careful_plan(arrays), arrays, None, seconds := [])
        return results, plan.tasks, seconds

    def _careful_plan(self, arrays: Sequence[Array]) -> Plan:
        lengths = tuple(map(lengths_of, arrays))

        def make(key: object) -> Plan:
            with self._compiler.building(), last_resort("planning it"):
                return self._exact_plan(lengths, is_careful=True)

        return self._compiler.body_plans.get((self._serial, lengths, "careful"), make)

    def _plan(self, arrays: Sequence[Array]) -> Plan:
        if self._mapped_files:
            self._require_unchanged()
        return self._plans.get(tuple(map(lengths_of, arrays)), self._build_plan)

    def _build_plan(self, lengths: tuple[Lengths, ...]) -> Plan:
        for form, general in self._general:
            if (free := form.free_lengths(lengths)) is not None and (plan := general.resize(free)):
                return plan
        with self._compiler.building(), last_resort("planning it"):
            self._check_lengths(lengths)
            return self._general_plan(lengths) or self._exact_plan(lengths)

    def _follow(
        self,
        plan: Plan,
        arrays: Sequence[Array],
        out: Sequence[Array | None] | None,
        seconds: list[float] | None = None,
    ) -> Sequence[Array]:
        if needs_clock():
            with timed():
                return self._follow(plan, arrays, out, seconds)
        arena = self._take_arena(plan.arena_bytes)
        try:
            if plan.uses_numpy:
                # Infinities and NaN are results like any other.
                with np.errstate(all="ignore"):
                    results = plan.run(arrays, arena, seconds)
                require_bytes(sum([result.nbytes for result in results]))
            else:
                results = plan.run(arrays, arena, seconds)
            if out is not None:
                return _deliver(results, out)
            for place in plan.shared:
                results[place] = np.array(results[place], order="C")
            return results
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

    def _check_lengths(self, lengths: tuple[Lengths, ...]) -> None:
        bound: dict[Length, int] = {}
        for index, (value, shape) in enumerate(zip(self._graph.inputs, lengths, strict=True)):
            if value.dtype == BOX:
                continue
            with located(f"input {value.name or index!r}"):
                check_shape(shape, value.axes)
                for axis, size in zip(value.axes, shape, strict=True):
                    if not isinstance(axis.length, int) and bound.setdefault(axis.length, size) != size:
                        raise ShapeError(f"axis {axis} has length {size} here and {bound[axis.length]} before")

    def _general_plan(self, lengths: tuple[Lengths, ...]) -> Plan | None:
        """None where only integers will do, or will give the right message."""
        if not self._compiler.backend.takes_free_lengths or not (form := general_form(self._prepared, lengths)).sample:
            return None
        with suppress(NotGeneral, Error), assuming(Assumptions(form.sample)):
            if suits_free_lengths(specialized := specialize(self._prepared, form.shapes)):
                plan = self._plan_specialized(specialized)
                self._general = ((form, plan), *self._general)[:_GENERAL_PLANS]
                return plan
        return None

    def _exact_plan(self, lengths: tuple[Lengths, ...], is_careful: bool = False) -> Plan:
        try:
            specialized = specialize(self._prepared, lengths)
        except ShapeError:
            # Let the graph as written complain first: passes reorder the axes that a message shows.
            specialize(self._graph, lengths)
            raise
        try:
            return self._plan_specialized(specialized, is_careful)
        except NotGeneral:
            raise Error("its tensors are too large for the native kernels") from None

    def _plan_specialized(self, graph: Graph, is_careful: bool = False) -> Plan:
        backend = self._compiler.backend
        if any(node.primitive is SWITCH for node in self._prepared.nodes):
            # A condition on lengths may have folded away, which brings its branch into the graph unprepared.
            graph = backend.prepare(graph)
        return backend.plan(graph, self._compiler, is_careful, self._stage)

    def _take_arena(self, size: int) -> Array:
        try:
            arena = self._idle_arenas.pop()
            if arena.size >= size:
                return arena
        except IndexError:
            pass
        # With room to spare, since lengths that have grown tend to grow on.
        return new_arena(size + size // 4)

    def __repr__(self) -> str:
        return f"<compiled: {list(self._graph.inputs)} -> {list(self._graph.outputs)}>"


class _Body(Executable):
    """Most meet one set of shapes, and keep that plan themselves. Any others are kept by the compiler."""

    def __init__(self, graph: Graph, compiler: Compiler, stage: int = 0) -> None:
        """A later `stage` of a graph comes prepared."""
        self._graph = self._prepared = graph
        self._compiler, self._idle_arenas, self._stage = compiler, compiler.idle_arenas, stage
        # The enclosing graph checks them, once for all iterations.
        self._mapped_files = set()
        self._serial = next_serial()
        self._first: tuple[tuple[Lengths, ...], Plan] | None = None

    def _plan(self, arrays: Sequence[Array]) -> Plan:
        lengths = tuple(map(lengths_of, arrays))
        if self._first is None:
            with self._compiler.building():
                if self._first is None:
                    if not self._stage:
                        self._prepare()
                    self._first = (lengths, self._build_plan(lengths))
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
timed_run = Executable._timed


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
