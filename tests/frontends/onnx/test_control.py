"""If, Loop and Scan, and what their subgraphs can see."""

import numpy as np
import pytest

import ngimport
from tests.frontends.onnx.builders import assert_close, counting, floats, load, parse, save

DOUBLING = """g (int64 m, bool c, float[N] x) => (last, all) {{
    last, all = Loop({}, x) <body = b (int64 i, bool go, v) => (more, v2, float[1] seen) {{
        ten = Constant<value_float = 10.0>()
        v2 = Add(v, v)
        more = Less(v2, ten)
        seen = Identity(v)
    }}>
}}"""
SUMS = "body = b (s, a) => (s2, out) { s2 = Add(s, a) out = Identity(s2) }"


def lists(results):
    return [result.tolist() for result in results.values()]


def test_the_branch_that_is_not_taken_does_not_run(tmp_path):
    model = load(
        tmp_path,
        """g (bool c, float[N] x, int64 i) => (y) { y = If(c) <
            then_branch = a () => (p) { p = Gather(x, i) }, else_branch = b () => (q) <float q = {7}> {} > }""",
    )
    assert lists(model.run({"c": False, "x": [1, 2], "i": 5})) == [7]
    assert lists(model.run({"c": True, "x": [1, 2], "i": 1})) == [2]
    with pytest.raises(ngimport.Error, match=r"'y/then_branch/p' \(Gather\).*index 5 is out of range"):
        model.run({"c": True, "x": [1, 2], "i": 5})


def test_branches_may_differ_in_rank_and_return_an_outer_tensor(tmp_path):
    model = load(
        tmp_path,
        """g (bool c, float[N] x) => (y) { y = If(c) <
            then_branch = a () => (p) { p = ReduceSum<keepdims = 0>(late) }, else_branch = b () => (late) {} >
            late = Neg(x) }""",
    )
    assert [lists(model.run({"c": c, "x": [1, 2]})) for c in (True, False)] == [[-3], [[-1, -2]]]


@pytest.mark.parametrize(
    ("limits", "m", "c", "trips"),
    [
        ("m, c", 2, True, 2),
        ("m, c", 9, True, 4),
        ("m, c", 9, False, 0),
        ("m, c", -1, True, 0),
        ('"", c', 0, True, 4),
        # As in onnxruntime, the body's condition counts even where the loop states none.
        ('m, ""', 9, False, 4),
        ('"", ""', 0, False, 4),
    ],
)
def test_the_modes_of_a_loop(tmp_path, limits, m, c, trips):
    results = load(tmp_path, DOUBLING.format(limits)).run({"m": m, "c": c, "x": [1]})
    assert lists(results) == [[2**trips], [[2**trip] for trip in range(trips)]]
    assert results["all"].shape == (trips, 1)


def test_a_loop_that_never_ends_is_stopped(tmp_path):
    with pytest.raises(ngimport.Error, match=r"\(Loop\).*not ended after 50"):
        load(tmp_path, DOUBLING.format('"", c'), max_iterations=50).run({"c": True, "x": [0]})


def test_nested_loops_read_every_scope_around_them_and_their_values_grow(tmp_path):
    model = load(
        tmp_path,
        """g (int64 m, int64[N] x) => (y) {
            y = Loop(m, "", x) <body = a (int64 i, bool c, v) => (c, v2) {
                v2 = Loop(i, "", v) <body = b (int64[1] j, bool d, u) => (d, u2) {
                    tens = Mul(i, m) item = Add(tens, j) u2 = Concat<axis = 0>(u, item) }> }> }""",
    )
    assert lists(model.run({"m": 3, "x": [-1]})) == [[-1, 3, 6, 7]]


def test_a_subgraph_in_a_function_sees_its_arguments_and_attributes(tmp_path):
    model = load(
        tmp_path,
        """g (bool c, float[1] x) => (y, z) { y = local.Pick<slope = 2.0>(c, x) z = local.Pick<slope = 3.0>(c, y) }
        <domain: "local", opset_import: ["" : 17]>
        Pick<slope>(flag, v) => (r) { r = If(flag) <
            then_branch = a () => (p) { p = LeakyRelu<alpha: float = @slope>(v) },
            else_branch = b () => (q) { q = Neg(v) }> }""",
    )
    assert lists(model.run({"c": True, "x": [-1]})) == [[-2], [-6]]


def test_a_graph_passed_to_a_function_reads_the_callers_names(tmp_path):
    model = load(
        tmp_path,
        """g (bool c, float[1] x) => (y) { y = local.Call<what = a () => (p) { p = Neg(x) }>(c) }
        <domain: "local", opset_import: ["" : 17]>
        Call<what>(flag) => (r) {
            x = Constant<value_floats = [9.0]>()
            r = If(flag) <then_branch: graph = @what, else_branch = b () => (x) {}> }""",
    )
    assert [lists(model.run({"c": c, "x": [1]})) for c in (True, False)] == [[[-1]], [[9]]]


def test_a_graph_inside_an_operators_definition_reads_the_names_around_it(tmp_path):
    model = parse(
        """g (float[1, 1, 1, 1] q, float[1, 1, 2, 1] v, float[2] bias) => (y) {
            y = ai.onnx.preview.FlexAttention(q, v, v) <score_mod = m (s) => (t) { t = Add(s, bias) }> }""",
        opset=26,
    )
    model.opset_import.add(domain="ai.onnx.preview", version=1)
    feeds = {"q": floats([[[[0]]]]), "v": floats([[[[4], [8]]]]), "bias": np.log([1, 3])}
    assert_close(ngimport.load(save(tmp_path, model)).run(feeds)["y"], [[[[7]]]])


def test_scan_axes_and_directions(tmp_path):
    options = (
        "scan_input_axes = [-1], scan_input_directions = [1], scan_output_axes = [1], scan_output_directions = [1]"
    )
    text = f"g (float[2] s, float[2, T] x) => (y, z) {{ y, z = Scan(s, x) <num_scan_inputs = 1, {options}, {SUMS}> }}"
    model = load(tmp_path, text)
    assert lists(model.run({"s": [0, 0], "x": counting(2, 3)})) == [[6, 15], [[6, 5, 3], [15, 11, 6]]]
    assert model.run({"s": [0, 0], "x": counting(2, 0)})["z"].shape == (2, 0)


def test_the_scan_of_opset_8_has_a_batch_and_lengths(tmp_path):
    text = f"""g (int64[2] n, float[2] s, float[2, 3] x) => (y, z) {{
        y, z = Scan(n, s, x) <num_scan_inputs = 1, directions = [1], {SUMS}> }}"""
    model, feeds = load(tmp_path, text, opset=8), {"s": floats([0, 10]), "x": counting(2, 3)}
    assert lists(model.run({"n": [3, 2], **feeds})) == [[6, 19], [[3, 5, 6], [15, 19, 0]]]
    with pytest.raises(ngimport.Error, match="a sequence has length 4"):
        model.run({"n": [4, 2], **feeds})


def test_an_inner_tensor_that_a_subgraph_reads_can_be_fed(tmp_path):
    text = """g (bool c, float[1] x) => (y) { t = Neg(x) y = If(c) <
        then_branch = a () => (p) { p = Add(t, t) }, else_branch = b () => (t) {}> }"""
    assert lists(load(tmp_path, text, inputs=["t"]).run({"c": True, "t": np.float32([4])})) == [[8]]


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("y = If(c) <then_branch = a () => (p) { p = local.Mine(x) }, else_branch = b () => (x) {}>", "local.Mine"),
        ("y = If(c) <then_branch = a () => (p) { p = Neg(z) }, else_branch = b () => (x) {}>", "tensor 'z'"),
        ("y = If(c) <then_branch = a () => (p) { p = Neg(y) }, else_branch = b () => (x) {}>", "cycle"),
        ("y = If(c) <then_branch = a () => (x, x) {}, else_branch = b () => (x) {}>", "has 2 outputs"),
        ("y = If(c) <then_branch = 1, else_branch = 2>", "needs a graph"),
        ('y = Loop("", c, x) <body = b (i, d) => (d, x) {}>', "has 2 inputs, and 3"),
        ('y = Loop("", c, x) <body = b (i, d, v) => (d, u) { u = ReduceSum<keepdims = 0>(v) }>', "ranks"),
        ("y = Scan(x) <num_scan_inputs = 2, body = b (a) => (a) {}>", "cannot scan 2"),
        ("y = Scan(x) <num_scan_inputs = 1, scan_input_axes = [0, 0], body = b (a) => (a) {}>", "2 entries"),
        ("z = Concat<axis = 0>(x, x) y = Scan(x, z) <num_scan_inputs = 2, body = b (a, e) => (a) {}>", "differ"),
    ],
)
def test_bad_subgraphs_are_reported_at_load(tmp_path, body, complaint):
    with pytest.raises(ngimport.Error, match=complaint):
        load(tmp_path, f"g (bool c, float[1] x) => (y) {{ {body} }}")
