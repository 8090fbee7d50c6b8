import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

import ngimport
from ngimport.cli import main


@pytest.fixture
def command(capsys, monkeypatch, classifier, feeds, expected):
    """Run a command line in a folder with the model and its arrays; give the status and all that it printed."""
    monkeypatch.chdir(classifier.parent)
    np.savez("feeds.npz", **feeds)
    np.savez("expected.npz", **expected)
    np.save("x.npy", feeds["x"])

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code, "".join(capsys.readouterr())

    return run


def test_inspect(command):
    status, text = command("inspect classifier.onnx --tensors --graph --shape x=4,2")
    assert status == 0
    for part in (
        "  x       f32[N=4, 2]\n",
        "parameters: 6\n",
        "MatMul ×1",
        "  hidden  f32[N=4, 3]\n",
        "= matmul(x, w)",
    ):
        assert part in text


def test_inspect_opens_a_model_that_cannot_run_and_keeps_its_text_inert(command, classifier):
    model = onnx.load(classifier)
    model.graph.node[1].op_type = "Spin\x1b[2J"
    model.graph.node[2].op_type = "[bold]Fold"
    onnx.save(model, classifier)
    assert ngimport.inspect(classifier).unsupported == ["Spin\x1b[2J", "[bold]Fold"]
    for line, wanted in [("inspect classifier.onnx", 0), ("run classifier.onnx -i feeds.npz", 2)]:
        status, text = command(line)
        assert status == wanted
        assert r"unsupported operators: Spin\x1b[2J, [bold]Fold" in text
        assert "\x1b" not in text


@pytest.mark.parametrize(
    "inputs",
    ["-i feeds.npz", "-i x=x.npy -i labels=feeds.npz", "-i x.npy", "-i x=[[3,1]]", "-i hidden=[[3,2,-2]]"],
)
def test_run(command, inputs):
    assert command(f"run classifier.onnx {inputs} --fetch scores -o out") == (0, "scores  f32[1, 3]  [3. 2. 0.]\n")
    assert np.load("out")["scores"].tolist() == [[3, 2, 0]]


def test_a_file_without_a_name_is_refused_when_two_inputs_could_take_it(command):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[1, 2] a, float[1, 2] b) => (float[1, 2] y) { y = Sub(a, b) }'
    )
    onnx.save(model, "two.onnx")
    status, text = command("run two.onnx -i x.npy")
    assert status == 2
    assert "say which input 'x.npy' is for, as in -i NAME=FILE; the inputs are 'a', 'b'" in text
    assert command("run two.onnx -i a=[[5,5]] -i x.npy") == (0, "y  f32[1, 2]  [2. 4.]\n")


def test_a_scalar_input(command):
    assert command("run classifier.onnx -i hidden=-1.5 --fetch scores") == (0, "scores  f32[]  [0.]\n")


def test_compare_exits_with_the_verdict(command):
    assert command("compare classifier.onnx -i feeds.npz --against expected.npz")[0] == 0
    wrong = "compare classifier.onnx -i x=[[3,2]] -i labels=feeds.npz --against expected.npz"
    status, text = command(wrong)
    assert (status, "MISMATCH" in text) == (1, True)
    assert command(f"{wrong} --atol 10")[0] == 0


def test_bench(command):
    status, text = command("bench classifier.onnx --seconds 0 --shape x=7,2 --fetch scores --threads 1")
    assert status == 0
    assert text.startswith("classifier.onnx: x [7, 2]\nmedian ")
    assert "dense(inner=2, relu)" in text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run clasifier.onnx", "error: clasifier.onnx: no such file\n  did you mean 'classifier.onnx'?"),
        ("run classifier.onnx --fetch loss", "inputs 'x', 'labels' were not fed"),
        ("run classifier.onnx -i y=1", "no input or other tensor 'y'"),
        ("run classifier.onnx -i x=y.npy", "y.npy: no such file"),
        ("run classifier.onnx -i classifier.onnx", "not a NumPy .npy or .npz file"),
        ("run classifier.onnx -i feeds.npz -i loss=1", "'loss' is an output, and was given as an input"),
        ("run classifier.onnx --fetch loss -i x.npy", "input 'labels' was not fed"),
        ("run classifier.onnx -i feeds.npz -i x=x.npy", "input 'x' is given twice"),
        ("run classifier.onnx -i feeds.npz -o nowhere/out.npz", "cannot write 'nowhere/out.npz'"),
        ("run classifier.onnx -i feeds.npz -o ./classifier.onnx", "would overwrite"),
        ("run classifier.onnx -i feeds.npz -o feeds.npz", "would overwrite"),
        ("inspect classifier.onnx --shape x=1x2", "--shape takes sizes separated by commas"),
        ("inspect classifier.onnx --dtype int32", "--dtype takes NAME=VALUE"),
        ("compare classifier.onnx --against feeds.npz", "no output could be compared"),
        ("compare classifier.onnx --against x.npy", "does not say which output it holds"),
        ("bench classifier.onnx --threads 0", "threads must be a positive integer"),
    ],
)
def test_errors_are_messages_with_status_2(command, line, message):
    status, text = command(line)
    assert status == 2
    assert text.startswith("error: ")
    assert message in text


def test_the_installed_command(tmp_path):
    finished = subprocess.run([sys.executable, "-m", "ngimport", "inspect", tmp_path], capture_output=True, text=True)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert "Traceback" not in finished.stderr


def test_a_closed_pipe_does_not_turn_a_match_into_a_mismatch(command):
    reading, writing = os.pipe()
    os.close(reading)
    line = ["-m", "ngimport", "compare", "classifier.onnx", "-i", "feeds.npz", "--against", "expected.npz"]
    assert subprocess.run([sys.executable, *line], stdout=writing).returncode == 0
    os.close(writing)


def test_output_goes_through_a_link_and_never_replaces_a_pipe(command):
    os.symlink("real.npz", "link")
    os.mkfifo("pipe")
    assert command("run classifier.onnx -i feeds.npz -o link")[0] == 0
    assert np.load("real.npz")["loss"] == 6
    assert command("run classifier.onnx -i feeds.npz -o pipe") == (
        2,
        "error: cannot write 'pipe': it is not a regular file\n",
    )


@pytest.mark.parametrize("name", ["a$$b %PATH%.onnx", "[c]lassifier.onnx"])
def test_arguments_are_not_expanded_again(classifier, name):
    command = [sys.executable, "-m", "ngimport", "inspect", name]
    done = subprocess.run(command, cwd=classifier.parent, capture_output=True, text=True)
    assert f"{name}: no such file" in done.stderr
