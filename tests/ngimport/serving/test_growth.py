"""What grows with use or with size, counted in calls, objects and bytes. benchmarks/ has the same at full scale."""

import gc
import sys
import tracemalloc

import numpy as np
import onnx
import pytest

import ngimport
from benchmarks import synthetic
from ngcore.runtime.plan import Plan
from ngcore.support import mapped_files as mapping
from tests.ngimport.serving import models


def lines_run(work):
    lines = 0

    def trace(frame, event, argument):
        nonlocal lines
        lines += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(before)
    return lines


@pytest.mark.parametrize(("format", "graph"), [*((each, "wide") for each in synthetic.WRITERS), ("onnx", "ladder")])
def test_work_is_linear_in_the_number_of_nodes(tmp_path, format, graph):
    def work_for(nodes):
        net = synthetic.GRAPHS[graph](nodes)
        path, results = synthetic.WRITERS[format](net, tmp_path), []
        lines = lines_run(lambda: results.append(ngimport.load(path)(synthetic.X)))
        np.testing.assert_allclose(results[0], net.answer(), atol=1e-5)
        return lines / len(net)

    # The first pays for imports.
    _, small, large = map(work_for, [10, 75, 600])
    assert large < 1.02 * small


def test_work_is_linear_along_a_chain_of_large_constants(tmp_path):
    def work_for(links):
        steps = " ".join(f"w{i + 1} = Neg(w{i})  x{i + 1} = Mul(x{i}, w{i + 1})" for i in range(links))
        text = f"(float[5000] x0) => (float[] x{links}) {{ {steps} }}"
        model = ngimport.load(models.write(tmp_path, text, w0=np.ones(5000, np.float32)), backend="numpy")
        x = np.arange(5000, dtype=np.float32)
        return lines_run(lambda: np.testing.assert_array_equal(model(x), x)) / links

    assert work_for(512) < 1.5 * work_for(128)


@pytest.mark.parametrize("kind", models.KINDS)
def test_runs_leave_nothing_behind(tmp_path, kind, backend):
    path, case = kind(tmp_path)
    model, feeds = ngimport.load(path, backend=backend), [case(number)[0] for number in (2, 3)]

    def held_after(rounds):
        for each in feeds * rounds:
            model.run(each)
        gc.collect()
        # It keeps the latest few thousand names that were looked up, and NumPy makes some anew for each call.
        sys._clear_type_cache()
        return tracemalloc.get_traced_memory()[0]

    held_after(1)
    tracemalloc.start()
    try:
        early, late = held_after(5), held_after(50)
    finally:
        tracemalloc.stop()
    # Less than the smallest object for each run.
    assert late - early < 16 * 100


@pytest.mark.parametrize("kind", [models.layers, models.growing_loop])
def test_plans_do_not_pile_up(tmp_path, kind, monkeypatch):
    for name, limit in {"_FEWEST_PLANS": 4, "_MOST_PLANS": 4, "_MOST_BODY_BYTES": 0}.items():
        monkeypatch.setattr(f"ngcore.runtime.plan_cache.{name}", limit)
    path, case = kind(tmp_path)
    model = ngimport.load(path)

    def plans_after(sizes, rounds):
        for size in sizes:
            model.run({name: np.array(rounds) for name in case(0)[0]} | {"x": np.ones((size, models.WIDTH))})
        gc.collect()
        return sum(type(each) is Plan for each in gc.get_objects())

    early = plans_after(range(1, 9), rounds=3)
    assert plans_after(range(9, 25), rounds=8) <= early


@pytest.fixture
def small_pieces(monkeypatch):
    for module in ("ngcore.support.mapped_files", "ngcore.kernels.filters"):
        monkeypatch.setattr(f"{module}.PIECE_BYTES", 5000)


@pytest.mark.parametrize("transposed", [0, 1])
def test_a_matrix_that_is_packed_in_pieces(tmp_path, small_pieces, transposed):
    random = np.random.default_rng(0)
    x, w, scale = (random.integers(-3, 4, shape).astype(np.float32) for shape in [(3, 150), (150, 201), 201])
    text = f"(float[N, 150] x) => (float[] y) {{ a = Gemm<transB = {transposed}>(x, w)  y = Mul(a, scale) }}"
    path = models.write(tmp_path, text, w=w.T if transposed else w, scale=scale)
    np.testing.assert_array_equal(ngimport.load(path)(x), x @ w * scale)


@pytest.mark.parametrize("stored", ["OIHW", "HWIO"])
def test_a_filter_that_is_packed_in_pieces(tmp_path, small_pieces, stored):
    random = np.random.default_rng(0)
    x, w = (random.integers(-3, 4, shape).astype(np.float32) for shape in [(1, 5, 9, 9), (70, 5, 9, 9)])
    order = [stored.index(axis) for axis in "OIHW"]
    text = f"(float[1, 5, 9, 9] x) => (float[] y) {{ v = Transpose<perm = {order}>(w)  y = Conv(x, v) }}"
    path = models.write(tmp_path, text, w=w.transpose(np.argsort(order)))
    np.testing.assert_array_equal(ngimport.load(path)(x).ravel(), (x * w).sum((1, 2, 3)))


def test_a_copy_that_is_made_in_pieces(small_pieces):
    array = np.arange(24_000).reshape(1, 20, 30, 40)
    for view in (array, array.T, array[:, ::-1, :, ::3], np.broadcast_to(array[0, 0, 0], (500, 40))):
        copy = mapping.copied(view, np.float32)
        assert copy.flags.c_contiguous
        np.testing.assert_array_equal(copy, view.astype(np.float32), strict=True)


def resident_bytes_under(folder):
    with open("/proc/self/smaps", encoding="utf-8") as file:
        return 1024 * sum(int(after.split("Rss:")[1].split()[0]) for after in file.read().split(str(folder))[1:])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("most_copied", [0, 2**31])
def test_a_files_pages_go_once_its_weights_are_packed(tmp_path, monkeypatch, dtype, most_copied):
    monkeypatch.setattr(mapping, "SNAPSHOT_BYTES", most_copied)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    text = "(float[N, 2048] x) => (float[] y) { v = Cast<to = 1>(w)  y = MatMul(x, v) }"
    path = models.write(tmp_path, text, w=np.ones((2048, 2048), dtype))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w.bin")
    model = ngimport.load(path)
    assert model.weights["w"].max() == 1
    assert resident_bytes_under(tmp_path) >= 2**23
    assert set(model(np.ones((1, 2048))).flat) == {2048}
    assert resident_bytes_under(tmp_path) < 2**20


@pytest.mark.parametrize("name", ["t", "ta", "tab", "tabl"])  # which moves the table through every alignment
def test_a_table_of_embeddings_is_read_where_it_lies(tmp_path, name):
    table = np.arange(2**20, dtype=np.float32).reshape(-1, 64)
    ids, rows = (onnx.helper.make_tensor_value_info(*each) for each in [("ids", 7, ["n"]), ("rows", 1, None)])
    gather = onnx.helper.make_node("Gather", [name, "ids"], ["rows"], name="gather"[len(name) :])
    graph = onnx.helper.make_graph([gather], "g", [ids], [rows], [onnx.numpy_helper.from_array(table, name)])
    onnx.save(onnx.helper.make_model(graph), tmp_path / "m.onnx")
    model = ngimport.load(tmp_path / "m.onnx")
    tracemalloc.start()
    try:
        for chosen in ([3, -1], [5, 0, 9000]):
            np.testing.assert_array_equal(model.run({"ids": np.array(chosen)})["rows"], table[chosen])
        assert tracemalloc.get_traced_memory()[1] < table.nbytes / 2
    finally:
        tracemalloc.stop()
    with pytest.raises(ngimport.Error, match=r"input 'ids'.*rank 2"):
        model.run({"ids": np.array([[1]])})
