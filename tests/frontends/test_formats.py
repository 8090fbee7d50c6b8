"""Telling formats apart, and files that are none of them."""

import gzip
import io
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import ngimport

MODELS = Path(__file__).parents[2] / "models"
FILES = {
    "onnx/digits.onnx": "ONNX",
    "tensorflow/digits/saved_model.pb": "TensorFlow",
    "caffe2/predict_net.pb": "Caffe2",
    "cntk/digits.model": "CNTK",
}
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1234\n"


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, "")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "the file is empty"),
        (LFS_POINTER, "Git LFS pointer.*\n  Fetch it with `git lfs pull`"),
        (b"\xef\xbb\xbf" + LFS_POINTER.replace(b"\n", b"\r\n"), "Git LFS pointer"),
        (zipped("model/data.pkl"), "PyTorch file\n.*torch.onnx.export"),
        (b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", "PyTorch file"),
        (zipped("x.npy"), "NumPy arrays"),
        (zipped("model.onnx"), "an archive"),
        (gzip.compress(b"model"), "an archive"),
        (b"\n<!DOCTYPE html><html>", "a web page"),
        (b"just some notes\n", "not a model file that ngimport reads"),
        (np.random.default_rng(0).bytes(4096), "not a model file that ngimport reads"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_other_files_are_named(tmp_path, contents, message):
    (tmp_path / "model.pb").write_bytes(contents)
    with pytest.raises(ngimport.Error, match=rf"model\.pb: .*{message}"):
        ngimport.load(tmp_path / "model.pb")


def test_a_missing_file_and_a_plain_folder(tmp_path):
    with pytest.raises(ngimport.Error, match="no such file"):
        ngimport.load(tmp_path / "absent" / "model.onnx")
    with pytest.raises(ngimport.Error, match="folder"):
        ngimport.load(tmp_path)


def test_weights_that_are_a_pointer(tmp_path):
    (tmp_path / "init_net.pb").write_bytes(LFS_POINTER)
    shutil.copy(MODELS / "caffe2/predict_net.pb", tmp_path)
    for weights in (tmp_path / "init_net.pb", None):
        with pytest.raises(ngimport.Error, match=r"init_net\.pb.*Git LFS pointer"):
            ngimport.load(tmp_path / "predict_net.pb", weights=weights)


@pytest.fixture(params=FILES)
def copied(request, tmp_path):
    """A bundled model's main file, in a copy of its folder, and its framework."""
    shutil.copytree((MODELS / request.param).parent, tmp_path / "model é")
    return tmp_path / "model é" / Path(request.param).name, FILES[request.param]


def test_the_format_is_told_from_the_content(copied):
    path, framework = copied
    assert ngimport.inspect(path.rename(path.with_name("anything.bin"))).format.startswith(framework)


def test_a_truncated_file_is_an_error(copied):
    path, _ = copied
    whole = path.read_bytes()
    for size in (len(whole) // 10, len(whole) // 2 + 1, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(ngimport.Error, match="truncated"):
            ngimport.load(path)


def test_a_damaged_file_runs_or_gives_an_error_of_ours(copied):
    path, _ = copied
    whole, generator = np.fromfile(path, np.uint8), np.random.default_rng(0)
    (image,) = np.load(next(MODELS.glob(f"{copied[1].lower()}/samples.npz"))).values()
    refusals = 0
    for place in generator.integers(0, min(len(whole), 3000), 40):
        damaged = whole.copy()
        damaged[place] ^= 1 << generator.integers(8)
        path.unlink()
        damaged.tofile(path)
        try:
            ngimport.load(path).run({"image": image})
        except ngimport.Error:
            refusals += 1
    assert refusals
