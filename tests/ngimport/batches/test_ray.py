"""Jobs on a real Ray, which these tests start on loopback."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import ngimport
from ngimport.batches import on_ray

ROOT = Path(__file__).parents[3]
TOKEN = secrets.token_hex(32)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:ray")


@pytest.fixture
def with_ray(monkeypatch):
    try:
        on_ray.require_ray()
    except ngimport.Error:
        pytest.skip("needs the ray extra")
    # One token for every Ray of this process, so that none is written to the user's home.
    monkeypatch.setenv("RAY_AUTH_TOKEN", TOKEN)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not (met := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return met


@dataclass
class Doubling:
    """A translator that logs each load. The first worker to reach row 300 stays there, until it is killed."""

    folder: Path
    driver: int

    def __call__(self, x):
        with open(self.folder / "loads", "a") as log:
            print(os.getpid(), file=log)
        return ngimport.numpy_operator(self.run)(x)

    def workers(self):
        return [pid for pid in map(int, (self.folder / "loads").read_text().split()) if pid != self.driver]

    def run(self, x):
        if os.getpid() != self.driver and 300 in x and not list(self.folder.glob("*.stuck")):
            wait_for(lambda: len(self.workers()) == 2)
            (self.folder / f"{os.getpid()}.stuck").touch()
            wait_for(lambda: False)
        return 2 * x


def test_a_worker_is_killed_midway(with_ray, saved_model, tmp_path):
    translator = Doubling(tmp_path, os.getpid())
    model = ngimport.load(saved_model("float[N, 1] x", "y = Neg(x)"), operators={"Neg": translator})
    x = np.arange(700, dtype=np.float32)[:, None]
    np.save(tmp_path / "x.npy", x)

    def kill_the_stuck_worker():
        pid = int(wait_for(lambda: list(tmp_path.glob("*.stuck")))[0].stem)
        os.kill(pid, signal.SIGKILL)
        return pid

    with ThreadPoolExecutor(1) as pool:
        killed = pool.submit(kill_the_stuck_worker)
        model.run_batches(tmp_path / "x.npy", tmp_path / "ray.npz", batch_size=16, ray="local", workers=2)
    assert np.load(tmp_path / "ray.npz")["y"].tolist() == (2 * x).tolist()
    model.run_batches(tmp_path / "x.npy", tmp_path / "here.npz", batch_size=16)
    assert (tmp_path / "ray.npz").read_bytes() == (tmp_path / "here.npz").read_bytes()
    # The two, and perhaps the dead one's successor, each loaded the model once.
    loads = translator.workers()
    assert killed.result() in loads and len(loads) == len(set(loads)) and len(loads) in (2, 3)


@dataclass
class Deadly:
    driver: int

    def __call__(self, x):
        return x if os.getpid() == self.driver else os.kill(os.getpid(), signal.SIGKILL)


def test_batches_that_kill_every_worker_stop_the_job(with_ray, saved_model):
    model = ngimport.load(saved_model("float[N, 1] x", "y = Neg(x)"), operators={"Neg": Deadly(os.getpid())})
    with pytest.raises(ngimport.Error, match="3 workers in a row have died in batches 0 to 0"):
        model.run_batches(np.ones((4, 1), np.float32), ray="local", workers=1)


def test_a_cluster_at_an_address(with_ray, saved_model, pictures, tmp_path, run_command, monkeypatch):
    folder = pictures(*(f"{index:03}.png" for index in range(150)))
    (folder / "077.png").write_text("no picture")
    saved_model("float[N, 4] x")
    arguments = ["model.onnx", "-i", "pictures", "--top", "2", "--batch-size", "8"]
    with on_ray.connected("local", 2) as ray:
        import psutil  # Ray brings it

        own = psutil.Process().children(recursive=True)
        assert not any("dashboard.py" in word for process in own for word in process.cmdline())
        hosts = {each.laddr.ip for process in own for each in process.net_connections()}
        assert hosts and hosts <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
        # The command inherits the settings that keep this Ray on loopback.
        address = ["--ray", ray.get_runtime_context().gcs_address, "--workers", "1"]
        command = [sys.executable, "-m", "ngimport", "run", *arguments, *address, "-o", "ray.csv"]
        there = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert there.returncode == 2 and "failed: 077.png" in there.stderr and "150 rows" in there.stdout, there.stderr
    monkeypatch.chdir(tmp_path)
    run_command(*arguments, "-o", "here.csv")
    assert (tmp_path / "ray.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()


def test_workers_read_a_table_for_themselves(with_ray, saved_model, tmp_path, monkeypatch, read_csv):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("id,x\n" + "".join(f"n{row},{'oops' if row == 99 else row}\n" for row in range(200)))
    with pytest.warns(match="1 of the 200"):
        model = ngimport.load(saved_model("float[N] x"))
        model.run_batches("in.csv", "out.csv", keep="id", batch_size=16, ray="local", workers=1)
    assert [row[1:3] for row in read_csv("out.csv")[1:]] == [[f"n{n}", f"{2 * n}.0" * (n != 99)] for n in range(200)]


def test_an_address_where_nothing_listens(with_ray, saved_model, rows):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(ngimport.Error, match=r"cannot connect to Ray at '127\.0\.0\.1:\d+'.*refused"):
            ngimport.load(saved_model("float[N, 3] x")).run_batches(rows, ray=f"127.0.0.1:{reserved.getsockname()[1]}")


def test_without_ray_the_message_says_what_to_install(saved_model, rows, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ngimport.Error, match=r"pip install 'ngimport\[ray\]'"):
        ngimport.load(saved_model("float[N, 3] x")).run_batches(rows, ray="local")
