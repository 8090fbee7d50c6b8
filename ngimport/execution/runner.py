"""Running a source: from feeds by name to the cut, the translation and the plan that serve them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from operator import is_
from typing import Any, NamedTuple

import numpy as np

from frontends.common.cut import Cut, Translation, stored_array
from frontends.common.driver import needed_nodes, tensors_read
from frontends.common.nodes import INPUT, Port, SourceNode
from frontends.common.packing import Packing, Restore
from frontends.common.source import Effects, Source
from frontends.common.specs import TensorSpec
from frontends.common.state import cut_with_state, effects_of
from ngcore.ir.arrays import check_shape, from_box, padded_text, to_array
from ngcore.ir.containers import BOX, type_of
from ngcore.ir.graph import Compiled
from ngcore.runtime.executable import Compiler, Executable, for_shapes_of, run_unchecked
from ngcore.support.caching import Recent, cached_property
from ngcore.support.dtypes import STRING, Array, DType, Ints
from ngcore.support.errors import Error, ShapeError, listing, located, near_matches
from ngimport.execution.interface import Interface, as_names, find_output, unfed_inputs
from ngimport.execution.streams import Stream
from ngimport.support.shell import shell_line

_CACHED_CUTS = 16
_ARRAY = np.ndarray


class _Request(NamedTuple):
    fed: tuple[str, ...]
    fetched: tuple[str, ...] | None  # None for the model's outputs
    # The variables that earlier runs have written, beyond the model's usual state.
    written: tuple[str, ...]
    # The feeds that have other lengths than the file's defaults.
    resized: tuple[str, ...]


class PreparedRun(NamedTuple):
    """A run that is ready to go."""

    cut: Cut
    executable: Executable
    # For the cut's inputs, and then for the state that it reads.
    arrays: list[Array]
    restore: Restore
    translation: Translation

    def __call__(self) -> dict[str, Any]:
        return self.with_state()[0]

    def with_state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The outputs, and the state that it writes."""
        cut, executable, arrays, restore, _ = self
        try:
            results = run_unchecked(executable, arrays)
        except ShapeError as error:
            _describe_feeds(error, cut, arrays)
            raise
        named = {}
        for (name, port), result in zip(cut.outputs.items(), results, strict=False):
            named[name] = restore(port, with_text_arrays(from_box(result)) if result.dtype.hasobject else result)
        return named, dict(zip(cut.effects.writes, results[len(named) :], strict=True))


class _Repeat(NamedTuple):
    """A call without its arrays."""

    # For each input its name, shape and dtype, which is all that `prepare` looks at in a plain array.
    form: list[tuple[str, Ints, DType]]
    compiled: Compiled
    outputs: list[tuple[int, str, Port]]
    restore: Restore
    cut: Cut
    # None if other lengths may take another way through `prepare`.
    executable: Executable | None

    @staticmethod
    def of(call: PreparedRun) -> _Repeat:
        source = call.cut.source
        executable = call.executable if type(source.packing) is Packing and not source.resizable else None
        form = [(name, x.shape, x.dtype) for name, x in zip(call.cut.inputs, call.arrays, strict=True)]
        outputs = [(place, name, port) for place, (name, port) in enumerate(call.cut.outputs.items())]
        return _Repeat(form, for_shapes_of(call.executable, call.arrays), outputs, call.restore, call.cut, executable)

    def resized(self, feeds: Mapping[str, Any]) -> _Repeat | None:
        """For feeds that differ only in their lengths, as a decoder's do with every token."""
        if self.executable is None or len(feeds) != len(self.form):
            return None
        form, arrays = [], []
        for name, shape, dtype in self.form:
            array = feeds.get(name)
            if type(array) is not _ARRAY or array.ndim != len(shape) or array.dtype != dtype:
                return None
            form.append((name, array.shape, dtype))
            arrays.append(array)
        try:
            return self._replace(form=form, compiled=for_shapes_of(self.executable, arrays))
        except Error:  # which `prepare` words better
            return None

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any] | None:
        """None if the feeds have another form."""
        form, compiled, outputs, restore, cut, _ = self
        arrays = []
        for name, shape, dtype in form:
            array = feeds.get(name)
            if type(array) is not _ARRAY or array.shape != shape or array.dtype != dtype:
                return None
            arrays.append(array)
        if len(feeds) != len(arrays):
            return None
        try:
            results = compiled(arrays)
        except ShapeError as error:
            _describe_feeds(error, cut, arrays)
            raise
        named = {}
        for place, name, port in outputs:
            result = results[place]
            named[name] = restore(port, with_text_arrays(from_box(result)) if result.dtype.hasobject else result)
        return named


def with_text_arrays(result: Any) -> Any:
    """Callers get text as NumPy's `U` arrays, where those are fit to hold it."""
    if isinstance(result, list | tuple):
        return type(result)(map(with_text_arrays, result))
    return padded_text(result) if result is not None and result.dtype == STRING else result


class Runner:
    def __init__(self, source: Source, interface: Interface, compiler: Compiler) -> None:
        self.source, self.interface, self.compiler = source, interface, compiler
        inputs, outputs, specs = interface.inputs, interface.outputs, interface.specs
        effects = effects_of(source, outputs.values(), set(inputs.values()))
        # A first run, in which the state is still a set of weights; and any run.
        self.whole = self.each_run = Cut(source, compiler, inputs, outputs, specs, Effects(effects.checks))
        if effects.writes:
            self.each_run = cut_with_state(source, compiler, inputs, outputs, specs, effects)
        self.state = {name: source.variables[name] for name in self.each_run.effects.writes}
        self._ends = [*outputs.values(), *effects.checks, *effects.writes.values()]
        self._feedable = source.optional_inputs | source.inputs | interface.inputs
        # An optional value that is not fed is absent.
        self._absent = {name: None for name, port in interface.inputs.items() if "optional" in self.spec(port).kind}
        self._repeat: _Repeat | None = None
        self._cuts: Recent[_Request, tuple[Cut, dict[str, Port]]] = Recent(compiler.lock, _CACHED_CUTS)
        self._executables: Recent[Translation, Executable] = Recent(compiler.lock, _CACHED_CUTS)

    def spec(self, port: Port) -> TensorSpec:
        """A tensor's type, as far as it is known without feeds."""
        if port in self.whole.specs or port not in self.whole.values:
            return self.interface.specs.get(port, TensorSpec())
        try:
            value = self.source.driver.leave(self.whole.values[port])
        except Error:  # a frontend's own object that is no tensor, such as a variable's handle
            return TensorSpec()
        return TensorSpec.of(value.type)

    @cached_property
    def _needed(self) -> set[Port]:
        return tensors_read(self._ends, self.whole.specs)

    def needed_inputs(self) -> dict[str, Port]:
        """Those of the inputs that a run reads."""
        return {name: port for name, port in self.interface.inputs.items() if port in self._needed}

    def run(
        self, feeds: Mapping[str, Any], outputs: Iterable[str] | None = None, stream: Stream | None = None
    ) -> dict[str, Any]:
        """The next run of the `stream`, or a first run.

        A call with the names, dtypes and ranks of the last skips `prepare`, which a small model would feel.
        """
        outputs, state = None if outputs is None else as_names(outputs), stream.values if stream else {}
        is_usual = outputs is None and type(feeds) is dict and not state
        if is_usual and (repeat := self._repeat):
            if (results := repeat.run(feeds)) is None and (repeat := repeat.resized(feeds)):
                self._repeat, results = repeat, repeat.run(feeds)
            if results is not None:
                return results
        call = self.prepare(feeds, outputs, state)
        if stream and call.cut.effects.writes:
            with stream.turn.held():
                call = call if stream.values is state else self.prepare(feeds, outputs, stream.values)
                results, written = call.with_state()
                stream.values = {**stream.values, **written}
            return results
        # It must have gone through as it was, to a translation that does not depend on what it holds.
        names = list(call.cut.inputs)
        is_plain = not (call.translation.facts or call.cut.effects.reads or call.cut.effects.writes)
        results = call()
        # Text is checked element by element, so one array of it says nothing of the next.
        is_plain = is_plain and not any(array.dtype.hasobject for array in call.arrays)
        if is_usual and is_plain and len(feeds) == len(names) and all(map(is_, map(feeds.get, names), call.arrays)):
            self._repeat = _Repeat.of(call)
        return results

    def prepare(
        self, feeds: Mapping[str, Any], outputs: Iterable[str] | None = None, state: Mapping[str, Array] = {}
    ) -> PreparedRun:
        """`state` holds what earlier runs have written."""
        if not isinstance(feeds, Mapping):
            raise Error(f"feeds must map input names to arrays; the inputs are {listing(self.interface.inputs)}")
        feeds = {**self._absent, **feeds}
        fetched = None if outputs is None else tuple(as_names(outputs))
        written = tuple(name for name in state if name not in self.state)
        resized = tuple(name for name in feeds if self.source.resizable and self.is_resized(name, feeds[name]))
        request = _Request(tuple(feeds), fetched, written, resized)
        cut, ports = self._cuts.get(request, self._make_cut)
        given: dict[Port, Array] = {}
        for name, port in ports.items():
            with located(f"input {name!r}"):
                array = self.source.packing.accept(port, feeds[name], cut.specs[port])
            if not _are_equal(given.setdefault(port, array), array):
                raise Error(f"the feeds {listing(x for x in ports if ports[x] == port)} name one tensor, and differ")
        given, restore = self.source.packing.arrange(given, cut.specs)
        for name, port in ports.items():
            if (axes := cut.specs[port].axes) is not None and given[port].dtype != BOX:
                with located(f"input {name!r}"):
                    check_shape(given[port].shape, axes)
        arrays = [given[port] for port in cut.inputs.values()]
        arrays += [state[x] if x in state else stored_array(self.source, port) for x, port in cut.effects.reads.items()]
        try:
            translation = cut.translation_for(arrays)
            executable = self._executables.get(translation, self._compile)
            return PreparedRun(cut, executable, arrays, restore, translation)
        except ShapeError as error:
            _describe_feeds(error, cut, arrays)
            raise

    def is_resized(self, name: str, feed: Any) -> bool:
        """Lengths that the caller has stated hold."""
        port = self._fed_port(name)
        is_default = port in self.source.resizable and self.interface.specs[port] == self.source.declared[port]
        with located(f"input {name!r}"):
            return is_default and self.source.declared[port].differs_in_lengths(to_array(feed, None).shape)

    def _compile(self, translation: Translation) -> Executable:
        return Executable(translation.graph, self.compiler)

    def _make_cut(self, request: _Request) -> tuple[Cut, dict[str, Port]]:
        """The cut that these feeds and outputs call for, and the feeds that it reads."""
        (fed, fetched, written, resized), source, inputs = request, self.source, self.interface.inputs
        outputs = self.interface.outputs if fetched is None else {name: find_output(source, name) for name in fetched}
        ports = {name: self._fed_port(name) for name in fed}
        given = set(ports.values())
        if fetched is None and source.training and given.isdisjoint(source.training.labels):
            outputs = self.interface.predictions or outputs
        boundary = given | (set(inputs.values()) - source.samples)
        kept = [*self.state, *written]
        effects = effects_of(source, outputs.values(), given, kept)
        ends = [*outputs.values(), *effects.checks, *effects.writes.values()]
        read = tensors_read(ends, boundary)
        required = inputs | unfed_inputs(source, ends, boundary)
        lacking = read - given - source.samples
        if missing := {name: port for name, port in required.items() if port in lacking}:
            raise _missing_inputs(source, missing, outputs, given)
        ports = {name: port for name, port in ports.items() if port in read}
        is_usual = fetched is None and outputs == self.interface.outputs and not written and not resized
        if is_usual and set(ports.values()) == set(inputs.values()):
            return self.each_run, ports
        distinct = {name: port for port, name in {port: name for name, port in ports.items()}.items()}
        freed = {port: TensorSpec(self.spec(port).dtype) for port in map(self._fed_port, resized)}
        specs = self.interface.specs | freed
        return cut_with_state(source, self.compiler, distinct, outputs, specs, effects, kept), ports

    def _fed_port(self, name: str) -> Port:
        if name in self._feedable:
            return self._feedable[name]
        port = self.source.find(name) if isinstance(name, str) else None
        if port and port in self._feedable.values():
            return port
        raise Error(
            f"the model has no input {name!r}; its inputs are {listing(self.interface.inputs)}",
            f"To feed that intermediate tensor, load the model with inputs=[{name!r}]."
            if port
            else near_matches(str(name), self._feedable),
        )


def _are_equal(one: Array, other: Array) -> bool:
    return one is other or np.array_equal(one, other, equal_nan=one.dtype.kind in "fc")


def _describe_feeds(error: ShapeError, cut: Cut, arrays: Sequence[Array]) -> None:
    """A shape that does not fit deep inside a model usually comes from an input's."""
    if given := [f"{name!r} as {type_of(array)}" for name, array in zip(cut.inputs, arrays, strict=False)]:
        error.hints.append(
            f"The inputs were given as: {', '.join(given)}. `ngimport inspect` shows what the model expects."
        )


def _missing_inputs(source: Source, missing: Mapping[str, Port], outputs: Mapping[str, Port], fed: set[Port]) -> Error:
    """Saved models often hold a loss, which alone needs the labels, so say what can be had without."""
    lacking = set(missing.values())
    blocked: set[SourceNode] = set()
    reached: set[SourceNode] = set()  # by the feeds, and not blocked
    frontier: set[Port] = set()  # the last such tensors on the way to the outputs
    for node in needed_nodes(outputs.values(), fed | lacking):
        operands = [port for port in node.inputs if port]
        if node.op == INPUT or any(port in lacking or port.node in blocked for port in operands):
            blocked.add(node)
            frontier.update(port for port in operands if port.node in reached)
        elif any(port in fed or port.node in reached for port in operands):
            reached.add(node)
    possible = [name for name, port in outputs.items() if port not in lacking and port.node not in blocked]
    possible = possible or [name for name, port in source.tensors.items() if port in frontier]
    flags = " ".join(shell_line(["--fetch", name]) for name in possible[:4])
    return Error(
        f"inputs {listing(missing)} were not fed" if len(missing) > 1 else f"input {listing(missing)} was not fed",
        f"These can be computed without: {listing(possible)}. Select with {flags} (outputs=)." if possible else "",
    )
