"""Making a recording now, by running the source framework in a process of its own."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from frontends.formats import PathLike
from ngcore.dtypes import Array
from ngcore.errors import Error
from ngimport.array_files import write_arrays
from ngimport.comparison.recording import Recording, read_recording

# A recorder's exit status when it cannot import its framework.
_NOT_INSTALLED = 3
_SHOWN_LINES = 15

# What runs each format, and how to get it.
_REFERENCES = {
    "onnx": ("onnxruntime", "Install it with `pip install onnxruntime`."),
    "tensorflow": ("TensorFlow", "Install it with `pip install tensorflow`, here or in an environment of its own."),
    "caffe2": (
        "Caffe2",
        "It last shipped in PyTorch 1.10: under Python 3.8, `pip install torch==1.10.2 'protobuf<4' future`.",
    ),
    "cntk": ("CNTK", "Its last wheel needs Python 3.6 and Open MPI: `pip install cntk==2.7`."),
}


def record(
    framework: str,
    python: PathLike | None,
    model: PathLike,
    feeds: Mapping[str, Array],
    outputs: Iterable[str],
    weights: PathLike | None = None,
    signature: str | None = None,
) -> Recording:
    reference, advice = _REFERENCES[framework]
    interpreter = os.fspath(python or sys.executable)
    with TemporaryDirectory() as folder:
        given, recorded = Path(folder, "inputs.npz"), Path(folder, "recording.npz")
        write_arrays(given, feeds)
        # With "=" and absolute paths, no name from a model or a user can be taken for a flag.
        command = [
            interpreter,
            str(Path(__file__).parent / "recorders" / f"{framework}_recorder.py"),
            os.path.abspath(model),
            f"--inputs={given}",
            f"--output={recorded}",
            *([f"--weights={os.path.abspath(weights)}"] if weights else []),
            *([f"--signature={signature}"] if signature else []),
            *(f"--fetch={name}" for name in outputs),
        ]
        try:
            finished = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
            )
        except (OSError, ValueError) as error:
            raise Error(
                f"cannot run {interpreter!r}: {error}", "--python takes the path of a Python interpreter."
            ) from None
        said = [f"| {line}" for line in finished.stderr.strip().splitlines()[-_SHOWN_LINES:]]
        if finished.returncode == _NOT_INSTALLED:
            raise Error(
                f"{reference} cannot be imported by {interpreter}",
                *said,
                advice,
                "Then pass that environment's interpreter with --python, or compare --against a recording.",
            )
        if finished.returncode or not recorded.exists():
            raise Error(f"{reference} did not run the model (exit status {finished.returncode})", *said)
        return read_recording(recorded)
