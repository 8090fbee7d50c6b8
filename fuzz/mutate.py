"""Load and run mutated models, and report each crash, hang, oversized allocation and foreign exception.

    python -m fuzz.mutate --count 2000 [--seed 0] [--first 0] [--only FORMAT] [SWEEP_FOLDER]

Mutant N follows from the seed, N, the formats and the models, so `--first N --count 1 --keep DIR` makes it again.
It needs Linux, to bound the time and the address space of the process that tries them.
"""

import argparse
import faulthandler
import multiprocessing
import os
import resource
import signal
import sys
import traceback
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random

import ngimport
from frontends.registry import FRONTENDS
from fuzz import attempts, seeds
from fuzz.mutations import mutant

_CPU_SECONDS = 20
_SPARE_ADDRESS_SPACE = 2**30
# Those that cover the containers are few, and would otherwise seldom be drawn.
_BUILT_IN_SHARE = 0.15
_INSPECTED_SHARE = 0.1
OUTCOMES = ("refused", "loaded", "ran")


class Hang(BaseException):
    pass


class Campaign:
    def __init__(self, seed: int, sweeps: Path | None, frameworks: Sequence[str] = tuple(FRONTENDS)) -> None:
        self._seed, self._frameworks = seed, frameworks
        self._built_in = [each for each in seeds.built_in() if each.framework in frameworks]
        self._swept = seeds.from_sweeps(sweeps) if sweeps else []

    def framework(self, number: int) -> str:
        """The formats take turns."""
        return self._frameworks[number % len(self._frameworks)]

    def mutant(self, number: int) -> tuple[seeds.Seed, bool]:
        """The mutant, and whether to inspect it too."""
        random, framework = Random(f"{self._seed}/{number}"), self.framework(number)
        built_in, swept = ([x for x in group if x.framework == framework] for group in (self._built_in, self._swept))
        chosen = built_in if not swept or random.random() < _BUILT_IN_SHARE else swept
        return mutant(random.choice(chosen), random.choice(chosen), random), random.random() < _INSPECTED_SHARE

    def work(self, numbers: range, connection) -> None:
        """In a process of its own, which any mutant might kill."""
        faulthandler.enable(sys.__stderr__)
        ngimport.set_limits(**attempts.LIMITS)
        signal.signal(signal.SIGPROF, _hang)
        for seed in self._built_in:
            assert attempts.attempt(seed) == "ran", seed.options
        used = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
        resource.setrlimit(resource.RLIMIT_AS, (used + _SPARE_ADDRESS_SPACE, resource.RLIM_INFINITY))
        for number in numbers:
            changed = self.mutant(number)
            # Python cannot interrupt a loop in C. This does, by ending the process.
            faulthandler.dump_traceback_later(10 * _CPU_SECONDS, file=sys.__stderr__, exit=True)
            signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
            try:
                outcome = attempts.attempt(*changed), ""
            except (Exception, Hang) as error:
                outcome = attempts.signature(error), "".join(traceback.format_exception(error, limit=-6, chain=False))
            signal.setitimer(signal.ITIMER_PROF, 0)
            connection.send(outcome)

    def outcomes(self, numbers: range):
        """Each number with its outcome and, for a fault, the details."""
        context = multiprocessing.get_context("fork")
        while numbers:
            receiving, sending = context.Pipe(duplex=False)
            worker = context.Process(target=self.work, args=(numbers, sending), daemon=True)
            worker.start()
            sending.close()
            try:
                while numbers:
                    number, numbers = numbers[0], numbers[1:]
                    yield number, *receiving.recv()
            except EOFError:
                worker.join()
                yield number, f"the process ended with status {worker.exitcode}", ""
            finally:
                worker.kill()


def _hang(*arguments) -> None:
    raise Hang(f"no end after {_CPU_SECONDS} s of CPU time")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sweeps", nargs="?", type=Path, help="where `sweeps/run.py --keep` left models")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for the first mutant that shows each fault")
    parser.add_argument("--only", action="append", choices=FRONTENDS, metavar="FORMAT", help="may be repeated")
    args = parser.parse_args()
    campaign = Campaign(args.seed, args.sweeps, args.only or tuple(FRONTENDS))
    counts, faults = defaultdict(Counter), Counter()
    for number, outcome, details in campaign.outcomes(range(args.first, args.first + args.count)):
        counts[campaign.framework(number)][outcome if outcome in OUTCOMES else "faults"] += 1
        if outcome not in OUTCOMES:
            faults[outcome] += 1
            if faults[outcome] == 1:
                print(f"mutant {number}: {outcome}\n{details[-2000:]}", flush=True)
                if args.keep:
                    campaign.mutant(number)[0].write(args.keep / str(number))
    for outcome, count in faults.most_common():
        print(f"{count:6} × {outcome}")
    for framework, own in counts.items():
        print(f"{framework}: {own.total()} mutants; " + ", ".join(f"{own[x]} {x}" for x in (*OUTCOMES, "faults")))
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
