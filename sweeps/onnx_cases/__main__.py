"""Write seeded random ONNX models, each with the results that onnxruntime computes for it.

    PYTHON sweeps/onnx_cases DIR --count N --seed S

It needs onnx and onnxruntime.
"""

import argparse
import json
import random
from itertools import cycle
from pathlib import Path

import attention
import control
import detection
import numerics
import numpy as np
import onnxruntime
import quantization
import rearranging
import recurrence
import resampling
import windows
from drawing import Case, Redraw
from onnxruntime.capi import onnxruntime_pybind11_state as state

MODULES = (windows, resampling, rearranging, numerics, attention, recurrence, control, detection, quantization)
FAMILIES = [family for module in MODULES for family in module.FAMILIES]
REJECTIONS = (state.Fail, state.InvalidArgument, state.InvalidGraph, state.NotImplemented, state.RuntimeException)
DRAWS = 200


def compute(model, feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, feeds)))


def draw(family, rng):
    for _ in range(DRAWS):
        case = Case(rng)
        try:
            family(case)
            return case, compute(case.model(), case.feeds)
        except (Redraw, *REJECTIONS) as error:
            last = error
    raise RuntimeError(f"onnxruntime accepts no draw of {family.__name__}") from last


def write(folder, case, expected):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(case.model().SerializeToString())
    np.savez(folder / "inputs.npz", **case.feeds)
    np.savez(folder / "expected.npz", **expected)
    description = {
        "model": "model.onnx",
        "tier": "core",
        "covers": case.description,
        "produced_by": f"onnxruntime {onnxruntime.__version__}",
    }
    (folder / "case.json").write_text(json.dumps(description, indent=1) + "\n")


def main():
    parser = argparse.ArgumentParser(description="Write random ONNX models with onnxruntime's results.")
    parser.add_argument("root", type=Path)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    onnxruntime.set_default_logger_severity(4)
    for index, family in zip(range(arguments.count), cycle(FAMILIES)):
        case, expected = draw(family, random.Random(f"{arguments.seed}/{index}"))
        write(arguments.root / "onnx" / f"{family.__name__}_{arguments.seed}_{index}", case, expected)


if __name__ == "__main__":
    main()
