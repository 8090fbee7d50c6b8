"""If, While and Do. The expected values are worked out on paper."""

import numpy as np
import pytest

import ngimport
from tests.frontends.caffe2.builders import fill, load, net, op


def branch(then, otherwise=None, condition="flag"):
    return op("If", condition, "", then_net=net(*then), **({"else_net": net(*otherwise)} if otherwise else {}))


def counted(*body):
    """Run the body `n` times."""
    return [
        op("ConstantFill", "", "i", value=0),
        op("ConstantFill", "", "one", value=1),
        op("While", "go", "", cond_net=net(op("LT", "i n", "go")), loop_net=net(*body, op("Add", "i one", "i"))),
    ]


def scaled(source, target, factor):
    return op("Scale", source, target, scale=float(factor))


def test_one_graph_serves_both_branches_whatever_their_working_blobs(tmp_path):
    then = [op("Shape", "x", "scratch"), scaled("x", "y", 2)]
    otherwise = [scaled("x", "scratch", 3), op("Copy", "scratch", "y")]
    shapes, dtypes = {"x": [None], "flag": []}, {"x": "float32", "flag": "bool"}
    model = load(tmp_path, net(branch(then, otherwise), outputs="y"), input_shapes=shapes, input_dtypes=dtypes)
    assert "switch" in str(model.graph)
    assert [model.run({"x": [1.0], "flag": flag})["y"].item() for flag in (True, False)] == [2, 3]
    assert model.run({"x": [1.0], "flag": False}, outputs=["scratch"])["scratch"].item() == 3


def test_a_branch_that_is_not_taken_does_not_run(tmp_path):
    model = load(tmp_path, net(op("Copy", "x", "y"), branch([op("Gather", "x at", "y")])))
    assert model.run({"x": [1.0], "at": [5], "flag": False})["y"].tolist() == [1]
    with pytest.raises(ngimport.Error, match=r"node 'y' \(Gather\): index 5 is out of range"):
        model.run({"x": [1.0], "at": [5], "flag": True})


def test_branches_may_differ_in_rank(tmp_path):
    model = load(tmp_path, net(op("ConstantFill", "", "y", shape=[1]), branch([op("Copy", "x", "y")])))
    assert [model.run({"x": [[1.0]], "flag": flag})["y"].tolist() for flag in (True, False)] == [[[1]], [0]]


def test_a_blob_that_one_branch_leaves_unset_is_an_error_only_where_it_is_read(tmp_path):
    reading = branch([scaled("t", "y", 5)], condition="wanted")
    model = load(tmp_path, net(op("Copy", "x", "y"), branch([scaled("x", "t", 2)]), reading))
    assert list(model.inputs) == ["x", "flag", "wanted"]
    assert [model.run({"x": [1.0], "flag": flag, "wanted": flag})["y"].item() for flag in (True, False)] == [10, 1]
    assert model.run({"x": [1.0], "flag": False, "wanted": True, "t": [3.0]})["y"].item() == 15
    with pytest.raises(ngimport.Error, match="blob 't' holds no tensor"):
        model.run({"x": [1.0], "flag": False, "wanted": True})


def test_a_weight_that_a_branch_may_overwrite_is_still_a_weight(tmp_path):
    model = load(tmp_path, net(branch([op("Copy", "x", "w")]), op("Add", "x w", "y")), net(fill("w", [10])))
    assert list(model.weights) == ["w"]
    assert [model.run({"x": [1.0], "flag": flag})["y"].item() for flag in (False, True, False)] == [11, 2, 2]


def test_a_loop_writes_blobs_that_its_operator_does_not_list(tmp_path):
    model = load(tmp_path, net(*counted(scaled("x", "x", 2))))
    assert list(model.outputs) == ["x"]
    assert [model.run({"x": [1.0], "n": n})["x"].item() for n in (0, 1, 5)] == [1, 2, 32]


def test_a_blob_may_first_be_set_inside_a_loop(tmp_path):
    model = load(tmp_path, net(*counted(op("Copy", "x", "before"), scaled("x", "x", 2)), outputs="before"))
    assert model.run({"x": [1.0], "n": 3})["before"].item() == 4
    with pytest.raises(ngimport.Error, match="blob 'before' holds no tensor"):
        model.run({"x": [1.0], "n": 0})


def test_a_branch_in_a_loop_sees_what_an_earlier_round_wrote(tmp_path):
    first_round = [op("LT", "i one", "flag"), branch([scaled("x", "kept", 10)])]
    predict = net(op("Copy", "x", "kept"), *counted(*first_round, op("Add", "x kept", "x")), outputs="x")
    assert load(tmp_path, predict).run({"x": [1.0], "n": 3})["x"].item() == 31


def test_a_working_blob_that_subnets_share_by_name_is_not_carried(tmp_path):
    inner = op(
        "While", "again", "", loop_net=net(scaled("x", "t", 2), op("Copy", "t", "x"), op("Not", "again", "again"))
    )
    body = [op("LT", "i one", "again"), inner, branch([scaled("x", "t", 3), op("Copy", "t", "x")])]
    assert load(tmp_path, net(*counted(*body), outputs="x")).run({"x": [1.0], "n": 2, "flag": True})["x"].item() == 18


def test_a_loop_that_never_ends_is_stopped(tmp_path):
    predict = net(op("While", "go", "", loop_net=net(op("Negative", "x", "x"))))
    with pytest.raises(ngimport.Error, match=r"\(While\): the loop has not ended after 50"):
        load(tmp_path, predict, max_iterations=50).run({"x": [1.0], "go": True})


def test_do_binds_some_names_and_keeps_the_others_to_itself(tmp_path):
    inner = net(scaled("a", "x", 2), op("Add", "x a", "b"))
    do = op("Do", "x scope", "y scope", net=inner, inner_blobs=["b", "a"], outer_blobs_idx=[1, 0])
    model = load(tmp_path, net(op("CreateScope", "", "scope"), do, op("Add", "x y", "z"), outputs="z scope"))
    assert model([1.0]).tolist() == [4]


@pytest.mark.parametrize(
    "operators",
    [
        [op("Alias", "x", "y"), branch([op("Negative", "x", "x"), op("Copy", "y", "z")], [op("Copy", "x", "z")])],
        [branch([op("Alias", "x", "y")], [op("Copy", "x", "y")]), op("Negative", "x", "x"), op("Copy", "y", "z")],
        [op("Copy", "x", "y"), *counted(op("Negative", "x", "x"), op("Copy", "y", "z"), op("Alias", "x", "y"))],
        [
            op("Do", "x s", "y s", net=net(op("Alias", "a", "b")), inner_blobs=["a", "b"], outer_blobs_idx=[0, 1]),
            op("Negative", "x", "x"),
            op("Copy", "y", "z"),
        ],
    ],
    ids=["into a branch", "out of a branch", "round a loop", "out of a scope"],
)
def test_aliases_are_followed_across_subnets(tmp_path, operators):
    with pytest.raises(ngimport.Error, match="Alias of a blob that is overwritten"):
        load(tmp_path, net(*operators, outputs="z"))


def test_an_init_net_may_branch(tmp_path):
    init = net(fill("w", [1]), op("ConstantFill", "", "flag", value=1, dtype=5), branch([scaled("w", "w", 7)]))
    assert load(tmp_path, net(op("Add", "x w", "y")), init)([1.0]).tolist() == [8]


@pytest.mark.parametrize(
    ("operator", "flag", "message"),
    [
        (branch([op("Unheard", "x", "x")]), False, "unsupported operator: Unheard"),
        (branch([op("Abs", "x", "x")]), [True, True], r"\(If\): its condition has 2 elements"),
        (branch([op("Abs", "x", "x")]), 1.0, r"\(If\): its condition must be a bool"),
        (branch([op("Abs", "x", "x")], condition=""), True, r"\(If\) has no condition"),
        (op("While", "flag", "x"), True, r"\(While\) has no net in its argument 'loop_net'"),
        (op("Do", "x s", "x s", net=net(), inner_blobs=["a"], outer_blobs_idx=[2]), True, "must be below 2"),
        (op("Do", "x s", "x s", net=net(), inner_blobs=["a"], outer_blobs_idx=[0, 1]), True, "differ in length"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_faults_name_the_node(tmp_path, operator, flag, message):
    with pytest.raises(ngimport.Error, match=message):
        load(tmp_path, net(op("Abs", "x", "x"), operator, outputs="x")).run({"x": np.ones(1), "flag": flag})
