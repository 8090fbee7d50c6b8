"""Attention, against loops written out."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

from tests.frontends.keras.one_call import load, run

RANDOM = np.random.default_rng(0)
QUERY, VALUE = (RANDOM.standard_normal((2, steps, 4), np.float32) for steps in (3, 5))


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(-1, keepdims=True)


def projections(heads, shared):
    shapes = {"query": (4, heads, 3), "key": (4, shared, 3), "value": (4, shared, 3), "output": (heads, 3, 4)}
    kernels = {part: RANDOM.standard_normal(shape, np.float32) for part, shape in shapes.items()}
    return kernels, {f"{part}_dense/vars/0": kernel for part, kernel in kernels.items()}


@pytest.mark.parametrize(("kind", "shared"), [("MultiHeadAttention", 4), ("GroupedQueryAttention", 2)])
def test_causal_heads_run_and_export(tmp_path, kind, shared):
    kernels, weights = projections(4, shared)
    expected = 0
    for head in range(4):
        k, v = (VALUE @ kernels[part][:, head * shared // 4] for part in ("key", "value"))
        scores = QUERY @ kernels["query"][:, head] @ k.transpose(0, 2, 1) / np.sqrt(3)
        expected += softmax(np.where(np.tri(3, 5), scores, -np.inf)) @ v @ kernels["output"][head]
    model, feeds = load(tmp_path, kind, {"use_bias": False}, [QUERY, VALUE], {"use_causal_mask": True}, weights=weights)
    model.export_onnx(tmp_path / "model.onnx")
    assert_allclose(model.run(feeds)["y"], expected, atol=1e-4)
    assert_allclose(onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, feeds)[0], expected, atol=1e-4)


@pytest.mark.parametrize(("version", "share"), [("2.15.0", 0.2), ("3.8.0", 0.2), ("3.10.0", 0)])
def test_a_query_that_may_see_nothing_goes_by_the_release(tmp_path, version, share):
    keywords = {"attention_mask": np.zeros((2, 3, 5), bool), "return_attention_scores": True}
    options = {"version": version, "weights": projections(1, 1)[1], "results": 2}
    _, shares = run(tmp_path, "MultiHeadAttention", {"use_bias": False}, [QUERY / 9, VALUE], keywords, **options)
    assert_allclose(shares, np.full((2, 1, 3, 5), share), atol=1e-6)


def test_additive_attention_leaves_out_masked_steps(tmp_path):
    scale, asked, seen = np.float32([1, 2, 3, 4]), np.tri(2, 3, 1, bool), np.tri(2, 5, 2, bool)
    scores = np.tanh(QUERY[:, :, None] + VALUE[:, None]) @ scale
    expected = softmax(np.where(seen[:, None], scores, -np.inf)) @ VALUE * asked[..., None]
    found = run(tmp_path, "AdditiveAttention", {}, [[QUERY, VALUE]], {"mask": [asked, seen]}, weights={"vars/0": scale})
    assert_allclose(found, expected, atol=1e-5)
