"""Time loops beside their peers: ONNX's Loop in onnxruntime, and dynamic_rnn in TensorFlow 1.15.

    loops.py [--tensorflow1 PYTHON] [--only CASE ...]

Times are CPU time on one thread, the best of several rounds, and the outputs must agree. `ngimport env list` shows
the interpreter for TensorFlow. Exits with 1 if a ratio misses its goal.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime

import ngimport
from ngimport import environments

TRIPS, ROUNDS, ROUND_SECONDS = 1000, 5, 0.05
_HEAD = '<ir_version: 8, opset_import: ["" : 17]> loop (int64 trips, bool go, float[1, 16] x) => '
_BODY = "body (int64 i, bool on, float[n, 16] h) => (bool still, float[m, 16] next"
# After the plain loop, each adds one thing: a value that grows, a test on data, an output, a slice by the counter.
LOOPS = {
    "small": f"""(float[n, 16] y) {{ y = Loop (trips, go, x) <body = {_BODY}) {{
        still = Identity (on)  sum = Add (h, x)  next = Tanh (sum) }}> }}""",
    "growing": f"""(float[n, 16] y) {{ y = Loop (trips, go, x) <body = {_BODY}) {{
        still = Identity (on)  next = Concat <axis = 0> (h, x) }}> }}""",
    "testing": f"""(float[n, 16] y) {{ y = Loop (trips, go, x) <body = {_BODY}) {{
        next = Add (h, x)  top = ReduceMax <keepdims = 0> (next)  far = Constant <value_float = 1e9> ()
        still = Less (top, far) }}> }}""",
    "emitting": f"""(float[t, n, 16] y) {{ last, y = Loop (trips, go, x) <body = {_BODY}, float[n, 16] row) {{
        still = Identity (on)  sum = Add (h, x)  next = Tanh (sum)  row = Identity (next) }}> }}""",
    "slicing": f"""(float[n, 16] y) {{ shape = Constant <value_ints = [{TRIPS}, 16]> ()  rows = Expand (x, shape)
        y = Loop (trips, go, x) <body = {_BODY}) {{
        still = Identity (on)  one = Constant <value_ints = [1]> ()  stop = Add (i, one)  start = Sub (stop, one)
        row = Slice (rows, start, stop)  next = Add (h, row) }}> }}""",
    "float64": f"""(float[n, 16] y) {{ y = Loop (trips, go, x) <body = {_BODY}) {{
        still = Identity (on)  wide = Cast <to = 11> (h)  bent = Tanh (wide)  next = Cast <to = 1> (bent) }}> }}""",
}
# Batch, steps, features and units.
LAYERS = {"dynamic_rnn small": (1, 100, 16, 32), "dynamic_rnn": (8, 100, 64, 128)}
TENSORFLOW_SIDE = f"""
import sys, time
import numpy as np, tensorflow as tf
folder, (batch, steps, features, units) = sys.argv[1], map(int, sys.argv[2:])
x, lengths = tf.placeholder(tf.float32, [None, None, features], "x"), tf.placeholder(tf.int32, [None], "lengths")
y = tf.identity(tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(units), x, lengths, dtype=tf.float32)[0], "y")
session = tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1))
session.run(tf.global_variables_initializer())
frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
tf.io.write_graph(frozen, folder, "model.pb", as_text=False)
values = np.random.RandomState(0).standard_normal([batch, steps, features]).astype(np.float32)
feeds = dict(x=values, lengths=np.int32(steps - 5 * np.arange(batch)))
run = session.make_callable(y, [x, lengths])
np.savez(folder + "/case.npz", y=run(feeds["x"], feeds["lengths"]), **feeds)
times = []
for _ in range({4 * ROUNDS}):
    start = time.process_time()
    run(feeds["x"], feeds["lengths"])
    times.append(time.process_time() - start)
print(min(times))
"""


def seconds(run: Callable[[], object]) -> float:
    rounds = []
    for _ in range(ROUNDS):
        start, calls = time.process_time(), 0
        while (spent := time.process_time() - start) < ROUND_SECONDS:
            run()
            calls += 1
        rounds.append(spent / calls)
    return min(rounds)


def race_loop(text: str, folder: Path) -> tuple[float, float]:
    """Microseconds for one trip."""
    onnx.save(onnx.parser.parse_model(_HEAD + text), path := folder / "loop.onnx")
    x = np.random.default_rng(0).standard_normal((1, 16), np.float32)
    feeds, options = {"trips": np.array(TRIPS), "go": np.array(True), "x": x}, onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    ours = partial(ngimport.load(path, threads=1).run, feeds)
    theirs = partial(onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"]).run, None, feeds)
    np.testing.assert_allclose(ours()["y"], theirs()[0], rtol=1e-4, atol=1e-5)
    return 1e6 * seconds(ours) / TRIPS, 1e6 * seconds(theirs) / TRIPS


def race_layer(python: str, sizes: tuple[int, ...], folder: Path) -> tuple[float, float]:
    """Microseconds for one step."""
    done = subprocess.run([python, "-c", TENSORFLOW_SIDE, folder, *map(str, sizes)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    feeds = dict(np.load(folder / "case.npz"))
    want, ours = feeds.pop("y"), partial(ngimport.load(folder / "model.pb", threads=1).run, feeds)
    np.testing.assert_allclose(ours()["y"], want, rtol=1e-4, atol=1e-5)
    return 1e6 * seconds(ours) / sizes[1], 1e6 * float(done.stdout.split()[-1]) / sizes[1]


def races(python: str | None) -> Iterator[tuple[str, str, float, Callable[[Path], tuple[float, float]]]]:
    for name, text in LOOPS.items():
        # No kernel takes float64, so that case only shows what a trip costs in NumPy.
        yield name, "onnxruntime", math.inf if name == "float64" else 2, partial(race_loop, text)
    for name, sizes in LAYERS.items() if python else ():
        yield name, "TensorFlow", 1, partial(race_layer, python, sizes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tensorflow1", metavar="PYTHON", default=environments.available()["tensorflow1"].python)
    parser.add_argument("--only", nargs="+", choices=[*LOOPS, *LAYERS], metavar="CASE")
    options, missed = parser.parse_args(), False
    if not options.tensorflow1:
        print("dynamic_rnn is left out: run `ngimport env create tensorflow1`")
    for name, peer, goal, race in races(options.tensorflow1):
        if name in (options.only or [name]):
            with tempfile.TemporaryDirectory() as folder:
                ours, theirs = race(Path(folder))
            print(f"{name:18} a trip: ngimport {ours:7.2f} µs | {peer:11} {theirs:7.2f} µs | ratio {ours / theirs:.2f}")
            missed |= ours / theirs > goal
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
