"""Export a function of the positional operations, and hold onnxruntime's results to the NumPy backend's."""

from collections import Counter
from functools import partial
from itertools import product

import numpy as np
import onnx
import onnxruntime

import ngcore
import ngimport
from ngcore.ir.graph import Graph
from ngcore.positional import placeholder
from ngcore.support.strings import encoded
from ngimport.export.graphs import DEFAULT_OPSET, export_graph


def noise(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def exported(graph, opset=DEFAULT_OPSET):
    inputs, outputs = (
        [f"{letter}{i}" for i in range(len(side))]
        for letter, side in zip("xy", (graph.inputs, graph.outputs), strict=True)
    )
    model = export_graph(graph, inputs, outputs, opset).whole()
    onnx.checker.check_model(model, full_check=True)
    return model


def session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def traced(function, *feeds):
    """The lengths on which the feeds differ are free."""
    columns = zip(*feeds, strict=True)
    inputs = [
        placeholder(
            [n[0] if len(set(n)) == 1 else None for n in zip(*(x.shape for x in column), strict=True)], column[0].dtype
        )
        for column in columns
    ]
    results = function(*inputs)
    return Graph(inputs, results if isinstance(results, list | tuple) else [results])


def agree(function, *feeds, opset=DEFAULT_OPSET, atol=1e-5, loaded_from=None):
    """Each feed is a list of arrays. Returns how often the main graph has each operator.

    With a path for `loaded_from`, ngimport must also get those results from the file.
    """
    feeds = [list(map(np.asarray, feed)) for feed in feeds]
    graph = traced(function, *feeds)
    model = exported(graph, opset)
    runtime, reference = session(model), ngcore.compile(graph, "numpy")
    runners = [partial(runtime.run, None)]
    if loaded_from:
        onnx.save(model, loaded_from)
        runners.append(lambda named: ngimport.load(loaded_from).run(named).values())
    for run, feed in product(runners, feeds):
        found = run({f"x{i}": x for i, x in enumerate(feed)})
        for got, want in zip(found, reference(*feed), strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            if want.dtype.kind == "f":
                resolution = float(np.finfo(want.dtype).resolution)
                np.testing.assert_allclose(got, want, 20 * resolution, atol * resolution * 1e6)
            else:
                np.testing.assert_array_equal(encoded(got) if got.dtype.hasobject else got, want)
    return Counter(node.op_type for node in model.graph.node)
