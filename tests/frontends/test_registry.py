"""A format is one record, and nothing else knows its name."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import ngimport
from frontends.common.driver import Driver
from frontends.common.frontend import Frontend, Recipe, Reference
from frontends.common.nodes import Port, SourceNode, input_port
from frontends.common.source import Source
from frontends.common.translators import Registry
from frontends.registry import FRONTENDS
from ngcore import ops

ROOT = Path(__file__).parents[2]
NAMES = {word for frontend in FRONTENDS.values() for word in (frontend.name, frontend.title)}
# These write ONNX files or implement ONNX's interface, whatever formats are read.
ABOUT_ONNX = ("ngimport/export/", "ngimport/cli/convert.py", "ngimport/onnx_backend.py")


def particular_formats(code):
    """The names of formats that the code holds as a string, and the frontends that it imports."""
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Constant(value=str(text)) if text in NAMES:
                yield text
            case ast.Import(names=names):
                yield from _frontends(alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names):
                yield from _frontends(f"{module}.{alias.name}" for alias in names)


def _frontends(modules):
    return (found[0] for each in modules if (found := re.match(rf"frontends\.({'|'.join(FRONTENDS)})\b", each)))


@pytest.mark.parametrize(
    "code",
    [
        'source.framework == "cntk"',
        '{"Caffe2": 1}[title]',
        "from frontends import tensorflow",
        "def f(): import frontends.cntk.source",
    ],
)
def test_the_search_finds_a_format(code):
    assert list(particular_formats(code))


def test_shared_code_names_no_format():
    files = [file for folder in ("ngcore", "ngimport", "frontends/common") for file in (ROOT / folder).rglob("*.py")]
    found = {(x.relative_to(ROOT).as_posix(), name) for x in files for name in particular_formats(x.read_text("utf-8"))}
    assert not {(file, name) for file, name in found if not (name.endswith("onnx") and file.startswith(ABOUT_ONNX))}


def test_each_folder_is_listed_and_has_its_recorder():
    assert {file.parent.name for file in ROOT.glob("frontends/*/reader.py")} == FRONTENDS.keys()
    assert all(name == frontend.name and frontend.reference.recorder.is_file() for name, frontend in FRONTENDS.items())


def test_a_model_imports_no_other_formats_reader():
    code = "import sys, ngimport; ngimport.load(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", code, ROOT / "models/onnx/digits.onnx"]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    heavy = {name for name in modules if re.fullmatch(r"frontends\.\w+\.(reader|ops)", name)}
    assert heavy == {"frontends.onnx.reader", "frontends.onnx.ops"}


TOY_RECORDER = """
import argparse, numpy
parser = argparse.ArgumentParser()
parser.add_argument("--inputs"), parser.add_argument("--output")
files, _ = parser.parse_known_args()
numpy.savez(files.output, y=-numpy.load(files.inputs)["x"])
"""


def test_a_record_is_all_that_a_new_format_needs(tmp_path, monkeypatch):
    translators = Registry()

    @translators.translator("negate")
    def negate(x):
        return ops.negative(x)

    def read(path, weights, signature):
        x = input_port("x")
        y = Port(SourceNode("y", path.read_text().split()[1], [x]))
        return Source("toy", "a toy", Driver(translators), [x.node, y.node], {"x": x}, {"y": y})

    (model := tmp_path / "model").write_text("toy negate")
    (recorder := tmp_path / "toy_recorder.py").write_text(TOY_RECORDER)
    reference = Reference("Toy", recorder, {"toy1": Recipe("Toy 1", {}, "")})
    toy = Frontend("toy", "Toy", lambda path, data: data[:4] == b"toy ", read, lambda: translators, reference)
    monkeypatch.setitem(FRONTENDS, "toy", toy)

    assert ngimport.load(model)([1, -2]).tolist() == [-1, 2]
    assert ngimport.compare(model, {"x": [1.5, -2.0]}).passed
    assert ngimport.environments.available()["toy1"].framework == "Toy 1"
    assert ngimport.write_recorder("toy", tmp_path / "copy.py").read_text() == TOY_RECORDER


def test_an_ordinary_network_imports_only_the_common_translators():
    code = "import sys, ngimport; ngimport.load(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", code, ROOT / "models/onnx/digits.onnx"]
    modules = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    rare = {"frontends.onnx.ops.trees", "frontends.onnx.ops.early_opsets", "ngcore.ops.text", "frontends.caffe"}
    assert "frontends.onnx.ops.convolutions" in modules and not modules & rare


def test_no_rare_family_competes_for_a_common_onnx_operator():
    """Otherwise a model's translator would depend on what had been imported before."""
    code = """
from frontends.common.nodes import SourceNode
from frontends.onnx.ops.registry import COMMON_SINCE, REGISTRY
nodes = [SourceNode("", op, version=version) for op in REGISTRY._common for version in range(COMMON_SINCE, 40)]
before = list(map(REGISTRY.find, nodes))
assert len(REGISTRY._translators) == len(REGISTRY._common) < len(REGISTRY.operators())
assert list(map(REGISTRY.find, nodes)) == before
"""
    subprocess.run([sys.executable, "-c", code], check=True)
