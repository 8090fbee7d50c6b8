"""A loaded model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, TypeVar

from numpy.typing import DTypeLike

from frontends import formats
from frontends.common.cut import Cut, Translation
from frontends.common.driver import needed_nodes
from frontends.common.source import Port, Restore, Source, TensorSpec
from frontends.formats import PathLike
from ngcore.arrays import check_shape, to_array
from ngcore.dtypes import STRING, Array
from ngcore.errors import Error, ShapeError, listing, located, near_matches
from ngcore.graph import Graph
from ngcore.runtime.executable import Executable, choose_backend
from ngimport import selection
from ngimport.selection import Shape

_CACHED_CUTS = 16
_Item = TypeVar("_Item")


def load(
    path: PathLike,
    *,
    weights: PathLike | None = None,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    signature: str | None = None,
    input_shapes: Mapping[str, Shape] | None = None,
    input_dtypes: Mapping[str, DTypeLike] | None = None,
    backend: str = "native",
    threads: int | None = None,
) -> Model:
    """Open a model saved by ONNX, TensorFlow, Caffe2 or CNTK. The format is told from the content.

    `weights` is the second file of the formats that have one. `inputs` and `outputs` name any of the
    source's tensors and cut the graph there. `input_shapes` (with None for a free length) and
    `input_dtypes` stand in for what the file says, or leaves open, about its inputs.
    """
    source = formats.read(path, weights, signature)
    with located(path):
        return Model(
            str(path), source, Interface.of(source, inputs, outputs, input_shapes, input_dtypes), backend, threads
        )


@dataclass(frozen=True)
class Interface:
    """The inputs and outputs that a caller has chosen, before anything is translated."""

    inputs: dict[str, Port]
    outputs: dict[str, Port]
    specs: dict[Port, TensorSpec]

    @staticmethod
    def of(
        source: Source,
        inputs: Iterable[str] | None = None,
        outputs: Iterable[str] | None = None,
        shapes: Mapping[str, Shape] | None = None,
        dtypes: Mapping[str, DTypeLike] | None = None,
    ) -> Interface:
        fed = selection.find_inputs(source, inputs or ())
        fetched = selection.find_outputs(source, outputs) if outputs else source.outputs
        if not fetched:
            raise Error("the model has no outputs", "Name the tensors to compute with --fetch (outputs=).")
        whole = {} if fed or outputs else source.inputs
        fed = whole | fed | selection.needed_inputs(source, fetched.values(), set(fed.values()))
        return Interface(fed, fetched, selection.override_specs(source, fed, shapes, dtypes))


@dataclass(frozen=True)
class Call:
    """A run that is ready to go."""

    executable: Executable
    cut: Cut
    arrays: list[Array]
    restore: Restore


class Model:
    """What `load` returns."""

    def __init__(
        self, path: str, source: Source, interface: Interface, backend: str = "native", threads: int | None = None
    ) -> None:
        self._path, self._source, self._interface = path, source, interface
        chosen = choose_backend(backend, threads)
        self._compile = lru_cache(_CACHED_CUTS)(lambda translation: Executable(translation.graph, chosen))
        self._whole = Cut(source, interface.inputs, interface.outputs, interface.specs)
        self._cut_for = lru_cache(_CACHED_CUTS)(self._make_cut)

    @property
    def inputs(self) -> dict[str, TensorSpec]:
        """The inputs' dtypes and axes, as far as they are known."""
        return {name: self._whole.specs[port] for name, port in self._interface.inputs.items()}

    @property
    def outputs(self) -> dict[str, TensorSpec]:
        return {name: self._spec(port) for name, port in self._interface.outputs.items()}

    @property
    def tensors(self) -> Mapping[str, TensorSpec]:
        """Every tensor that `inputs=` and `outputs=` can name."""
        return _ByName("tensors", self._source.tensors, self._spec)

    @property
    def weights(self) -> Mapping[str, Array]:
        """The stored arrays, read-only, each read when it is asked for."""
        return _ByName("weights", self._source.weights, self._weight)

    @property
    def graph(self) -> Graph:
        """The axis graph, with the inputs and outputs in the order of `inputs` and `outputs`."""
        with located(self._path):
            return self._whole.general().graph

    def run(self, feeds: Mapping[str, Any] | None = None, outputs: Iterable[str] | None = None) -> dict[str, Array]:
        """Compute the model's outputs, or the tensors that `outputs` names. The results are the caller's own."""
        with located(self._path):
            call = self._prepare({} if feeds is None else feeds, outputs)
            try:
                results = call.executable._run(call.arrays)
            except ShapeError as error:
                error.hints += self._describe_feeds(call.cut, call.arrays)
                raise
            return {
                name: call.restore(port, result.astype(str) if result.dtype == STRING else result)
                for (name, port), result in zip(call.cut.outputs.items(), results, strict=True)
            }

    def __call__(self, x: Any) -> Array:
        """Short for `run`, for a model with one input and one output."""
        inputs, outputs = self._interface.inputs, self._interface.outputs
        if len(inputs) > 1:
            inputs = {
                name: port for name, port in inputs.items() if port in self._needed(outputs, set(inputs.values()))
            }
        if len(inputs) != 1 or len(outputs) != 1:
            raise Error(
                f"{self._path}: only a model with one input and one output can be called",
                f"Its inputs are {listing(inputs)} and its outputs {listing(outputs)}: use `run`.",
            )
        (result,) = self.run(dict.fromkeys(inputs, x)).values()
        return result

    def __repr__(self) -> str:
        def side(specs: Mapping[str, TensorSpec]) -> str:
            return ", ".join(f"{name!r}: {spec}" for name, spec in specs.items())

        return f"<Model {self._path!r} ({self._source.description}): ({side(self.inputs)}) -> ({side(self.outputs)})>"

    def _prepare(self, feeds: Mapping[str, Any], outputs: Iterable[str] | None = None) -> Call:
        if not isinstance(feeds, Mapping):
            raise Error(f"feeds must map input names to arrays; the inputs are {listing(self._interface.inputs)}")
        cut, ports = self._cut_for(tuple(feeds), None if outputs is None else tuple(selection.as_names(outputs)))
        given = {}
        for name, port in ports.items():
            with located(f"input {name!r}"):
                given[port] = to_array(feeds[name], cut.specs[port].dtype)
        given, restore = self._source.arrange(given, cut.specs)
        arrays = [given[port] for port in cut.inputs.values()]
        for (name, port), array in zip(cut.inputs.items(), arrays, strict=True):
            if (axes := cut.specs[port].axes) is not None:
                with located(f"input {name!r}"):
                    check_shape(array.shape, axes)
        try:
            translation: Translation = cut.translation_for(arrays)
        except ShapeError as error:
            error.hints += self._describe_feeds(cut, arrays)
            raise
        return Call(self._compile(translation), cut, arrays, restore)

    def _make_cut(self, fed: tuple[str, ...], fetched: tuple[str, ...] | None) -> tuple[Cut, dict[str, Port]]:
        """The cut that these feeds and outputs call for, and the feeds that it reads."""
        source, interface = self._source, self._interface
        outputs = interface.outputs if fetched is None else selection.find_outputs(source, fetched)
        ports = {name: self._fed_port(name) for name in fed}
        given = set(ports.values())
        if len(given) < len(ports):
            raise Error(f"two of the feeds {listing(ports)} name the same tensor")
        needed = self._needed(outputs, given | set(interface.inputs.values()))
        named = selection.needed_inputs(source, outputs.values(), needed & {*given, *interface.inputs.values()})
        if missing := {name: port for name, port in (interface.inputs | named).items() if port in needed - given}:
            raise selection.missing_inputs(source, missing, outputs, given)
        ports = {name: port for name, port in ports.items() if port in needed}
        if fetched is None and set(ports.values()) == set(interface.inputs.values()):
            return self._whole, ports
        return Cut(source, ports, outputs, interface.specs), ports

    def _needed(self, outputs: Mapping[str, Port], given: set[Port]) -> set[Port]:
        """The tensors that `outputs` read, going back as far as `given`."""
        nodes = needed_nodes(outputs.values(), given)
        return {*outputs.values(), *(port for node in nodes for port in node.inputs if port)}

    def _fed_port(self, name: str) -> Port:
        source = self._source
        feedable = source.optional_inputs | source.inputs | self._interface.inputs
        port = feedable.get(name) or (source.find(name) if isinstance(name, str) else None)
        if port and port in feedable.values():
            return port
        raise Error(
            f"the model has no input {name!r}; its inputs are {listing(self._interface.inputs)}",
            f"To feed that inner tensor, load the model with inputs=[{name!r}]."
            if port
            else near_matches(str(name), feedable),
        )

    def _describe_feeds(self, cut: Cut, arrays: Sequence[Array]) -> list[str]:
        given = ", ".join(f"{name!r} as {list(array.shape)}" for name, array in zip(cut.inputs, arrays, strict=True))
        return [f"The inputs were given as: {given}. See `ngimport inspect` for what the model takes."] if given else []

    def _spec(self, port: Port) -> TensorSpec:
        if port not in self._whole.values:
            return self._interface.specs.get(port, TensorSpec())
        try:
            value = self._source.leave(self._whole.values[port])
        except Error:  # a frontend's own object that is no tensor, such as a table's handle
            return TensorSpec()
        return TensorSpec(value.dtype, value.axes)

    def _weight(self, port: Port) -> Array:
        with located(self._path):
            if port.node.load:
                array = port.node.load().view()
            else:
                cut = Cut(self._source, {}, {port.node.name: port}, {})
                (array,) = Executable(cut.general().graph, choose_backend("numpy"))()
        array.flags.writeable = False
        return array


class _ByName(Mapping[str, _Item], Generic[_Item]):
    def __init__(self, what: str, ports: Mapping[str, Port], look_up: Callable[[Port], _Item]) -> None:
        self._what, self._ports, self._look_up = what, ports, look_up

    def __getitem__(self, name: str) -> _Item:
        return self._look_up(self._ports[name])

    def __contains__(self, name: object) -> bool:
        return name in self._ports

    def __iter__(self) -> Iterator[str]:
        return iter(self._ports)

    def __len__(self) -> int:
        return len(self._ports)

    def __repr__(self) -> str:
        return f"<{len(self)} {self._what}: {listing(self, limit=6)}>"
