import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import ngimport
from ngimport.cli import main
from ngimport.comparison.differences import difference
from tests.platforms import posix_only

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture
def saved(tmp_path):
    def save(arrays):
        np.savez(tmp_path / "saved.npz", **arrays)
        return tmp_path / "saved.npz"

    return save


def test_against_onnxruntime_with_seeded_inputs(classifier):
    report = ngimport.compare(classifier)
    assert report.passed
    assert report.framework.startswith("onnxruntime ")
    assert {name: output.shape for name, output in report.outputs.items()} == {"scores": (2, 3), "loss": ()}
    assert [note.split(":")[0] for note in report.notes] == ["random inputs from seed 0"]


def test_against_onnxruntime_from_an_inner_tensor(classifier):
    report = ngimport.compare(classifier, {"hidden": [[1.0, -2.0, 3.0]]}, python=sys.executable, outputs=["errors"])
    assert (report.passed, report.outputs["errors"].shape) == (True, (1, 3))


def test_a_mismatch_gives_its_size(classifier, feeds, expected, saved):
    report = ngimport.compare(classifier, feeds, saved(expected | {"scores": np.float32([[3, 2.5, 0]])}))
    assert not report.passed
    assert not report
    assert str(report).split("\n")[1:4] == [
        "  output  shape   max abs error  max rel error    rtol     atol    cosine  top-1  verdict",
        "  scores  [1, 3]       5.00e-01       2.00e-01  0.0001  2.5e-05  0.994309   100%  MISMATCH: "
        "1 of 3 values differ",
        "  loss    []           0.00e+00       0.00e+00  0.0001    6e-05         -      -  match",
    ]
    assert str(report).endswith("FAILED: 1 of 2 outputs match")


@pytest.mark.parametrize(
    ("tolerance", "passed"),
    [({"rtol": 0.21}, True), ({"rtol": 0.19}, False), ({"atol": 0.51}, True), ({"atol": 0.49}, False)],
)
def test_tolerances(classifier, feeds, saved, tolerance, passed):
    assert (
        ngimport.compare(classifier, feeds, saved({"scores": np.float32([[3, 2.5, 0]])}), **tolerance).passed is passed
    )


@pytest.mark.parametrize(
    ("got", "want", "problem"),
    [
        ([np.nan, np.inf, -np.inf], [np.nan, np.inf, -np.inf], None),
        ([np.nan, 1.0], [0.0, 1.0], "1 of 2 values differ"),
        ([0.0, 1.0], [np.nan, 1.0], "1 of 2 values differ"),
        ([1e30, 0.0], [np.inf, 1.0], "2 of 2 values differ"),
        ([-1e9, 1.0, 2.0], [-1e9, 9.0, 2.0], "1 of 3 values differ"),
        (np.float32([50, 1e-4]), np.float32([50, 0]), None),
        ([-np.inf], [np.inf], "1 of 1 values differ"),
        ([2**60 + 1], [2**60], "1 of 1 values differ"),
        (["a", "b"], ["a", "bb"], "1 of 2 values differ"),
        (["é"], ["é".encode()], None),
        ([1.0], [[1.0]], "expected shape [1, 1]"),
        ([1], [1.0], "dtype int64, expected float64"),
        ([1.0], ["1.0"], "dtype float64, expected <U3"),
    ],
)
def test_verdicts(got, want, problem):
    assert difference(np.array(got), np.array(want)).problem == problem


def test_a_plain_file_may_hold_inputs_and_inner_tensors_and_lack_outputs(classifier, saved):
    report = ngimport.compare(
        classifier, against=saved({"x": [[3, 1]], "hidden": np.float32([[3, 2, -2]]), "other": 0})
    )
    assert (report.passed, list(report.outputs)) == (True, ["hidden"])
    assert report.notes == [
        "not compared, since the file lacks them: 'scores', 'loss'",
        "in the file, but not computed by the model: 'other'",
    ]


@pytest.mark.parametrize("arrays", [{}, {"y": 1}, {"x": [[3, 1]]}, {"w": np.float32([[1, 0, -1], [0, 2, 1]])}])
def test_nothing_to_compare_is_an_error(classifier, feeds, saved, arrays):
    with pytest.raises(ngimport.Error, match="no output could be compared"):
        ngimport.compare(classifier, feeds, saved(arrays))


def test_a_fed_tensor_is_not_compared_with_itself(classifier, saved):
    hidden = {"hidden": np.float32([[3, 2, -2]])}
    with pytest.raises(ngimport.Error, match="no output could be compared"):
        ngimport.compare(classifier, hidden, saved(hidden))


def test_a_recording_of_format_1_opens(classifier):
    report = ngimport.compare(classifier, against=SAMPLES / "recording_format_1.npz")
    assert (report.passed, list(report.outputs), report.notes) == (True, ["scores", "loss"], [])


def test_feeds_must_be_those_of_the_recording(classifier, feeds):
    assert ngimport.compare(classifier, feeds, SAMPLES / "recording_format_1.npz").passed
    with pytest.raises(ngimport.Error, match="input 'x' is not the one that the recording was made from"):
        ngimport.compare(classifier, {"x": [[0, 0]]}, SAMPLES / "recording_format_1.npz")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"recording": json.dumps({"format": 3, "framework": "", "version": ""})}, "has format 3"),
        ({"recording": "{"}, "header is damaged"),
        ({"scores": np.array([{}])}, "cannot be read: Object arrays"),
    ],
)
def test_unreadable_recordings(classifier, saved, arrays, message):
    with pytest.raises(ngimport.Error, match=message):
        ngimport.compare(classifier, against=saved(arrays))


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (
            "echo 'its own complaint' >&2; exit 1",
            r"onnxruntime did not run the model \(exit status 1\).*\n  \| its own complaint",
        ),
        ("exit 0", "did not run the model"),
        ("echo cannot import onnxruntime; exit 3", "(?s)onnxruntime cannot be imported.*pip install onnxruntime"),
        (None, "cannot run .*\n  --python takes the path of a Python interpreter"),
    ],
)
@posix_only("a shell script stands in for Python")
def test_a_recorder_that_fails(classifier, tmp_path, script, message):
    python = tmp_path / "python"
    if script:
        python.write_text(f"#!/bin/sh\n{script}\n")
        python.chmod(0o755)
    with pytest.raises(ngimport.Error, match=message):
        ngimport.compare(classifier, python=python)


@pytest.mark.parametrize("tolerance", [{"rtol": -1}, {"atol": float("nan")}, {"atol": float("inf")}])
def test_a_tolerance_that_decides_nothing_is_refused(classifier, tolerance):
    with pytest.raises(ngimport.Error, match="must be finite and not negative"):
        ngimport.compare(classifier, **tolerance)


def test_an_output_that_was_asked_for_must_be_in_the_file(classifier, feeds, expected, saved):
    with pytest.raises(ngimport.Error, match="the file has no value for 'hidden'"):
        ngimport.compare(classifier, feeds, saved(expected), outputs=["scores", "hidden"])


def test_a_file_of_inputs_and_outputs_does_not_vouch_for_itself(classifier, feeds, expected, saved):
    both = feeds | expected | {"scores": np.float32([[7, 7, 7]])}
    assert not ngimport.compare(classifier, both, saved(both)).passed
    with pytest.raises(ngimport.Error, match="'scores' is fed, so it would be compared with itself"):
        ngimport.compare(classifier, both, inputs=["scores"])


def test_a_cut_is_noted(classifier):
    report = ngimport.compare(classifier, {"hidden": [[1.0, -2.0, 3.0]]}, outputs=["scores"])
    assert report.notes == ["'hidden' is fed, so the layers that compute it were not compared"]


def test_a_recording_stands_in_for_the_live_run(classifier, tmp_path):
    ngimport.compare(classifier, record=tmp_path / "kept.npz", ranges={"x": (2, 3)})
    kept = np.load(tmp_path / "kept.npz")
    assert sorted(kept) == ["input/labels", "input/x", "output/loss", "output/scores", "recording"]
    assert ((kept["input/x"] >= 2) & (kept["input/x"] <= 3)).all()
    report = ngimport.compare(classifier, against=tmp_path / "kept.npz")
    assert (report.passed, report.notes, report.framework.split()[0]) == (True, [], "onnxruntime")


def test_a_recording_is_not_written_over_the_model(classifier):
    before = classifier.read_bytes()
    with pytest.raises(ngimport.Error, match="would overwrite"):
        ngimport.compare(classifier, record=classifier)
    assert classifier.read_bytes() == before


def test_trials_name_the_seeds_that_fail_and_keep_the_first(classifier, tmp_path):
    # This is wrong only for a negative input, and one number is drawn in each trial.
    signs = [np.random.default_rng(seed).standard_normal() < 0 for seed in (3, 4)]
    assert signs == [False, True]
    text = '<ir_version: 8, opset_import: ["": 13]> net (float[1] x) => (float[1] y) { y = Abs(x) }'
    onnx.save(onnx.parser.parse_model(text), classifier)
    report = ngimport.compare(
        classifier, seed=3, trials=2, record=tmp_path / "kept.npz", operators={"Abs": lambda x: x}
    )
    assert (report.passed, report.notes[-1], report.provenance.trials) == (False, "seeds that fail: 4", 2)
    assert np.load(tmp_path / "kept.npz")["input/x"] < 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"trials": 0}, "trials must be a whole number"),
        ({"trials": 2}, "every trial would be the same"),
        ({"trials": 2, "against": "any.npz"}, "needs a live run"),
        ({"record": "new.npz", "against": "any.npz"}, "cannot be used with --against"),
        ({"atol": {"score": 1}}, "did you mean 'scores'"),
    ],
)
def test_arguments_that_make_no_sense(classifier, feeds, arguments, message):
    with pytest.raises(ngimport.Error, match=message):
        ngimport.compare(classifier, feeds, **arguments)


@pytest.fixture
def altered(saved):
    def alter(changes):
        arrays = dict(np.load(SAMPLES / "recording_format_1_layers.npz")) | changes
        return saved({key: array for key, array in arrays.items() if array is not None})

    return alter


@pytest.mark.parametrize("layers", [False, True])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"input/x": None, "input/image": [[3, 1]]}, "it has the input 'image', and the model's are 'x', 'labels'"),
        ({"input/x": None}, "it lacks the input 'x'"),
        ({"input/x": np.float32([[3, 1, 0]])}, r"input 'x': it has shape \[1, 3\]"),
        ({"input/x": [["a", "b"]]}, "input 'x': it holds text"),
        ({"output/loss": None, "output/cost": 6}, "it has the output 'cost', and the model's are 'scores', 'loss'"),
    ],
)
def test_a_recording_that_does_not_fit(classifier, altered, changes, message, layers):
    with pytest.raises(ngimport.Error, match=f"the recording does not fit this model: {message}"):
        ngimport.compare(classifier, against=altered(changes), layers=layers)


def test_a_recorded_output_of_another_shape_is_no_match(classifier, altered):
    report = ngimport.compare(classifier, against=altered({"output/scores": np.float32([3, 2, 0])}))
    assert not report.passed
    assert report.notes == ["the recording does not fit this model: it has another shape for 'scores'"]


def test_nothing_but_nan_on_both_sides_is_no_match(classifier, feeds):
    report = ngimport.compare(classifier, feeds | {"x": [[np.nan, np.nan]]}, layers=True, outputs=["hidden"])
    assert (report.passed, report.culprits) == (False, [])
    assert "NaN on both sides" in report.outputs["hidden"].problem


def test_each_set_of_onnx_test_data_is_a_trial(classifier, feeds, expected, tmp_path):
    for number, outputs in enumerate([expected, expected | {"loss": np.float32(7)}]):
        folder = tmp_path / f"test_data_set_{number}"
        folder.mkdir()
        for side, arrays in (("input", feeds), ("output", outputs)):
            for index, array in enumerate(arrays.values()):
                onnx.save_tensor(onnx.numpy_helper.from_array(np.asarray(array)), folder / f"{side}_{index}.pb")
    assert ngimport.compare(classifier, against=tmp_path / "test_data_set_0").passed
    assert "1 of 2 trials fail" in ngimport.compare(classifier, against=tmp_path).outputs["loss"].problem


def test_a_tie_in_an_output_is_shown_from_the_scores(classifier, saved):
    text = """<ir_version: 8, opset_import: ["": 13]>
        net (float[2, 3] x) => (int64[2] best) { scores = Abs(x) \n best = ArgMax<axis = 1, keepdims = 0>(scores) }"""
    onnx.save(onnx.parser.parse_model(text), classifier)
    report = ngimport.compare(classifier, against=saved({"x": [[5, 1, -5], [1, 2, 0]], "best": [2, 1]}))
    assert report.outputs["best"].diagnosis.kind == "tie"


def test_weights_in_another_file_are_hashed(classifier, tmp_path):
    model, data = onnx.load(classifier), tmp_path / "weights"
    (weight,) = model.graph.initializer
    weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight), weight.name))
    onnx.save(model, classifier, save_as_external_data=True, location=data.name, size_threshold=0)
    files = ngimport.compare(classifier, against=SAMPLES / "recording_format_1.npz").provenance.files
    assert [file.sha256 for file in files if file.role == "weights"] == [hashlib.sha256(data.read_bytes()).hexdigest()]


def test_the_command_writes_its_reports_and_says_how_it_was_called(classifier, altered, tmp_path):
    recording = altered({"tensor/loss": np.float32(7)})
    words = ["compare", classifier, "--against", recording, "--layers", "--atol", "scores=0.5"]
    words = [*map(str, words), "--json", f"{tmp_path}/report.json", "--html", f"{tmp_path}/report.html"]
    with pytest.raises(SystemExit) as stopped:
        main(words)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (stopped.value.code, report["passed"], report["culprits"]) == (1, False, ["loss"])
    assert report["provenance"]["command"].split() == ["ngimport", *words]
    assert "ReduceSumSquare" in (tmp_path / "report.html").read_text()
