import csv

import numpy as np
import onnx
import pytest
from PIL import Image

from ngimport.cli import main


@pytest.fixture
def saved_model(tmp_path):
    """Saves a graph in ONNX's text syntax, from its inputs, its body and the names of its outputs."""

    def save(inputs, body="y = Add(x, x)", outputs="y", name="model.onnx"):
        declared = ", ".join(f"float[] {each}" for each in outputs.split())
        text = f'<ir_version: 8, opset_import: ["": 17]> model ({inputs}) => ({declared}) {{ {body} }}'
        model = onnx.parser.parse_model(text)
        for output in model.graph.output:
            output.ClearField("type")
        onnx.save(model, tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def rows():
    return np.arange(30, dtype=np.float32).reshape(10, 3)


@pytest.fixture
def pictures(tmp_path):
    """Saves grey images of 2×2 pixels in a folder, the first of shade 1, the next of shade 2, and so on."""

    def save(*names):
        for shade, name in enumerate(names, 1):
            (path := tmp_path / "pictures" / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (2, 2), shade).save(path, "PNG")
        return tmp_path / "pictures"

    return save


@pytest.fixture
def run_command(capsys):
    """`ngimport run`: its exit status, and what it printed."""

    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main(["run", *map(str, arguments)])
        return exit.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def read_csv():
    def read(path):
        with open(path, encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file))

    return read
