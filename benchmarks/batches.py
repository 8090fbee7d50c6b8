"""Show that a job's memory does not grow with it, on arrays larger than the memory that the process is allowed.

    batches.py [--gigabytes 0.25 1 4] [--allowed 0.5] [--folder DIR]

For each size a fresh process, whose data segment is limited to --allowed gigabytes, runs a dense layer over an .npy
file and writes results of the same size. It fails if the largest job's peak resident memory is over --max-growth times
the smallest's, or if a sampled row is not NumPy's. The folder needs room for three times the largest size.
"""

import argparse
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from footprint import in_child, peak_mib, serve

import ngimport

WIDTH, BATCH_SIZE = 256, 1024
WEIGHTS = np.random.default_rng(0).standard_normal((WIDTH, WIDTH), np.float32)


def write_job(folder: Path, gigabytes: float) -> int:
    import onnx

    text = f"dense (float[N, {WIDTH}] x) => (float[N, {WIDTH}] y) {{ y = MatMul(x, w) }}"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "w"))
    onnx.save(model, folder / "model.onnx")
    rows, generator = int(gigabytes * 1e9) // (4 * WIDTH), np.random.default_rng(1)
    x = np.lib.format.open_memmap(folder / "x.npy", "w+", np.float32, (rows, WIDTH))
    for start in range(0, rows, BATCH_SIZE):
        generator.random(dtype=np.float32, out=x[start : start + BATCH_SIZE])
    x.flush()
    return rows


def measure(folder: str, allowed: str) -> dict[str, float]:
    resource.setrlimit(resource.RLIMIT_DATA, (int(float(allowed) * 1e9),) * 2)
    model, start = ngimport.load(f"{folder}/model.onnx", threads=2), time.perf_counter()
    model.run_batches(f"{folder}/x.npy", f"{folder}/y.npy", batch_size=BATCH_SIZE)
    return {"peak": peak_mib(), "seconds": time.perf_counter() - start}


def check(folder: Path) -> None:
    x, y = (np.load(folder / name, mmap_mode="r") for name in ("x.npy", "y.npy"))
    sample = np.linspace(0, len(x) - 1, 1000, dtype=int)
    assert y.shape == x.shape
    np.testing.assert_allclose(y[sample], x[sample].astype(np.float64) @ WEIGHTS, atol=1e-3)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gigabytes", type=float, nargs="+", default=[0.25, 1, 4])
    parser.add_argument("--allowed", type=float, default=0.5)
    parser.add_argument("--max-growth", type=float, default=1.1)
    parser.add_argument("--folder")
    arguments = parser.parse_args()
    print("| input and output, each | rows | peak memory | time | rows a second |\n| --- | --- | --- | --- | --- |")
    peaks = []
    for gigabytes in sorted(arguments.gigabytes):
        with TemporaryDirectory(dir=arguments.folder) as folder:
            rows = write_job(Path(folder), gigabytes)
            found = in_child(folder, arguments.allowed)
            check(Path(folder))
        peaks.append(found["peak"])
        seconds = found["seconds"]
        print(f"| {gigabytes:g} GB | {rows:,} | {peaks[-1]:.0f} MiB | {seconds:.1f} s | {rows / seconds:,.0f} |")
    return int(peaks[-1] > arguments.max_growth * peaks[0])


if __name__ == "__main__":
    serve(main, measure)
