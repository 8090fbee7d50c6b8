"""Show that loading, the first run and memory grow in step with the number of nodes.

    scaling.py [--formats onnx ...] [--graphs chain ...] [--nodes 5000 15000 50000]

Each figure is from a fresh process, after a tiny model has paid for the imports. Times are processor seconds on one
thread. "growth" is the cost of a node in the largest graph over that in the smallest: 1 is linear, and a cost that
grew as the square would give 10. It fails above --max-growth, or if an output is not NumPy's.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from footprint import in_child, peak_mib, serve

import ngimport


def measure(tiny: str, path: str, arrays: str, backend: str) -> dict[str, float]:
    x, answer = np.load(arrays).values()
    ngimport.load(tiny, backend=backend, threads=1)(x)
    before, start = peak_mib(), time.process_time()
    model = ngimport.load(path, backend=backend, threads=1)
    loaded, result, ran = time.process_time(), model(x), time.process_time()
    memory = peak_mib() - before
    np.testing.assert_allclose(result, answer, atol=1e-4)
    return {"load, s": loaded - start, "first run, s": ran - loaded, "memory, MiB": memory}


def main() -> int:
    from synthetic import GRAPHS, WRITERS, X

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=WRITERS)
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=GRAPHS)
    parser.add_argument("--nodes", nargs="+", type=int, default=[5000, 15_000, 50_000])
    parser.add_argument("--backend", default="native")
    # A larger graph fits the processor's caches less well.
    parser.add_argument("--max-growth", type=float, default=1.6)
    options = parser.parse_args()

    def costs(format: str, graph: str, nodes: int) -> dict[str, float]:
        with TemporaryDirectory() as small, TemporaryDirectory() as large:
            net, write, arrays = GRAPHS[graph](nodes), WRITERS[format], Path(small) / "arrays.npz"
            np.savez(arrays, X, net.answer())
            return in_child(write(GRAPHS[graph](20), Path(small)), write(net, Path(large)), arrays, options.backend)

    sizes, worst = sorted(options.nodes), 0.0
    print(f"{'nodes':32}{''.join(f'{nodes:>9,}' for nodes in sizes)}   growth")
    for format in options.formats:
        for graph in options.graphs:
            measured = [costs(format, graph, nodes) for nodes in sizes]
            for what in measured[0]:
                growth = (measured[-1][what] / sizes[-1]) / (measured[0][what] / sizes[0])
                figures, worst = "".join(f"{each[what]:9.2f}" for each in measured), max(worst, growth)
                print(f"{format:11}{graph:8}{what:13}{figures}{growth:9.2f}", flush=True)
    print(f"the worst growth is {worst:.2f}, and {options.max_growth} is allowed")
    return int(worst > options.max_growth)


if __name__ == "__main__":
    serve(main, measure)
