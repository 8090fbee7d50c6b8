"""What `inspect` returns, as an object, as text, as JSON and as HTML."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from frontends.common.source import Signature
from frontends.common.specs import TensorSpec
from frontends.registry import protected_files
from ngcore.ir.axes import Role
from ngcore.support.errors import Error, listing, printable
from ngcore.support.files import PathLike, drafted
from ngimport.feeds.shapes.open_axes import is_open
from ngimport.inspection.layers import LayerSummary
from ngimport.pages.links import Links
from ngimport.support.text_tables import table

# Of a model with more layers than the first, the text shows the second number unless asked for all.
_MANY_LAYERS, _SHOWN_LAYERS = 200, 20


@dataclass(frozen=True)
class FieldSummary:
    name: str
    type: str
    required: bool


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
    # The number of elements in the weights that the outputs need. None if some cannot be read.
    parameters: int | None
    # Why `load` would fail, if it would.
    problem: str | None
    producer: str | None = None
    # All that the file has, and the one that the rest describes.
    signatures: dict[str, Signature] = field(default_factory=dict)
    signature: str | None = None
    # The likely outputs, which may be inner tensors; and the inputs and outputs that only training needs.
    predictions: list[str] = field(default_factory=list)
    is_training_graph: bool = False
    training_inputs: list[str] = field(default_factory=list)
    training_outputs: list[str] = field(default_factory=list)
    # The inputs that need not be fed, since the file holds a sample of them.
    with_default: list[str] = field(default_factory=list)
    # For the inputs that the model decodes, what they hold; and for those that hold records, the fields of one.
    contents: dict[str, str] = field(default_factory=dict)
    fields: dict[str, list[FieldSummary]] = field(default_factory=dict)
    # What each run leaves for the next.
    state: dict[str, TensorSpec] = field(default_factory=dict)
    # Types that the model accepts, with nothing left open. The layers are described at these.
    example_inputs: dict[str, TensorSpec] = field(default_factory=dict)
    example_outputs: dict[str, TensorSpec] = field(default_factory=dict)
    # The inputs whose example has a rank or a length that nothing in the file settles.
    tried: list[str] = field(default_factory=list)
    # Those that the predictions need, in order.
    layers: list[LayerSummary] = field(default_factory=list)
    # A shell command that runs the model, or its largest supported part. None if no part can run.
    command: str | None = None
    notes: list[str] = field(default_factory=list)
    _weight_files: tuple[PathLike, ...] = ()

    @property
    def flops(self) -> int | None:
        """The layers' sum at `example_inputs`, or None unless all could be counted."""
        counts = [layer.flops for layer in self.layers]
        return None if None in counts else sum(filter(None, counts))

    def to_json(self) -> str:
        fields = {name: x for name, x in vars(self).items() if not name.startswith("_")} | {"flops": self.flops}
        fields["signatures"] = {name: each._asdict() for name, each in self.signatures.items()}
        return json.dumps(fields, indent=2, default=_plain)

    def write_json(self, path: PathLike) -> None:
        """It replaces no file but an earlier JSON one that is not the model's."""
        with drafted(path, protected_files([self.path, *self._weight_files])) as draft:
            if os.path.isfile(path):
                with open(path, "rb") as earlier:
                    if earlier.read(1) not in b"{":
                        raise Error(f"--json would overwrite {os.fspath(path)!r}, which is not a JSON file")
            draft.write_text(self.to_json() + "\n", "utf-8")

    def to_html(self) -> str:
        """One page that draws the network with its shapes and costs, and needs no other file and no network."""
        # Only HTML needs jinja2, which is slow to import.
        from ngimport.inspection.page import as_page

        return as_page(
            self.layers,
            inputs=[(name, spec, self._about_input(name)) for name, spec in self.inputs.items()],
            outputs=list(self._output_rows()),
            examples=(self.inputs | self.example_inputs, self.outputs | self.example_outputs),
            found=self,
            about_flops=self._about_flops(),
            at=_typed(self.example_inputs),
        )

    def write_html(self, path: PathLike) -> None:
        with drafted(path, protected_files([self.path, *self._weight_files])) as draft:
            draft.write_text(self.to_html(), "utf-8")

    def to_text(self, all_layers: bool = False) -> str:
        """What the command prints. Of a very long model it lists only the heaviest layers, unless `all_layers`."""
        operators = ", ".join(f"{op} ×{count}" for op, count in self.operators.items())
        lines = [
            f"{self.path}: {self.format}",
            *([f"producer: {self.producer}"] if self.producer else []),
            *self._signature_lines(),
            "inputs:",
            *table((name, spec, self._about_input(name)) for name, spec in self.inputs.items()),
            *self._field_lines(),
            "outputs:",
            *table(self._output_rows()),
            *(["state, carried from run to run:", *table(self.state.items())] if self.state else []),
            *self._layer_lines(all_layers or len(self.layers) <= _MANY_LAYERS),
            f"parameters: {'unknown' if self.parameters is None else format(self.parameters, ',')}",
            f"FLOPs: {self._about_flops()}",
            f"operators: {operators or 'none'}",
            *(f"cannot run: {self.problem}".split("\n") if self.problem else []),
            *(f"note: {note}" for note in self.notes),
            *(["to run it:", f"  {self.command}"] if self.command else []),
        ]
        return "\n".join(map(printable, lines))

    def __repr__(self) -> str:
        return self.to_text()

    def _signature_lines(self) -> list[str]:
        rows = [
            (name, f"{listing(inputs)} -> {listing(outputs)}", "described here" * (name == self.signature))
            for name, (inputs, outputs) in self.signatures.items()
        ]
        return ["signatures:", *table(rows)] if rows else []

    def _field_lines(self) -> Iterator[str]:
        for name, fields in self.fields.items():
            yield f"fields of {name}, which a table's columns can feed:"
            yield from table((each.name, each.type, "required" * each.required) for each in fields)

    def _about_input(self, name: str) -> str:
        if name in self.training_inputs:
            return "only training needs it"
        declared, example = self.inputs[name], self.example_inputs.get(name)
        if not example or not is_open(declared):
            return self.contents.get(name, "")
        channels = [axis.length for axis in example.axes or () if axis.role is Role.CHANNEL]
        remarks = [
            *([self.contents[name]] if name in self.contents else []),
            f"{example} {'is a guess that runs' if name in self.tried else 'works'}",
            *(f"it takes {n} channel{'s' * (n != 1)}" for n in channels),
            *(["the file's sample is its default"] if name in self.with_default else []),
        ]
        return "; ".join(remarks)

    def _output_rows(self) -> Iterator[tuple[str, TensorSpec, str]]:
        inner = {name: self.tensors[name] for name in self.predictions if name not in self.outputs}
        for name, spec in (self.outputs | inner).items():
            remarks = [
                f"then {self.example_outputs[name]}" if spec.axes is None and name in self.example_outputs else "",
                "left over from training" if name in self.training_outputs else "",
                "the prediction" if self.is_training_graph and name in self.predictions else "",
                "an intermediate tensor" if name in inner else "",
            ]
            yield name, spec, "; ".join(filter(None, remarks))

    def _layer_lines(self, complete: bool) -> list[str]:
        heaviest = sorted(self.layers, key=lambda layer: (layer.flops or 0, layer.parameters), reverse=True)
        shown = set(heaviest[: None if complete else _SHOWN_LAYERS])
        rows = [
            (layer.name, layer.operator, layer.output, _count(layer.parameters), _count(layer.flops))
            for layer in self.layers
            if layer in shown
        ]
        at = f", at {_typed(self.example_inputs)}" if self.example_inputs else ""
        which = "" if complete else f" (the {len(rows)} heaviest of {len(self.layers):,}; --layers lists all)"
        header = ("layer", "operator", "output", "parameters", "FLOPs")
        return [f"layers{at}{which}:", *table([header, *rows], right=(3, 4))] if rows else []

    def _about_flops(self) -> str:
        counted = [layer.flops for layer in self.layers if layer.flops is not None]
        if self.flops is not None:
            return f"{self.flops:,} (two for each multiply-add of a convolution or matmul)"
        lacking = f"{len(self.layers) - len(counted):,} of {len(self.layers):,} layers cannot be counted"
        return f"{sum(counted):,} in the rest, but {lacking}" if any(counted) else f"unknown: {lacking}"


def _count(number: int | None) -> str:
    return "?" if number is None else f"{number:,}" if number else ""


def _typed(specs: Mapping[str, TensorSpec]) -> str:
    return ", ".join(f"{name} {spec}" for name, spec in specs.items())


def _plain(value: LayerSummary | FieldSummary | Links | TensorSpec) -> dict[str, Any]:
    return value.as_data() if isinstance(value, TensorSpec) else vars(value)
