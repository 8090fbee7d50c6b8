"""Tensor lists, tensor arrays and lookup tables."""

import numpy as np
import pytest

import ngimport
from tests.frontends.tensorflow.builders import (
    FLOAT,
    Raw,
    const,
    counted_loop,
    enter,
    f32,
    i32,
    load_graph,
    meta_graph,
    node,
    placeholder,
    signature,
    write,
    write_saved_model,
)

ROWS = f32([[1, 2], [3, 4], [5, 6]])
INPUTS = placeholder("x", [None, 2]) + placeholder("n", [], np.dtype("int32"))
INPUTS += const("any", i32(-1)) + const("pair", i32([2])) + const("zero", i32(0))


def test_a_loop_fills_a_tensor_array(tmp_path):
    graph = node("a", "TensorArrayV3", "zero", dtype=FLOAT, dynamic_size=True) + enter("handle", "w", "a")
    graph += enter("rows", "w", "x") + node("row", "Gather", "rows", "w/i")
    graph += node("write", "TensorArrayWriteV3", "handle", "w/i", "row", "w/flow")
    graph += counted_loop("w", "n", flow=("a:1", "write")) + node("y", "TensorArrayConcatV3", "a", "w/flow/Exit")
    assert load_graph(tmp_path, INPUTS + graph, outputs=["y"]).run({"x": ROWS, "n": 2})["y"].tolist() == [1, 2, 3, 4]
    with pytest.raises(ngimport.Error, match="it is a list"):
        load_graph(tmp_path, INPUTS + graph, outputs=["w/flow/Exit"])


def test_a_loop_over_nothing_keeps_the_shape_of_its_elements(tmp_path):
    graph = node("list", "TensorListReserve", "any", "n", element_dtype=FLOAT) + enter("rows", "w", "x")
    graph += node("row", "Gather", "rows", "w/i") + node("write", "TensorListSetItem", "w/list", "w/i", "row")
    graph += counted_loop("w", "n", list=("list", "write")) + node("y", "TensorListStack", "w/list/Exit", "any")
    assert load_graph(tmp_path, INPUTS + graph, outputs=["y"]).run({"x": ROWS, "n": 0})["y"].shape == (0, 2)


def test_a_read_sees_the_write_that_it_waits_for(tmp_path):
    graph = node("a", "TensorArrayV3", "n", dtype=FLOAT, element_shape=(3, 2))
    graph += node("write", "TensorArrayWriteV3", "a", "zero", "x", "a:1")
    graph += node("y", "TensorArrayReadV3", "a", "zero", "a:1", "^write")
    assert load_graph(tmp_path, INPUTS + graph, outputs=["y"]).run({"x": ROWS, "n": 1})["y"].tolist() == ROWS.tolist()


def test_a_read_that_waits_for_a_loop_without_its_flow_is_refused(tmp_path):
    graph = node("a", "TensorArrayV3", "n", dtype=FLOAT, element_shape=(2,)) + enter("handle", "w", "a")
    graph += enter("rows", "w", "x") + node("row", "Gather", "rows", "w/i")
    graph += node("write", "TensorArrayWriteV3", "handle", "w/i", "row", "w/flow")
    graph += counted_loop("w", "n", flow=("a:1", "write"))
    graph += node("y", "TensorArrayReadV3", "a", "zero", "a:1", "^w/flow/Exit")
    with pytest.raises(ngimport.Error, match="a write in a branch or loop"):
        load_graph(tmp_path, INPUTS + graph, outputs=["y"]).run({"x": ROWS, "n": 2})


@pytest.mark.parametrize(
    ("op", "inputs", "complaint"),
    [
        ("TensorListFromTensor", ["x", "three"], "an axis of length 2, and 3 is stated"),
        ("TensorListScatterV2", ["x", "three", "any", "n"], "do not fit a list of 3"),
    ],
)
def test_a_list_must_fit_what_is_stated(tmp_path, op, inputs, complaint):
    graph = const("three", i32([3])) + node("list", op, *inputs) + node("y", "TensorListStack", "list", "any")
    with pytest.raises(ngimport.Error, match=complaint):
        load_graph(tmp_path, INPUTS + graph, outputs=["y"]).run({"x": ROWS[:1], "n": 3})


@pytest.mark.parametrize("index", [-1, 3])
def test_an_index_out_of_range_names_its_node(tmp_path, index):
    graph = node("list", "TensorListFromTensor", "x", "any") + node("y", "TensorListGetItem", "list", "n", "any")
    with pytest.raises(ngimport.Error, match=rf"node 'y' \(TensorListGetItem\): .*{index}"):
        load_graph(tmp_path, INPUTS + graph, outputs=["y"]).run({"x": ROWS, "n": index})


def test_unwritten_elements_are_zeros(tmp_path):
    graph = node("list", "TensorListFromTensor", "x", "any") + node("longer", "TensorListResize", "list", "n")
    model = load_graph(tmp_path, INPUTS + graph + node("y", "TensorListStack", "longer", "any"), outputs=["y"])
    assert model.run({"x": ROWS[:1], "n": 2})["y"].tolist() == [[1, 2], [0, 0]]


def test_an_empty_list_stacks_to_the_shape_that_the_reader_states(tmp_path):
    graph = node("list", "EmptyTensorList", "any", "any", element_dtype=FLOAT)
    model = load_graph(tmp_path, INPUTS + graph + node("y", "TensorListStack", "list", "pair"), outputs=["y"])
    assert model.run()["y"].shape == (0, 2)


STRING = Raw("type: DT_STRING")
TABLE = node("table", "HashTableV2", key_dtype=STRING, value_dtype=np.dtype("int64")) + const("none", np.int64(-1))
TABLE += node("words", "Placeholder", dtype=STRING) + node("y", "LookupTableFindV2", "table", "words", "none")


def test_a_graphs_tables_are_filled_before_it_runs(tmp_path):
    entries = const("keys", ["b", "a"]) + const("values", np.int64([5, 7]))
    model = load_graph(tmp_path, TABLE + entries + node("fill", "InitializeTableV2", "table", "keys", "values"))
    assert model([["a", "c"], ["b", "a"]]).tolist() == [[7, -1], [5, 7]]


def test_a_table_that_nothing_fills_is_an_error(tmp_path):
    with pytest.raises(ngimport.Error, match=r"node 'table' .* nothing in the file fills this table"):
        load_graph(tmp_path, TABLE)(["a"])


def with_vocabulary(folder, path):
    graph = TABLE + const("path", path)
    graph += node("fill", "InitializeTableFromTextFileV2", "table", "path", key_index=0, value_index=1, delimiter=",")
    set_up = 'collection_def { key: "saved_model_main_op" value { node_list { value: "fill" } } }'
    return write_saved_model(folder, meta_graph(graph, signature("s", {"words": "words"}, {"y": "y"}) + set_up))


def test_a_vocabulary_is_read_from_the_models_assets_and_nowhere_else(tmp_path):
    outside = write(tmp_path / "words.txt", "a,9\n")
    folder = with_vocabulary(tmp_path / "model", outside.as_posix())
    with pytest.raises(ngimport.Error, match=r"no such file\n.*Put it at .*model\W+assets\W+words.txt"):
        ngimport.load(folder)(["a"])
    write(folder / "assets" / "words.txt", "b,1\r\na,2")
    assert ngimport.load(folder)(["a", "b", "c"]).tolist() == [2, 1, -1]


def test_vocabularies_of_one_name_stay_apart(tmp_path):
    graph = node("words", "Placeholder", dtype=STRING) + const("none", np.int64(-1))
    for name, path in {"en": "/home/me/data/en/vocab.txt", "de": r"C:\\data\\de\\vocab.txt"}.items():
        graph += node(f"{name}/table", "HashTableV2", key_dtype=STRING, value_dtype=np.dtype("int64"))
        graph += const(f"{name}/path", path) + node(name, "LookupTableFindV2", f"{name}/table", "words", "none")
        filler = (f"{name}/fill", "InitializeTableFromTextFileV2", f"{name}/table", f"{name}/path")
        graph += node(*filler, key_index=-2, value_index=-1)
    write(tmp_path / "vocab.txt", "die\n")
    with pytest.raises(ngimport.Error, match=r"no such file\n.*Put it at .*\Wen\W+vocab.txt"):
        load_graph(tmp_path, graph, outputs=["en"])(["die"])
    write(tmp_path / "en" / "vocab.txt", "live\nand\ndie\n")
    write(tmp_path / "de" / "vocab.txt", "der\ndie\n")
    assert load_graph(tmp_path, graph, outputs=["en", "de"]).run({"words": ["die"]}) == {"en": 2, "de": 1}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("a,1\nb\n", "column 1"), ("a,one\n", "column 1"), ("a,1\n\nb,2", "line 2"), ("a,1\na,2\n", "different values")],
)
def test_a_faulty_vocabulary_is_an_error(tmp_path, text, complaint):
    write(tmp_path / "assets" / "words.txt", text)
    with pytest.raises(ngimport.Error, match=f"node 'fill'.*{complaint}"):
        ngimport.load(with_vocabulary(tmp_path, "words.txt"))(["a"])
