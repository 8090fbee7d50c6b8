"""Time a ResNet-50 and an LSTM, saved by each framework, in ngimport and in that framework.

    race.py tensorflow=PYTHON keras=PYTHON tflite=PYTHON caffe2=PYTHON caffe=PYTHON cntk=PYTHON [--threads N]

`ngimport env list` shows the interpreters. The two sides take turns, each in a process of its own and with the same
number of threads. A figure is the best round's median, and the outputs must agree. Exits with 1 if ngimport loses.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

MODELS = ["resnet50", "lstm"]


def milliseconds(python: str, side: str, model: str, folder: str, threads: int) -> float:
    script = Path(__file__).with_name(f"{side}_side.py")
    limits = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(threads))
    done = subprocess.run(
        [python, script, model, folder, str(threads)], env=os.environ | limits, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return float(done.stdout.split()[-1])


def race(framework: str, python: str, model: str, threads: int, rounds: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        sides = [(python, framework), (sys.executable, "ngimport")]
        times = [[milliseconds(*side, model, folder, threads) for side in sides] for _ in range(rounds)]
        want, got = (np.load(Path(folder, f"{side}.npy")) for side in ("framework", "ngimport"))
    np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-4 * np.abs(want).max(), equal_nan=False)
    theirs, ours = np.min(times, axis=0)
    return ours, theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("frameworks", nargs="+", metavar="FRAMEWORK=PYTHON")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    lost = False
    for framework, _, python in (each.partition("=") for each in options.frameworks):
        for model in options.models:
            ours, theirs = race(framework, python, model, options.threads, options.rounds)
            print(
                f"{framework:11}{model:9} ngimport {ours:.2f} ms | its own {theirs:.2f} ms | ratio {ours / theirs:.2f}"
            )
            lost |= ours >= theirs
    return int(lost)


if __name__ == "__main__":
    sys.exit(main())
