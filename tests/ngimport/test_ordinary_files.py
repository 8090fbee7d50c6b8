"""The bundled models as they reach people: renamed, edited on Windows, in odd folders, or still packed."""

import bz2
import gzip
import io
import json
import lzma
import os
import shutil
import tarfile
from pathlib import Path
from typing import NamedTuple

import cramjam
import numpy as np
import onnx
import pytest
from google.protobuf import text_format

import ngimport
from frontends.caffe2.messages import SCHEMA as CAFFE2
from frontends.tensorflow.schema import SCHEMA as TENSORFLOW
from ngimport.cli import main
from tests.platforms import posix_only

MODELS = Path(__file__).parents[2] / "models"
# With what a shell or a glob pattern would act on.
ODD = "my modèles [1] 模型 & co's"


class Saved(NamedTuple):
    framework: str
    path: Path

    def check(self, **options):
        recording = np.load(MODELS / self.framework / "recording.npz")
        results = ngimport.load(self.path, **options).run({"image": recording["input/image"]})
        np.testing.assert_allclose(*results.values(), recording["output/probabilities"], rtol=1e-4, atol=1e-5)


def as_text(schema, kind, path):
    return text_format.MessageToString(schema.parse(kind, path.read_bytes()))


def save(form, folder):
    framework, _, variant = form.partition(" ")
    source = MODELS / framework / ("digits" if framework == "tensorflow" else "")
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.py", "*.npz", "*.json", "__pycache__"))
    path = folder / {"onnx": "digits.onnx", "caffe2": "predict_net.pb", "cntk": "digits.model"}.get(framework, "")
    match framework, variant:
        case "onnx", "external":
            onnx.save(onnx.load(path), path, save_as_external_data=True, location="digits.onnx.data", size_threshold=0)
        case "onnx", "textproto" | "json" | "onnxtxt":
            onnx.save(onnx.load(path), path, format=variant)
        case "caffe2", "text":
            for net in folder.iterdir():
                net.write_text(as_text(CAFFE2, "NetDef", net), "utf-8")
        case "tensorflow", "file":
            path = folder / "saved_model.pb"
        case "tensorflow", "text":
            text = as_text(TENSORFLOW, "SavedModel", folder / "saved_model.pb")
            (folder / "saved_model.pbtxt").write_text(text, "utf-8")
            (folder / "saved_model.pb").unlink()
        case "tensorflow", "meta" | "meta-text":
            (graph,) = TENSORFLOW.parse("SavedModel", (folder / "saved_model.pb").read_bytes()).meta_graphs
            (folder / "saved_model.pb").unlink()
            path = folder / "net.ckpt.meta"
            path.write_bytes(graph.SerializeToString() if variant == "meta" else str(graph).encode())
            for part in (folder / "variables").iterdir():
                part.rename(folder / part.name.replace("variables", "net.ckpt"))
    return Saved(framework, path)


def options_for(form):
    return {"signature": "serving_default"} if "meta" in form else {}


TEXTS = ["onnx textproto", "onnx json", "onnx onnxtxt", "caffe2 text", "tensorflow text", "tensorflow meta-text"]
BINARIES = ["onnx", "onnx external", "caffe2", "cntk", "tensorflow", "tensorflow file", "tensorflow meta"]

EDITS = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "bom": lambda text: b"\xef\xbb\xbf" + text,
    "notepad": lambda text: b"\xef\xbb\xbf\r\n" + text.replace(b"\n", b"\r\n").rstrip(),
}


def edit_texts(folder, edit):
    graphs = [path for path in folder.iterdir() if path.suffix in (".onnx", ".pb", ".pbtxt", ".meta")]
    for path in set(graphs) - {folder / "fingerprint.pb"}:
        path.write_bytes(edit(path.read_bytes()))


def rename_all(saved, folder, rename):
    for path in sorted(folder.rglob("*"), reverse=True):
        path.rename(path.with_name(rename(path.name)))
    return saved if saved.path == folder else saved._replace(path=folder / rename(saved.path.name))


def upper_extension(name):
    stem, extension = os.path.splitext(name)
    return stem + extension.upper()


def without_extension(name):
    """Only its extension says which part of a checkpoint a file is, and a model names its external data."""
    stem, extension = os.path.splitext(name)
    return name if extension.startswith((".index", ".data")) else stem


RENAMINGS = {"upper-case extension": upper_extension, "upper case": str.upper, "no extension": without_extension}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("form", TEXTS)
def test_text_from_windows(form, edit, tmp_path):
    saved = save(form, tmp_path / "model")
    edit_texts(tmp_path / "model", EDITS[edit])
    saved.check(**options_for(form))


@pytest.mark.parametrize("form", TEXTS)
def test_text_in_utf_16_says_how_to_save_it(form, tmp_path):
    saved = save(form, tmp_path / "model")
    edit_texts(tmp_path / "model", lambda text: text.decode().encode("utf-16"))
    with pytest.raises(ngimport.Error, match=r"UTF-16.*\n.*save it as UTF-8"):
        ngimport.load(saved.path)


@pytest.mark.parametrize("renaming", RENAMINGS)
@pytest.mark.parametrize("form", BINARIES + TEXTS)
def test_renamed_files(form, renaming, tmp_path):
    rename_all(save(form, tmp_path / ODD), tmp_path / ODD, RENAMINGS[renaming]).check(**options_for(form))


@pytest.mark.parametrize("weights", ["NET.CKPT", "NET.CKPT.INDEX", "NET.CKPT.DATA-00000-OF-00001"])
def test_a_checkpoint_that_is_named_in_upper_case(weights, tmp_path):
    saved = rename_all(save("tensorflow meta", tmp_path / ODD), tmp_path / ODD, str.upper)
    saved.check(signature="serving_default", weights=tmp_path / ODD / weights)


@posix_only("on Windows the two are one name")
def test_a_tensor_s_file_never_stands_in_for_one_in_another_case(tmp_path):
    path = tmp_path / "digits.onnx"
    separately = {"save_as_external_data": True, "all_tensors_to_one_file": False, "size_threshold": 0}
    onnx.save(onnx.load(MODELS / "onnx/digits.onnx"), path, **separately)
    (tmp_path / "4.weight").rename(tmp_path / "4.WEIGHT")
    with pytest.raises(ngimport.Error, match=r"'4\.weight': no such file"):
        Saved("onnx", path).check()


def test_saved_model_pb_from_inside_its_folder(monkeypatch):
    monkeypatch.chdir(MODELS / "tensorflow/digits")
    for path in ("saved_model.pb", ".", "../digits/"):
        Saved("tensorflow", path).check()


def command(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, arguments)))
    assert not stopped.value.code


@pytest.mark.parametrize("form", ["onnx external", "caffe2", "cntk", "tensorflow file"])
def test_every_command_takes_odd_paths(form, tmp_path, capsys):
    framework, model = save(form, tmp_path / ODD)
    odd = str(tmp_path / ODD / ODD)
    inputs = shutil.copy(MODELS / framework / "samples.npz", f"{odd} in.NPZ")
    recording = shutil.copy(MODELS / framework / "recording.npz", f"{odd} recording")
    command("inspect", model, "--json", f"{odd}.inspection")
    command("run", model, "-i", inputs, "-o", f"{odd} out.NPZ")
    command("bench", model, "-i", inputs, "--seconds", "0")
    command("compare", model, "--against", recording, "--json", f"{odd}.json", "--html", f"{odd}.html")
    command("convert", model, "-o", f"{odd}.ONNX", "--against", recording)
    command("compare", model, "--against", f"{odd}.ONNX")
    command("recorder", framework, "-o", f"{odd}.py")
    assert ODD in capsys.readouterr().out
    expected = np.load(recording)["output/probabilities"]
    np.testing.assert_allclose(np.load(f"{odd} out.NPZ")["probabilities"], expected, rtol=1e-4, atol=1e-5)
    for written in (f"{odd}.inspection", f"{odd}.json"):
        assert json.loads(Path(written).read_bytes())["path"] == str(model)
    assert "modèles [1] 模型" in Path(f"{odd}.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("form", "renaming", "environment"),
    [
        ("onnx external", "no extension", "onnx"),
        ("onnx json", "upper case", "onnx"),
        ("caffe2 text", "no extension", "caffe2"),
        ("cntk", "upper case", "cntk"),
        ("tensorflow file", "no extension", "tensorflow"),
        ("tensorflow meta", "no extension", "tensorflow"),
    ],
)
def test_live_comparisons(form, renaming, environment, framework_python, tmp_path):
    python, saved = framework_python(environment), save(form, tmp_path / ODD)
    if form in TEXTS:
        edit_texts(tmp_path / ODD, EDITS["notepad"])
    saved = rename_all(saved, tmp_path / ODD, RENAMINGS[renaming])
    feeds = dict(np.load(MODELS / saved.framework / "samples.npz"))
    ngimport.compare(saved.path, feeds, python=python, record=tmp_path / ODD / ODD, **options_for(form)).assert_passed()


def tarred(data, format):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w", format=format) as archive:
        member = tarfile.TarInfo("digits.onnx")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


PACKERS = {
    "tar": lambda data: tarred(data, tarfile.PAX_FORMAT),
    "tar of GNU's": lambda data: tarred(data, tarfile.GNU_FORMAT),
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: bytes(cramjam.zstd.compress(data)),
    # Python writes no 7z. This is the signature and the version that its specification gives.
    "7z": lambda data: b"7z\xbc\xaf\x27\x1c\x00\x04" + data,
}


@pytest.mark.parametrize("kind", PACKERS)
def test_an_archive_says_to_unpack_it(kind, tmp_path):
    (packed := tmp_path / "digits.onnx").write_bytes(PACKERS[kind]((MODELS / "onnx/digits.onnx").read_bytes()))
    message = rf"digits\.onnx: this is an archive \({kind.split()[0]}\)\n  Unpack it"
    with pytest.raises(ngimport.Error, match=message):
        ngimport.load(packed)
    with pytest.raises(ngimport.Error, match=message):
        ngimport.load(MODELS / "caffe2/predict_net.pb", weights=packed)


def test_a_zip_of_a_download_is_not_taken_for_keras(tmp_path):
    (tmp_path / "download").mkdir()
    (tmp_path / "download/config.json").write_bytes(b"{}")
    with pytest.raises(ngimport.Error, match=r"an archive \(zip\)\n  Unpack it"):
        ngimport.load(shutil.make_archive(tmp_path / "model", "zip", tmp_path / "download"))


def test_a_model_that_spells_tar_s_mark_is_no_archive(tmp_path):
    model = onnx.load(MODELS / "onnx/digits.onnx")
    model.producer_name = "x" * 400
    model.producer_name = ("x" * (256 - model.SerializeToString().index(b"xxx")) + "mustard").ljust(400)
    onnx.save(model, tmp_path / "model.onnx")
    assert (tmp_path / "model.onnx").read_bytes()[257:262] == b"ustar"
    Saved("onnx", tmp_path / "model.onnx").check()
