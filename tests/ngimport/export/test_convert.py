"""`convert`: what it verifies, and what it leaves on disk."""

import json
import shutil
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest

import ngimport
from ngimport.comparison import live
from ngimport.export import models, saving
from ngimport.export.graphs import export_graph
from tests.frontends.onnx.builders import floats, load, noise
from tests.ngimport.export.running import DIGITS, assert_gives, declared_inputs

WEIGHTS = {"a": noise(300, 40), "b": noise(300, 40, seed=1)}


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def large(tmp_path, monkeypatch):
    """A model whose weights do not fit in one file."""
    monkeypatch.setattr(saving, "LARGEST_FILE", 10_000)
    text = "g (float[N, 40] x) => (y) { t = Transpose(a)\nh = MatMul(x, t)\ny = MatMul(h, b) }"
    load(tmp_path, text, initializers=WEIGHTS)
    return tmp_path / "model.onnx"


def test_by_default_it_verifies_at_two_batch_sizes(command, out):
    status, text = command("convert", DIGITS["tensorflow"], "-o", out)
    assert status == 0
    for part in ("f32[N, 8, 8, 1]", "run by onnxruntime", "batch sizes 3 and 1", f"wrote {out}, verified\n"):
        assert part in text
    assert "optimisations on as well" in text
    assert list(out.parent.iterdir()) == [out]


def test_a_file_that_the_runtimes_optimiser_gets_wrong_is_not_written(tmp_path, out):
    """It moves the small factor behind the product, which then overflows."""
    text = "g (float[2, 2] x, float[2, 2] w) => (y) <float small = {1e-30}> { h = Mul(x, small)\ny = MatMul(h, w) }"
    load(tmp_path, text)
    large = np.full((2, 2), 1e30, np.float32)
    conversion = ngimport.convert(tmp_path / "model.onnx", out, {"x": large, "w": large})
    assert (conversion.passed, out.exists()) == (False, False)
    assert "matches only with onnxruntime's graph optimisations off" in str(conversion)


@pytest.mark.parametrize(("noise", "written"), [(1.5e-5, True), (4e-5, False)])
def test_the_optimiser_may_round_a_little_further_than_the_file(tmp_path, out, monkeypatch, noise, written):
    load(tmp_path, "g (float[40, 50] x) => (y) { y = Tanh(x) }")
    x = np.random.default_rng(0).normal(0, 3, (40, 50)).astype(np.float32)
    x[0, 0] = 0
    error = np.random.default_rng(1).normal(0, 1e-6, x.shape).astype(np.float32)
    error[0, 0] = noise
    record = live.record

    def noisy(*arguments, optimise, **options):
        recording = record(*arguments, optimise=optimise, **options)
        return replace(recording, outputs={"y": recording.outputs["y"] + error * optimise})

    monkeypatch.setattr(live, "record", noisy)
    conversion = ngimport.convert(tmp_path / "model.onnx", out, {"x": x})
    assert out.exists() == written
    assert ("just past the tolerance" in str(conversion)) == written


def test_a_recording_gives_the_reference_and_the_types_that_caffe2_lacks(out):
    conversion = ngimport.convert(DIGITS["caffe2"], out, against=DIGITS["caffe2"].with_name("recording.npz"))
    assert conversion.verified
    assert conversion.report.framework.startswith("Caffe2")
    assert "compared at batch sizes 16 and 1" in conversion.report.notes
    assert declared_inputs(out)["image"][1:] == [1, 8, 8]


def test_a_batch_that_is_only_free_in_name_is_reported(tmp_path, out):
    load(tmp_path, "g (float[N, 2] x) => (y) <int64[2] to = {2, 1}> { y = Reshape(x, to) }")
    conversion = ngimport.convert(tmp_path / "model.onnx", out)
    assert conversion.verified
    assert "compared at batch size 1 only" in str(conversion)


def test_a_mismatch_exits_with_1_and_leaves_nothing(command, large, out, tmp_path):
    np.savez(tmp_path / "wrong.npz", x=noise(2, 40), y=noise(2, 40))
    status, text = command("convert", large, "-o", out, "--against", tmp_path / "wrong.npz")
    assert (status, list(out.parent.iterdir())) == (1, [])
    assert f"{out} was not written" in text


def test_reports_are_written_after_a_mismatch_too(command, classifier, feeds, expected, out, tmp_path):
    np.savez(tmp_path / "wrong.npz", **feeds, scores=expected["scores"] + 1)
    data, page = tmp_path / "report.json", tmp_path / "report.html"
    flags = ["--against", tmp_path / "wrong.npz", "--json", data, "--html", page]
    assert (command("convert", classifier, "-o", out, *flags)[0], out.exists()) == (1, False)
    stated = json.loads(data.read_text())
    assert (stated["passed"], stated["verified"], stated["source"]) == (False, False, str(classifier))
    assert stated["report"]["outputs"]["scores"]["max_absolute_error"] == 1
    assert stated["report"]["provenance"]["command"].startswith("ngimport convert")
    assert all(part in page.read_text("utf-8") for part in (">Failed<", "was not written", "heat-map"))


def test_a_report_says_when_nothing_was_verified_and_spares_the_new_file(command, classifier, out):
    conversion = ngimport.convert(classifier, out, verify=False)
    stated = json.loads(conversion.to_json())
    assert (stated["passed"], stated["verified"], stated["report"]) == (True, False, None)
    assert stated["inputs"]["x"]["shape"] == [None, 2]
    assert ">Unverified<" in conversion.to_html()
    with pytest.raises(ngimport.Error, match="would overwrite"):
        conversion.write_html(out)
    status, text = command("convert", classifier, "-o", out, "--json", out)
    assert (status, "each need a file of their own" in text) == (2, True)
    onnx.checker.check_model(out)


def test_a_fault_that_shows_only_at_the_second_size_is_caught(tmp_path, out, monkeypatch):
    """The planted export divides by the first batch size, where the source divides by the real one."""
    (tmp_path / "faulty").mkdir()
    faulty = load(
        tmp_path / "faulty", "g (float[N, 2] x) => (y) <float n = {3}> { s = ReduceSum(x)\ny = Div(s, n) }"
    ).graph
    load(tmp_path, "g (float[N, 2] x) => (y) <float n = {2}> { m = ReduceMean(x)\ny = Mul(m, n) }")
    monkeypatch.setattr(models, "export_graph", lambda _, *names, **options: export_graph(faulty, *names, **options))
    conversion = ngimport.convert(tmp_path / "model.onnx", out)
    assert "1 of 2 trials fail" in conversion.report.outputs["y"].problem
    assert not out.exists()


def test_a_mismatch_spares_an_earlier_file(classifier, feeds, expected, out, tmp_path):
    out.write_bytes(b"earlier")
    np.savez(tmp_path / "wrong.npz", **expected | {"loss": np.float32(7)})
    conversion = ngimport.convert(classifier, out, feeds, tmp_path / "wrong.npz")
    assert not conversion
    assert contents(out.parent) == {out.name: b"earlier"}


def test_a_file_that_onnxruntime_does_not_finish_is_kept_only_on_request(command, classifier, out):
    status, text = command("convert", classifier, "-o", out, "--timeout", "0.001")
    assert (status, list(out.parent.iterdir())) == (2, [])
    assert "--no-verify" in text
    status, text = command("convert", classifier, "-o", out, "--no-verify")
    assert (status, out.exists(), "UNVERIFIED" in text) == (0, True, True)


def test_without_onnxruntime_the_file_is_said_to_be_unverified(classifier, out, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    conversion = ngimport.convert(classifier, out)
    assert (conversion.passed, conversion.verified, out.exists()) == (True, False, True)
    assert "unverified, since onnxruntime cannot be imported" in str(conversion)


def test_large_weights_go_to_a_file_that_moves_with_the_model(large, out, tmp_path):
    conversion = ngimport.convert(large, out)
    assert conversion.verified
    assert "new.onnx.data, which must stay beside the model" in str(conversion)
    assert sorted(contents(out.parent)) == ["new.onnx", "new.onnx.data"]
    assert out.stat().st_size < 2000
    moved = out.parent.rename(tmp_path / "moved") / out.name
    x = noise(2, 40) / 100
    assert_gives(moved, {"x": x}, {"y": x @ WEIGHTS["a"].T @ WEIGHTS["b"]})


@pytest.mark.parametrize(
    ("framework", "target"),
    [
        ("onnx", "digits.onnx"),
        ("caffe2", "init_net.pb"),
        ("tensorflow", "digits/saved_model.pb"),
        ("tensorflow", "digits/variables/variables.index"),
    ],
)
def test_the_source_is_never_overwritten(framework, target, tmp_path):
    folder = shutil.copytree(DIGITS[framework].parent, tmp_path / "copy")
    path, before = folder / DIGITS[framework].name, contents(folder)
    (tmp_path / "link.onnx").symlink_to(folder / target)
    options = {"input_shapes": {"image": [1, 1, 8, 8]}, "input_dtypes": {"image": "float32"}}
    options = options | {"weights": folder / target} if framework == "caffe2" else {}
    with pytest.raises(ngimport.Error, match="would overwrite"):
        ngimport.load(path, **options).export_onnx(tmp_path / "link.onnx")
    with pytest.raises(ngimport.Error, match="would overwrite"):
        ngimport.convert(path, folder / target, **options)
    assert contents(folder) == before


def test_nor_is_its_external_data(large, tmp_path):
    onnx.save(onnx.load(large), large, save_as_external_data=True, location="new.onnx.data")
    before = contents(tmp_path)
    with pytest.raises(ngimport.Error, match=r"new\.onnx\.data would overwrite"):
        ngimport.load(large).export_onnx(tmp_path / "new.onnx")
    assert contents(tmp_path) == before


def test_nor_an_input(classifier, command, tmp_path):
    np.save(tmp_path / "x.npy", floats([[1, 2]]))
    status, text = command("convert", classifier, "-i", f"x={tmp_path / 'x.npy'}", "-o", tmp_path / "x.npy")
    assert (status, "would overwrite" in text) == (2, True)


def test_a_missing_folder_is_an_error(classifier, tmp_path):
    with pytest.raises(ngimport.Error, match=r"cannot write .*(No such file|Path not found|cannot find the path)"):
        ngimport.load(classifier).export_onnx(tmp_path / "nowhere" / "new.onnx")
