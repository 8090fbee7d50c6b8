"""A port that is wrong must not pass, however small its outputs, and one that is right must not fail."""

import subprocess
import sys

import numpy as np
import pytest

import ngimport
from frontends.registry import FRONTENDS
from ngimport.comparison import live
from ngimport.comparison.framework_logs import reason_in
from tests.frontends.onnx.builders import floats, noise, parse, save

SAMPLES = np.random.default_rng(0).uniform(0.5, 1, (8, 2)).astype("f")


def model(folder, name, nodes, x="float[N, 2]", y="float[N, 2]", **weights):
    stored = {key: floats(value) for key, value in weights.items()}
    return save(folder, parse(f"g ({x} x) => ({y} y) {{ {nodes} }}", initializers=stored), f"{name}.onnx")


@pytest.mark.parametrize("rows", [1, 8])
@pytest.mark.parametrize("op", ["Mul", "MatMul"])
@pytest.mark.parametrize(
    ("source", "port", "passes"),
    [
        ([3e-6, 3e-6], [-3e-6, -3e-6], False),
        ([5e-12, 5e-12], [0, 0], False),
        ([5e5, 1], [5e5 + 0.05, 0], False),
        ([5e5, 1], [5e5 + 0.05, 1.01], False),
        ([5e5, 1], [5e5 + 0.05, 1 + 1e-7], True),
    ],
)
def test_each_part_is_judged_on_its_own_scale(tmp_path, rows, op, source, port, passes):
    a, b = (
        model(tmp_path, name, f"y = {op}(x, w)", w=w if op == "Mul" else np.diag(w))
        for name, w in (("a", source), ("b", port))
    )
    assert ngimport.compare(a, {"x": SAMPLES[:rows]}, against=b).passed == passes


def test_what_is_left_when_terms_cancel_has_the_error_of_the_terms(tmp_path):
    a = model(tmp_path, "a", "s = Add(x, big) d = Sub(s, big) y = Sub(d, x)", big=3)
    b = model(tmp_path, "b", "y = Sub(x, x)")
    assert 0 < np.abs(ngimport.load(a)(SAMPLES)).max() < 1e-6
    assert ngimport.compare(a, {"x": SAMPLES}, against=b).passed
    assert not ngimport.compare(b, {"x": SAMPLES * 1e-3}, against=a).passed


def test_a_layer_with_tiny_results_can_be_a_culprit(tmp_path):
    a, b = (model(tmp_path, str(w), "h = Mul(x, w) y = Abs(h)", w=w) for w in (3e-6, -3e-6))
    ngimport.compare(a, layers=True, record=tmp_path / "r.npz")
    assert ngimport.compare(b, against=tmp_path / "r.npz", layers=True).culprits == ["h"]


def test_the_tolerance_follows_the_narrowest_floats_on_the_way(tmp_path):
    halved = model(tmp_path, "halved", "h = Cast<to = 10>(x) y = Cast<to = 1>(h)")
    exact = model(tmp_path, "exact", "y = Identity(x)")
    assert ngimport.compare(halved, {"x": SAMPLES}, against=exact).outputs["y"].tolerance.rtol == 4e-3
    assert not ngimport.compare(exact, {"x": SAMPLES}, against=halved).passed
    widened = model(tmp_path, "widened", "y = Cast<to = 1>(x)", x="float16[N, 2]")
    assert ngimport.compare(widened).outputs["y"].tolerance.rtol == 1e-4


def above(folder, threshold):
    return model(folder, "m", "kept = Greater(x, t) y = Compress(x, kept)", "float[N]", "float[K]", t=threshold)


def test_made_up_inputs_that_give_no_results_prove_nothing(tmp_path):
    path = above(tmp_path, 1e30)
    for report in ngimport.compare(path), ngimport.compare(path, against=path):
        assert not report.passed
        assert "output 'y' is empty or constant" in str(report).splitlines()[-1]
    assert not ngimport.convert(path, tmp_path / "out.onnx")
    assert ngimport.compare(path, {"x": [1, 2]}).passed


@pytest.mark.parametrize(
    ("nodes", "passes"),
    [
        ("k = Greater(x, huge) i = NonZero(k) z = Cast<to = 1>(i)", False),
        ("k = Greater(x, huge) b = Where(k, x, pad) z = Concat<axis = 1>(b, b, b)", False),
        ("s = Add(x, huge) t = Sigmoid(s) z = Concat<axis = 1>(t, t, t)", False),
        ("k = Greater(x, huge) z = Cast<to = 1>(k)", True),
        ("s = Shape<end = 0>(x) z = Gather(x, s)", True),
        ("s = Shape(x) c = ConstantOfShape(s) z = Concat<axis = 1>(c, c, c)", True),
    ],
    ids=["no boxes", "padding", "saturated", "a class for each score", "empty by its shape", "the same for any values"],
)
def test_one_output_that_shows_something_does_not_vouch_for_another(tmp_path, nodes, passes):
    stored = {"huge": floats(1e30), "pad": floats(-1)}
    text = f"g (float[N, 5] x) => (y, z) {{ y = Neg(x) {nodes} }}"
    path = save(tmp_path, parse(text, initializers=stored))
    assert ngimport.compare(path, against=path).passed == passes


@pytest.mark.parametrize(("op", "w", "shift"), [("Sigmoid", 1, -18), ("Tanh", 1e-7, 0)])
def test_a_tail_is_not_lost_in_the_error_of_its_function(tmp_path, op, w, shift):
    nodes = f"h = Mul(x, w) s = Add(h, shift) y = {op}(s)"
    a, b = (model(tmp_path, str(sign), nodes, w=sign * w, shift=shift) for sign in (1, -1))
    assert not ngimport.compare(a, {"x": SAMPLES}, against=b).passed


def test_inputs_that_give_results_are_tried_first(tmp_path):
    report = ngimport.compare(above(tmp_path, 20))
    assert report.passed
    assert report.outputs["y"].shape != (0,)


def test_a_conversion_keeps_names_only_for_the_same_tensors(tmp_path, request, framework_python):
    source, recording = request.config.rootpath / "models/tensorflow/digits", tmp_path / "r.npz"
    ngimport.compare(source, python=framework_python("tensorflow"), layers=True, record=recording)
    ngimport.convert(source, tmp_path / "out.onnx", verify=False)
    report = ngimport.compare(tmp_path / "out.onnx", against=recording, layers=True)
    assert report.passed
    assert {"Conv", "MaxPool", "Gemm"} <= {layer.operator for layer in report.layers if layer.own}


def test_onnxruntime_is_started_only_with_its_telemetry_off(tmp_path, monkeypatch):
    """A stand-in of that name notes what it finds when it is imported."""
    (tmp_path / "onnxruntime.py").write_text(
        f"import os\nopen({str(tmp_path / 'seen')!r}, 'a').write(os.environ.get('ORT_DISABLE_TELEMETRY', 'on'))\n"
    )
    path = model(tmp_path, "m", "y = Neg(x)")
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    for words in ["compare", path], ["convert", path, "-o", tmp_path / "out.onnx"]:
        subprocess.run([sys.executable, "-m", "ngimport", *words], capture_output=True)
    assert (tmp_path / "seen").read_text() == "11"


FRAMES = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\n    ^^^\n'


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        (
            f"I0000 00:00 hello\n{FRAMES}KeyError: 1\n\nDuring handling:\n\n{FRAMES}x.y.Bad: no\n  more",
            ["Bad: no", "  more"],
        ),
        (f"{FRAMES}ValueError: no\n\n[CALL STACK]\n" + "[0x7f] CNTK::Forward + 0xa3\n" * 500, ["ValueError: no"]),
        (f"{FRAMES}RuntimeError: no\n" + "00000000090AA8B8 <unknown> c10.dll!<unknown>\n" * 9, ["RuntimeError: no"]),
        (f"{FRAMES}Bad: no\n\nOriginal stack trace for 'x':\n" + '  File "b.py", line 2\n    h()\n', ["Bad: no"]),
        (
            f"{FRAMES}e.Bad: Graph execution error:\n\nDetected at node x defined at (most recent call last):\n"
            '  File "b.py", line 2, in h\n\n{{function_node f}} no such row',
            ["Bad:", "no such row"],
        ),
        ("WARNING:root: no GPU\nthere is no signature 'x'", ["there is no signature 'x'"]),
    ],
)
def test_a_frameworks_reason_is_told_without_its_stack(log, reason):
    assert reason_in(log) == reason


def test_cntks_reason(request, framework_python):
    path = request.config.rootpath / "models/cntk/digits.model"
    with pytest.raises(ngimport.Error, match="not match") as caught:
        live.record(FRONTENDS["cntk"].reference, framework_python("cntk"), path, {"image": noise(1, 3, 5)}, [])
    assert "0x" not in str(caught.value)


@pytest.mark.parametrize(("residue", "passes"), [(1e-7, True), (1e-3, False)])
def test_a_transform_may_leave_a_residue_where_ours_is_exactly_zero(tmp_path, residue, passes):
    signal = noise(3, 6, 1)
    expected = np.fft.fft(signal[..., 0].astype(float)).imag.astype("f")
    expected[:, 0] = residue
    np.savez(tmp_path / "expected.npz", y=expected)
    nodes = "s = DFT<axis=1>(x) i = Constant<value_int=1>() y = Gather<axis=2>(s, i)"
    path = model(tmp_path, "a", nodes, "float[N, 6, 1]", "float[N, 6]")
    assert ngimport.compare(path, {"x": signal}, against=tmp_path / "expected.npz").passed == passes


@pytest.mark.parametrize("layers", [False, True])
@pytest.mark.parametrize("draw", ["RandomNormalLike<scale = 2.0>(x)", "RandomUniform<shape = [2]>()"])
def test_a_model_that_samples_is_compared_on_the_same_random_numbers(tmp_path, draw, layers):
    policy, wrong = (
        model(tmp_path, op, f"drawn = {draw} mean = {op}(x) y = Add(mean, drawn)") for op in ("Sin", "Cos")
    )
    report = ngimport.compare(policy, layers=layers, record=tmp_path / "run.npz")
    assert report.passed
    assert any("random numbers in 'drawn'" in note for note in report.notes)
    assert ngimport.compare(policy, against=tmp_path / "run.npz").passed
    assert not ngimport.compare(wrong, against=tmp_path / "run.npz").passed


@pytest.mark.parametrize("nodes", ["p = Sigmoid(x) drawn = Bernoulli(p) y = Add(x, drawn)", "y = RandomNormalLike(x)"])
def test_a_draw_that_reads_values_or_is_the_output_is_not_fed(tmp_path, nodes):
    report = ngimport.compare(model(tmp_path, "sampler", nodes), {"x": np.tile(SAMPLES, (20, 1))})
    assert not report.passed
    assert not any("random numbers" in note for note in report.notes)


def test_a_list_counts_as_one_output(tmp_path):
    text = "g (float[N, 2] x) => (seq(float[1, 2]) rows, float[N, 2] y) { y = Neg(x) rows = SplitToSequence(x) }"
    right = save(tmp_path, parse(text), "right.onnx")
    wrong = save(tmp_path, parse(text.replace("Sequence(x)", "Sequence(y)")))
    report = ngimport.compare(right, {"x": SAMPLES}, record=tmp_path / "run.npz")
    assert str(report).endswith("PASSED: 2 of 2 outputs match")
    assert (report.outputs["rows[7]"].element_of, report.outputs["y"].element_of) == ("rows", None)
    assert str(ngimport.compare(wrong, against=tmp_path / "run.npz")).endswith("FAILED: 1 of 2 outputs match")


@pytest.mark.parametrize(("operand", "is_noted"), [("s", True), ("x", False)])
def test_a_mismatch_after_quantising_computed_floats_is_explained(tmp_path, operand, is_noted):
    nodes = f"s = Sin(x) q = QuantizeLinear({operand}, step) y = DequantizeLinear(q, step)"
    np.savez(tmp_path / "run.npz", x=SAMPLES, y=SAMPLES + 1)
    report = ngimport.compare(model(tmp_path, "qdq", nodes, step=0.01), against=tmp_path / "run.npz")
    assert any("a whole step" in note for note in report.notes) == is_noted
