"""Time a ResNet-50 exported from TensorFlow, Caffe2 and CNTK against the same network written directly in ONNX.

    exported.py tensorflow=PYTHON caffe2=PYTHON cntk=PYTHON [--threads N] [--rounds N]

Each PYTHON, which `ngimport env list` shows, saves the network of frameworks/ and its result; a folder that already
holds them serves too. Both files run in onnxruntime, in one process, taking turns call by call. A figure is the median.
The exported file must give the framework's result. Exits with 1 if it takes more than 10% longer.

With --rounds 0 nothing is timed, and only the nodes that onnxruntime makes of the two files are compared.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from frameworks import harness
from make_models import Net

import ngimport

MOST_RATIO = 1.1
IMAGE = (3, harness.SIDE, harness.SIDE)


def write_directly(path: Path) -> None:
    net, names = Net(np.random.default_rng(0)), map("layer{}".format, itertools.count())

    def convolve(x: str, inputs: int, outputs: int, size: int, stride: int, relu: bool) -> str:
        x = net.norm(net.conv(x, next(names), inputs, outputs, size, stride, gain=1.0), next(names), outputs)
        return net.relu(x) if relu else x

    harness.resnet50(
        "input",
        convolve,
        lambda x, y: net.relu(net.op("Add", x, y)),
        lambda x: net.pool(x, 3, 2, 1),
        lambda x, inputs: net.dense(net.mean_hw(x), "dense", inputs, harness.CLASSES),
    )
    onnx.save(net.model("resnet50", IMAGE, harness.CLASSES), path)


def saved_by(framework: str, python_or_folder: str, scratch: Path) -> Path:
    if Path(python_or_folder).is_dir():
        return Path(python_or_folder)
    script = Path(__file__).parent / "frameworks" / f"{framework}_side.py"
    done = subprocess.run([python_or_folder, script, "resnet50", scratch, "1"], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return scratch


def export(folder: Path, path: Path, feeds: dict[str, np.ndarray]) -> None:
    files = {key: folder / name for key, name in json.loads((folder / "files.json").read_text()).items() if name}
    shapes = {name: [None, *array.shape[1:]] for name, array in feeds.items()}
    ngimport.load(**files, input_shapes=shapes, input_dtypes=dict.fromkeys(feeds, "float32")).export_onnx(path)


def opened(path: Path, threads: int) -> tuple[onnxruntime.InferenceSession, Counter[str]]:
    """The session, and the operators that it runs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.optimized_model_filepath = str(path.with_suffix(".optimised"))
    # Otherwise one side's idle threads would spin while the other runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return session, Counter(node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node)


def milliseconds(session: onnxruntime.InferenceSession, feeds: dict[str, np.ndarray]) -> float:
    start = time.perf_counter()
    session.run(None, feeds)
    return 1e3 * (time.perf_counter() - start)


def race(framework: str, folder: Path, scratch: Path, threads: int, rounds: int) -> bool:
    feeds = dict(np.load(folder / "feeds.npz"))
    export(folder, scratch / "exported.onnx", feeds)
    write_directly(scratch / "direct.onnx")
    (exported, ours), (direct, theirs) = (opened(scratch / f"{side}.onnx", threads) for side in ("exported", "direct"))
    want, (got,) = np.load(folder / "framework.npy"), exported.run(None, feeds)
    np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-4 * np.abs(want).max(), equal_nan=False)
    print(
        f"{framework:11}{ours.total()} nodes | only exported {dict(ours - theirs)} | only direct {dict(theirs - ours)}"
    )
    if not rounds:
        return True
    sides = [(exported, feeds), (direct, {"input": harness.values(1, *IMAGE)})]
    own, reference = np.median([[milliseconds(*side) for side in sides] for _ in range(rounds)], axis=0)
    print(f"{'':11}exported {own:.2f} ms | direct {reference:.2f} ms | ratio {own / reference:.2f}")
    return bool(own <= MOST_RATIO * reference)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("frameworks", nargs="+", metavar="FRAMEWORK=PYTHON")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=50)
    options = parser.parse_args()
    kept_up = []
    for framework, _, source in (each.partition("=") for each in options.frameworks):
        with tempfile.TemporaryDirectory() as scratch:
            folder = saved_by(framework, source, Path(scratch))
            kept_up.append(race(framework, folder, Path(scratch), options.threads, options.rounds))
    return int(not all(kept_up))


if __name__ == "__main__":
    sys.exit(main())
