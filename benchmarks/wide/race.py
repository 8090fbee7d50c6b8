"""Time ngimport on the cases that make_cases.py and make_tflite_cases.py wrote, beside onnxruntime or LiteRT.

    race.py DIR                          every case in DIR/onnx, 2 threads
    race.py DIR -k int8 --threads 1
    race.py DIR --litert PYTHON          every case in DIR/tflite; `ngimport env list` shows the interpreter

Each engine runs in a process of its own, with its default optimisations, and the engines take turns.
A figure is the best round's median. `ngimport compare` checks a case against its expected.npz.

A case whose case.json has `"decode": N` is a decoder with a cache. Its figure is the time for N greedy
steps after the prompt, in which each `present...` output is fed back as `past_key_values...`, so each
step meets a new length.

One with `"lengths": N` is timed over N calls, with the inputs' second axis cut to N different lengths. Its
figure is the first such pass after one call at full length, since a service keeps meeting new lengths.
"""

from __future__ import annotations

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))
from footprint import peak_mib

Arrays = dict[str, np.ndarray]
Runner = Callable[[Arrays], Arrays]


def open_engine(engine: str, path: Path, threads: int) -> Runner:
    if engine == "ngimport":
        import ngimport

        return ngimport.load(path, threads=threads).run
    if engine == "litert":
        from ai_edge_litert.interpreter import Interpreter

        signature = Interpreter(str(path), num_threads=threads).get_signature_runner()
        return lambda feeds: signature(**feeds)
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    runtime = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in runtime.get_outputs()]
    return lambda feeds: dict(zip(names, runtime.run(None, feeds), strict=True))


def decode(run: Runner, prompt: Arrays, results: Arrays, steps: int) -> None:
    feeds = dict(prompt)
    for _ in range(steps):
        feeds |= {name.replace("present", "past_key_values"): x for name, x in results.items() if "present" in name}
        feeds["input_ids"] = results["logits"][:, -1:].argmax(-1)
        feeds["attention_mask"] = np.pad(feeds["attention_mask"], ((0, 0), (0, 1)), constant_values=1)
        feeds["position_ids"] = feeds["position_ids"][:, -1:] + 1
        results = run(feeds)


def vary(run: Runner, feeds: Arrays, count: int) -> None:
    longest = next(iter(feeds.values())).shape[1]
    for length in np.random.default_rng(0).permutation(np.arange(4, longest))[:count]:
        run({name: np.ascontiguousarray(x[:, :length]) for name, x in feeds.items()})


def timed(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def measure(engine: str, folder: Path, threads: int) -> None:
    case = json.loads((folder / "case.json").read_text())
    feeds = dict(np.load(folder / "inputs.npz"))
    start = time.perf_counter()
    run = open_engine(engine, folder / case["model"], threads)
    results = run(feeds)
    first = time.perf_counter() - start
    if "decode" in case:
        times = [timed(lambda: decode(run, feeds, results, case["decode"]))]
    elif "lengths" in case:
        times = [timed(lambda: vary(run, feeds, case["lengths"]))]
    else:
        times, deadline = [], time.perf_counter() + 0.5
        while len(times) < 3 or time.perf_counter() < deadline:
            times.append(timed(lambda: run(feeds)))
    print(json.dumps({"ms": 1e3 * statistics.median(times), "first_ms": 1e3 * first, "mib": peak_mib()}))


def race(folder: Path, pythons: dict[str, str], threads: int, rounds: int) -> dict[str, dict[str, float]] | str:
    """Each engine's latency, time from import to first result and peak memory; or else why there is none."""
    samples: dict[str, list[dict[str, float]]] = {engine: [] for engine in pythons}
    for engine in [*pythons] * rounds:
        child = subprocess.run(
            [pythons[engine], __file__, "--child", engine, folder, str(threads)], capture_output=True, text=True
        )
        if child.returncode:
            return f"{engine} failed: {' '.join(child.stderr.split())[-200:]}"
        samples[engine].append(json.loads(child.stdout.splitlines()[-1]))
    return {engine: {key: min(s[key] for s in runs) for key in runs[0]} for engine, runs in samples.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("root", type=Path)
    parser.add_argument("-k", default="", help="a regular expression that case names must contain")
    parser.add_argument("--litert", metavar="PYTHON", help="time the TensorFlow Lite cases, with LiteRT in this")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--max-ratio", type=float, default=float("inf"), help="bound on the geometric mean ratio")
    parser.add_argument("--max-worst", type=float, default=float("inf"), help="bound on every case's ratio")
    parser.add_argument("--max-first", type=float, default=float("inf"), help="bound on the first results' mean ratio")
    parser.add_argument("--max-memory", type=float, default=float("inf"), help="bound on every case's memory ratio")
    args = parser.parse_args()

    ratios: dict[str, list[float]] = {"ms": [], "first_ms": [], "mib": []}
    failed = 0
    kind, peer = ("tflite", "litert") if args.litert else ("onnx", "onnxruntime")
    for path in sorted(args.root.glob(f"{kind}/*/case.json")):
        if not re.search(args.k, path.parent.name):
            continue
        results = race(
            path.parent, {"ngimport": sys.executable, peer: args.litert or sys.executable}, args.threads, args.rounds
        )
        if isinstance(results, str):
            failed += 1
            print(f"{path.parent.name:26} {results}", flush=True)
            continue
        for key, found in ratios.items():
            found.append(results["ngimport"][key] / results[peer][key])
        cells = [f"{e} {r['ms']:.2f} ms (first {r['first_ms']:.0f} ms, {r['mib']:.0f} MiB)" for e, r in results.items()]
        print(f"{path.parent.name:26}", " | ".join(cells), f"| ratio {ratios['ms'][-1]:.2f}", flush=True)
    if not ratios["ms"]:
        print("no case ran")
        return 1
    mean, first = (statistics.geometric_mean(ratios[key]) for key in ("ms", "first_ms"))
    worst, memory = max(ratios["ms"]), max(ratios["mib"])
    print(
        f"over {peer}: time {mean:.2f} geometric mean, {worst:.2f} worst; "
        f"first result {first:.2f}; memory {memory:.2f} worst; {failed} failed"
    )
    bounds = [(mean, args.max_ratio), (worst, args.max_worst), (first, args.max_first), (memory, args.max_memory)]
    return int(failed > 0 or any(figure > bound for figure, bound in bounds))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        measure(sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]))
    else:
        sys.exit(main())
