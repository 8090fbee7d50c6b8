"""Show that a model with 3 GB of weights loads and runs without a second copy of them.

    large_weights.py [--gigabytes 3] [--folder DIR]

It writes each model to a temporary folder, as ONNX with external data and as a TensorFlow checkpoint, and four threads
of a fresh process then run it at once, at two batch sizes and through two cuts. The figure is that process's peak
resident memory, which includes the pages of mapped files, over the size of the weights. It fails above --max-ratio, or
if an output is not NumPy's.
"""

import argparse
import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple

import numpy as np
from footprint import in_child, peak_mib, serve

import ngimport

BATCH, ROWS_AT_A_TIME, TABLE_WIDTH = 4, 256, 1024


class Kind(NamedTuple):
    """Square matrices that are applied in turn, or else one table to look rows up in."""

    matrices: int
    # A tensor that follows a string or a flag in its file may lie at any byte.
    offset: int = 0
    transposed: bool = False

    def shape(self, floats: int) -> tuple[int, int]:
        return (math.isqrt(floats // self.matrices),) * 2 if self.matrices else (floats // TABLE_WIDTH, TABLE_WIDTH)


KINDS = {
    "24 layers": Kind(24, offset=1),
    "one matrix": Kind(1),
    "one, transposed": Kind(1, transposed=True),
    "one table": Kind(0, offset=1),
}


class Stored(NamedTuple):
    offset: int
    size: int
    checksum: int


def write_weights(file: BinaryIO, kind: Kind, shape: tuple[int, int]) -> tuple[list[Stored], np.ndarray, np.ndarray]:
    """Where each tensor lies, an input, and its answer. No tensor is ever whole in memory."""
    import google_crc32c

    random, (rows, columns), stored = np.random.default_rng(0), shape, []
    x = y = random.standard_normal((BATCH, rows), np.float32) if kind.matrices else random.integers(rows, size=BATCH)
    file.write(bytes(kind.offset))
    for _ in range(kind.matrices or 1):
        offset, checksum, result = file.tell(), 0, np.zeros((BATCH, columns), np.float32)
        for start in range(0, rows, ROWS_AT_A_TIME):
            part = np.arange(start, min(start + ROWS_AT_A_TIME, rows))
            block = (random.random((len(part), columns), np.float32) - 0.5) * math.sqrt(12 / columns)
            file.write(data := block.tobytes())
            checksum = google_crc32c.extend(checksum, data)
            if kind.transposed:
                result[:, part] = y @ block.T
            else:
                result += (y[:, part] if kind.matrices else y[:, None] == part) @ block
        stored.append(Stored(offset, file.tell() - offset, checksum))
        y = result
    return stored, x, y


def write_onnx(data: Path, kind: Kind, shape: tuple[int, int], stored: list[Stored]) -> Path:
    import onnx
    from synthetic import onnx_model

    weights, nodes, names = [], [], ["x", *(f"t{i}" for i in range(len(stored)))]
    for (x, y), (offset, size, _) in zip(itertools.pairwise(names), stored, strict=True):
        tensor = onnx.TensorProto(name=f"{y}/w", data_type=onnx.TensorProto.FLOAT, dims=shape, data_location="EXTERNAL")
        for key, value in {"location": data.name, "offset": offset, "length": size}.items():
            tensor.external_data.add(key=key, value=str(value))
        weights.append(tensor)
        if kind.matrices:
            nodes.append(onnx.helper.make_node("Gemm", [x, tensor.name], [y], transB=int(kind.transposed)))
        else:
            nodes.append(onnx.helper.make_node("Gather", [tensor.name, x], [y]))
    model = onnx_model(nodes, weights, shape[0], names[-1])
    if not kind.matrices:
        model.graph.input[0].CopyFrom(onnx.helper.make_tensor_value_info("x", onnx.TensorProto.INT64, ["N"]))
    onnx.save(model, data.with_name("model.onnx"))
    return data.with_name("model.onnx")


def write_tensorflow(data: Path, kind: Kind, shape: tuple[int, int], stored: list[Stored]) -> Path:
    from synthetic import tensorflow as tf

    names = ["x", *(f"t{i}" for i in range(len(stored)))]
    graph = tf.placeholder("x", (None, shape[0])) if kind.matrices else tf.placeholder("x", (None,), np.dtype("int64"))
    index = {b"": tf.binary("BundleHeaderProto", "num_shards: 1")}
    for (x, y), (offset, size, checksum) in zip(itertools.pairwise(names), stored, strict=True):
        graph += tf.variable(w := f"{y}/w", shape)
        graph += (
            tf.node(y, "MatMul", x, w, transpose_b=kind.transposed) if kind.matrices else tf.node(y, "Gather", w, x)
        )
        place = f"offset: {offset} size: {size} crc32c: {tf.masked(checksum)}"
        index[w.encode()] = tf.binary("BundleEntryProto", f"dtype: DT_FLOAT shape {{ {tf.dims(shape)} }} {place}")
    graph += tf.saver({f"{y}/w": f"{y}/w" for y in names[1:]})
    tf.write(data.with_suffix(".index"), tf.table(index, snappy=False))
    return tf.write(data.with_suffix(".meta"), tf.binary("MetaGraphDef", tf.meta_graph(graph)))


def measure(path: str, output: str, arrays: str, backend: str) -> float:
    x, answer = np.load(arrays).values()
    model = ngimport.load(path, outputs=[output], backend=backend)

    def run(rows: int, outputs: list[str] | None) -> None:
        np.testing.assert_allclose(model.run({"x": x[:rows]}, outputs)[output], answer[:rows], atol=1e-3)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, [1, BATCH, 1, BATCH], [None, None, [output], [output]]))
    return peak_mib()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--gigabytes", type=float, default=3)
    parser.add_argument("--folder", type=Path, help="where the temporary folder goes")
    parser.add_argument("--max-ratio", type=float, default=1.15)
    options = parser.parse_args()
    worst = 0.0
    for name, kind in KINDS.items():
        with TemporaryDirectory(dir=options.folder) as folder:
            # The two formats can share one file of bytes.
            data, arrays = Path(folder) / "model.data-00000-of-00001", Path(folder) / "arrays.npz"
            with data.open("wb") as file:
                stored, x, answer = write_weights(file, kind, shape := kind.shape(int(options.gigabytes * 1e9 / 4)))
            np.savez(arrays, x, answer)
            size = data.stat().st_size / 2**20
            for format, write in (("onnx", write_onnx), ("tensorflow", write_tensorflow)):
                for backend in ("native", "numpy"):
                    peak = in_child(write(data, kind, shape, stored), f"t{len(stored) - 1}", arrays, backend)
                    figures, worst = f"{peak:6.0f} MiB for {size:.0f}: {peak / size:.2f}", max(worst, peak / size)
                    print(f"{name:17}{format:12}{backend:8}{figures}", flush=True)
    print(f"the worst ratio is {worst:.2f}, and {options.max_ratio} is allowed")
    return int(worst > options.max_ratio)


if __name__ == "__main__":
    serve(main, measure)
