"""What the trials of `compare --layers` on two models have in common."""

import os
from collections import Counter

import numpy as np
import onnx

import ngimport

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.set_default_logger_severity(3)
# The share of the planted faults that must be named exactly. A faithful model may never have a culprit.
BAR = 0.95


class Tally:
    def __init__(self):
        self.tried, self.right = Counter(), Counter()

    def check(self, kind, label, expected, path, feeds, other, **options):
        """`expected` is the list of culprits, or a set of which exactly one must be named."""
        try:
            found = ngimport.compare(path, feeds, other, layers=True, **options).culprits
        except ngimport.Error as error:
            found = [f"error: {error!s:.300}"]
        is_right = len(found) == 1 and found[0] in expected if isinstance(expected, set) else found == expected
        self.tried[kind] += 1
        self.right[kind] += is_right
        if not is_right:
            print(f"{label}: {kind}: expected {expected}, found {found[:4]}", flush=True)

    def close(self):
        """Print the figures, and return an exit status."""
        for kind, count in sorted(self.tried.items()):
            print(f"{kind}: {self.right[kind]} of {count}")
        bars = {kind: 1 if kind.startswith(("faithful", "calibrated")) else BAR for kind in self.tried}
        return int(any(self.right[kind] < bar * self.tried[kind] for kind, bar in bars.items()))


def changed(array, generator, at_random=False):
    """By 5%: all alike, or each element up or down."""
    signs = generator.choice([-1, 1], array.shape) if at_random else 1
    return np.asarray(array * (1 + 0.05 * signs), array.dtype)


def without_names(model):
    """Only the inputs and outputs keep theirs."""
    kept = {"", *(value.name for value in (*model.graph.input, *model.graph.output))}
    names, graphs, count = {}, [model.graph], 0

    def renamed(name):
        return name if name in kept else names.setdefault(name, f"t{len(names)}")

    for graph in graphs:
        del graph.value_info[:]
        for value in (*graph.input, *graph.output, *graph.initializer):
            value.name = renamed(value.name)
        for node in graph.node:
            node.name, node.doc_string, count = f"n{count}", "", count + 1
            node.input[:], node.output[:] = map(renamed, list(node.input)), map(renamed, list(node.output))
            graphs += [attribute.g for attribute in node.attribute if attribute.HasField("g")]
    return model


def optimised(model, work):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(work / "optimised.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return without_names(onnx.load(work / "optimised.onnx"))
