"""Measure how long Ctrl-C takes to stop a run: one of 300 softmax steps, and one of a single huge product.

    interrupts.py [--threads N] [--max-seconds S]

Each run is interrupted five times, at different moments. The figure is the longest delay from signal to exception.
"""

import argparse
import signal
import sys
import time
from collections.abc import Callable

import numpy as np

import ngcore as ng
from ngcore import ops, positional

MOMENTS = (0.05, 0.13, 0.21, 0.37, 0.59)


def softmaxes(x: ng.Value) -> ng.Value:
    for step in range(300):
        # The transposes keep each softmax a step of its own.
        x = ops.transpose(ops.softmax(x * step))
    return x


def product(x: ng.Value) -> ng.Value:
    return ops.matmul(x, x)


def longest_delay(build: Callable[[ng.Value], ng.Value], side: int, threads: int) -> float:
    x = positional.placeholder([None, None], np.float32)
    model, large = ng.compile(ng.Graph([x], [build(x)]), threads=threads), np.ones((side, side), np.float32)
    # The plan is made here, so that the signals meet the kernels.
    model(large[:64, :64])
    delays = []
    for moment in MOMENTS:
        due = time.perf_counter() + moment
        signal.setitimer(signal.ITIMER_REAL, moment)
        try:
            model(large)
        except KeyboardInterrupt:
            delays.append(time.perf_counter() - due)
        else:
            sys.exit(f"{build.__name__} ended before the signal came; try fewer threads")
    return max(delays)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--max-seconds", type=float, default=0.3)
    options = parser.parse_args()
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    delays = {
        "300 softmax steps": longest_delay(softmaxes, 4096, options.threads),
        "one huge product": longest_delay(product, 10_000, options.threads),
    }
    for name, seconds in delays.items():
        print(f"{name:20}{seconds:6.3f} s")
    return int(max(delays.values()) > options.max_seconds)


if __name__ == "__main__":
    sys.exit(main())
