"""Time 1,000 MiniLM calls at random lengths from 8 to 256, from a cold start, beside onnxruntime.

    lengths.py DIR [--threads N]

DIR is where make_models.py wrote the models. Each engine has a process of its own, and its time includes the import
and the loading. Memory is shown twice, since it must stop growing once the lengths repeat.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from race import open_engine, peak_mib

CALLS, SHORTEST, LONGEST, VOCABULARY = 1000, 8, 256, 30522


def measure(engine: str, path: str, threads: int) -> None:
    random, start = np.random.default_rng(0), time.perf_counter()
    run, memory = open_engine(engine, path, threads, {}), []
    for length in random.integers(SHORTEST, LONGEST + 1, CALLS):
        tokens = random.integers(VOCABULARY, size=(1, length))
        run({"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)})
        memory.append(peak_mib())
    print(json.dumps([time.perf_counter() - start, memory[CALLS // 2], memory[-1]]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--max-ratio", type=float, default=float("inf"))
    options = parser.parse_args()
    seconds = {}
    for engine in ("ngimport", "onnxruntime"):
        command = [sys.executable, __file__, "--child", engine, options.folder / "minilm.onnx", str(options.threads)]
        seconds[engine], halfway, last = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
        print(f"{engine:12}{seconds[engine]:6.1f} s, peak {halfway:.0f} MiB halfway and {last:.0f} MiB at the end")
    print(f"ratio {(ratio := seconds['ngimport'] / seconds['onnxruntime']):.2f}")
    return int(ratio > options.max_ratio)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        measure(sys.argv[2], sys.argv[3], int(sys.argv[4]))
    else:
        sys.exit(main())
