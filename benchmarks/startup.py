"""How long the command takes from start to exit: `python benchmarks/startup.py [RUNS]`.

`ngimport --help` should take under 0.3 s. A Python that does nothing is timed too, as the floor.
"""

import statistics
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

PROGRAM = Path(sysconfig.get_path("scripts"), "ngimport")
MODEL = Path(__file__).parents[1] / "models/onnx/digits.onnx"
COMMANDS = {
    "python -c pass": [sys.executable, "-c", "pass"],
    "ngimport --help": [PROGRAM, "--help"],
    "ngimport --version": [PROGRAM, "--version"],
    "ngimport run --help": [PROGRAM, "run", "--help"],
    "ngimport run digits.onnx": [PROGRAM, "run", MODEL, "--seed", "0"],
}


def seconds(command):
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 20
    print(f"{'command':<28}{'median, s':>10}{'slowest, s':>12}")
    for title, command in COMMANDS.items():
        seconds(command)  # so that the files are in the system's cache
        times = [seconds(command) for _ in range(runs)]
        print(f"{title:<28}{statistics.median(times):>10.3f}{max(times):>12.3f}")
