"""Jobs on a private Ray. `test_cluster.py` has those on several hosts."""

import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import ngimport
from ngimport.batches.job import Worker
from ngimport.batches.journal import Journal
from tests.ngimport.batches.hosts import wait_for

with_ray = pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")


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


@with_ray
def test_a_worker_is_killed_midway(saved_model, tmp_path, monkeypatch):
    translator = Doubling(tmp_path, os.getpid())
    model = ngimport.load(saved_model("float[N, 1] x", "y = Neg(x)"), operators={"Neg": translator})
    x = np.arange(2000, dtype=np.float32)[:, None]
    np.save(tmp_path / "x.npy", x)
    # The rows that have been read, and how many of them were not yet saved at each read.
    read, saved, leads, portion, add = [0], [0], [], Worker.portion, Journal.add

    def counted_portion(worker, number):
        read.append(16 * (number + 1))
        leads.append(read[-1] - saved[-1])
        return portion(worker, number)

    monkeypatch.setattr(Worker, "portion", counted_portion)
    monkeypatch.setattr(Journal, "add", lambda self, outcome: saved.append(outcome.items.stop) or add(self, outcome))

    def kill_the_stuck_worker():
        pid = int(wait_for(lambda: list(tmp_path.glob("*.stuck")))[0].stem)
        # Row 300 is in the fifth task of 64 rows. The other worker goes on, until eight tasks are unsaved.
        wait_for(lambda: read[-1] >= 12 * 64)
        os.kill(pid, signal.SIGKILL)
        return pid

    with ThreadPoolExecutor(1) as pool:
        killed = pool.submit(kill_the_stuck_worker)
        model.run_batches(tmp_path / "x.npy", tmp_path / "ray.npz", batch_size=16, ray="local", workers=2)
    assert max(leads) == 8 * 64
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
        return ngimport.numpy_operator(self.run)(x)

    def run(self, x):
        return x if os.getpid() == self.driver else os.kill(os.getpid(), signal.SIGKILL)


@with_ray
def test_batches_that_kill_every_worker_stop_the_job(saved_model):
    model = ngimport.load(saved_model("float[N, 1] x", "y = Neg(x)"), operators={"Neg": Deadly(os.getpid())})
    with pytest.raises(ngimport.Error, match="3 workers in a row have died in batches 0 to 0"):
        model.run_batches(np.ones((4, 1), np.float32), ray="local", workers=1)


class DeadlyToLoad:
    def __call__(self, x):
        return x

    def __reduce__(self):
        return signal.raise_signal, (signal.SIGKILL,)


@with_ray
def test_a_model_that_kills_every_worker_stops_the_job(saved_model):
    model = ngimport.load(saved_model("float[N, 1] x", "y = Neg(x)"), operators={"Neg": DeadlyToLoad()})
    with pytest.raises(ngimport.Error, match="3 workers in a row have died while they loaded the model"):
        model.run_batches(np.ones((4, 1), np.float32), ray="local", workers=1)


@with_ray
def test_the_command(saved_model, pictures, tmp_path, run_command, monkeypatch):
    (pictures(*(f"{index:03}.png" for index in range(150))) / "077.png").write_text("no picture")
    monkeypatch.chdir(tmp_path)
    arguments = [saved_model("float[N, 4] x").name, "-i", "pictures", "--top", "2", "--batch-size", "8"]
    status, out, errors = run_command(*arguments, "--ray", "local", "-o", "ray.csv")
    assert status == 2 and "failed: 077.png" in errors and "150 rows" in out, errors
    run_command(*arguments, "-o", "here.csv")
    assert (tmp_path / "ray.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()


@with_ray
def test_an_address_where_nothing_listens(saved_model, rows):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(ngimport.Error, match=r"cannot connect to Ray at '127\.0\.0\.1:\d+'.*refused"):
            ngimport.load(saved_model("float[N, 3] x")).run_batches(rows, ray=f"127.0.0.1:{reserved.getsockname()[1]}")


def test_without_ray_the_message_says_what_to_install(saved_model, rows, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ngimport.Error, match=r"pip install 'ngimport\[ray\]'"):
        ngimport.load(saved_model("float[N, 3] x")).run_batches(rows, ray="local")
