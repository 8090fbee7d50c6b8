"""Show that a model's memory holds steady over 100,000 runs, and over 1,000 different shapes.

    steady_memory.py [--runs 100000] [--shapes 1000]

Each model has a fresh process, and four threads share it. "runs" gives resident memory after the first tenth of the
runs and after the last. "shapes" goes twice through all the batch sizes in a shuffled order, and gives it after each
pass: the first fills the caches, and the second must add little. It fails if either grows by more than its bar.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from footprint import in_child, resident_mib, serve

import ngimport

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))
from tests.ngimport.serving import models  # noqa: E402

THREADS = 4
DIGITS = {"onnx": "digits.onnx", "tensorflow": "digits", "caffe2": "predict_net.pb", "cntk": "digits.model"}
# Beside the bundled classifiers: a model that is translated again for what it is fed, and a loop whose shapes grow.
OTHERS = {"facts": models.facts, "loop": models.growing_loop}


def sample(name: str, folder: Path) -> tuple[Path, Callable[[int], dict[str, np.ndarray]]]:
    """The model, and its feeds for a batch of any size."""
    if name in DIGITS:
        ((key, x),) = np.load(ROOT / "models" / name / "samples.npz").items()
        return ROOT / "models" / name / DIGITS[name], lambda size: {key: np.resize(x, (size, *x.shape[1:]))}
    path, case = OTHERS[name](folder)
    feeds = [case(number)[0] for number in (2, 3)]
    return path, lambda size: feeds[size % 2] | {"x": np.ones((size, models.WIDTH), np.float32)}


def measure(name: str, runs: str, shapes: str) -> list[float]:
    with TemporaryDirectory() as folder, ThreadPoolExecutor(THREADS) as pool:
        path, feeds = sample(name, Path(folder))
        model = ngimport.load(path, threads=1)

        def run_each(sizes: Sequence[int]) -> None:
            for size in sizes:
                model.run(feeds(size))

        def memory_after(sizes: Sequence[int]) -> float:
            list(pool.map(run_each, [sizes[thread::THREADS] for thread in range(THREADS)]))
            return resident_mib()

        same, different = [1] * int(runs), np.random.default_rng(0).permutation(int(shapes)) + 1
        return list(map(memory_after, [same[: len(same) // 10], same[len(same) // 10 :], different, different]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", nargs="+", choices=[*DIGITS, *OTHERS], default=[*DIGITS, *OTHERS])
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--shapes", type=int, default=1000)
    # A leak of one small object in each run would exceed this.
    parser.add_argument("--max-mib-over-runs", type=float, default=2)
    parser.add_argument("--max-mib-over-shapes", type=float, default=16)
    options = parser.parse_args()
    failed = False
    for name in options.models:
        early, late, once, twice = in_child(name, options.runs, options.shapes)
        grew = late - early > options.max_mib_over_runs or twice - once > options.max_mib_over_shapes
        figures = f"runs {early:6.1f} -> {late:6.1f} MiB    shapes {once:6.1f} -> {twice:6.1f} MiB"
        print(f"{name:12}{figures}{'    NOT STEADY' * grew}", flush=True)
        failed |= grew
    return int(failed)


if __name__ == "__main__":
    serve(main, measure)
