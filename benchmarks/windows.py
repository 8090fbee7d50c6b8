"""Time the Windows wheel under Wine beside the Linux build, and beside onnxruntime's builds for both.

    windows.py PYTHON DIR...

PYTHON is what `tests/installing/under_wine.py FOLDER` leaves in FOLDER. Each DIR was filled by make_models.py
or by wide/make_cases.py, and its models are timed as race.py or wide/race.py times them, the four taking turns.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
RATIOS = {
    "to Linux": (("ngimport", "Wine"), ("ngimport", "Linux")),
    "to onnxruntime under Wine": (("ngimport", "Wine"), ("onnxruntime", "Wine")),
    "to onnxruntime on Linux": (("ngimport", "Linux"), ("onnxruntime", "Linux")),
}


def cases(folder: Path, threads: str, scratch: str) -> Iterator[tuple[str, Path, list[str]]]:
    """Each one's name, the script that times it, and what follows the engine among that script's arguments."""
    for model in sorted(folder.glob("*.onnx")):
        yield model.stem, HERE / "race.py", [str(model.with_suffix("")), threads, "1", f"{scratch}/output.npy"]
    for case in sorted(folder.glob("onnx/*/case.json")):
        yield case.parent.name, HERE / "wide" / "race.py", [str(case.parent), threads]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("python")
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("-k", default="", help="a regular expression that models' names must contain")
    parser.add_argument("--threads", default="2")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    pythons = {"Linux": sys.executable, "Wine": args.python}
    entrants = list(product(["ngimport", "onnxruntime"], pythons))

    ratios: dict[str, list[float]] = {label: [] for label in RATIOS}
    with TemporaryDirectory() as scratch:
        found = [case for folder in args.folders for case in cases(folder.resolve(), args.threads, scratch)]
        for name, script, arguments in (case for case in found if re.search(args.k, case[0])):
            best = dict.fromkeys(entrants, float("inf"))
            for engine, system in entrants * args.rounds:
                printed = subprocess.check_output([pythons[system], script, "--child", engine, *arguments])
                best[engine, system] = min(best[engine, system], json.loads(printed.splitlines()[-1])["ms"])
            for label, (ours, theirs) in RATIOS.items():
                ratios[label].append(best[ours] / best[theirs])
            cells = [f"{label} {each[-1]:.2f}" for label, each in ratios.items()]
            print(f"{name:26} {best['ngimport', 'Wine']:8.3f} ms |", " | ".join(cells), flush=True)
    for label, each in ratios.items():
        print(f"{label}: {statistics.geometric_mean(each):.2f} geometric mean, {max(each):.2f} worst")
    return 0


if __name__ == "__main__":
    sys.exit(main())
