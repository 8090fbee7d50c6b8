"""Have a real framework build random models and run them, then hold both backends to its results.

    python sweeps/run.py tensorflow1 --count 500 --seed 0

The framework is installed with `ngimport env create` if need be, unless an interpreter's path follows its name.
Exits with 1 if any result differs, any sound model is refused, or any is answered where the framework raises.
"""

import argparse
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from hardships import KINDS
from judging import Case, export_fault, gradient_fault, result_fault

import ngimport

BACKENDS = ("numpy", "native")
# Keras 3 and TensorFlow 1's tf.keras have no environments of their own.
ENVIRONMENTS = {"keras": "tensorflow", "keras1": "tensorflow1"}


def interpreter(framework: str) -> str:
    name = ENVIRONMENTS.get(framework, framework)
    return sys.executable if framework == "onnx" else str(ngimport.environments.create(name).python)


def cases_of(framework: str) -> str:
    """The versions of a framework, such as tensorflow1, share its cases."""
    return framework if Path(__file__).with_name(f"{framework}_cases").is_dir() else framework[:-1]


def generate(args: argparse.Namespace, folder: Path) -> list[Case]:
    command = [args.python or interpreter(args.framework), Path(__file__).with_name("generate.py")]
    command += [cases_of(args.framework), folder, f"--count={args.count}", f"--seed={args.seed}"]
    command += ["--gradients"] * args.gradients
    for flag, names in (("--only", args.only), ("--inputs", args.inputs)):
        command += [flag, *names] if names else []
    # The frameworks log every configuration that they reject, so their output matters only on failure.
    finished = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if finished.returncode:
        sys.exit(f"{finished.stderr[-4000:]}\ngenerate.py failed with status {finished.returncode}")
    return [Case(description) for description in sorted(folder.glob("*/*/case.json"))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("framework", help="a folder NAME_cases here; a version's digit may follow")
    parser.add_argument("python", nargs="?")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the models in DIR/NAME-SEED")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="draw only from these modules or families")
    parser.add_argument("--inputs", nargs="+", choices=KINDS, help="only these kinds; half are ordinary by default")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--gradients", action="store_true", help="compare TensorFlow's or CNTK's gradients instead")
    instead.add_argument("--export", action="store_true", help="compare exported files in onnxruntime instead")
    args = parser.parse_args()

    judge = gradient_fault if args.gradients else result_fault
    judges = {f"{backend} backend": partial(judge, backend=backend) for backend in BACKENDS}
    with TemporaryDirectory() as scratch:
        # A folder of its own, or an earlier sweep's models would count as this one's.
        folder = (args.keep or Path(scratch)) / f"{args.framework}-{args.seed}"
        if folder.exists():
            parser.error(f"{folder} holds an earlier sweep; remove it, or keep this one elsewhere")
        cases = generate(args, folder)
        if args.gradients:
            cases = [case for case in cases if (case.folder / "gradients.npz").exists()]
        failed = set()
        for case in cases:
            for name, find_fault in ({"exported": export_fault} if args.export else judges).items():
                if fault := find_fault(case):
                    failed.add(case)
                    print(f"{case.folder.name}, {name}: {case.entries['covers']}\n{fault}\n")
    kinds = Counter(case.entries["hardship"] for case in cases)
    print(f"inputs: {', '.join(f'{kinds[kind]} {kind}' for kind in KINDS if kinds[kind])}", end="; ")
    print(f"the framework raises on {sum(case.raises for case in cases)}")
    print(f"{args.framework}, seed {args.seed}: {len(cases) - len(failed)} of {len(cases)} configurations match")
    return int(bool(failed) or not cases)


if __name__ == "__main__":
    sys.exit(main())
