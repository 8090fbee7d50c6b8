"""Interrupted jobs."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

import ngimport
from ngimport.batches.identity import _digest, _pieces
from ngimport.batches.job import Worker
from ngimport.batches.journal import open_journal
from ngimport.comparison.provenance import own_version
from tests.platforms import posix_only

SAMPLE = Path(__file__).parents[1] / "samples/progress_format_1.sqlite"


@pytest.fixture
def model(saved_model):
    return ngimport.load(saved_model("float[N, 3] x"))


@pytest.fixture
def batches_run(monkeypatch):
    numbers, run = [], Worker.run
    monkeypatch.setattr(Worker, "run", lambda self, number: numbers.append(number) or run(self, number))
    return numbers


@pytest.fixture
def interrupted(monkeypatch):
    """Ctrl-C comes in the block's third batch."""

    @contextmanager
    def interrupting(raised=KeyboardInterrupt):
        run = Worker.run
        with monkeypatch.context() as patch:
            patch.setattr(Worker, "run", lambda self, n: run(self, n) if n < 2 else signal.raise_signal(signal.SIGINT))
            if raised:
                with pytest.raises(raised):
                    yield
            else:
                yield

    return interrupting


@pytest.mark.parametrize("name", ["out.csv", "out.npz", "out.npy"])
def test_a_job_goes_on_after_ctrl_c(saved_model, pictures, tmp_path, run_command, interrupted, batches_run, name):
    folder = pictures(*(f"{index}.png" for index in range(7)))
    (folder / "1.png").write_text("no picture")
    arguments = [saved_model("float[N, 4] x"), "-i", folder, "--batch-size", 2, "-o"]
    with interrupted(None):
        status, _, told = run_command(*arguments, tmp_path / name)
    assert status == 130 and "the same command resumes" in told and not (tmp_path / name).exists()
    status, _, told = run_command(*arguments, tmp_path / name, "--threads", 1)
    assert status == 2 and "had done 4 of the 7" in told and "failed: 1.png" in told
    assert batches_run == [0, 1, 2, 3] and not (tmp_path / f"{name}.partial").exists()
    run_command(*arguments, tmp_path / f"whole {name}")
    assert (tmp_path / name).read_bytes() == (tmp_path / f"whole {name}").read_bytes()


# Runs the job in a child for each step that touches the disk, kills the child there, and then finishes its job.
KILL_AT_EVERY_STEP = """
import itertools, os, signal, sys
from pathlib import Path
import ngimport

def job():
    ngimport.load("model.onnx", threads=1).run_batches("x.npy", "out.npz", batch_size=5)

STEPS = {"connect", "execute", "executemany", "close", "write", "mkdir", "fsync", "replace", "unlink", "rmdir"}

def die_at(step):
    steps = itertools.count()
    def profile(frame, event, function):
        if event == "c_return" and function.__name__ in STEPS and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)
    sys.setprofile(profile)

job()
out = Path("out.npz")
whole = out.read_bytes()
for step in itertools.count():
    out.unlink()
    if not (child := os.fork()):
        die_at(step)
        job()
        os._exit(0)
    if (status := os.waitpid(child, 0)[1]) == 0:
        break
    assert status == signal.SIGKILL
    assert not out.exists() or out.read_bytes() == whole, step
    job()
    assert out.read_bytes() == whole and sorted(os.listdir()) == ["model.onnx", "out.npz", "x.npy"], step
print(step)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_job_survives_being_killed_at_any_step(model, rows, tmp_path):
    np.save(tmp_path / "x.npy", rows)
    assert int(subprocess.check_output([sys.executable, "-c", KILL_AT_EVERY_STEP], cwd=tmp_path)) > 30
    assert np.load(tmp_path / "out.npz")["y"].tolist() == (2 * rows).tolist()


def test_only_the_same_job_resumes(saved_model, model, rows, tmp_path, interrupted, batches_run):
    out, same = tmp_path / "out.npz", {"batch_size": 2}
    with interrupted():
        model.run_batches(rows, out, **same)
    changed_late = np.concatenate([rows[:-1], rows[:1]])
    for part, other, inputs, options in [
        ("model", ngimport.load(saved_model("float[N, 3] x", "y = Neg(x)", name="other.onnx")), rows, same),
        ("choice of model options", ngimport.load(tmp_path / "model.onnx", winograd=False), rows, same),
        ("set of inputs", model, changed_late, same),
        ("batch size", model, rows, {"batch_size": 3}),
        ("choice of --top or --labels", model, rows, same | {"top": 1}),
    ]:
        with pytest.raises(ngimport.Error, match=f"another {part}\n.*--restart"):
            other.run_batches(inputs, out, **options)
    model.run_batches(rows, out, **same)
    assert batches_run == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("change", ["rewritten", "added", "scaled"])
def test_changed_images_are_another_job(saved_model, pictures, tmp_path, interrupted, change):
    model, folder = ngimport.load(saved_model("float[N, 4] x")), pictures("a.png", "b.png", "c.png")
    with interrupted():
        model.run_batches(folder, tmp_path / "out.npz", batch_size=1)
    if change != "scaled":
        copy = shutil.copy(folder / "c.png", folder / ("a.png" if change == "rewritten" else "0.png"))
        os.utime(copy, (1, 1))  # the clock may not have ticked
    options = {"batch_size": 1, "scale": 2 if change == "scaled" else None}
    with pytest.raises(ngimport.Error, match="image options" if change == "scaled" else "set of inputs"):
        model.run_batches(folder, tmp_path / "out.npz", **options)
    model.run_batches(folder, tmp_path / "out.npz", **options, restart=True)
    assert np.load(tmp_path / "out.npz")["y"][0, 0] == (4 if change == "scaled" else 6)


def test_damaged_or_newer_progress_is_refused_until_a_restart(model, rows, tmp_path, interrupted):
    out, journal = tmp_path / "out.npy", tmp_path / "out.npy.partial/progress.sqlite"
    with interrupted():
        model.run_batches(rows, out, batch_size=2)
    with closing(sqlite3.connect(journal)) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(ngimport.Error, match="has format 3, and this ngimport reads formats up to 2"):
        model.run_batches(rows, out, batch_size=2)
    journal.write_bytes(b"nonsense" * 100)
    with pytest.raises(ngimport.Error, match="progress is damaged"):
        model.run_batches(rows, out, batch_size=2)
    model.run_batches(rows, out, restart=True)
    assert np.load(out).tolist() == (2 * rows).tolist()


def test_format_1_is_still_read(tmp_path):
    with open_journal(Path(shutil.copy(SAMPLE, tmp_path)), lambda _: {"model": "sample"}) as journal:
        assert (journal.done, journal.failures()) == (4, {2: "it is damaged"})
        assert [x if x is None else x.tolist() for x in journal.results("y")] == [[[1, 2]], [[3, 4]], None, [[5, 6]]]


def test_format_2_is_still_read(tmp_path):
    sample = shutil.copy(SAMPLE.with_name("progress_format_2.sqlite"), tmp_path)
    with open_journal(Path(sample), lambda _: {"model": "sample"}) as journal:
        assert (journal.done, journal.failures(), journal.steps()) == (3, {1: "it is damaged"}, [("resized", 2, 0)])
        assert [x if x is None else x.tolist() for x in journal.results("y")] == [["é"], None, ["longer"]]


def test_a_table_job_goes_on_from_format_1(tmp_path, saved_model, read_csv):
    """The sample had done 64 of these rows, with its text at a fixed width."""
    (tmp_path / "in.csv").write_text("".join(f"{row}.5\n" for row in range(1, 201)))
    os.mkdir(tmp_path / "out.csv.partial")
    journal = shutil.copy(
        SAMPLE.with_name("progress_format_1_table.sqlite"), tmp_path / "out.csv.partial/progress.sqlite"
    )
    model = ngimport.load(saved_model("float[N, 1] x", "y = Neg(x)"))
    with closing(sqlite3.connect(journal)) as database, database:
        # These two depend on what is installed.
        installed = {"version of ngimport": own_version(), "model": list(model._opened.origin.digests.values())}
        identity = json.loads(database.execute("SELECT identity FROM job").fetchone()[0])
        identity |= {part: _digest(_pieces(value)) for part, value in installed.items()}
        database.execute("UPDATE job SET identity = ?", [json.dumps(identity)])
    results = model.run_batches(tmp_path / "in.csv", tmp_path / "out.csv", top=1, labels=["only"])
    assert "had done 64 of the 200" in results.notes[-1]
    assert read_csv(tmp_path / "out.csv")[1:] == [[f"{n - 1}", "only", f"-{n}.5", ""] for n in range(1, 201)]


@pytest.mark.parametrize(
    "form", ["path", pytest.param("memmap", marks=posix_only("Windows does not let a mapped file change"))]
)
@pytest.mark.parametrize("count", [10, 5])
def test_an_input_that_is_saved_again_stops_the_job(model, rows, tmp_path, monkeypatch, form, count):
    path, out, run = tmp_path / "x.npy", tmp_path / "out.npy", Worker.run
    np.save(path, rows)
    os.utime(path, (1, 1))  # the clock may not tick in time

    def run_after_saving(worker, number):
        if number == 2:
            np.save(path, -rows[:count])
        return run(worker, number)

    with (
        monkeypatch.context() as patch,
        pytest.raises(ngimport.Error, match=r"x\.npy' was modified.*\n.*first 4 rows"),
    ):
        patch.setattr(Worker, "run", run_after_saving)
        model.run_batches(path if form == "path" else np.load(path, mmap_mode="r"), out, batch_size=2)
    assert not out.exists()
    assert np.load(tmp_path / "out.npy.partial/first_rows.npy").tolist() == (2 * rows[:4]).tolist()
    model.run_batches(path, out, restart=True)
    assert np.load(out).tolist() == (-2 * rows[:count]).tolist() and not (tmp_path / "out.npy.partial").exists()


@pytest.mark.parametrize("restart", [False, True])
def test_two_jobs_do_not_share_an_output(model, rows, tmp_path, restart):
    (tmp_path / "out.npz.partial").mkdir()
    with open_journal(tmp_path / "out.npz.partial/progress.sqlite", lambda _: {}) as journal:
        with pytest.raises(ngimport.Error, match="another job is writing this output"):
            model.run_batches(rows, tmp_path / "out.npz", restart=restart)
        assert journal.done == 0 and (tmp_path / "out.npz.partial/progress.sqlite").exists()


@pytest.mark.parametrize("target", ["model.onnx", "in/b.npy", "labels.csv", "link.npz"])
def test_inputs_are_not_overwritten(model, tmp_path, target):
    (tmp_path / "in").mkdir()
    for name in "ab":
        np.save(tmp_path / f"in/{name}.npy", np.ones(3))
    (tmp_path / "labels.csv").write_text("a\nb\nc\n")
    os.link(tmp_path / "in/a.npy", tmp_path / "link.npz")
    before = (tmp_path / target).read_bytes()
    with pytest.raises(ngimport.Error, match="would overwrite"):
        model.run_batches(tmp_path / "in", tmp_path / target, top=1, labels=tmp_path / "labels.csv")
    assert (tmp_path / target).read_bytes() == before


def test_the_output_may_be_among_the_images(saved_model, pictures, interrupted, read_csv):
    model, folder = ngimport.load(saved_model("float[N, 4] x")), pictures("a.png", "b.png", "c.png")
    with interrupted():
        model.run_batches(folder, folder / "out.csv", batch_size=1, recursive=True)
    for _ in range(2):
        model.run_batches(folder, folder / "out.csv", batch_size=1, recursive=True)
        assert [row[0] for row in read_csv(folder / "out.csv")] == ["file", "a.png", "b.png", "c.png"]


@pytest.mark.parametrize(
    ("output", "message"), [("nowhere/out.npz", "cannot write"), (".", "not a regular file"), ("out.npy", "one array")]
)
def test_an_output_that_cannot_be_written_is_refused_first(model, rows, tmp_path, batches_run, output, message):
    with pytest.raises(ngimport.Error, match=message):
        model.run_batches(rows, tmp_path / output, top=1)
    assert batches_run == []


def test_a_job_refuses_a_model_whose_file_is_gone(saved_model, rows, tmp_path):
    model = ngimport.load(path := saved_model("float[N, 3] x"))
    path.rename(tmp_path / "elsewhere.onnx")
    with pytest.raises(ngimport.Error, match=r"^the file .* has changed or gone"):
        model.run_batches(rows, tmp_path / "out.npz")
