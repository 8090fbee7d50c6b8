import shutil
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import ngimport
from frontends.registry import FRONTENDS
from ngimport.comparison import live
from ngimport.migration import migrating
from ngimport.migration.proving import prove

MODELS = Path(__file__).parents[3] / "models"
X = np.float32([[1, 2], [3, -4]])


def write_scaler(path, factor=2, operator="Mul"):
    """y = x * factor."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 13]>
        scaler (float[N, 2] x) => (float[N, 2] y) <float k = {{{factor}}}> {{ y = Mul(x, k) }}
    """)
    model.graph.node[0].op_type = operator
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def write_recording(path, factor=2, framework="onnxruntime"):
    header = f'{{"format": 2, "framework": "{framework}", "version": "1.0"}}'
    np.savez(path, recording=header, **{"input/x": X, "output/y": X * factor})


def factor_of(path):
    return ngimport.load(path, backend="numpy")([[1, 1]])[0, 0]


def copy_model(name, folder, *left_out):
    shutil.copytree(MODELS / name, folder / name, ignore=shutil.ignore_patterns("*.py", *left_out))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """It is empty, and no framework is installed."""
    monkeypatch.setenv("NGIMPORT_ENVIRONMENTS", str(tmp_path / "environments"))
    (tmp_path / "models").mkdir()
    return tmp_path / "models"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def migrate(folder, out, monkeypatch):
    """With the worker's part done in this process, since starting one takes longer than the rest of a test."""
    monkeypatch.setattr(live, "HOSTED", {FRONTENDS["onnx"].reference.recorder})
    monkeypatch.setattr(migrating, "hired", lambda count: nullcontext(SimpleNamespace(do=prove)))
    return lambda folder=folder, output=out, **options: ngimport.migrate(folder, output, jobs=1, **options)
