"""What every command that writes a file owes to the files that are there."""

import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from ngimport.cli import main
from ngimport.export import saving
from tests.platforms import posix_only

MODELS = Path(__file__).parents[2] / "models"
# Each command that writes, and the extension of what it writes.
WRITERS = [
    ("run -o", ".npz"),
    ("run --batch-size 4 -o", ".npz"),
    ("run -o", ".csv"),
    ("convert --no-verify -o", ".onnx"),
    ("compare --against recording.npz --json", ".json"),
    ("compare --against recording.npz --html", ".html"),
]


@pytest.fixture
def run_on(tmp_path, monkeypatch, capsys):
    """Runs a command on a copy of a bundled model, in its folder. The ONNX model has external data."""

    def prepare(model):
        monkeypatch.chdir(shutil.copytree((MODELS / model).parent, tmp_path / "copy"))
        if model.endswith(".onnx"):
            onnx.save(onnx.load("digits.onnx"), "digits.onnx", save_as_external_data=True, location="weights.bin")

        def run(command, output):
            name, *flags = command.split()
            with pytest.raises(SystemExit) as stopped:
                main([name, Path(model).name, "-i", "samples.npz", *flags, output])
            return stopped.value.code, capsys.readouterr().err

        return run

    return prepare


@pytest.mark.parametrize(("command", "extension"), WRITERS)
@pytest.mark.parametrize(
    ("model", "part"),
    [
        ("onnx/digits.onnx", "weights.bin"),
        ("onnx/digits.onnx", "samples.npz"),
        ("tensorflow/digits", "digits/saved_model.pb"),
        ("tensorflow/digits", "digits/variables/variables.index"),
        ("tensorflow/digits", "digits/variables/variables.data-00000-of-00001"),
        ("caffe2/predict_net.pb", "init_net.pb"),
    ],
)
def test_no_part_of_a_model_or_its_inputs_is_replaced(run_on, model, part, command, extension):
    run, before = run_on(model), Path(part).read_bytes()
    os.symlink(Path(part).absolute(), f"../link{extension}")
    status, told = run(command, f"../link{extension}")
    assert (status, "would overwrite" in told, Path(part).read_bytes()) == (2, True, before)


@pytest.mark.parametrize(("command", "extension"), WRITERS)
def test_an_earlier_output_in_a_models_folder_is_no_part_of_it(run_on, command, extension):
    run = run_on("tensorflow/digits")
    assert [run(command, f"digits/out{extension}")[0] for _ in range(2)] == [0, 0]


@posix_only("needs modes and signals")
@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.parametrize(("command", "extension"), [*WRITERS, ("compare --record", ".npz")])
def test_a_file_keeps_its_permissions(run_on, command, extension, mode):
    run, out = run_on("onnx/digits.onnx"), Path(f"out{extension}")
    out.write_text("earlier")
    out.chmod(mode)
    os.utime(out, (1, 1))
    if os.geteuid() == 0:
        os.chown(out, 1234, 5678)
    before = out.stat()
    assert run(command, str(out))[0] == 0
    after = out.stat()
    assert (stat.S_IMODE(after.st_mode), after.st_uid, after.st_gid) == (mode, before.st_uid, before.st_gid)
    assert after.st_mtime > 1 and out.read_bytes() != b"earlier"


@posix_only("needs modes and signals")
def test_weights_beside_a_private_model_are_private(run_on, monkeypatch):
    monkeypatch.setattr(saving, "LARGEST_FILE", 100)
    run = run_on("onnx/digits.onnx")
    Path("out.onnx").touch(0o600)
    assert run("convert -o", "out.onnx")[0] == 0
    assert [stat.S_IMODE(os.stat(name).st_mode) for name in ("out.onnx", "out.onnx.data")] == [0o600, 0o600]


# The signal comes when the framework is about to start, with every temporary folder in place.
TERMINATED = """
import os, sys, ngimport
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and os.kill(os.getpid(), int(sys.argv[2])))
ngimport.convert(sys.argv[1], "out.onnx")
"""


@posix_only("needs modes and signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_terminated_conversion_leaves_nothing_behind(tmp_path, name):
    number = getattr(signal, name)
    (tmp_path / "out.onnx").write_text("earlier")
    done = subprocess.run(
        [sys.executable, "-c", TERMINATED, MODELS / "onnx/digits.onnx", str(number.value)],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    assert (done.returncode, os.listdir(tmp_path)) == (-number, ["out.onnx"])
    assert (tmp_path / "out.onnx").read_text() == "earlier"
