"""What can be checked of the recorder without TensorFlow."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from frontends.tensorflow.recorder import tensorflow_recorder

RECORDER = Path(tensorflow_recorder.__file__)


def test_it_has_no_syntax_that_old_pythons_lack():
    newer = (ast.JoinedStr, ast.AnnAssign, ast.NamedExpr, ast.MatMult, ast.Nonlocal)
    nodes = list(ast.walk(ast.parse(RECORDER.read_text())))
    assert not [node for node in nodes if isinstance(node, newer) or getattr(node, "annotation", None)]


def test_it_exits_with_3_without_tensorflow(tmp_path):
    (tmp_path / "tensorflow.py").write_text("raise ImportError('not here')")
    np.savez(tmp_path / "in.npz")
    command = [sys.executable, RECORDER, "model.pb", "--inputs", tmp_path / "in.npz", "--output", tmp_path / "out.npz"]
    finished = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (3, "cannot import tensorflow: not here\n")
