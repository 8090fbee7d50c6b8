"""One random ONNX model, with the results that onnxruntime computes for it."""

import random

import numpy as np
import onnxruntime
from drawing import Case, Redraw
from onnxruntime.capi import onnxruntime_pybind11_state as state

FAILURES = (state.Fail, state.InvalidArgument, state.InvalidGraph, state.NotImplemented, state.RuntimeException)
REJECTIONS = (Redraw, *FAILURES)
SECONDS = 5

onnxruntime.set_default_logger_severity(4)


def write_case(folder, family, seed, hardship):
    case = Case(random.Random(str(seed)), hardship)
    family(case)
    model = case.model().SerializeToString()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    feeds, results = hardship.run(lambda feeds: dict(zip(names, session.run(None, feeds))), case.feeds, FAILURES)
    (folder / "model.onnx").write_bytes(model)
    for name, arrays in (("inputs", feeds), ("expected", results)):
        np.savez(folder / name, **{key: x.astype(str) if x.dtype == object else x for key, x in arrays.items()})
    return {"model": "model.onnx", "covers": case.description, "produced_by": f"onnxruntime {onnxruntime.__version__}"}
