"""Time the scoring of a large CSV file beside `pandas.read_csv`, and show that its memory does not grow with the file.

    tables.py [--rows 1000000] [--rounds 3] [--folder DIR]

The table has 20 numbers in a row, and the model is a dense layer and a sigmoid. Each side is timed as a whole process,
and as its one call after the imports. They take turns, and each figure is the best round's. A table of ten times the
rows is then scored once.

It fails if ngimport takes over --max-ratio times pandas' time, as a call or as a process; above --max-mib; or if a
score is not NumPy's. The folder needs room for 3 GB.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

WIDTH, DISTINCT_ROWS = 20, 100_000
TIMED = """
import sys, time
{}
start = time.perf_counter(), time.process_time()
{}
print(time.perf_counter() - start[0], time.process_time() - start[1])
"""
READ_CSV = TIMED.format("import pandas", "pandas.read_csv(f'{sys.argv[1]}/in.csv')")
RUN_BATCHES = TIMED.format(
    "import ngimport.batches.running, ngimport.batches.table_items; model = ngimport.load(f'{sys.argv[1]}/model.onnx')",
    "model.run_batches(f'{sys.argv[1]}/in.csv', f'{sys.argv[1]}/out.csv')",
)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mib: float


def sample():
    import numpy as np

    random = np.random.default_rng(0)
    return random.standard_normal((DISTINCT_ROWS, WIDTH)).round(4), random.standard_normal((WIDTH, 1), np.float32) / 4


def write(folder: str, rows: str) -> None:
    import onnx

    x, w = sample()
    text = f"scorer (float[N, {WIDTH}] x) => (float[N, 1] y) {{ z = MatMul(x, w)  y = Sigmoid(z) }}"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')
    model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
    onnx.save(model, f"{folder}/model.onnx")
    lines = [",".join(map(str, row)) + "\n" for row in x.tolist()]
    with open(f"{folder}/in.csv", "w", encoding="utf-8") as file:
        file.write(",".join(f"f{column}" for column in range(WIDTH)) + "\n")
        for start in range(0, int(rows), DISTINCT_ROWS):
            file.write("".join(lines[: int(rows) - start]))


def check(folder: str, rows: str) -> None:
    import numpy as np
    import pandas

    x, w = sample()
    expected = np.resize(1 / (1 + np.exp(-x @ w)), int(rows))
    np.testing.assert_allclose(pandas.read_csv(f"{folder}/out.csv", usecols=["y"])["y"], expected, atol=1e-5)


def apart(work, *arguments: object) -> None:
    """In another process, since a child's peak memory starts at its parent's."""
    subprocess.run([sys.executable, __file__, work.__name__, *map(str, arguments)], check=True)


def cost_of(*arguments: object) -> tuple[Cost, str]:
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    printed = child.stdout.read().decode()
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, printed
    mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, mib), printed


def score(folder: Path) -> Cost:
    return cost_of("-m", "ngimport", "run", folder / "model.onnx", "-i", folder / "in.csv", "-o", folder / "out.csv")[0]


def one_round(folder: Path) -> dict[str, Cost]:
    (pandas, read), (ours, ran) = cost_of("-c", READ_CSV, folder), cost_of("-c", RUN_BATCHES, folder)
    return {
        "pandas.read_csv": Cost(*map(float, read.split()), pandas.mib),
        "the same, as a process": pandas,
        "Model.run_batches": Cost(*map(float, ran.split()), ours.mib),
        "ngimport run": score(folder),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--max-ratio", type=float, default=2)
    parser.add_argument("--max-mib", type=float, default=400)
    parser.add_argument("--folder")
    options = parser.parse_args()

    def show(what: str, rows: int, cost: Cost) -> None:
        figures = f"{cost.seconds:.2f} s | {cost.cpu_seconds:.2f} s | {cost.mib:.0f} MiB"
        print(f"| {what} | {rows:,} | {(folder / 'in.csv').stat().st_size / 2**20:.0f} MiB | {figures} |", flush=True)

    print("| | rows | file | time | CPU time | peak memory |\n| --- | --- | --- | --- | --- | --- |")
    with TemporaryDirectory(dir=options.folder) as name:
        apart(write, folder := Path(name), options.rows)
        rounds = [one_round(folder) for _ in range(options.rounds)]
        apart(check, folder, options.rows)
        best = {what: min(costs[what] for costs in rounds) for what in rounds[0]}
        for what, cost in best.items():
            show(what, options.rows, cost)
        apart(write, folder, 10 * options.rows)
        show("ngimport run", 10 * options.rows, larger := score(folder))
        apart(check, folder, 10 * options.rows)
    read, process, call, command = (cost.seconds for cost in best.values())
    ratio = max(call / read, command / process)
    peak = max(larger.mib, *(costs["ngimport run"].mib for costs in rounds))
    print(f"call over call {call / read:.2f}, process over process {command / process:.2f}; limit {options.max_ratio}")
    print(f"the command, with its imports, over pandas' call alone: {command / read:.2f}")
    print(f"the peak is {peak:.0f} MiB, and {options.max_mib:.0f} is allowed")
    return int(ratio > options.max_ratio or peak > options.max_mib)


if __name__ == "__main__":
    parts = {work.__name__: work for work in (write, check)}
    sys.exit(parts[sys.argv[1]](*sys.argv[2:]) if sys.argv[1:2] and sys.argv[1] in parts else main())
