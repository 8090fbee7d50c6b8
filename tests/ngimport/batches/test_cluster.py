"""Jobs on a Ray cluster whose head and workers are hosts with no folder in common. The driver runs on the head."""

import json
import re
import secrets
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.frontends.tensorflow import builders as tf
from tests.frontends.tensorflow.test_lists import with_vocabulary
from tests.ngimport.batches.hosts import ROOT, SITE, Network, wait_for, why_no_hosts

pytestmark = [
    pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra"),
    pytest.mark.skipif(bool(why_no_hosts()), reason=str(why_no_hosts())),
]

JOB = "/tmp/job"
# Nothing listens there, so a head's questions for the clouds' metadata addresses stay on its own host.
NO_WEB = dict.fromkeys(("http_proxy", "https_proxy"), "http://127.0.0.1:9")
TOKEN = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}


class Cluster:
    """Only its workers have a CPU, one each."""

    def __init__(self, network):
        self._network, self.head = network, network.add("head")
        self.address = f"{self.head.address}:6379"
        options = ["--head", "--num-cpus=0", "--include-dashboard=false", "--disable-usage-stats"]
        self._wait_for(self._start(self.head, *options, RAY_health_check_period_ms="1000"))

    def add_workers(self, *names, modules={}):  # noqa: B006
        hosts = list(map(self._network.add, names))
        for host in hosts:
            for name, text in modules.items():
                host.path(f"{SITE}/{name}").write_text(text)
        self._wait_for(*(self._start(host, f"--address={self.address}", "--num-cpus=1") for host in hosts))
        return hosts

    def _start(self, host, *options, **variables):
        own = [f"--node-ip-address={host.address}", "--object-store-memory=100000000", "--block"]
        return host.start("ray", "start", *options, *own, PYTHONUNBUFFERED="1", **NO_WEB, **TOKEN, **variables)

    def _wait_for(self, *nodes):
        for node in nodes:
            node.wait_until(lambda node=node: "block forever" in node.output)

    def python(self, *arguments, **variables):
        return self.head.start(sys.executable, *arguments, folder=JOB, **TOKEN, **variables)

    def file(self, name):
        return self.head.path(f"{JOB}/{name}")


@pytest.fixture
def cluster(tmp_path_factory):
    with Network(tmp_path_factory.mktemp("hosts")) as network:
        yield Cluster(network)


def left_behind(worker):
    return list(worker.path("/var/tmp").glob("ngimport-*"))


# Each job runs on Ray and then here, from one process that is connected throughout.
EVERY_JOB = """
import json, sys, warnings
from pathlib import Path
import numpy as np, ray, ngimport

warnings.simplefilter("ignore")
ray.init(sys.argv[1])
for model, loading, inputs, output, options in json.loads(sys.argv[2]):
    for side, where in {"ray": {"ray": sys.argv[1]}, "here": {}}.items():
        ngimport.load(model, **loading).run_batches(inputs, f"{side}/{output}", batch_size=8, **options, **where)

model, images = ngimport.load(Path("tflite/digits.tflite").read_bytes()), np.load("columns.npy")[::-1]
np.savez("ray/bytes.npz", **model.run_batches(images, ray=sys.argv[1]))
np.savez("here/bytes.npz", **model.run_batches(images))
"""


def write_every_job(folder, saved_model):
    """Every format, and every kind of input."""
    for name in ("tensorflow", "keras", "tflite", "caffe", "caffe2", "cntk"):
        shutil.copytree(ROOT / "models" / name, folder / name)
    random = np.random.default_rng(0)
    digits = random.random((150, 1, 8, 8), np.float32)
    np.save(folder / "columns.npy", np.asfortranarray(digits.reshape(150, 8, 8, 1)))
    np.savez_compressed(folder / "packed.npz", image=digits)
    np.savez(folder / "listed.npz", **{f"image[{row}]": digit for row, digit in enumerate(digits)})
    for name in ("pictures", "arrays", "texts", "ray", "here"):
        (folder / name).mkdir()
    for row, digit in enumerate(digits):
        Image.fromarray(np.uint8(255 * digit[0])).save(folder / f"pictures/{row:03}.png")
        np.save(folder / f"arrays/{row:03}.npy", digit)
        (folder / f"texts/{row:03}.txt").write_text("abc"[row % 3])
    (folder / "pictures/077.png").write_text("no picture")
    (folder / "pictures/078.png.png").symlink_to("nowhere")
    (folder / "arrays/099.npy").write_bytes((folder / "arrays/099.npy").read_bytes()[:-9])
    np.save(folder / "arrays/100.npy", np.ones((3, 5), np.float32))

    tf.write(with_vocabulary(folder / "words", "words.txt") / "assets/words.txt", "a,1\nb,2")
    model = onnx.load(saved_model("float[N, 1] raw, float[1] k", "x = Neg(raw) h = MatMul(x, w) y = Mul(h, k)"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(random.random((1, 3), np.float32), "w"))
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    np.save(folder / "k.npy", np.float32([3]))
    (folder / "in.csv").write_text("id,x\n" + "".join(f"n{n},{'oops' if n == 99 else n}\n" for n in range(200)))
    cut = {"inputs": ["x"], "input_shapes": {"x": [None, 1]}, "input_dtypes": {"x": "float32"}}
    return [
        ("tensorflow/digits", {}, "pictures", "pictures.csv", {"scale": 1 / 255, "top": 2}),
        ("caffe/deploy.prototxt", {}, "arrays", "arrays.jsonl", {}),
        ("caffe2/predict_net.pb", {"weights": "caffe2/init_net.pb"}, "packed.npz", "packed.npy", {}),
        ("keras/digits.keras", {"backend": "numpy"}, "columns.npy", "columns.npz", {}),
        ("../job/cntk/digits.model", {}, "listed.npz", "listed.parquet", {}),
        ("words", {}, "texts", "texts.csv", {"header": False}),
        ("model.onnx", cut, "in.csv", "table.csv", {"keep": "id", "constants": {"k": "k.npy"}}),
    ]


def test_every_model_and_input_reaches_the_workers(cluster, tmp_path, saved_model, read_csv):
    workers, jobs = cluster.add_workers("one", "two"), write_every_job(tmp_path, saved_model)
    shutil.copytree(tmp_path, cluster.head.path(JOB), symlinks=True)
    assert not any(worker.path(path).exists() for worker in workers for path in (JOB, tmp_path / "model.onnx"))
    # One worker has nothing at the driver's paths, and the other has other files there.
    shutil.copytree(tmp_path, workers[1].path(JOB), True, copy_function=lambda _, to: Path(to).write_text("other"))

    # The NumPy backend's last digits follow the number of threads, and a worker has one.
    driver = cluster.python("-c", EVERY_JOB, cluster.address, json.dumps(jobs), OMP_NUM_THREADS="1")
    assert driver.status() == 0, driver.output
    for output in ["bytes.npz", *(job[3] for job in jobs)]:
        assert cluster.file(f"ray/{output}").read_bytes() == cluster.file(f"here/{output}").read_bytes(), output
    assert [row[0] for row in read_csv(cluster.file("ray/pictures.csv"))[1:] if row[-1]] == ["077.png", "078.png.png"]
    assert [row[1] for row in read_csv(cluster.file("ray/texts.csv"))[1:]] == ["1", "2", "-1"] * 50
    wait_for(lambda: not any(map(left_behind, workers)))


# A worker stays at row N for as long as its host has the file /tmp/hold-N.
GATE = """
import os, time
import ngimport

@ngimport.numpy_operator
def doubled(x):
    for row in x.ravel().astype(int):
        if os.path.exists(f"/tmp/hold-{row}"):
            open(f"/tmp/held-{row}", "w").close()
        while os.path.exists(f"/tmp/hold-{row}"):
            time.sleep(0.05)
    return 2 * x
"""
GATED_JOB = """
import signal, sys
import gate, ngimport

signal.signal(signal.SIGINT, signal.default_int_handler)
model = ngimport.load("model.onnx", operators={"Neg": gate.doubled})
model.run_batches("x.npy", sys.argv[1], batch_size=16, progress=True, ray=sys.argv[2] or None)
"""


def test_a_job_outlives_its_workers_and_its_driver(cluster, saved_model, read_csv):
    workers = cluster.add_workers("one", "two", modules={"gate.py": GATE})
    cluster.head.path(f"{SITE}/gate.py").write_text(GATE)
    cluster.head.path(JOB).mkdir()
    shutil.copy(saved_model("float[N, 1] x", "y = Neg(x)"), cluster.file("model.onnx"))
    np.save(cluster.file("x.npy"), np.arange(1000, dtype=np.float32)[:, None])
    assert cluster.python("-c", GATED_JOB, "here.csv", "").status() == 0

    def start_until(row, output, workers, **variables):
        for worker in workers:
            worker.path(f"/tmp/hold-{row}").touch()
        driver = cluster.python("-c", GATED_JOB, output, cluster.address, **variables)
        return driver, holder_of(row, driver, workers)

    def holder_of(row, driver, workers):
        (holder,) = driver.wait_until(lambda: [each for each in workers if each.path(f"/tmp/held-{row}").exists()])
        return holder

    def check(driver, output):
        assert driver.status() == 0, driver.output
        assert [row[:2] for row in read_csv(cluster.file(output))[1:]] == [[f"{n}", f"{2 * n}.0"] for n in range(1000)]
        assert cluster.file(output).read_bytes() == cluster.file("here.csv").read_bytes()

    # One node dies in the middle of a task.
    driver, victim = start_until(300, "killed.csv", workers)
    (survivor,) = set(workers) - {victim}
    survivor.path("/tmp/hold-300").unlink()
    assert left_behind(victim)
    victim.kill()
    check(driver, "killed.csv")

    # So does the last, and the job waits for a new one. Then it is interrupted, and repeated.
    driver, _ = start_until(200, "resumed.csv", [survivor])
    survivor.kill()
    driver.wait_until(lambda: "note: waiting for a worker" in driver.output)
    (late,) = cluster.add_workers("three", modules={"gate.py": GATE, "../hold-600": ""})
    holder_of(600, driver, [late])
    driver.interrupt()
    assert driver.status() != 0 and "KeyboardInterrupt" in driver.output
    wait_for(lambda: not left_behind(late))
    late.path("/tmp/hold-600").unlink()
    check(driver := cluster.python("-c", GATED_JOB, "resumed.csv", cluster.address), "resumed.csv")
    assert 0 < int(re.search(r"which had done (\d+) of", driver.output)[1]) < 600

    # The head dies. The job ends with an error, and can be finished without Ray.
    driver, _ = start_until(700, "headless.csv", [late], RAY_gcs_rpc_server_reconnect_timeout_s="5")
    (server,) = (pid for pid, command in cluster.head.commands().items() if "gcs_server\0" in command)
    cluster.head.run("sh", "-c", f"kill -s KILL {server}")
    # Ray either ends its client or tells it that the node is gone, whichever it notices first.
    assert driver.status() == 1
    assert re.search("errors.Error: the (connection to Ray at .* was lost|job failed on Ray)", driver.output)
    check(cluster.python("-c", GATED_JOB, "headless.csv", ""), "headless.csv")


def test_a_worker_needs_the_same_ngimport(cluster, saved_model, rows):
    (worker,) = cluster.add_workers("one")
    cluster.head.path(JOB).mkdir()
    shutil.copy(saved_model("float[N, 3] x"), cluster.file("model.onnx"))
    np.save(cluster.file("x.npy"), rows)

    def error():
        driver = cluster.python("-m", "ngimport", "run", "model.onnx", "-i", "x.npy", "--ray", cluster.address)
        assert driver.status() == 2 and "Install the same ngimport on every node" in driver.output, driver.output
        return driver.output

    worker.path(f"{SITE}/ngimport-9.9.dist-info").mkdir()
    worker.path(f"{SITE}/ngimport-9.9.dist-info/METADATA").write_text("Name: ngimport\nVersion: 9.9\n")
    assert f"error: the Ray worker on {worker.address} has ngimport 9.9 " in error()
    for name in ("ngimport", "frontends", "ngcore"):
        worker.path(f"{SITE}/{name}.py").write_text(f"raise ModuleNotFoundError('No module named {name}')")
    assert f"error: the Ray worker on {worker.address} has no ngimport " in error()


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_private_ray_keeps_to_loopback(tmp_path, saved_model):
    """Even for a caller that has imported Ray with its usual settings, and has exempted every address from proxies."""
    script = "import ray, ngimport; print(ngimport.load('model.onnx').run_batches([[1.0]], ray='local')['y'])"
    tracing = ["strace", "-f", "--seccomp-bpf", "-o", "calls", "-e", "trace=bind,connect,sendto,sendmsg,sendmmsg"]
    with Network(tmp_path) as network:
        host = network.add("alone")
        shutil.copy(saved_model("float[N, 1] x"), host.path("/tmp/model.onnx"))
        # strace ends only when every process has.
        assert "[[2.]]" in host.run(*tracing, sys.executable, "-c", script, has_udp=True, no_proxy="*", NO_PROXY="*")
        calls = host.path("/tmp/calls").read_text()
        assert not left_behind(host) and not host.path("/tmp/.ray/auth_token").exists()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(.*?)"', calls))
    assert addresses and addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert "htons(53)" not in calls
