"""Small ONNX models, built in the tests."""

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser

import ngimport
from ngimport import onnx_backend


def floats(values):
    return np.array(values, np.float32)


def counting(*shape):
    """1, 2, 3, ... in this shape."""
    return np.arange(1, 1 + np.prod(shape), dtype=np.float32).reshape(shape)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def parse(text, opset=17, initializers=None):
    """A model from a graph, and any functions, in ONNX's text form."""
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in (initializers or {}).items())
    return model


def save(folder, model, name="model.onnx"):
    (folder / name).write_bytes(model.SerializeToString())
    return folder / name


def load(folder, text, opset=17, initializers=None, **options):
    return ngimport.load(save(folder, parse(text, opset, initializers)), **options)


def run(op, x, *stored, opset=21, outputs=1, **attributes):
    """One operator on a fed `x`, whose lengths the model leaves free, and on stored operands (None: left out)."""
    x = np.asarray(x)
    names = ["" if operand is None else f"w{index}" for index, operand in enumerate(stored)]
    attributes = {name.removesuffix("_"): value for name, value in attributes.items()}
    node = helper.make_node(op, ["x", *names], [f"y{index}" for index in range(outputs)], **attributes)
    graph = helper.make_graph(
        [node],
        "test",
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim)],
        [onnx.ValueInfoProto(name=name) for name in node.output],
        [
            numpy_helper.from_array(np.asarray(operand), name)
            for name, operand in zip(names, stored, strict=True)
            if name
        ],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 4)]
    results = onnx_backend.run_model(helper.make_model(graph, opset_imports=opsets), [x])
    return results if outputs > 1 else results[0]


def assert_close(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
