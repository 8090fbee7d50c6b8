"""From the files near a model to the comparisons that they allow."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from frontends.common.source import Signature, Source, likeliest_signature
from ngcore.support.errors import Error, listing, located
from ngimport.comparison import pairing
from ngimport.comparison.comparing import recordings_at
from ngimport.execution.interface import output_port
from ngimport.feeds.feeds import Feeds
from ngimport.feeds.recordings import names_in, read_named_arrays, read_recording
from ngimport.migration.evidence_files import Evidence
from ngimport.migration.results import Reference

# A larger file is a data set, which would take too long to run in one batch.
_MOST_INPUT_BYTES = 32 * 2**20


class Check(NamedTuple):
    reference: Reference
    # The inputs that it lacks are random.
    feeds: Feeds
    against: Path | None = None
    # The outputs that that has values for.
    recorded: tuple[str, ...] = ()
    is_own: bool = True


class Misfit(Error):
    """A file of arrays that cannot be of this model."""


def feeds_in(file: Path | None, source: Source) -> Feeds:
    """The arrays that are named for tensors of the model, and not for its outputs. Labels often share the file."""
    arrays = read_named_arrays(file, names_in(source)) if file else {}
    known = own_inputs(source) | (source.tensors.keys() - source.outputs.keys())
    named: dict[str, Any] = {name: x for name, x in arrays.items() if name in known} if isinstance(arrays, dict) else {}
    return Feeds(named, files=[file] if file else [])


def samples_among(evidence: Sequence[Evidence], source: Source) -> Feeds:
    """Real inputs for a model that has no outputs saved, if there are some."""
    for each in evidence:
        with suppress(Error, OSError):
            if each.kind == "inputs" and os.path.getsize(each.path) <= _MOST_INPUT_BYTES:
                feeds = feeds_in(each.path, source)
                if feeds and feeds.keys() <= own_inputs(source):
                    return feeds
    return Feeds()


def own_inputs(source: Source) -> set[str]:
    return {*source.inputs, *source.optional_inputs}


def signatures_for(signatures: Mapping[str, Signature], default: str | None, evidence: Sequence[Evidence]) -> list[str]:
    """Those whose names were saved, the default first. If there are none, the default or else the likeliest."""
    saved: set[str] = set()
    for each in evidence:
        with suppress(Error):
            recording = read_recording(each.path)
            saved |= {*recording.inputs, *recording.outputs}
    recorded = [name for name, x in signatures.items() if x.outputs and saved.issuperset([*x.inputs, *x.outputs])]
    return sorted(recorded, key=lambda name: name != default) or [default or likeliest_signature(signatures)]


def check_with(saved: Evidence, evidence: Sequence[Evidence], source: Source) -> Check:
    """It raises if the file is damaged, and `Misfit` if it cannot be of this model."""
    recording = pairing.sorted_out(next(recordings_at(saved.path, source)), source)
    with located(saved.path):
        try:
            pairing.require_known_names(recording, source)
        except Error as error:
            raise Misfit(error.message, *error.hints) from None
        uncomputed = {None, *source.weights.values()} - {*source.outputs.values()}
        recorded = tuple(name for name in recording.outputs if output_port(source, name) not in uncomputed)
        ports = {output_port(source, name) for name in recorded}
        if not ports or (source.lists_outputs and ports.isdisjoint(source.outputs.values())):
            raise Misfit(f"it has {listing(recording.outputs, 4)}, and the outputs are {listing(source.outputs, 4)}")
        if saved.kind != "outputs":
            return Check("recording", Feeds(recording.inputs), saved.path, recorded, saved.is_own)
        feeds = Feeds(recording.inputs) or feeds_in(_inputs_for(saved, evidence, source), source)
        if not feeds and {*source.inputs.values()} - source.samples:
            raise Misfit("the inputs that gave these outputs are neither in it nor beside it")
        return Check("saved outputs", feeds, saved.path, recorded, saved.is_own)


def _inputs_for(outputs: Evidence, evidence: Sequence[Evidence], source: Source) -> Path | None:
    """As `inputs_2.npz` is for `expected_2.npz`; or else the only file that has some."""

    def digits(path: Path) -> str:
        return "".join(filter(str.isdigit, path.stem))

    files = [each.path for each in evidence if each.kind == "inputs" and feeds_in(each.path, source)]
    files = [file for file in files if digits(file) == digits(outputs.path)] or files
    return files[0] if len(files) == 1 else None
