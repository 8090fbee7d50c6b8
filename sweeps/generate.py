"""Write seeded random models with their framework's results. It runs under that framework's Python, 3.6 or later.

The modules in `FRAMEWORK_cases/` list their `FAMILIES` of models. Its `writing.py` has the exceptions that are the
framework's `REJECTIONS`, the `SECONDS` after which it has hung, and `write_case`, which saves one model and returns
what `case.json` says of it.
"""

import argparse
import json
import os
import shutil
import signal
import sys
import traceback
from collections import Counter
from importlib import import_module
from itertools import dropwhile
from pathlib import Path
from typing import Callable, NamedTuple

import numpy as np
from hardships import KINDS, Hardship

DRAWS = 200
CRASHES = 50
FAILED = 3


class Job(NamedTuple):
    folder: Path
    family: Callable
    seed: list
    kind: str

    def is_done(self):
        return (self.folder / "case.json").exists()


def write(writing, job, crashes, options):
    """Write the first draw that the framework accepts, and return its hardship."""
    for draw in range(DRAWS):
        shutil.rmtree(job.folder, ignore_errors=True)
        job.folder.mkdir(parents=True)
        signal.alarm(writing.SECONDS)
        seed = [*job.seed, crashes, draw]
        hardship = Hardship(job.kind, seed)
        try:
            case = writing.write_case(job.folder, job.family, seed, hardship, **options)
        except writing.REJECTIONS as error:
            last = error
        else:
            (job.folder / "case.json").write_text(json.dumps(hardship.described(case), indent=1) + "\n")
            return hardship
    raise RuntimeError(f"the framework accepts no draw of {job.family.__name__}") from last


def work(writing, jobs, crashes, options):
    """The life of one child process, which ends early where the framework may have written to stray memory."""
    try:
        for job in jobs:
            if write(writing, job, crashes[job.folder], options).went_unnoticed:
                break
    except Exception:
        traceback.print_exc()
        os._exit(FAILED)
    os._exit(0)


def write_all(writing, jobs, options):
    """In child processes, since the frameworks meet some configurations by crashing or hanging."""
    crashes = Counter()
    while jobs:
        child = os.fork()
        if child == 0:
            work(writing, jobs, crashes, options)
        status = os.waitpid(child, 0)[1]
        if os.WIFEXITED(status) and os.WEXITSTATUS(status) == FAILED:
            sys.exit(FAILED)
        jobs = list(dropwhile(Job.is_done, jobs))
        if status and jobs:
            crashes[jobs[0].folder] += 1
            if crashes[jobs[0].folder] == CRASHES:
                sys.exit(f"the framework crashed on {CRASHES} draws of {jobs[0].family.__name__}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("framework", help="the NAME of a folder NAME_cases here")
    parser.add_argument("directory", type=Path)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="draw only from these modules or families")
    parser.add_argument("--inputs", nargs="+", choices=KINDS, help="only these kinds; half are ordinary by default")
    parser.add_argument("--gradients", action="store_true")
    args = parser.parse_args()

    cases = Path(__file__).with_name(f"{args.framework}_cases")
    sys.path.insert(0, str(cases))
    writing = import_module("writing")
    modules = [import_module(path.stem) for path in sorted(cases.glob("*.py")) if path.stem != "writing"]
    families = [family for module in modules for family in getattr(module, "FAMILIES", ())]
    families = [each for each in families if not args.only or {each.__name__, each.__module__} & {*args.only}]
    kinds = ["ordinary"] if args.gradients else args.inputs or [*KINDS[1:], *["ordinary"] * len(KINDS[1:])]
    random = np.random.RandomState(args.seed)
    order, jobs = random.permutation(len(families)), []
    for index in range(args.count):
        family = families[order[index % len(families)]]
        folder = args.directory / args.framework / f"{family.__name__}_{args.seed}_{index}"
        jobs.append(Job(folder, family, [args.seed, index], str(random.choice(kinds))))
    write_all(writing, jobs, {"with_gradients": True} if args.gradients else {})


if __name__ == "__main__":
    main()
