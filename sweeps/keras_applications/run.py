"""Hold ngimport to Keras on every model of `keras.applications`, with seeded weights, as .h5 and as .keras.

    python sweeps/keras_applications/run.py tensorflow
    python sweeps/keras_applications/run.py keras2 --only ResNet50 Xception --reload

Exits with 1 if a file is refused or its result differs, or if a model's result says too little to judge by.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import ngimport

# On the logarithms of the probabilities. Those of the two images must be much further apart.
TOLERANCE = 1e-4
LEAST_CONTRAST = 30 * TOLERANCE


def verdict(path: Path, images: np.ndarray, probabilities: np.ndarray) -> tuple[bool, str]:
    expected = np.log(probabilities)
    if not LEAST_CONTRAST < (contrast := np.abs(expected[0] - expected[1]).max()) < np.inf:
        return False, f"the two images' results are {contrast:.1e} apart, which is no test"
    try:
        model = ngimport.load(path)
        (found,) = model.run({next(iter(model.inputs)): images}).values()
    except ngimport.Error as error:
        return False, f"refused: {error}"
    distance = np.abs(np.log(found) - expected).max()
    return bool(distance < TOLERANCE), f"off by {distance:.1e}, with the images {contrast:.1e} apart"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("environment", help="tensorflow for Keras 3, or keras2")
    parser.add_argument("--only", nargs="+", default=[], metavar="MODEL")
    parser.add_argument("--reload", action="store_true", help="also say which files Keras itself cannot load")
    args = parser.parse_args()

    matches = []
    with TemporaryDirectory() as scratch:
        command = [ngimport.environments.create(args.environment).python, Path(__file__).with_name("build.py")]
        command += [scratch, *args.only, *["--reload"] * args.reload]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as builder:
            for line in builder.stdout:
                written, arrays = json.loads(line), dict(np.load(Path(scratch, "arrays.npz")))
                for file, note in written["files"].items():
                    passed, text = verdict(Path(scratch, file), **arrays)
                    Path(scratch, file).unlink(missing_ok=True)
                    matches.append(passed)
                    print(
                        "ok  " if passed else "FAIL", written["name"], file, text, f"({note})" * bool(note), flush=True
                    )
                print(file=builder.stdin, flush=True)
    print(f"{sum(matches)} of {len(matches)} files match")
    return int(bool(builder.returncode) or not matches or not all(matches))


if __name__ == "__main__":
    sys.exit(main())
