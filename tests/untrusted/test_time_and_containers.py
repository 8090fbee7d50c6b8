"""The limit on time, and the defaults that a container's control groups set."""

import math
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import onnx
import pytest

import ngimport
from ngcore.runtime.executable import plan_of
from ngcore.support import limits
from ngimport.cli import main
from tests.platforms import posix_only

STOPPED = r"the limit 'seconds' is 0.05\n.*--limit seconds="
V1, V2 = "cgroup cgroup rw,", "cgroup2 cgroup2 rw"


def serialized(text):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}').SerializeToString()


LOOP = """y = Loop(n, "", x)
    <body = b (int64 i, bool c, float[1] a) => (bool d, float[1] e) { d = Identity(c) e = Cos(a) }>"""
SPINNING = serialized(f"g (int64 n, float[1] x) => (float[1] y) {{ {LOOP} }}")
FOR_DAYS = {"n": np.array(10**14), "x": np.float32([0])}


@pytest.mark.parametrize("in_thread", [False, True])
def test_a_loop_is_stopped_and_the_model_still_runs(backend, in_thread):
    model = ngimport.load(SPINNING, backend=backend, max_iterations=10**15)
    ngimport.set_limits(seconds=0.05)
    with ThreadPoolExecutor(1) as pool, pytest.raises(ngimport.Error, match=STOPPED):
        pool.submit(model.run, FOR_DAYS).result() if in_thread else model.run(FOR_DAYS)
    ngimport.set_limits(seconds=3600)
    np.testing.assert_allclose(model.run(FOR_DAYS | {"n": np.array(2)})["y"], [math.cos(1)], rtol=1e-6)


def test_one_long_kernel_call_is_stopped_in_another_thread():
    pytest.importorskip("ngcore.kernels._native")
    chain = " ".join(f"x{i + 1} = MatMul(x{i}, x0)" for i in range(400))
    model = ngimport.load(serialized(f"g (float[2048, 2048] x0) => (x400) {{ {chain} }}"), threads=1)
    call = model._runner.prepare({"x0": np.zeros((2048, 2048), np.float32)})
    plan_of(call.executable, call.arrays)  # so that only the kernels are left
    ngimport.set_limits(seconds=0.05)
    with ThreadPoolExecutor(1) as pool, pytest.raises(ngimport.Error, match=STOPPED):
        pool.submit(call).result()


def test_a_loop_on_constants_is_stopped_by_the_command(tmp_path, capsys):
    text = f"g () => (float[1] y) <int64 n = {{{10**14}}}, float[1] x = {{0}}> {{ {LOOP} }}"
    (path := tmp_path / "m.onnx").write_bytes(serialized(text))
    flags = ["--limit", "seconds=0.05", "--max-iterations", str(10**15)]
    with pytest.raises(SystemExit, match="2"):
        main(["run", str(path), "-o", str(tmp_path / "out.npz"), *flags])
    assert "the limit 'seconds' is 0.05" in capsys.readouterr().err


def test_each_run_has_its_own_time(monkeypatch):
    model = ngimport.load(serialized("g (float[1] x) => (y) { y = Neg(x) }"))
    model([1])
    # A clock that goes on by a second whenever it is read.
    monkeypatch.setattr(limits, "monotonic", count().__next__)
    ngimport.set_limits(seconds=20)
    assert [model([1])[0] for _ in range(50)] == [-1] * 50


@pytest.mark.parametrize("amount", [0, -1, "5m", "", math.nan, None])
def test_seconds_are_a_positive_number(amount):
    with pytest.raises(ngimport.Error, match="must be a positive number"):
        ngimport.set_limits(seconds=amount)


@pytest.mark.parametrize(
    ("memberships", "mounts", "files", "expected"),
    [
        ("0::/", [("/", "u", V2)], {"u/memory.max": 500, "u/cpu.max": "150000 100000"}, (500, 1.5)),
        ("0::/", [("/", "u", V2)], {"u/memory.max": "max", "u/cpu.max": "max 100000"}, (math.inf, math.inf)),
        (
            "0::/pod/box",
            [("/", "a b", V2)],
            {
                "a b/pod/memory.max": 300,
                "a b/pod/box/memory.max": 900,
                "a b/pod/cpu.max": "4 1",
                "a b/pod/box/cpu.max": "2 1",
                "a b/other/memory.max": 1,
            },
            (300, 2),
        ),
        (
            "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1/job\n1:name=systemd:/\n0::/",
            [("/docker/1", "m", V1 + "memory"), ("/docker/1", "c", V1 + "cpu,cpuacct"), ("/", "u", V2)],
            {
                "m/memory.limit_in_bytes": 700,
                "c/cpu.cfs_quota_us": 50000,
                "c/cpu.cfs_period_us": 100000,
                "c/job/cpu.cfs_quota_us": -1,
                "c/job/cpu.cfs_period_us": 100000,
            },
            (700, 0.5),
        ),
        (
            "4:memory:/",
            [("/", "m", V1 + "memory")],
            {"m/memory.limit_in_bytes": 2**63 - 4096, "m/memory.stat": "cache 1\nhierarchical_memory_limit 600"},
            (600, math.inf),
        ),
        ("0::/mine", [("/theirs", "u", V2)], {"u/memory.max": 1}, (math.inf, math.inf)),
        ("0::/../mine", [("/", "u", V2)], {"u/memory.max": 1}, (math.inf, math.inf)),
        ("nonsense", [("/", "u", V2)], {"u/memory.max": 1}, (math.inf, math.inf)),
    ],
    ids=["v2", "unlimited", "nested", "v1", "hidden parent", "other branch", "outside the namespace", "damaged"],
)
def test_the_allowance_of_control_groups(tmp_path, memberships, mounts, files, expected):
    places = [(root, (tmp_path / name).as_posix().replace(" ", r"\040"), kind) for root, name, kind in mounts]
    lines = [f"36 27 0:32 {root} {place} rw shared:1 - {kind}" for root, place, kind in places]
    for name, content in (files | {"cgroup": memberships, "mountinfo": "\n".join(lines)}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(f"{content}\n".encode())
    assert limits.cgroup_allowance(tmp_path) == expected


def test_a_system_without_control_groups(tmp_path):
    assert limits.cgroup_allowance(tmp_path) == (math.inf, math.inf)


@pytest.mark.parametrize(("cpus", "threads"), [(0.1, 1), (2.5, 3), (64, 8), (math.inf, 8)])
@posix_only("Windows has no control groups")
def test_the_defaults_follow_the_allowance(monkeypatch, cpus, threads):
    pytest.importorskip("ngcore.kernels._native")
    from ngcore.kernels import default_threads

    monkeypatch.setattr(limits, "ALLOWANCE", limits.Allowance(2**20, cpus))
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    assert (default_threads(), limits._machine_memory()) == (threads, 2**20)
