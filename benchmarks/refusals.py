"""How long a small file that asks for too much takes to be refused, at the default limits. Fails beyond a second.

python -m benchmarks.refusals
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import ngimport
from tests.frontends.onnx import builders as onnx
from tests.frontends.tensorflow import builders as tf
from tests.untrusted import test_limits as files

X = {"x": files.ONE}
SHAPE = {"s": np.int64(files.VAST)}
LARGE = {"s": np.int64([2**30])}
CASES = {
    "a constant of 4 TiB": lambda at: onnx.load(at, "g () => (y) { y = ConstantOfShape(s) }", initializers=SHAPE),
    "100 outputs of 4 GiB": lambda at: onnx.load(at, files.many_outputs(100, "a = Expand(x, s)"), 17, LARGE).run(X),
    "a billion parts": lambda at: tf.load_graph(
        at, tf.placeholder("x", [None]) + tf.node("y", "Unpack", "x", num=10**9)
    ),
    "2^40 calls, ONNX": lambda at: onnx.load(at, files.doubling_onnx(40)),
    "2^29 calls, TensorFlow": lambda at: tf.load_graph(
        at, files.tensorflow_functions(lambda i: [i + 1] * 2 * (i < 29))
    ),
    "12 nested loops": lambda at: onnx.load(at, files.nested_loops(12)),
    "25 nested loops": lambda at: onnx.load(at, files.nested_loops(25)),
}


def main():
    slowest = 0.0
    for name, case in CASES.items():
        with TemporaryDirectory() as folder:
            start = time.perf_counter()
            try:
                case(Path(folder))
            except ngimport.Error as error:
                seconds, reason = time.perf_counter() - start, error.message
            else:
                sys.exit(f"{name} was not refused")
        print(f"{name:24} {seconds:5.2f} s  {reason}")
        slowest = max(slowest, seconds)
    return int(slowest > 1)


if __name__ == "__main__":
    sys.exit(main())
