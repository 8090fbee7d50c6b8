"""The class that stands in for onnxruntime's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import deepcopy
from types import SimpleNamespace
from typing import Any, Unpack

import numpy as np

from frontends.common.source import Metadata
from ngcore.support.caching import cached_property
from ngcore.support.errors import Error, Unsupported, listing, located, near_matches
from ngcore.support.files import PathLike
from ngimport.execution.opening import ModelBytes, open_model
from ngimport.execution.options import LoadOptions
from ngimport.model import Model
from ngimport.session import settings
from ngimport.session.descriptions import NodeArg, describe


class InferenceSession:
    """onnxruntime's interface to a model of any format. It also takes `load`'s options, such as `weights`.

    `sess_options` is onnxruntime's own `SessionOptions`. An option that would change the results is an error.
    """

    def __init__(
        self,
        path_or_bytes: PathLike | ModelBytes,
        sess_options: Any = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        disabled_optimizers: object = None,
        enable_fallback: object = True,
        read_config_from_model: object = False,
        **options: Unpack[LoadOptions],
    ) -> None:
        if read_config_from_model:
            raise Unsupported("read_config_from_model is not supported", "Pass the options as sess_options.")
        settings.check_providers(providers, provider_options)
        settings.require_honoured(sess_options)
        options.setdefault("threads", settings.threads_of(sess_options))
        opened = open_model(path_or_bytes, options)
        self._path, self._runner, self._model = opened.path, opened.runner, Model(opened)
        source, interface = self._runner.source, self._runner.interface
        with located(self._path):
            settings.require_own_weights(sess_options, source.weights)
        self._options = sess_options or SimpleNamespace(intra_op_num_threads=0, inter_op_num_threads=0)
        # Programs take results by position, so an output that the file lists twice is given twice.
        is_listed = not options.get("outputs") and interface.outputs.keys() == set(source.output_list)
        self._outputs = list(source.output_list if is_listed else interface.outputs)
        feedable = source.optional_inputs | interface.inputs
        specs = {name: interface.specs[port] for name, port in feedable.items() if port in interface.specs}
        self._scalars = [name for name, spec in specs.items() if spec.shape == () and "list" not in spec.kind]
        self._with_default = {name: port for name, port in feedable.items() if port in source.with_default}

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None
    ) -> list[Any]:
        """The outputs with these names, in that order. None or [] means all of `get_outputs()`."""
        names = self._outputs if output_names is None else self._checked(output_names)
        if not isinstance(input_feed, Mapping):
            raise Error(f"input_feed must map input names to arrays; the inputs are {listing(self._model.inputs)}")
        if run_options is not None:
            self._check_run_options(run_options, input_feed)
        feeds = {name: x.numpy() if type(x).__name__ == "OrtValue" else x for name, x in input_feed.items()}
        # onnxruntime does not check a scalar's rank, and programs rely on that.
        for name in self._scalars:
            if _is_vector_of_one(feeds.get(name)):
                feeds[name] = feeds[name][0]
        # Naming no outputs is quicker, but a training graph would then choose among them.
        is_whole = names == self._outputs and not self._runner.source.training
        results = self._model.run(feeds, None if is_whole else names)
        return [_with_text_objects(results[name]) for name in names]

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that have no default."""
        return [arg.copy() for arg in self._described_inputs if arg.name not in self._with_default]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default."""
        return describe(self._runner, self._with_default)

    def get_outputs(self) -> list[NodeArg]:
        return [arg.copy() for arg in self._described_outputs]

    # Programs ask for these on every run.
    @cached_property
    def _described_inputs(self) -> list[NodeArg]:
        return describe(self._runner, self._runner.interface.inputs)

    @cached_property
    def _described_outputs(self) -> list[NodeArg]:
        described = {arg.name: arg for arg in describe(self._runner, self._runner.interface.outputs)}
        return [described[name] for name in self._outputs]

    def get_modelmeta(self) -> Metadata:
        source = self._runner.source
        return deepcopy(source.metadata) or Metadata(source.producer or "", description=source.description)

    def get_session_options(self) -> Any:
        return self._options

    def get_providers(self) -> list[str]:
        return [settings.CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {settings.CPU: {}}

    def set_providers(
        self, providers: Sequence[Any] | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        settings.check_providers(providers, provider_options)

    def disable_fallback(self) -> None:
        """With one provider, there is none to fall back to."""

    enable_fallback = disable_fallback

    def _checked(self, names: Sequence[str]) -> list[str]:
        if isinstance(names, str | Mapping):
            raise Error(f"output_names must be a list of names or None, not {type(names).__name__}")
        names = list(names)
        for name in names:
            if name not in self._outputs:
                raise Error(
                    f"{self._path}: the model has no output {name!r}; its outputs are {listing(self._outputs)}",
                    f"To fetch that intermediate tensor, open the session with outputs=[{name!r}]."
                    if isinstance(name, str) and self._runner.source.find(name)
                    else near_matches(str(name), self._outputs),
                )
        return names or self._outputs

    def _check_run_options(self, run_options: Any, feeds: Mapping[str, Any]) -> None:
        if getattr(run_options, "terminate", False):
            raise Error("the run was not started, since run_options.terminate is set")
        # An adapter feeds such inputs, and the options do not tell whether they hold one.
        if hasattr(run_options, "add_active_adapter") and (unfed := [x for x in self._with_default if x not in feeds]):
            raise Unsupported(
                f"{self._path}: run_options may hold a LoRA adapter for {listing(unfed)}, which cannot be read",
                "Feed those inputs, or leave run_options out.",
            )


def _is_vector_of_one(feed: Any) -> bool:
    return feed.shape == (1,) if isinstance(feed, np.ndarray) else isinstance(feed, list) and len(feed) == 1


def _with_text_objects(result: Any) -> Any:
    """onnxruntime gives text as an object array of `str`."""
    if isinstance(result, np.ndarray):
        return result.astype(object) if result.dtype.kind == "U" else result
    is_tensors = isinstance(result, list) and result and isinstance(result[0], np.ndarray)
    return list(map(_with_text_objects, result)) if is_tensors else result
