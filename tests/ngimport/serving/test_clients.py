"""Programs that were written for onnxruntime, unchanged but for its `InferenceSession`.

They skip without `pip install rapidocr magika piper-tts`, and piper's without PIPER_VOICE, the path of a voice's .onnx.
"""

import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image, ImageDraw, ImageFont

import ngimport

ROOT = Path(__file__).parents[3]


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
    rapidocr = pytest.importorskip("rapidocr")
    page, lines = Image.new("RGB", (480, 480), "white"), ("Invoice 20417", "Total due 86.50")
    for row, line in enumerate(lines):
        ImageDraw.Draw(page).text((30, 60 + 90 * row), line, "black", ImageFont.load_default(40))
    # Given the files that come with it, it never looks for a download.
    folder = Path(rapidocr.__file__).parent / "models"
    files = {f"{part}.model_path": str(min(folder.glob(f"*_{part.lower()}_*.onnx"))) for part in ("Det", "Cls", "Rec")}
    engine = pytest.importorskip("rapidocr.inference_engine.onnxruntime.main")
    ours, theirs = on_both(lambda: rapidocr.RapidOCR(params=files)(np.asarray(page)), engine)
    assert ours.txts == theirs.txts == lines
    np.testing.assert_array_equal(ours.boxes, theirs.boxes)
    np.testing.assert_allclose(ours.scores, theirs.scores, atol=1e-4)


def test_magika_finds_the_same_file_types(on_both):
    magika = pytest.importorskip("magika")
    files = {"README.md": "markdown", "ngimport/model.py": "python", "pyproject.toml": "toml", ".ci/run": "shell"}
    ours, theirs = on_both(lambda: magika.Magika().identify_paths([ROOT / name for name in files]))
    assert [x.output.label for x in ours] == [x.output.label for x in theirs] == list(files.values())
    np.testing.assert_allclose([x.score for x in ours], [x.score for x in theirs], atol=1e-4)


def test_piper_speaks_the_same_sound(on_both):
    piper = pytest.importorskip("piper")
    if not (voice := os.environ.get("PIPER_VOICE")):
        pytest.skip("PIPER_VOICE is not set")
    without_noise = piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)

    def speak():
        chunks = piper.PiperVoice.load(voice).synthesize("Good morning. The model is the same.", without_noise)
        return np.concatenate([chunk.audio_float_array for chunk in chunks])

    ours, theirs = on_both(speak)
    assert len(theirs) > 20_000 and theirs.std() > 0.01
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
