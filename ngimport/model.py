"""Loading a model, and what a loaded model offers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from frontends.common.cut import stored_array
from frontends.common.nodes import INPUT, Port
from frontends.common.specs import TensorSpec
from ngcore.ir.graph import Graph
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error, listing, located
from ngcore.support.files import PathLike
from ngcore.support.limits import needs_clock, timed
from ngcore.support.mapped_files import lasting
from ngimport.execution.interface import without_labels
from ngimport.execution.opening import ModelBytes, OpenedModel, open_model, reopen
from ngimport.execution.options import DEFAULTS, LoadOptions
from ngimport.execution.origin import PickledModel
from ngimport.execution.streams import Stream

if TYPE_CHECKING:
    from ngcore.nn import Layer
    from ngimport.batches.options import BatchOptions, Inputs
    from ngimport.batches.results import BatchResults
    from ngimport.feeds.feeds import Feeds
    from ngimport.feeds.reading import FeedOptions, Files
    from ngimport.training.trainable import Trainable

_Item = TypeVar("_Item")


def load(path: PathLike | ModelBytes, **options: Unpack[LoadOptions]) -> Model:
    """Open a model, from its path or from the bytes of its file. The format is detected from the content.

    `weights` is the second file of the formats that have one. `inputs` and `outputs` name any of the source's
    tensors, and select the subgraph between them. `input_shapes` (with None for a dynamic dimension) and
    `input_dtypes` override or complete what the file says about its inputs. A loop that exceeds `max_iterations`
    stops with an error. `operators` maps names to the caller's own translators. Without `winograd` every
    convolution is direct, which is slower and agrees most closely with the source.
    """
    return Model(open_model(path, options))


# So that `help` and a notebook show each option with its default.
vars(load)["__signature__"] = signature(load).replace(
    parameters=[
        signature(load).parameters["path"],
        *(Parameter(name, Parameter.KEYWORD_ONLY, default=default) for name, default in DEFAULTS.items()),
    ]
)


def read_feeds(model: PathLike | Model, files: Files, **options: Unpack[FeedOptions]) -> Feeds:
    """Read .npy, .npz, tables, CNTK text, ONNX test data or images as feeds for `run`, `compare` or `bench`.

    `model` is a loaded model, or a path with `load`'s options. `files` is what `-i` takes, a list of those, or
    a mapping from input names to files. The result is a dict of arrays, whose `notes` say what was done.

    `ngimport.feeds.options.FileOptions` describes the options for images and tables.
    """
    # A model that is only given arrays need not wait for the readers of files.
    from ngimport.feeds import reading

    return reading.read_feeds(model._runner if isinstance(model, Model) else model, files, options)


class Model:
    """A loaded model. `load` makes one; the constructor is not part of the interface.

    Threads may share it. It pickles as its path, `load`'s options and its state, and is loaded again where it is
    unpickled.
    """

    def __init__(self, opened: OpenedModel) -> None:
        self._opened, self._path, self._runner = opened, opened.path, opened.runner
        self._stream = Stream()
        source = self._runner.source
        made = {port: columns for port, columns in source.packing.maps.items() if port.node.op != INPUT}
        self._maps = [(name, made[port]) for name, port in source.tensors.items() if port in made] if made else []

    @property
    def inputs(self) -> dict[str, TensorSpec]:
        """Each input's `dtype`, `axes` and `shape`, as far as they are known."""
        return {name: self._runner.spec(port) for name, port in self._runner.interface.inputs.items()}

    @property
    def outputs(self) -> dict[str, TensorSpec]:
        return {name: self._runner.spec(port) for name, port in self._runner.interface.outputs.items()}

    @property
    def predictions(self) -> list[str]:
        """What `run` returns without labels: the outputs, or the predictions chosen from a training graph."""
        return list(self._runner.interface.predictions or self._runner.interface.outputs)

    @property
    def tensors(self) -> Mapping[str, TensorSpec]:
        """The tensors that `inputs=` and `outputs=` can name, without those of other signatures."""
        return _ByName("tensors", self._listed_tensors, self._runner.spec)

    @cached_property
    def _listed_tensors(self) -> Mapping[str, Port]:
        return self._runner.source.listed_tensors(self._runner.interface.inputs.values())

    @property
    def weights(self) -> Mapping[str, Array]:
        """The stored arrays, read-only, each read when it is asked for."""
        return _ByName("weights", self._runner.source.weights, self._weight)

    @property
    def state(self) -> Mapping[str, Array]:
        """The current state, carried from run to run: read-only arrays by name. Most models have none."""
        written = self._stream.values
        names = {**self._runner.state, **written}
        variables = self._runner.source.variables
        return {name: _read_only(written[name]) if name in written else self._weight(variables[name]) for name in names}

    def reset(self) -> None:
        """Restore the state saved in the file."""
        self._stream.reset()

    def stream(self) -> Model:
        """A copy of this model with its own state, starting from the file's. The two share weights and plans."""
        other = copy(self)
        other.reset()
        return other

    @property
    def graph(self) -> Graph:
        """The translated graph. It takes the `inputs`, then the `state`, and returns the `outputs` and new state."""
        with located(self._path):
            return self._runner.each_run.general().graph

    def run(self, feeds: Mapping[str, Any] | None = None, outputs: Iterable[str] | None = None) -> dict[str, Any]:
        """Compute the model's outputs, or the tensors that `outputs` names. The caller owns the returned arrays.

        A model with `state` continues from its last run. A batch of ragged sequences, or a list of tensors, is a list
        of arrays, both as an input and as an output. ONNX's maps are dicts.
        """
        if outputs is not None and not isinstance(feeds, Mapping) and _are_feeds(outputs):
            raise Error(
                "`Model.run` takes the feeds first, as in run(feeds, outputs), and returns a dict",
                "For onnxruntime's run(output_names, feeds), open the model with `ngimport.InferenceSession`.",
            )
        try:
            if needs_clock():
                with timed():
                    return self.run(feeds, outputs)
            results = self._runner.run({} if feeds is None else feeds, outputs, self._stream)
        except Error as error:  # `located` would take longer than a row takes through a small model
            error.within(self._path)
            raise
        for name, columns in self._maps:
            if name in results:
                results[name] = columns.dicts(results[name])
        return results

    def run_batches(
        self, inputs: Inputs, output: PathLike | None = None, **options: Unpack[BatchOptions]
    ) -> BatchResults:
        """Run many items, a batch at a time, with one row of results per item, in order.

        `inputs` is a folder, a table, an array or its file, or a mapping from input names to those. The rows are
        returned, or else written to `output`, a table or a NumPy file; such a job resumes when it is called again.
        `ngimport.batches.options.BatchOptions` describes the options.
        """
        from ngimport.batches.running import run_batches

        return run_batches(self._opened, inputs, output, options)

    def export_onnx(
        self,
        path: PathLike,
        *,
        opset: int | None = None,
        constants: Mapping[str, Any] | None = None,
        drop_sequence_axis: bool = False,
        ragged: bool = False,
        ids: bool = False,
    ) -> None:
        """Write the model as an ONNX file, at opset 17 by default. `ngimport.convert` also verifies the file.

        `constants` gives values for inputs, which become constants in the file. CNTK's sequence axis becomes an
        ordinary one: `drop_sequence_axis` removes it, and `ragged` adds inputs for the sequences' lengths. With
        `ids`, its sparse inputs take the id of each row's 1.
        """
        # This imports `onnx`, which takes longer than loading most models.
        from ngimport.export.interface.boundary import Choices
        from ngimport.export.models import write_onnx

        with located(self._path):
            write_onnx(self._runner, self._path, path, Choices(opset, constants or {}, drop_sequence_axis, ragged, ids))

    def gradients(
        self, feeds: Mapping[str, Any] | None = None, of: str | None = None, wrt: Iterable[str] | None = None
    ) -> dict[str, Any]:
        """The gradient of the sum of tensor `of` with respect to each input or weight in `wrt`, shaped like it.

        By default `of` is the only output, and `wrt` all the floating-point inputs that it reads.
        """
        with located(self._path):
            return self._differentiate({} if feeds is None else feeds, of, wrt, self._stream.values)

    @cached_property
    def _differentiate(self) -> Callable[..., dict[str, Any]]:
        from ngimport.training.gradients import Differentiator

        return Differentiator(self._runner)

    def as_layer(self, outputs: str | Iterable[str] | None = None, *, trainable: Trainable = ()) -> Layer:
        """The model, up to the tensors that `outputs` names, as a layer for `ngcore.nn`.

        Its variables are copies of the weights that `trainable` names, so training it leaves this model as it is.
        A pattern such as "conv2*", or True for all, leaves out constants and the statistics of batch norms.
        """
        from ngimport.training.finetuning import Imported

        return Imported(self._path, self._runner, outputs, trainable)

    def __call__(self, x: Any) -> Any:
        """Short for `run`, for a model with one input and one output. A training graph gives its prediction."""
        interface = self._runner.interface
        inputs = interface.inputs
        if len(inputs) > 1:
            inputs = without_labels(self._runner.source, self._runner.needed_inputs())
        outputs = [interface.main_prediction] if interface.main_prediction else [*interface.outputs]
        if len(inputs) != 1 or len(outputs) != 1:
            raise Error(
                f"{self._path}: only a model with one input and one output can be called",
                f"Its inputs are {listing(inputs)} and its outputs {listing(outputs)}: use `run`.",
            )
        return self.run(dict.fromkeys(inputs, x))[outputs[0]]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._opened.pickled(),), self._stream.values

    def __setstate__(self, state: Mapping[str, Array]) -> None:
        self._stream = Stream(state)

    def __copy__(self) -> Model:
        """Only the state ever changes, so a copy shares all the rest."""
        other = object.__new__(Model)
        vars(other).update(vars(self), _stream=Stream(self._stream.values))
        return other

    def __deepcopy__(self, memo: object) -> Model:
        return copy(self)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(f"{k!r}: {v}" for k, v in side.items()) for side in (self.inputs, self.outputs))
        return f"<Model {self._path!r} ({self._runner.source.description}): ({inputs}) -> ({outputs})>"

    def _weight(self, port: Port) -> Array:
        with located(self._path):
            return _read_only(stored_array(self._runner.source, port))


def _are_feeds(outputs: object) -> bool:
    """`model.outputs` is a mapping too, and a fair way to name outputs."""
    return isinstance(outputs, Mapping) and not all(isinstance(x, TensorSpec) for x in outputs.values())


def _read_only(array: Array) -> Array:
    view = lasting(array).view()
    view.flags.writeable = False
    return view


def _unpickled(pickled: PickledModel) -> Model:
    return Model(reopen(pickled))


class _ByName(Mapping[str, _Item]):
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
