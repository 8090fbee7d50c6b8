"""What is done with each mutant, and what counts as a fault."""

import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import ngimport
from fuzz.seeds import Seed
from ngcore.support.errors import Unforeseen

# Low, so that whatever they allow takes seconds at most, and an attempt that takes longer has found a hole in them.
LIMITS = {"tensor": "2MiB", "memory": "32MiB", "nodes": 5000, "inlining": 5000, "nesting": 8}
_MAX_ITERATIONS = 200


def attempt(seed: Seed, inspects: bool = False) -> str:
    """How far it got: "refused", "loaded" or "ran". Anything else that happens is raised."""
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="error", category=RuntimeWarning):
        seed.write(Path(folder))
        options = seed.options | {key: Path(folder, seed.options[key]) for key in {"path", "weights"} & {*seed.options}}
        options["max_iterations"] = _MAX_ITERATIONS
        if inspects:
            _unless_refused(lambda: str(ngimport.inspect(**options)))
        outcomes = [_load_and_run(options | {"backend": each}, seed.feeds) for each in ("numpy", "native")]
        return outcomes[-1]


def _load_and_run(options, feeds) -> str:
    if not (model := _unless_refused(lambda: ngimport.load(**options, threads=1))):
        return "refused"
    _unless_refused(lambda: (repr(model), dict(model.weights)))
    known = {name: value for name, value in feeds.items() if name in model.inputs}
    return "loaded" if _unless_refused(lambda: model.run(known)) is None else "ran"


def _unless_refused(action: Callable[[], object]):
    """ngimport's last-resort errors are faults here: one for a foreign exception, and one for a failed allocation."""
    try:
        return action()
    except ngimport.Error as error:
        cause = error
        while cause := cause.__cause__ or cause.__context__:
            if isinstance(error, Unforeseen) or isinstance(cause, MemoryError):
                raise cause from None
        str(error)
        return None


def signature(error: BaseException) -> str:
    """The same for all the mutants that meet one fault."""
    frames = [each for each in traceback.extract_tb(error.__traceback__) if "site-packages" not in each.filename]
    places = (f"{'/'.join(Path(each.filename).parts[-2:])}:{each.name}" for each in frames[:-4:-1])
    return f"{type(error).__name__} in {' < '.join(places)}"
