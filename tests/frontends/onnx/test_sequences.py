"""Sequences and optional values."""

import pytest

import ngimport
from tests.frontends.onnx.builders import counting, floats, load, run


def lists(sequence):
    return [item.tolist() for item in sequence]


@pytest.mark.parametrize(
    ("split", "keepdims", "parts"),
    [(None, 0, [1, 2, 3]), (None, 1, [[1], [2], [3]]), (2, 0, [[1, 2], [3]]), ([0, 3], 1, [[], [1, 2, 3]])],
)
def test_splitting(split, keepdims, parts):
    assert lists(run("SplitToSequence", counting(3), split, keepdims=keepdims)) == parts


def test_the_parts_of_a_uniform_split_can_be_shapes_inside_a_loop(tmp_path):
    model = load(
        tmp_path,
        """g (int64[N] counts) => (y) {
            n = Shape(counts) ones = ConstantOfShape<value = int64[1] {1}>(n) parts = SplitToSequence(counts, ones)
            y = SequenceMap(parts) <body = b (count) => (copies) { copies = Expand(count, count) }> }""",
    )
    assert lists(model([2, 0, 3])) == [[2, 2], [], [3, 3, 3]]


def test_editing_and_reading_with_elements_of_any_rank(tmp_path):
    model = load(
        tmp_path,
        """g (seq(float[]) s, float x, int64 i) => (u, item, n) {
            t = SequenceInsert(s, x, i) u = SequenceErase(t) item = SequenceAt(t, i) n = SequenceLength(t) }""",
    )
    feeds = {"s": [floats([1, 2]), floats([[3]])], "x": 9}
    u, item, n = model.run({**feeds, "i": 1}).values()
    assert (lists(u), item, n) == ([[1, 2], 9], 9, 3)
    assert model.run({**feeds, "i": -1})["item"].tolist() == [[3]]
    with pytest.raises(ngimport.Error, match=r"\(SequenceInsert\).*index 4 is out of range"):
        model.run({**feeds, "i": 4})


def test_joining_on_a_new_axis(tmp_path):
    model = load(tmp_path, "g (seq(float[2]) s) => (y) { y = ConcatFromSequence<axis = -1, new_axis = 1>(s) }")
    assert model([floats([1, 2]), floats([3, 4])]).tolist() == [[1, 3], [2, 4]]


def test_a_loop_reads_the_sequence_that_it_fills(tmp_path):
    model = load(
        tmp_path,
        """g (int64 m, float[1] x) => (y) {
            empty = SequenceEmpty()
            y = Loop(m, "", empty) <body = b (int64 i, bool c, s) => (c, s2) {
                later = Cast<to = 9>(i)
                item = If(later) <
                    then_branch = t () => (p) <int64 back = {-1}> { last = SequenceAt(s, back) p = Add(last, last) },
                    else_branch = e () => (x) {}>
                s2 = SequenceInsert(s, item) }> }""",
    )
    assert [lists(model.run({"m": m, "x": [1]})["y"]) for m in (0, 3)] == [[], [[1], [2], [4]]]


@pytest.mark.parametrize("element", ["float[N]", "float[]"])
def test_mapping(tmp_path, element):
    model = load(
        tmp_path,
        f"""g (seq({element}) s, seq({element}) t, float x) => (y) {{
            y = SequenceMap(s, t) <body = b (p, q) => (float[N] r) {{ d = Sub(p, q) r = Mul(d, x) }}> }}""",
    )
    s, t = [floats([5, 6]), floats([7])], [floats([1]), floats([2])]
    assert lists(model.run({"s": s, "t": t, "x": 2})["y"]) == [[8, 10], [10]]
    assert model.run({"s": [], "t": [], "x": 2})["y"] == []
    with pytest.raises(ngimport.Error, match="its sequences have 1 and 2 elements"):
        model.run({"s": s[:1], "t": t, "x": 2})


def test_optional_inputs_and_outputs(tmp_path):
    model = load(
        tmp_path,
        """g (optional(float[N]) o) => (y) { has = OptionalHasElement(o) y = If(has) <
            then_branch = a () => (p) { x = OptionalGetElement(o) n = Neg(x) p = Optional(n) },
            else_branch = b () => (q) { q = Optional<type: type_proto = float[N]>() }> }""",
    )
    assert model(floats([1, 2])).tolist() == [-1, -2]
    assert model(None) is None


def test_reading_an_absent_value_names_the_node(tmp_path):
    with pytest.raises(ngimport.Error, match=r"\(OptionalGetElement\).*absent"):
        load(tmp_path, "g (optional(float[1]) o) => (y) { y = OptionalGetElement(o) }")(None)


def test_a_list_is_no_operand_for_a_tensors_operator(tmp_path):
    text = "g (float[2] x) => (y) { l = SequenceConstruct(x) a = Constant <value_ints = [0]> () y = Unsqueeze(l, a) }"
    with pytest.raises(ngimport.Error, match=r"node 'y' \(Unsqueeze\): .*takes tensors, not \[list of f32"):
        load(tmp_path, text)
