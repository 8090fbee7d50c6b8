"""Strings, and sparse and ragged tensors. The hashes are TensorFlow 2.22's; the sweeps cover each operator in full."""

import numpy as np
import pytest

import ngimport
from tests.frontends.tensorflow import builders as tf

TEXT, VARIANT = tf.Raw("type: DT_STRING"), tf.Raw("type: DT_VARIANT")
INT64 = np.dtype("int64")
HASHED = [b"", b"a", b"eight by", b"caf\xc3\xa9 \xff and more than sixteen\0"]
# [[1, 0, 2], [0, 0, 0], [0, 3, 0]]
SPARSE = [[0, 0], [0, 2], [2, 1]], [1.0, 2.0, 3.0], [3, 3]


@pytest.fixture
def apply(tmp_path):
    """Run one operator on fed operands, and list its first `count` results."""

    def run(op, count, *operands, **attributes):
        feeds = {f"x{i}": operand for i, operand in enumerate(operands)}
        arrays = {name: np.asarray(operand) for name, operand in feeds.items()}
        types = {name: {"f": tf.FLOAT, "i": INT64}.get(x.dtype.kind, TEXT) for name, x in arrays.items()}
        graph = "".join(tf.placeholder(name, [None] * x.ndim, types[name]) for name, x in arrays.items())
        outputs = [f"y:{i}" for i in range(count)]
        model = tf.load_graph(tmp_path, graph + tf.node("y", op, *feeds, **attributes), outputs=outputs)
        return [each.tolist() for each in model.run(feeds).values()]

    return run


@pytest.mark.parametrize(
    ("op", "attributes", "want"),
    [
        ("", {}, [105434511174508092, 2996632905371535868, 225863739955395533, 1574890404954146994]),
        ("Fast", {}, [1936946117179621456, 3694432073954588132, 8108380835214656674, 6283527464723640470]),
        (
            "Strong",
            {"key": [133, 137]},
            [4928313950774450900, 7077939996121841354, 6865053948462872664, 4151819900762108946],
        ),
    ],
)
def test_hash_buckets(apply, op, attributes, want):
    assert apply(f"StringToHashBucket{op}", 1, HASHED, num_buckets=2**63 - 1, **attributes) == [want]


CROSS = {"N": 0, "num_buckets": 1000, "hash_key": 0xDECAFCAFFE}
CASES = [
    ("Fingerprint", [[["a", "b"]], "farmhash64"], {}, [[[122, 64, 59, 169, 136, 60, 55, 83]]]),
    ("SparseCross", [[["a", "b"]], [[7]]], CROSS | {"hashed_output": True}, [[[0, 0], [0, 1]], [856, 976], [1, 2]]),
    ("SparseCross", [[["a"]], [[7, 8]]], CROSS | {"hashed_output": False}, [[[0, 0], [0, 1]], ["a_X_7", "a_X_8"]]),
    ("StringSplitV2", [["a b", ""], ""], {}, [[[0, 0], [0, 1]], ["a", "b"], [2, 2]]),
    ("ReduceJoin", [[["a", "b"], ["c", "d"]], [0, 1]], {}, ["acbd"]),
    ("Substr", [["héllo"], -4, 2], {"unit": "UTF8_CHAR"}, [["él"]]),
    ("AsString", [[3.14159]], {"precision": 2, "width": 6, "fill": "0"}, [["003.14"]]),
    ("StringFormat", [list(range(9))], {"template": "x=%s", "summarize": 2}, ["x=[0 1 ... 7 8]"]),
    ("UnicodeScript", [[65, 0x3B1, 49, -1]], {}, [[25, 14, 0, -1]]),
    ("SparseFillEmptyRows", [*SPARSE, 9.0], {}, [[[0, 0], [0, 2], [1, 0], [2, 1]], [1, 2, 9, 3], [0, 1, 0], [0, 1, 3]]),
    ("SparseReshape", [SPARSE[0], SPARSE[2], [-1]], {}, [[[0], [2], [7]], [9]]),
    ("SparseSlice", [*SPARSE, [0, 1], [9, 9]], {}, [[[0, 1], [2, 0]], [2, 3], [3, 2]]),
    ("SparseReduceSum", [*SPARSE, [1]], {}, [[3, 0, 3]]),
    ("SparseTensorDenseMatMul", [*SPARSE, [[1.0], [10], [100]]], {}, [[[201], [0], [30]]]),
    ("DenseToDenseSetOperation", [[[3, 1, 3]], [[1, 2]]], {"set_operation": "a-b"}, [[[0, 0]], [3], [1, 1]]),
    ("DenseBincount", [[[0, 2, 2], [1, 5, 1]], 3, []], {}, [[[1, 0, 2], [0, 2, 0]]]),
    ("RaggedRange", [[0, 5], [2, 0], [1, -3]], {}, [[0, 2, 4], [0, 1, 5, 2]]),
    ("RaggedGather", [[0, 2, 3], [7, 8, 9], [1, 0]], {"OUTPUT_RAGGED_RANK": 1}, [[0, 1, 3], [9, 7, 8]]),
    (
        "RaggedTensorToTensor",
        [[3, 2], [7, 8, 9, 6], -1, [0, 3, 4]],
        {"row_partition_types": ["ROW_SPLITS"]},
        [[[7, 8], [6, -1], [-1, -1]]],
    ),
]


@pytest.mark.parametrize(("op", "operands", "attributes", "want"), CASES, ids=[case[0] for case in CASES])
def test_an_operator(apply, op, operands, attributes, want):
    assert apply(op, len(want), *operands, **attributes) == want


@pytest.mark.parametrize(
    ("op", "operands", "complaint"),
    [
        ("Substr", [["ab"], 3, 1], "position 3 is outside"),
        ("DecodeBase64", [["+/=="]], "URL-safe"),
        ("SparseReshape", [SPARSE[0], SPARSE[2], [2, -1]], "cannot take the shape"),
        ("RaggedTensorToSparse", [[0, 2, 1], [7]], "must rise"),
        ("RaggedRange", [[0], [2**60], [1]], "the limit 'tensor'"),
    ],
)
def test_bad_input_is_an_error(apply, op, operands, complaint):
    with pytest.raises(ngimport.Error, match=complaint):
        apply(op, 2 if op == "RaggedRange" else 1, *operands)


def test_the_rows_of_a_ragged_tensor_pass_through_a_list(tmp_path):
    graph = tf.const("splits", [0, 2, 3]) + tf.placeholder("x", [None]) + tf.const("none", np.zeros(0, "int32"))
    graph += tf.node("rows", "RaggedTensorToVariant", "splits", "x", batched_input=True) + tf.const("one", 1)
    graph += tf.node("list", "TensorListFromTensor", "rows", "none", element_dtype=VARIANT)
    graph += tf.node("row", "TensorListGetItem", "list", "one", "none", element_dtype=VARIANT)
    graph += tf.node("y", "RaggedTensorFromVariant", "row", input_ragged_rank=0, output_ragged_rank=0, Tvalues=tf.FLOAT)
    assert tf.load_graph(tmp_path, graph, outputs=["y"]).run({"x": [7, 8, 9]})["y"].tolist() == [9]


def test_a_mutable_table_is_restored_and_remembers(tmp_path):
    graph = tf.node("table", "MutableHashTableV2", key_dtype=INT64, value_dtype=INT64) + tf.const("zero", 0)
    graph += tf.placeholder("x", [None], INT64) + tf.node("old", "LookupTableFindV2", "table", "x", "zero")
    graph += tf.node("sum", "Add", "old", "x") + tf.node("write", "LookupTableInsertV2", "table", "x", "sum")
    graph += tf.node("y", "Identity", "old", "^write") + tf.const("path", "") + tf.const("names", ["keys", "values"])
    graph += tf.const("pieces", ["", ""]) + tf.node("read", "RestoreV2", "path", "names", "pieces")
    graph += tf.node("save/restore_all", "LookupTableImportV2", "table", "read:0", "read:1")
    meta_graph = tf.meta_graph(graph, tf.signature("serving_default", {"x": "x:0"}, {"y": "y:0"}))
    model = ngimport.load(tf.write_saved_model(tmp_path, meta_graph, keys=np.array([1]), values=np.array([10])))
    assert [model.run({"x": [1, 2]})["y"].tolist() for _ in range(3)] == [[10, 0], [11, 2], [12, 4]]
    with pytest.raises(ngimport.Error, match="'table' is a table that a run changes"):
        model.export_onnx(tmp_path / "model.onnx")


def test_two_feature_columns_may_fill_one_table(tmp_path):
    graph = tf.const("keys", ["a", "b"]) + tf.const("values", [5, 6]) + tf.const("none", -1)
    for name in ("first", "second"):
        graph += tf.node(name, "HashTableV2", shared_name="words")
        graph += tf.node(f"{name}/fill", "InitializeTableV2", name, "keys", "values")
    graph += tf.placeholder("x", [None], TEXT) + tf.node("y", "LookupTableFindV2", "second", "x", "none")
    assert tf.load_graph(tmp_path, graph, outputs=["y"]).run({"x": ["b", "c"]})["y"].tolist() == [6, -1]


def test_a_signature_takes_and_gives_composite_tensors_in_parts(tmp_path):
    graph = tf.placeholder("i", [None, 2], INT64) + tf.placeholder("v", [None]) + tf.placeholder("s", [2], INT64)
    graph += tf.node("y", "SparseReorder", "i", "v", "s")
    sparse = 'coo_sparse { indices_tensor_name: "i:0" values_tensor_name: "v:0" dense_shape_tensor_name: "s:0" }'
    ragged = 'composite_tensor { components { name: "y:1" } components { name: "s:0" } }'
    ends = f'inputs {{ key: "x" value {{ {sparse} }} }} outputs {{ key: "y" value {{ {ragged} }} }}'
    folder = tf.write_saved_model(tmp_path, tf.meta_graph(graph, tf.signature("serving_default", {}, {}, ends)))
    found = ngimport.load(folder).run({"x/indices": [[1, 0], [0, 1]], "x/values": [7, 8], "x/dense_shape": [2, 2]})
    assert {name: x.tolist() for name, x in found.items()} == {"y/0": [8, 7], "y/1": [2, 2]}
