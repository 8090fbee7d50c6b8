"""Models in which a rank depends on the inputs."""

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.frontends.onnx.builders import load, noise
from tests.ngimport.export.running import assert_gives

SQUEEZED_IF_ONE = """
    length = Shape<start = 1>(x)
    one = Constant<value_ints = [1]>()
    is_one = Equal(length, one)
    s = If(is_one) <then_branch = a () => (p) { p = Squeeze(x, one) }, else_branch = b () => (q) { q = Identity(x) }>"""


def test_an_output_has_the_rank_that_the_lengths_give(tmp_path, out):
    load(tmp_path, "g (float[N, M] x) => (y, z) { s = Squeeze(x)\ny = Neg(s)\nz = Abs(x) }").export_onnx(out)
    for shape in [(2, 3), (1, 3), (3, 1), (1, 1), (2, 0)]:
        x = noise(*shape)
        assert_gives(out, {"x": x}, {"y": -x.squeeze(), "z": abs(x)})


def test_what_comes_before_the_question_is_not_copied(tmp_path, out):
    text = "g (float[N, 2] x) => (y) { t = Tanh(x)\ns = Squeeze(t)\ny = ReduceMax<axes = [0]>(s) }"
    load(tmp_path, text).export_onnx(out)
    assert onnx.printer.to_text(onnx.load(out)).count("= Tanh") == 1
    for x in (noise(1, 2), noise(3, 2)):
        assert_gives(out, {"x": x}, {"y": np.tanh(x).squeeze().max(0, keepdims=True)})


def test_a_variant_that_cannot_run_becomes_a_check(tmp_path, out):
    load(tmp_path, f"g (float[N, T] x) => (y) {{ {SQUEEZED_IF_ONE}\ny = Transpose<perm = [0]>(s) }}").export_onnx(out)
    assert "If" not in {node.op_type for node in onnx.load(out).graph.node}
    assert_gives(out, {"x": noise(3, 1)}, {"y": noise(3, 1)[:, 0]})
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        onnxruntime.InferenceSession(out).run(None, {"x": noise(3, 2)})
