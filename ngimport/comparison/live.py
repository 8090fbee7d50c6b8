"""Making a recording now, by running the source framework in a process of its own."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from frontends.common.frontend import Reference
from frontends.common.source import Source
from frontends.registry import FRONTENDS
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error
from ngcore.support.files import PathLike
from ngcore.support.termination import temporary_folder
from ngimport import environments
from ngimport.comparison.framework_logs import reason_in
from ngimport.environments.recipes import recipe_for
from ngimport.feeds.array_files import with_text_packed, write_arrays
from ngimport.feeds.recordings import Recording, read_recording
from ngimport.support import processes

# Seconds that a framework gets to load and run a model.
TIME_LIMIT = 600.0

# A recorder's exit status when it cannot import its framework. On Windows `abort` may end a program with it too.
_NOT_INSTALLED = 3

# By a word in the description of a crash.
_USUAL_CAUSES = {
    "SIGKILL": "The system sends that signal when memory runs out.",
    "illegal instruction": "This build of it may need instructions that the processor lacks, such as AVX.",
}


# The recorders that run in this very process. Only a worker adds one, whose crash or delay is seen to from outside.
HOSTED: set[Path] = set()


class NotInstalled(Error):
    pass


def reference_for(source: Source) -> Reference:
    reference = FRONTENDS[source.framework].reference
    suited = {name: recipe_for(name) for name in source.environments}
    return reference._replace(environments=suited or reference.environments)


def interpreter_for(reference: Reference, python: PathLike | None = None) -> str:
    """`python`, a path or an environment's name; else the framework's environment, if ready; else this Python."""
    known = environments.available()
    if python in known:
        if not (found := known[str(python)].python):
            raise Error(f"the environment {python!r} is not installed", _how_to_create(known[str(python)]))
        return str(found)
    ready = (found for name in reference.environments if (found := known[name].python))
    return os.fspath(python or next(ready, sys.executable))


def record(
    reference: Reference,
    python: PathLike | None,
    model: PathLike,
    feeds: Mapping[str, Array],
    outputs: Collection[str],
    weights: PathLike | None = None,
    signature: str | None = None,
    *,
    later: Iterable[Mapping[str, Array]] = (),
    layers: bool = False,
    optimise: bool = False,
    timeout: float = TIME_LIMIT,
    inner_names: Iterable[str] = (),
) -> Recording:
    """`later` holds other inputs for further calls. Only onnxruntime can be told to `optimise` the graph."""
    if not timeout > 0:
        raise Error(f"the time limit must be a positive number of seconds, not {timeout}")
    interpreter = interpreter_for(reference, python)
    with temporary_folder() as folder:
        given, recorded = Path(folder, "inputs.npz"), Path(folder, "recording.npz")
        changes = {f"ngimport/input{call}/{name}": x for call, each in enumerate(later, 2) for name, x in each.items()}
        write_arrays(given, with_text_packed({**feeds, **changes}))
        # With "=" and absolute paths, no name from a model or a user can be taken for a flag.
        command = [
            interpreter,
            str(reference.recorder),
            os.path.abspath(model),
            f"--inputs={given}",
            f"--output={recorded}",
            *([f"--weights={os.path.abspath(weights)}"] if weights else []),
            *([f"--signature={signature}"] if signature else []),
            *(f"--fetch={name}" for name in outputs),
            *(["--layers"] if layers else []),
            *(["--optimise"] if optimise else []),
        ]
        try:
            if reference.recorder in HOSTED and interpreter == sys.executable:
                outcome = processes.run_here(command[1:])
            else:
                outcome = processes.run(command, timeout=timeout)
        except (OSError, ValueError) as error:
            raise Error(
                f"cannot run {interpreter!r}: {error}", "--python takes the path of a Python interpreter."
            ) from None
        if outcome.status != 0 or not recorded.exists():
            raise _failure(reference, interpreter, outcome, timeout)
        return read_recording(recorded, {*feeds, *outputs, *inner_names})


def _failure(reference: Reference, interpreter: str, outcome: processes.Outcome, timeout: float) -> Error:
    title, said, where = reference.title, processes.quoted(reason_in(outcome.log)), f"It ran under {interpreter}."
    if outcome.status is None:
        return Error(
            f"{title} did not finish within {timeout:g} s, and was stopped",
            *said,
            f"{where} If it is only slow, allow it more time with --timeout (timeout=).",
        )
    if crash := outcome.crash:
        causes = (cause for word, cause in _USUAL_CAUSES.items() if word.lower() in crash.lower())
        return Error(f"{title} crashed with {crash}", *said, where, *causes)
    if outcome.status == _NOT_INSTALLED and "cannot import" in outcome.log:
        own = [environments.available()[name] for name in reference.environments]
        return NotInstalled(
            f"{title} cannot be imported by {interpreter}",
            *said,
            _how_to_create(own[0]) if own else f"Install it with `pip install {title}`.",
            "--python names another interpreter, and --against a recording, which `ngimport recorder` helps to make.",
        )
    return Error(f"{title} did not run the model (exit status {outcome.status})", *said, where)


def _how_to_create(environment: environments.Environment) -> str:
    if environment.state == "no build":
        return f"There is no build of {environment.framework} to install on this platform."
    return f"`ngimport env create {environment.name}` downloads and installs {environment.framework}, without root."
