"""Which layer takes the blame. The recordings are onnxruntime's, unless a test writes its own."""

import json
from itertools import count
from pathlib import Path

import numpy as np
import onnx
import pytest

import ngimport
from frontends.onnx.recorder import onnx_recorder
from ngcore.runtime.native.backend import NativeBackend
from tests.frontends.tensorflow import builders as tf

X = np.random.default_rng(0).standard_normal((4, 2)).astype(np.float32)
CHAIN = """
    net (float[N, 2] x) => (float[N, 2] y) <float[2, 2] stored = {1, 2, 3, 4}, float[2] variance = {1, 2}> {
        copy = Identity(stored)
        weight = Transpose(copy)
        [dense] product = MatMul(x, weight)
        epsilon = Constant<value_float = 0.001>()
        [shift] padded = Add(variance, epsilon)
        [scale] scaled = Div(product, padded)
        [squash] y = Atan(scaled)
    }
"""


@pytest.fixture
def model(tmp_path):
    numbers = count()

    def save(text):
        path = tmp_path / f"{next(numbers)}.onnx"
        onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 18, "own": 1]> {text}'), path)
        return path

    return save


@pytest.fixture
def check(model, tmp_path):
    def compare(text, changes=(), x=X, recorded=(), **options):
        """The model with `changes` against the model as given. `recorded` replaces or, with None, drops arrays."""
        arrays = onnx_recorder.record(str(model(text)), {"x": x}, [], True) | dict(recorded)
        np.savez(tmp_path / "recording.npz", **{key: array for key, array in arrays.items() if array is not None})
        for old, new in dict(changes).items():
            assert old in text
            text = text.replace(old, new)
        return ngimport.compare(model(text), None, tmp_path / "recording.npz", None, True, **options)

    return compare


def skipped(report):
    return {layer.name: layer.skipped for layer in report.layers if layer.skipped}


def test_errors_accumulate_after_the_culprit_and_own_errors_do_not(check):
    report = check(CHAIN, {"3, 4}": "3, 5}"})
    assert [(layer.name, layer.own.passed, layer.accumulated.passed) for layer in report.layers] == [
        ("dense", False, False),
        ("shift", True, True),
        ("scale", True, False),
        ("squash", True, False),
    ]
    assert report.layers[0].own.max_absolute_error == pytest.approx(np.abs(X[:, 1]).max())


def test_arithmetic_on_constants_is_a_layer(check):
    assert check(CHAIN, {"0.001": "0.1"}).culprits == ["shift"]


def test_a_weight_that_is_cast_like_an_input_is_its_readers(check):
    assert check(CHAIN.replace("Transpose(copy)", "CastLike(stored, x)"), {"3, 4}": "3, 5}"}).culprits == ["dense"]


def test_culprits_come_in_the_order_of_the_file(check):
    text = "net (float[N, 2] x) => (float[N, 2] y) { a = Sin(x) \n b = Cos(x) \n y = Sub(b, a) }"
    assert check(text, {"Sin": "Abs", "Cos": "Neg"}).culprits == ["a", "b"]


def test_a_fault_that_the_outputs_do_not_show_still_fails(check):
    text = "net (float[N, 2] x) => (float[N, 2] y) { a = Exp(x) \n y = Sign(a) }"
    report = check(text, {"Exp": "Cosh"})
    assert (report.outputs["y"].passed, report.culprits, report.passed) == (True, ["a"], False)


def test_a_changed_shape_neither_blames_nor_stops_the_later_layers(check):
    report = check(CHAIN, {"float[2, 2] stored = {1, 2, 3, 4}": "float[3, 2] stored = {1, 2, 3, 4, 5, 6}"})
    assert (report.culprits, skipped(report)) == (["dense"], {})
    assert report.outputs["y"].problem == "not computed"
    assert any("the whole model does not run: node 'scale'" in note for note in report.notes)


def test_a_layer_that_cannot_take_its_recorded_inputs_is_the_culprit(check):
    report = check(CHAIN, {"float[2, 2] stored = {1, 2, 3, 4}": "float[2, 3] stored = {1, 2, 3, 4, 5, 6}"})
    assert report.culprits == ["dense"]
    assert report.layers[0].own.problem.startswith("it does not run")


def test_an_unrecorded_tensor_puts_no_blame_on_its_reader(check):
    report = check(CHAIN, {"3, 4}": "3, 5}"}, recorded={"tensor/product": None})
    assert (report.passed, report.culprits, list(skipped(report))) == (False, [], ["dense", "scale"])
    assert "'dense'" in skipped(report)["scale"]


def test_the_reader_of_an_unrecorded_tensor_can_still_be_cleared(check):
    assert list(skipped(check(CHAIN, recorded={"tensor/product": None}))) == ["dense"]


def test_a_dtype_that_onnxruntime_keeps_to_itself_is_passed_over(check):
    report = check("net (float[N, 2] x) => (float[N, 2] y) { a = Cast<to = 16>(x) \n y = Cast<to = 1>(a) }")
    assert (report.passed, list(skipped(report))) == (True, ["a"])


def test_a_random_layer_is_no_culprit_and_hides_none(check):
    text = "net (float[N, 2] x) => (float[N, 2] y) { noise = RandomNormalLike(x) \n y = Add(x, noise) }"
    report = check(text)
    assert (report.passed, report.culprits, skipped(report)) == (False, [], {"noise": "it is random"})
    assert "'noise'" in str(report.outputs["y"].diagnosis)
    assert check(text, {"Add": "Sub"}).culprits == ["y"]


@pytest.mark.parametrize(("ratio", "blames_chance"), [(0.5, True), (0, False)])
def test_a_dropout_that_keeps_everything_is_no_cause(check, ratio, blames_chance):
    text = f"""
        net (float[N, 2] x) => (float[N, 2] y) <float ratio = {{{ratio}}}, bool training = {{1}}> {{
            kept = Dropout(x, ratio, training) \n y = Sin(kept)
        }}
    """
    assert ("random operator" in str(check(text, {"Sin": "Tanh"}).outputs["y"].diagnosis)) is blames_chance


@pytest.mark.parametrize("live", [True, False])
def test_names_that_end_in_an_index_are_no_lists(model, tmp_path, live):
    path = model("""
        net (float[N, 2] "x[0]") => (float[N, 2] "y[0]", float[N, 2] "y[2]") {
            "h[0]" = Sin("x[0]") \n "y[0]" = Abs("h[0]") \n "y[2]" = Neg("h[0]")
        }
    """)
    np.savez(tmp_path / "recording.npz", **onnx_recorder.record(str(path), {"x[0]": X}, [], True))
    report = ngimport.compare(path, against=None if live else tmp_path / "recording.npz", layers=True)
    assert (report.passed, list(report.outputs), len(report.layers), skipped(report)) == (True, ["y[0]", "y[2]"], 3, {})


CANCELLING = "net (float[1, 3] x) => (float y) { y = ReduceSum<keepdims = 0>(x) }"


@pytest.mark.parametrize(
    ("theirs", "options", "culprits"), [(1, {}, []), (1, {"atol": 1e-5}, ["y"]), (1000, {}, ["y"])]
)
def test_rounding_that_a_layer_magnifies_is_no_fault(check, theirs, options, culprits):
    # Float32 has no numbers between 2**24 and 2**24 + 2, so any sum from 0 to 2 is within rounding.
    x = np.float32([[2**24, 0.5, -(2**24)]])
    assert check(CANCELLING, x=x, recorded={"tensor/y": np.float32(theirs)}, **options).culprits == culprits


@pytest.mark.parametrize(("factor", "culprits"), [(1, []), (1.02, ["y"])])
def test_a_long_sum_taken_term_by_term_is_no_fault(check, factor, culprits):
    x = np.random.default_rng(0).standard_normal((1, 2_000_000), np.float32) ** 2
    theirs = np.cumsum(x)[-1] / np.float32(x.size * factor)
    text = "net (float[1, 2000000] x) => (float y) { y = ReduceMean<keepdims = 0>(x) }"
    report = check(text, x=x, recorded={"tensor/y": theirs})
    assert (report.culprits, list(skipped(report))) == (culprits, [] if culprits else ["y"])


def test_nan_on_both_sides_is_no_accumulated_error(check):
    report = check("net (float[N, 2] x) => (float[N, 2] y) { zero = Sub(x, x) \n y = Div(zero, zero) }")
    assert not report.passed
    assert "exceeds the tolerance" not in str(report)


def test_ties_that_are_broken_the_wrong_way_are_a_fault(check):
    text, halves = "net (float[1, 2] x) => (float[1, 2] y) { y = Round(x) }", np.float32([[0.5, 2.5]])
    assert check(text, x=halves, recorded={"tensor/y": np.float32([[1, 3]])}).culprits == ["y"]


def test_a_call_of_a_function_is_one_layer(check):
    text = """
        net (float[N, 2] x) => (float[N, 2] y) { [block] a = own.Block(x) \n y = Neg(a) }
        <domain: "own", opset_import: ["": 18]> Block (p) => (q) { r = Sin(p) \n q = Abs(r) }
    """
    report = check(text, {"Sin": "Cos"})
    assert [(layer.name, layer.operator, layer.is_culprit) for layer in report.layers] == [
        ("block", "Block", True),
        ("y", "Neg", False),
    ]


def test_a_loop_is_one_layer(check):
    text = """
        net (float[N, 2] x) => (float[N, 2] y) <int64 three = {3}> {
            [repeat] a = Loop(three, , x) <body = step (int64 i, bool on, float[N, 2] v) => (bool go, float[N, 2] w) {
                go = Identity(on) \n w = Sin(v)
            }>
            y = Neg(a)
        }
    """
    assert check(text, {"Sin": "Cos"}).culprits == ["repeat"]


def test_lists_are_recorded_and_fed(check):
    text = """
        net (float[N, 2] x) => (float[N, 2] y) {
            parts = SplitToSequence<axis = 0>(x) \n y = ConcatFromSequence<axis = 0>(parts)
        }
    """
    assert check(text, {"ToSequence<axis = 0>": "ToSequence<axis = 1>"}).culprits == ["parts"]


def test_layers_of_one_name_are_told_apart(model, tmp_path):
    arrays = {"input/x": X, "output/y": -np.abs(X), "tensor/a": np.abs(X), "tensor/y": X}
    np.savez(tmp_path / "own.npz", recording=json.dumps({"format": 1, "framework": "a", "version": "1"}), **arrays)
    path = model("net (float[N, 2] x) => (float[N, 2] y) { [same] a = Abs(x) \n [same] y = Neg(a) }")
    assert ngimport.compare(path, against=tmp_path / "own.npz", layers=True).culprits == ["same #2"]


def test_an_output_keeps_its_own_tolerance_as_a_layer(check):
    assert check(CHAIN, {"Atan": "Tanh"}, atol={"y": 1}).passed
    assert check(CHAIN, {"3, 4}": "3, 4.1}"}, atol={"y": 1}).culprits == ["dense"]


def test_a_fault_in_the_optimised_plan_alone_is_said_to_be(check, model, monkeypatch):
    wrong, prepare = ngimport.load(model(CHAIN.replace("Atan", "Tanh"))).graph, NativeBackend.prepare
    monkeypatch.setattr(NativeBackend, "prepare", lambda backend, graph: prepare(backend, wrong))
    report = check(CHAIN)
    assert (report.passed, report.culprits, report.unoptimised["y"].passed) == (False, [], True)
    assert "optimised plan" in str(report)
    assert "try --no-winograd" in str(report)
    assert "try --no-winograd" not in str(check(CHAIN, winograd=False))


@pytest.mark.parametrize(("sample", "compared"), [("recording_format_1", 0), ("recording_format_1_layers", 4)])
def test_recordings_with_and_without_inner_tensors(classifier, sample, compared):
    report = ngimport.compare(classifier, against=Path(__file__).parents[1] / "samples" / f"{sample}.npz", layers=True)
    assert (report.passed, len(report.layers), len(skipped(report))) == (bool(compared), 4, 4 - compared)
    assert all(output.passed for output in report.outputs.values())
    assert ("holds no intermediate tensors" in str(report).splitlines()[-1]) is not bool(compared)


@pytest.mark.parametrize("mode", ["MIN_COMBINED", "MIN_FIRST", "SCALED"])
def test_dequantising_a_weight_is_no_layer_and_its_reader_takes_the_blame(tmp_path, mode):
    nodes = [
        tf.placeholder("x", [4, 2]),
        tf.const("codes", np.uint8([1, 3])),
        tf.const("low", tf.f32(0)),
        tf.const("high", tf.f32(255)),
        tf.node("w", "Dequantize", "codes", "low", "high", mode=mode),
        tf.node("y", "Mul", "x", "w"),
    ]
    tf.write(path := tmp_path / "net.pbtxt", "".join(nodes))
    for second, culprits in ((3, []), (4, ["y"])):
        w = np.float32([1, second])
        arrays = {"input/x": X, "output/y": X * w, "tensor/w": w, "tensor/y": X * w}
        np.savez(tmp_path / "run.npz", recording=json.dumps({"format": 1, "framework": "a", "version": "1"}), **arrays)
        report = ngimport.compare(path, against=tmp_path / "run.npz", layers=True)
        assert ([layer.name for layer in report.layers], report.culprits) == (["y"], culprits)
