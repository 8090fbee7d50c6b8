"""What each model is held to, and what the summary then claims."""

import json
from html.parser import HTMLParser
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import ngimport
from ngimport.cli import main
from tests.frontends.tensorflow.builders import node, write
from tests.frontends.tensorflow.test_files import DOUBLE, with_signatures
from tests.ngimport.migration.conftest import X, copy_model, factor_of, write_recording, write_scaler
from tests.platforms import posix_only, words_of


def verdicts(migration):
    return {model.name: (model.status, model.reference) for model in migration.models}


def test_the_best_reference_that_there_is(folder, out, migrate):
    for name in ("recorded", "saved", "bare", "zoo"):
        write_scaler(folder / name / "m.onnx")
    write_recording(folder / "recorded/run.npz")
    np.savez(folder / "saved/inputs.npz", x=X, labels=[0, 1])
    np.savez(folder / "saved/expected.npz", y=2 * X)
    (folder / "zoo/test_data_set_0").mkdir()
    for name, array in {"input_0.pb": X, "output_0.pb": 2 * X}.items():
        onnx.save_tensor(onnx.numpy_helper.from_array(array), folder / "zoo/test_data_set_0" / name)
    copy_model("cntk", folder, "recording.npz")
    migration = migrate()
    assert verdicts(migration) == {
        "bare/m.onnx": ("passed", "framework"),
        "cntk/digits.model": ("passed", "imported model"),
        "recorded/m.onnx": ("passed", "recording"),
        "saved/m.onnx": ("passed", "saved outputs"),
        "zoo/m.onnx": ("passed", "recording"),
    }
    cntk = migration.models[1]
    assert "'samples.npz', which was not compared with the framework" in cntk.message
    assert "ngimport env create cntk" in cntk.caveats[0]
    assert ngimport.compare(folder / "bare/m.onnx", against=out / "bare/m.recording.npz").passed
    assert verdicts(migrate(frameworks=False))["bare/m.onnx"] == ("passed", "imported model")
    assert not any(b".ngimport-drafts" in file.read_bytes() for file in out.rglob("*.*") if file.suffix != ".sqlite")


def test_a_model_fails_on_any_of_its_own_recordings(folder, out, migrate):
    for name in ("second", "damaged", "misfit"):
        write_scaler(folder / name / "m.onnx")
    write_recording(folder / "second/a.npz")
    write_recording(folder / "second/b.npz", factor=2.1)
    (folder / "damaged/recording.npz").write_bytes((folder / "second/a.npz").read_bytes()[:300])
    np.savez(
        folder / "misfit/recording.npz",
        **{k.replace("/y", "/z"): v for k, v in np.load(folder / "second/a.npz").items()},
    )
    damaged, misfit, second = migrate().models
    assert (damaged.status, misfit.status, second.status) == ("error", "error", "mismatch")
    assert "recording.npz" in damaged.message and "does not fit" in misfit.message and "'b.npz'" in second.message
    assert not json.loads((out / second.report).with_suffix(".json").read_text())["passed"]
    assert not list(out.rglob("*.onnx"))
    with pytest.raises(SystemExit) as stop:
        main(words_of(second.command)[1:])
    assert stop.value.code == 1


def test_names_say_whose_a_recording_is(folder, migrate):
    for name, factor in {"net": 2, "net_big": 3, "other": 4}.items():
        write_scaler(folder / f"{name}.onnx", factor)
    write_recording(folder / "net.npz", 2)
    write_recording(folder / "recording_net_big.npz", 2)
    expected = [("passed", "recording"), ("mismatch", "recording"), ("passed", "framework")]
    assert list(verdicts(migrate()).values()) == expected


def test_a_recording_that_may_be_any_versions_counts_only_where_it_matches(folder, migrate):
    for version in (1, 2):
        write_scaler(folder / f"{version}/model.onnx", version)
    write_recording(folder / "recording.npz", 2)
    old, new = migrate().models
    assert (old.reference, new.reference) == ("framework", "recording")
    assert old.caveats == ["it does not match 'recording.npz', which may be another model's"]


def test_outputs_that_were_not_recorded_are_checked_and_named(folder, out, migrate):
    (folder / "both").mkdir()
    write(
        folder / "both/graph.pbtxt",
        DOUBLE.replace('"z"', '"before"') + node("inner", "Neg", "before") + node("z", "Abs", "inner"),
    )
    write(folder / "graph.pbtxt", DOUBLE + node("odd", "NoSuchOperator", "x"))
    np.savez(folder / "expected.npz", x=X[0], y=2 * X[0])
    np.savez(folder / "both/expected.npz", x=X[0], y=2 * X[0], inner=X[0])
    narrowed, both = migrate().models
    assert both.caveats == ["no values were saved for 'z', so ngimport's own run is the reference"]
    assert narrowed.caveats == ["its outputs are those that were saved, without 'z', 'odd'"]
    assert [list(ngimport.load(out / each.output).outputs) for each in (both, narrowed)] == [["y", "z", "inner"], ["y"]]


def test_other_signatures_are_not_claimed(folder, migrate):
    with_signatures(folder / "served", "train", "predict")
    (model,) = migrate(frameworks=False).models
    assert model.passed and model.caveats == ["only the signature 'predict' was converted, and it also has 'train'"]


def test_the_signature_is_the_one_that_was_recorded(folder, migrate):
    for name, result in {"negated": -X[0], "wrong": X[0]}.items():
        with_signatures(folder / name, "serving_default", "other")
        np.savez(folder / name / "expected.npz", **{"in": X[0], "out": result})
    negated, wrong = migrate().models
    assert negated.passed and "--signature other" in negated.command and "'serving_default'" in negated.caveats[1]
    assert wrong.status == "mismatch" and "--signature" not in wrong.command


def test_a_model_that_shows_nothing_on_random_inputs_does_not_pass(folder, migrate):
    write_scaler(folder / "blank.onnx", 0)
    (model,) = migrate().models
    assert (model.status, model.output) == ("inconclusive", None) and "inputs.npz" in model.hints[0]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name == "href" and not value.startswith("#")]


@posix_only("Windows refuses such names")
def test_names_stay_text_and_links_lead_somewhere(folder, out, migrate, capsys):
    names = ["javascript:a #?%41&<img src=x>", "-rf $(id) 'é", "\x1b[2J\n[bold]\u202e", "\udcff", "n" * 250]
    for name in names:
        write_scaler(folder / f"{name}.onnx")
    write_scaler(folder / "]]><b>\x01/bad.onnx", operator="</pre><img>\x1b[0m\x00")
    with pytest.raises(SystemExit) as stop:
        main(["migrate", str(folder), "-o", str(out), "-j", "1"])
    assert stop.value.code == 1
    printed = "".join(capsys.readouterr())
    assert "5 of 6 models passed; 1 error" in printed and r"\x1b[2J\n[bold]\u202e.onnx" in printed
    assert all(line.isprintable() for line in printed.split("\n"))

    page = Page((out / "summary.html").read_text("utf-8"))
    assert "img" not in page.tags and len(page.links) == 10
    assert all((out / unquote(link)).is_file() and not set(link) & set(":#?") for link in page.links)
    summary = json.loads((out / "summary.json").read_text())
    assert {model["name"] for model in summary["models"] if model["passed"]} == {f"{name}.onnx" for name in names}
    assert all(factor_of(out / model["output"]) == 2 for model in summary["models"] if model["passed"])
    (suite,) = ElementTree.parse(out / "junit.xml").getroot()
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["6", "0", "1"]
    assert r"</pre><img>\x1b[0m\x00" in suite.find("*/error").text
