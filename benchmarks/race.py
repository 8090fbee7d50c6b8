"""Time ngimport beside its peers on the models that make_models.py wrote.

    race.py DIR                                    every model, 2 threads, batch 1
    race.py DIR resnet50 lenet --threads 1 --batch 8
    race.py DIR --engines onnxruntime openvino     peers alone

Each engine runs in a process of its own, so that no thread pool spins beside another's, and the
engines take turns over several rounds. A figure is the best round's median. Inputs change from
call to call, and every engine's first output must agree with onnxruntime's. All run in float32.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from footprint import peak_mib

MODELS = ["resnet50", "resnet18", "vgg16", "mobilenet_v2", "squeezenet1_1", "lenet", "minilm"]
Runner = Callable[[dict[str, np.ndarray]], np.ndarray]


def open_engine(engine: str, path: str, threads: int, feeds: dict[str, np.ndarray]) -> Runner:
    if engine == "ngimport":
        import ngimport

        model = ngimport.load(path, threads=threads)
        return lambda inputs: next(iter(model.run(inputs).values()))
    if engine == "onnxruntime":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        runtime = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return lambda inputs: runtime.run(None, inputs)[0]
    import openvino

    core = openvino.Core()
    network = core.read_model(path)
    network.reshape({name: list(value.shape) for name, value in feeds.items()})
    config = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = core.compile_model(network, "CPU", config).create_infer_request()
    return lambda inputs: request.infer(inputs)[0]


def measure(engine: str, stem: str, threads: int, batch: int, output_path: str) -> None:
    with np.load(f"{stem}.inputs.npz") as archive:
        feeds = {name: np.repeat(archive[name], batch, axis=0) for name in archive.files}
    other = {name: np.roll(value, 1, axis=-1) for name, value in feeds.items()}
    start = time.perf_counter()
    run = open_engine(engine, f"{stem}.onnx", threads, feeds)
    np.save(output_path, run(feeds))
    first = time.perf_counter() - start
    times: list[float] = []
    deadline = time.perf_counter() + 0.6
    while len(times) < 5 or time.perf_counter() < deadline:
        start = time.perf_counter()
        run(feeds if len(times) % 2 else other)
        times.append(time.perf_counter() - start)
    print(json.dumps({"ms": 1e3 * statistics.median(times), "first_ms": 1e3 * first, "mib": peak_mib()}))


def race(stem: Path, engines: list[str], threads: int, batch: int, rounds: int) -> dict[str, dict[str, float]]:
    """Each engine's latency, time from import to first result, and peak memory."""
    samples: dict[str, list[dict[str, float]]] = {engine: [] for engine in engines}
    with tempfile.TemporaryDirectory() as scratch:
        for engine in engines * rounds:
            arguments = ["--child", engine, str(stem), str(threads), str(batch), f"{scratch}/{engine}.npy"]
            printed = subprocess.check_output([sys.executable, __file__, *arguments], text=True)
            samples[engine].append(json.loads(printed.splitlines()[-1]))
        want = np.load(f"{scratch}/onnxruntime.npy")
        for engine in engines:
            got = np.load(f"{scratch}/{engine}.npy")
            np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-4 * np.abs(want).max(), err_msg=engine)
    return {engine: {key: min(s[key] for s in runs) for key in runs[0]} for engine, runs in samples.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--engines", nargs="+", default=["ngimport", "onnxruntime", "openvino"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--max-ratio", type=float, default=float("inf"), help="fail if the geometric mean ratio is above this"
    )
    parser.add_argument("--max-worst", type=float, default=float("inf"), help="fail if any model's ratio is")
    args = parser.parse_args()

    ratios = []
    for name in args.models:
        results = race(args.folder / name, args.engines, args.threads, args.batch, args.rounds)
        cells = [
            f"{engine} {r['ms']:.3f} ms (first {r['first_ms']:.0f} ms, {r['mib']:.0f} MiB)"
            for engine, r in results.items()
        ]
        if ours := results.pop("ngimport", None):
            ratios.append(ours["ms"] / min(r["ms"] for r in results.values()))
            cells.append(f"ratio {ratios[-1]:.2f}")
        print(f"{name:14}", " | ".join(cells), flush=True)
    if not ratios:
        return 0
    mean = statistics.geometric_mean(ratios)
    print(f"time over the fastest peer's: {mean:.2f} geometric mean, {max(ratios):.2f} worst")
    return int(mean > args.max_ratio or max(ratios) > args.max_worst)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        measure(sys.argv[2], sys.argv[3], int(sys.argv[4]), int(sys.argv[5]), sys.argv[6])
    else:
        sys.exit(main())
