"""What a report concludes, and how it reads in a terminal, in pytest and as JSON."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from ngimport import Error
from ngimport.comparison.differences import difference
from ngimport.comparison.provenance import hashed, python_call
from ngimport.comparison.report import merged
from ngimport.comparison.report_data import ComparedLayer
from ngimport.support.text_tables import table

# From the standard's own example.
SHA256_OF_ABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"


def strict(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def findings(report):
    return strict(report.to_json())["findings"]


def test_culprits_fail_a_report_even_if_their_errors_cancel(chain):
    report = chain("dcba", {1: 0.5, 3: -0.5})
    assert (report.culprits, report.outputs["y"].passed, report.passed) == (["c", "a"], True, False)
    assert str(report).endswith("FAILED: 1 of 1 outputs match; 2 culprits: 'c', 'a'")


def test_a_report_that_passes(chain):
    report = chain("abc")
    report.assert_passed()
    assert str(report).endswith("PASSED: 1 of 1 outputs match; no culprit in 3 layers compared")
    assert findings(report) == []


@pytest.mark.parametrize("form", [str, lambda r: r.to_json(), lambda r: r.to_html(), lambda r: r._repr_html_()])
def test_every_form_states_the_cause_and_the_provenance(chain, form):
    text = form(chain("abc", {1: 0.5}))
    for fact in ("a constant offset", SHA256_OF_ABC, "onnxruntime 1.20", "native", "0.0001", "compare net.onnx"):
        assert fact in text


def test_the_terminal_shows_what_matters_of_500_layers(chain):
    lines = str(chain([f"layer{i}" for i in range(500)], {100: 5e-6, 300: 0.5})).split("\n")
    rows = {words[1]: " ".join(words[3:]) for words in map(str.split, lines) if words[2:3] == ["Add"]}
    assert rows["layer300"] == "5.00e-01 5.00e-01 CULPRIT"
    assert rows["layer301"].endswith("match, error inherited")
    assert {"layer100", "layer299", "layer499"} < rows.keys()
    assert len(lines) < 60


def test_the_terminal_is_not_flooded_when_everything_is_wrong(chain, off_by):
    report = chain([f"layer{i}" for i in range(500)], dict.fromkeys(range(500), 1))
    text = str(replace(report, outputs={f"y[{i}]": off_by(i > 90) for i in range(100)}))
    assert "and 495 more culprits" in text
    assert "y[99]" in text
    assert text.count("\n") < 200


def test_control_characters_are_shown_and_not_sent(chain):
    name = "a\x1b[2J\nPASSED\r\x9b\u202e\ud800"
    report = chain([name], {0: 1})
    layers = [*report.layers, ComparedLayer(name, name, skipped=name)]
    stated = replace(report.provenance, command=name)
    report = replace(report, path=name, framework=name, notes=[name], layers=layers, provenance=stated)
    with pytest.raises(AssertionError) as failure:
        report.assert_passed()
    for text in (str(report), str(failure.value), report.to_html()):
        assert r"a\x1b[2J\nPASSED\r\x9b\u202e\ud800" in text
        assert all(line.isprintable() and not line.startswith("PASSED") for line in text.split("\n"))
    assert strict(report.to_json())["culprits"] == [name]


def test_wide_characters_keep_a_table_aligned():
    assert table([("卷积", 1), ("conv", 2)], indent=0) == ["卷积  1", "conv  2"]


def test_a_failure_in_pytest_points_at_the_test_and_leads_with_the_verdict(chain):
    with pytest.raises(AssertionError) as failure:
        chain("abc", {1: 0.5}).assert_passed()
    assert failure.traceback.filter(failure)[-1].name.startswith("test_")
    assert str(failure.value).startswith("0 of 1 outputs match; 1 culprit: 'b' (net.onnx against onnxruntime 1.20)\n")
    assert "culprit 'b' (Add): 6 of 6 values differ\n  cause " in str(failure.value)


def test_json(chain):
    stated = strict(chain("abc", {1: 0.5}).to_json())
    assert (stated["format"], stated["passed"], stated["culprits"]) == (1, False, ["b"])
    output = stated["outputs"]["y"]
    assert (output["passed"], output["shape"], output["max_absolute_error"]) == (False, [2, 3], 0.5)
    assert (output["diagnosis"]["kind"], output["tolerance"]) == ("offset", {"rtol": 1e-4, "atol": 1e-5})
    assert [layer["own"]["passed"] for layer in stated["layers"]] == [True, False, True]
    assert (stated["provenance"]["seed"], stated["provenance"]["rtol"]) == (7, {"y": 1e-4})


def test_json_has_null_for_an_infinite_error(chain):
    output = strict(chain("a", {0: np.nan}).to_json())["outputs"]["y"]
    assert (output["max_absolute_error"], output["nans"]) == (None, [6, 0])


def test_only_the_optimised_plan_disagrees(chain, off_by):
    report = replace(chain("ab"), outputs={"y": off_by(1)})
    assert "only the optimised plan disagrees on 'y'" in str(replace(report, unoptimised={"y": off_by(0)}))
    assert "optimised plan" not in str(replace(report, unoptimised={"y": off_by(1)}))


def test_small_errors_add_up_only_if_every_layer_was_seen(chain):
    report = chain("abcd", {1: 8e-6, 2: 8e-6})
    assert report.culprits == []
    assert findings(report)[0].endswith("add up: the accumulated error first exceeds the tolerance at 'c'")
    unseen = replace(report, layers=[ComparedLayer("first", "Loop", skipped="not recorded"), *report.layers])
    assert "add up" not in str(unseen)
    assert findings(unseen)[1] == "1 of 5 layers could not be compared: not recorded (1)"
    assert findings(chain("abcd", {1: 1})) == []


def test_the_first_nan_is_traced_and_a_shared_mask_is_not(chain):
    assert findings(chain("abc", {1: np.nan})) == [
        "the first NaN is in 'b' (Add): ngimport has 6 there, and the reference 0"
    ]
    mask = difference(np.float32([0, -np.inf]), np.float32([0, -np.inf]))
    assert findings(replace(chain("a"), layers=[ComparedLayer("mask", "Where", mask, mask)])) == []


def test_a_layer_that_is_nan_on_both_sides_is_neither_culprit_nor_match(chain):
    blank = difference(np.float32([np.nan]), np.float32([np.nan]))
    report = replace(chain("a"), outputs={"y": blank}, layers=[ComparedLayer("log", "Log", blank, blank)])
    assert (report.passed, report.culprits) == (False, [])
    assert "the first NaN is in 'log'" in str(report)
    assert "1 of 1 layer could not be compared: all values are NaN on both sides" in str(report)


def test_what_fails_in_one_trial_has_failed(chain):
    report = merged([chain("abc"), chain("abc", {2: 1}), chain("abc", {0: 0.5})])
    assert report.culprits == ["a", "c"]
    assert report.outputs["y"].max_absolute_error == 1


@pytest.mark.parametrize("method", ["write_json", "write_html"])
def test_a_report_is_written_but_never_over_its_inputs(chain, tmp_path, method):
    write = getattr(chain(["größe"]), method)
    write(tmp_path / "report")
    assert SHA256_OF_ABC in (tmp_path / "report").read_text("utf-8")
    with pytest.raises(Error, match="would overwrite"):
        write(tmp_path / "net.onnx")
    with pytest.raises(Error, match="cannot write"):
        write(tmp_path / "absent" / "report")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["net.onnx", "report"]


def test_folders_and_checkpoints_are_hashed_file_by_file(tmp_path):
    (tmp_path / "saved/assets").mkdir(parents=True)
    names = ["saved/saved_model.pb", "saved/assets/words", "ckpt[1].data-00000-of-00001", "ckpt[1].index"]
    names += ["ckpt[1]0.index", "saved/notes"]
    for name in names:
        (tmp_path / name).write_bytes(b"abc")
    files = hashed(model=[tmp_path / "saved"], weights=[tmp_path / "ckpt[1]", None, tmp_path / names[0]])
    assert [file.path for file in files] == [str(tmp_path / name) for name in names[:4]]
    assert [file.role for file in files] == ["model", "model", "weights", "weights"]
    assert {file.sha256 for file in files} == {SHA256_OF_ABC}


def test_a_python_call_names_its_arrays_without_printing_them():
    call = python_call("net.pb", feeds={"x": np.zeros((2, 3), np.uint8)}, against=None, layers=True)
    assert call == "ngimport.compare('net.pb', feeds={'x': <uint8[2, 3]>}, layers=True)"


def test_only_html_needs_jinja2():
    script = "import sys, ngimport; ngimport.Report; sys.exit('jinja2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
