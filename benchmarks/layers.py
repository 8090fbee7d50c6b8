"""Time a live layer-by-layer comparison, and measure its memory.

    layers.py MODEL

The inputs are seeded. The two processes seldom peak together, so their sum is an upper bound.
"""

from __future__ import annotations

import argparse
import resource
import sys
import time

import ngimport

# `ru_maxrss` counts bytes on macOS and kibibytes elsewhere.
GIGABYTE = 1e9 if sys.platform == "darwin" else 1e9 / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    model = parser.parse_args().model
    start = time.perf_counter()
    report = ngimport.compare(model, layers=True)
    seconds = time.perf_counter() - start
    ours, theirs = (
        resource.getrusage(who).ru_maxrss / GIGABYTE for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    compared = sum(layer.own is not None for layer in report.layers)
    print(f"{compared} of {len(report.layers)} layers compared; passed: {report.passed}; culprits: {report.culprits}")
    print(f"{seconds:.1f} s; peak memory {ours:.2f} GB in ngimport and {theirs:.2f} GB in {report.framework}")


if __name__ == "__main__":
    main()
