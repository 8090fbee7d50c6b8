"""Programs that were written for onnxruntime, unchanged but for its `InferenceSession`.

They skip until `make clients` has installed them. With REQUIRE_CLIENTS set, as by `make test-clients`, they fail.
"""

import os
import socket
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image, ImageDraw, ImageFont

import ngimport
from tests.ngimport.serving.piper_voice import cached_voice

ROOT = Path(__file__).parents[3]


def missing(what):
    (pytest.fail if os.environ.get("REQUIRE_CLIENTS") else pytest.skip)(f"needs {what}: run `make clients`")


def installed(name):
    return import_module(name) if find_spec(name) else missing(name)


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """Attempts are kept, since a client may swallow the error."""
    attempts = []

    def refuse(*arguments, **keywords):
        attempts.append(arguments)
        raise OSError("these tests use no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    yield
    assert not attempts


@pytest.fixture
def on_both(monkeypatch):
    def results(program, module=onnxruntime):
        theirs, opened = program(), []

        class Counted(ngimport.InferenceSession):
            def __init__(self, *arguments, **keywords):
                super().__init__(*arguments, **keywords)
                opened.append(self)

        monkeypatch.setattr(module, "InferenceSession", Counted)
        ours = program()
        assert opened
        return ours, theirs

    return results


def test_rapidocr_reads_the_same_text(on_both):
    rapidocr = installed("rapidocr")
    page, lines = Image.new("RGB", (480, 480), "white"), ("Invoice 20417", "Total due 86.50")
    for row, line in enumerate(lines):
        ImageDraw.Draw(page).text((30, 60 + 90 * row), line, "black", ImageFont.load_default(40))
    # Given the files that come with it, it never looks for a download.
    folder = Path(rapidocr.__file__).parent / "models"
    files = {f"{part}.model_path": str(min(folder.glob(f"*_{part.lower()}_*.onnx"))) for part in ("Det", "Cls", "Rec")}
    engine = import_module("rapidocr.inference_engine.onnxruntime.main")
    ours, theirs = on_both(lambda: rapidocr.RapidOCR(params=files)(np.asarray(page)), engine)
    assert ours.txts == theirs.txts == lines
    np.testing.assert_array_equal(ours.boxes, theirs.boxes)
    np.testing.assert_allclose(ours.scores, theirs.scores, atol=1e-4)


def test_magika_finds_the_same_file_types(on_both):
    magika = installed("magika")
    files = {"README.md": "markdown", "ngimport/model.py": "python", "pyproject.toml": "toml", ".ci/run": "shell"}
    ours, theirs = on_both(lambda: magika.Magika().identify_paths([ROOT / name for name in files]))
    assert [x.output.label for x in ours] == [x.output.label for x in theirs] == list(files.values())
    np.testing.assert_allclose([x.score for x in ours], [x.score for x in theirs], atol=1e-4)


def test_piper_speaks_the_same_sound(on_both):
    piper = installed("piper")
    installed("huggingface_hub")
    voice = cached_voice() or missing("piper's voice")
    without_noise = piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)

    def speak():
        chunks = piper.PiperVoice.load(voice).synthesize("Good morning. The model is the same.", without_noise)
        return np.concatenate([chunk.audio_float_array for chunk in chunks])

    ours, theirs = on_both(speak)
    assert len(theirs) > 20_000 and theirs.std() > 0.01
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
