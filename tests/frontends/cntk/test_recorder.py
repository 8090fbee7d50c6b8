"""What can be checked of the recorder without CNTK: its way out, and the recording that it once made."""

import subprocess
import sys
from pathlib import Path

import numpy as np

import ngimport

ROOT = Path(__file__).parents[3]
RECORDER = ROOT / "frontends" / "cntk" / "recorder" / "cntk_recorder.py"


def test_it_exits_with_3_where_cntk_cannot_be_imported(tmp_path):
    (tmp_path / "cntk.py").write_text("raise ImportError('libmpi_cxx.so.1 is missing')")
    command = [sys.executable, RECORDER, "model", "--inputs", "in.npz", "--output", "out.npz"]
    finished = subprocess.run(command, capture_output=True, text=True, env={"PYTHONPATH": str(tmp_path)})
    assert finished.returncode == 3
    assert "libmpi_cxx.so.1 is missing" in finished.stderr


def test_the_trained_model_gives_what_cntk_recorded(backend):
    folder = ROOT / "models" / "cntk"
    with np.load(folder / "recording.npz") as recording:
        result = ngimport.load(folder / "digits.model", backend=backend)(recording["input/image"])
        np.testing.assert_allclose(result, recording["output/probabilities"], atol=1e-5, strict=True)
