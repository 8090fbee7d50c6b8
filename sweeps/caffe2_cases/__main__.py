"""Write seeded random Caffe2 models with the results that Caffe2 gives.

CAFFE2_PYTHON sweeps/caffe2_cases DIR --count N --seed S
"""

import argparse
import logging
import os
import shutil
import sys
import traceback
from pathlib import Path

logging.disable(logging.WARNING)  # Caffe2 reports its missing GPU support while it is imported

import control  # noqa: E402
import detection  # noqa: E402
import layers  # noqa: E402
import mathematics  # noqa: E402
import quantized  # noqa: E402
import recurrence  # noqa: E402
import segments  # noqa: E402
import structure  # noqa: E402
from builder import Case  # noqa: E402
from caffe2.python import workspace  # noqa: E402

MODULES = [layers, mathematics, structure, recurrence, control, detection, segments, quantized]
FAMILIES = [family for module in MODULES for family in module.FAMILIES]
ATTEMPTS = 200


def attempt(family, folder, seed):
    """Whether Caffe2 accepts this draw. It runs in a child, since Caffe2 aborts on some of those that it rejects."""
    child = os.fork()
    if child == 0:
        status = 1
        try:
            case = Case(seed)
            family(case)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            case.write(folder)
            status = 0
        except RuntimeError:
            pass
        except Exception:
            traceback.print_exc(file=sys.stdout)
        sys.stdout.flush()
        os._exit(status)
    accepted = os.waitpid(child, 0)[1] == 0
    if not accepted:
        shutil.rmtree(folder, ignore_errors=True)
    return accepted


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="draw only from these modules or families")
    options = parser.parse_args()
    families = [each for each in FAMILIES if not options.only or {each.__name__, each.__module__} & {*options.only}]
    workspace.GlobalInit(["caffe2", "--caffe2_log_level=3"])
    for number in range(options.count):
        family = families[number % len(families)]
        folder = options.directory / "caffe2" / f"{family.__name__}_{options.seed}_{number}"
        if not any(attempt(family, folder, [options.seed, number, draw]) for draw in range(ATTEMPTS)):
            sys.exit(f"Caffe2 rejected {ATTEMPTS} draws of {family.__name__}")


if __name__ == "__main__":
    main()
