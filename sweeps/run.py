"""Have a real framework build random models and run them, then hold both backends to its results.

    python sweeps/run.py tensorflow1 --count 500 --seed 0

The framework is installed with `ngimport env create` if need be, unless an interpreter's path follows its name.
Exits with 1 if any result differs or any model is refused. `--keep DIR` leaves the models in DIR/NAME-SEED.
With `--gradients`, for TensorFlow and CNTK, it compares the gradients by inputs and weights instead.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import ngimport
from ngimport.array_files import read_arrays
from ngimport.comparison.differences import is_blank

HERE = Path(__file__).parent


def interpreter(framework: str) -> str:
    return sys.executable if framework == "onnx" else str(ngimport.environments.create(framework).python)


def generate(framework: str, python: str, folder: Path, count: int, seed: int, gradients: bool) -> list[Path]:
    (generator,) = HERE.glob(f"{framework.removesuffix('1')}_cases*")
    command = [python, str(generator), str(folder), f"--count={count}", f"--seed={seed}", *["--gradients"] * gradients]
    # The frameworks log every configuration that they reject, so their output matters only on failure.
    finished = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if finished.returncode:
        sys.exit(f"{finished.stderr[-4000:]}\n{generator.name} failed with status {finished.returncode}")
    return sorted(folder.glob("*/*/case.json"))


def fault(description: Path, backend: str) -> str | None:
    case, folder = json.loads(description.read_text()), description.parent
    options = {key: case[key] for key in ("inputs", "outputs", "signature") if case.get(key)}
    weights = folder / case["weights"] if case.get("weights") else None
    feeds = read_arrays(folder / "inputs.npz") if (folder / "inputs.npz").exists() else {}
    expected = folder / "expected.npz"
    try:
        report = ngimport.compare(folder / case["model"], feeds, expected, weights=weights, backend=backend, **options)
    except ngimport.Error as error:
        return f"{case['covers']}\nrefused: {error}"
    complete = len(report.outputs) >= len(np.load(expected).files)
    # Nothing but NaN is no match in a user's model, but it is the right mean of no values.
    agrees = all(output.passed or is_blank(output) for output in report.outputs.values())
    return None if agrees and complete else f"{case['covers']}\n{report}"


def gradient_fault(description: Path, backend: str) -> str | None:
    case, folder = json.loads(description.read_text()), description.parent
    path = next(folder.glob("cost.*"), folder / case["model"])
    feeds = read_arrays(next(folder.glob("cost_inputs.npz"), folder / "inputs.npz"))
    expected = read_arrays(folder / "gradients.npz")
    try:
        model = ngimport.load(path, outputs=["cost"], backend=backend)
        found = model.gradients({name: feeds[name] for name in feeds if name in model.inputs}, "cost", list(expected))
    except ngimport.Error as error:
        return f"{case['covers']}\nrefused: {error}"
    for name, gradient in expected.items():
        got, want = (
            np.concatenate(each) if isinstance(gradient, list) else np.asarray(each) for each in (found[name], gradient)
        )
        if got.shape != want.shape or not np.allclose(got, want, rtol=1e-4, atol=1e-5 * np.abs(want).max(initial=1)):
            return f"{case['covers']}\nthe gradient by {name} is {got.ravel()[:8]}, not {want.ravel()[:8]}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("framework", choices=["onnx", "tensorflow", "tensorflow1", "caffe2", "cntk"])
    parser.add_argument("python", nargs="?")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="DIR")
    parser.add_argument("--gradients", action="store_true")
    args = parser.parse_args()

    with TemporaryDirectory() as scratch:
        # A folder of its own, or an earlier sweep's models would count as this one's.
        folder = (args.keep or Path(scratch)) / f"{args.framework}-{args.seed}"
        if folder.exists():
            parser.error(f"{folder} holds an earlier sweep; remove it, or keep this one elsewhere")
        python = args.python or interpreter(args.framework)
        cases = generate(args.framework, python, folder, args.count, args.seed, args.gradients)
        is_short = len(cases) < args.count
        if args.gradients:
            cases = [case for case in cases if case.with_name("gradients.npz").exists()]
        failed = set()
        for case in cases:
            for backend in ("numpy", "native"):
                if found := (gradient_fault if args.gradients else fault)(case, backend):
                    failed.add(case)
                    print(f"{case.parent.name}, {backend} backend: {found}\n")
    print(f"{args.framework}, seed {args.seed}: {len(cases) - len(failed)} of {len(cases)} configurations match")
    return int(bool(failed) or is_short or not cases)


if __name__ == "__main__":
    sys.exit(main())
