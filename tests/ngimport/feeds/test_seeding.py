import numpy as np
import pytest

import ngimport
from ngimport.execution.options import make_runner, read_source
from ngimport.feeds import domains
from ngimport.feeds.seeding import seeded_feeds
from tests.frontends.caffe2 import builders as caffe2
from tests.frontends.cntk.files import STEPS, Network

TABLE = {"table": np.zeros((50, 4), np.float32)}


def seeded(path, given=None, seed=0, ranges=None, **options):
    """The made-up feeds, which the model has been seen to run on."""
    given = given or {}
    runner = make_runner(read_source(path, options), options, given)
    feeds = seeded_feeds(runner, given, 2, seed, ranges)
    runner.prepare(given | feeds)()
    return feeds


def ends(array):
    return array.min(), array.max()


@pytest.mark.parametrize(
    ("declared", "body", "expected"),
    [
        ("int64[N, 5]", "y = Gather(table, x)", (0, 49)),
        ("int32[N, 5]", "y = Gather<axis = 1>(table, x)", (0, 3)),
        ("int64[3, 4]", "y = GatherElements(table, x)", (0, 49)),
        ("float[N, 5]", "i = Cast<to = 7>(x)  t = Transpose(i)  y = Gather(table, t)", (0, 49)),
        ("int64[N, 5]", "k = Constant<value_int = 2>()  i = Add(x, k)  y = Gather(table, i)", (0, 47)),
        ("int64[N, 5]", "k = Constant<value_int = 1>()  i = Sub(x, k)  y = Gather(table, i)", (1, 50)),
        ("int64[N, 5]", "t = Gather(table, x)  y = Gather<axis = 2>(t, x)", (0, 3)),
        ("int64[9]", "d = Constant<value_int = 7>()  v = Constant<value_ints = [0, 1]>()  y = OneHot(x, d, v)", (0, 6)),
        (
            "int64[N, 5]",
            """k = Constant<value_int = 0>()  m = ReduceMax<keepdims = 0>(x)  c = Greater(m, k)
            y = If(c) <then_branch = a () => (float[] r) { r = Gather(table, x) },
                       else_branch = b () => (float[] q) { g = Gather(table, x)  q = Neg(g) }>""",
            (0, 49),
        ),
        ("int64[N, 64]", "y = Cast<to = 1>(x)", (0, 1)),
        ("int8[N, 9]", "y = Cast<to = 1>(x)", (-128, 127)),
        ("int64[N, 9]", "y = Div(x, x)", (1, 9)),
    ],
)
def test_integers_span_what_is_valid(onnx_model, declared, body, expected):
    x = seeded(onnx_model(f"{declared} x", body, TABLE))["x"]
    assert ends(x) == expected
    assert (x == np.rint(x)).all()


def test_each_column_of_index_tuples_has_its_own_axis(onnx_model):
    x = seeded(onnx_model("int64[9, 2] x", "y = GatherND(table, x)", TABLE))["x"]
    assert (ends(x[:, 0]), ends(x[:, 1])) == ((0, 49), (0, 3))


def test_indices_fit_a_table_that_is_given(onnx_model):
    model = onnx_model("float[A] rows, int64[30] x", "y = Gather(rows, x)")
    assert ends(seeded(model, {"rows": np.zeros(13)})["x"]) == (0, 12)


def test_sequence_lengths(onnx_model):
    weights = {"w": np.ones((1, 2, 3), np.float32), "r": np.ones((1, 2, 2), np.float32)}
    model = onnx_model("float[7, 4, 3] x, int32[4] n", 'y = RNN<hidden_size = 2>(x, w, r, "", n)', weights)
    assert ends(seeded(model)["n"]) == (1, 7)


def test_a_free_length_stays_within_the_table_of_positions(onnx_model):
    body = """s = Shape<start = 1>(x)  n = Squeeze(s)  zero = Constant<value_int = 0>()  one = Constant<value_int = 1>()
        positions = Range(zero, n, one)  y = Gather(table, positions)"""
    assert 8 < seeded(onnx_model("int64[N, T] x", body, TABLE))["x"].shape[1] <= 50


def test_a_free_length_follows_an_input_that_is_given(onnx_model):
    model = onnx_model("float[N, T] x, float[N, T] mask", "y = Mul(x, mask)")
    assert seeded(model, {"x": np.zeros((3, 7))})["mask"].shape == (3, 7)


def test_a_batch_of_one_for_a_loop_that_takes_no_other(onnx_model):
    body = """go = Constant<value = bool {1}>()  n = Constant<value_int = 2>()
        row = Constant<value = float[1, 1] {0}>()
        y = Loop(n, go, x) <body = step (int64 i, bool c, float[A, B] s) => (bool d, float[A, C] t) {
            d = Less(i, n)  t = Concat<axis = 1>(s, row) }>"""
    assert seeded(onnx_model("float[N, 3] x", body))["x"].shape == (1, 3)


def test_floats_stay_where_the_result_is_a_number(onnx_model):
    feeds = seeded(onnx_model("float[99] a, float[99] b, float[99] c", "l = Log(a)  s = Asin(b)  y = Sum(l, s, c)"))
    assert feeds["a"].min() > 0
    assert abs(feeds["b"]).max() < 1 < -feeds["c"].min()


def test_caffe2_segment_lengths_add_up_to_the_indices(tmp_path):
    caffe2.write(tmp_path, "init_net.pb", caffe2.net(caffe2.fill("table", np.ones((20, 2)))))
    predict = caffe2.net(caffe2.op("SparseLengthsSum", "table ids lengths", "y"), outputs="y")
    feeds = seeded(caffe2.write(tmp_path, "predict_net.pb", predict), input_shapes={"ids": [11], "lengths": [4]})
    assert (ends(feeds["ids"]), feeds["lengths"].sum(), feeds["lengths"].dtype) == ((0, 19), 11, np.int32)


def test_segment_ids_suit_the_operator_with_the_fewest_segments(tmp_path):
    sums = [caffe2.op("UnsortedSegmentSum", "x ids", f"y{count}", num_segments=count) for count in (5, 3)]
    path = caffe2.write(tmp_path, "predict_net.pb", caffe2.net(*sums, outputs="y5 y3"))
    assert ends(seeded(path, input_shapes={"x": [9, 2], "ids": [9]})["ids"]) == (0, 2)


def test_cntk_sequences_are_ragged_and_sparse_inputs_one_hot(tmp_path):
    net = Network(tmp_path / "model")
    words, weights = net.input([30], "words", STEPS), net.input([1], "weights", STEPS)
    net.variables[0]["is_sparse"] = True
    path = net.save(net.op("PastValue", net.op("ElementTimes", words, weights), net.constant(0), offset=1))
    feeds = seeded(path)
    lengths = [len(sequence) for sequence in feeds["words"]]
    assert lengths == [len(sequence) for sequence in feeds["weights"]]
    assert lengths[0] > lengths[1] > 1
    assert (np.sort(np.concatenate(feeds["words"])) == [0] * 29 + [1]).all()
    assert [len(x) for x in seeded(path, {"weights": [np.ones((3, 1)), np.ones((20, 1))]})["words"]] == [3, 20]


def test_a_seed_settles_the_values(onnx_model):
    model = onnx_model("int64[N, 5] x", "y = Gather(table, x)", TABLE)
    first, again, other = (seeded(model, seed=seed) for seed in (1, 1, 2))
    assert first["x"].tolist() == again["x"].tolist() != other["x"].tolist()
    assert first.notes == ["random inputs from seed 1: 'x' [2, 5] (indices from 0 to 49)"]


def test_ranges(onnx_model):
    model = onnx_model("float[999] a, float[99] b", "i = Cast<to = 7>(b)  y = Gather(a, i)")
    feeds = seeded(model, ranges={"a": (10, 11), "b": (4.5, 7)})
    assert 10 <= feeds["a"].min() < 10.1 < 10.9 < feeds["a"].max() <= 11
    assert set(feeds["b"]) == {5, 6, 7}


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"x": (3, 1)}, "input 'x': its range must be two finite numbers, the lower first"),
        ({"x": (0, np.inf)}, "two finite numbers"),
        ({"x": 5}, "two finite numbers"),
        ({"x": (0, 256)}, "its range: converting it from int64 to uint8 would change its value 256"),
        ({"x": (0.2, 0.8)}, "it takes whole numbers, and there are none"),
        ({"z": (0, 1)}, "no input or other tensor 'z'"),
        ({"y": (0, 1)}, "a range is given for 'y', and the random inputs are 'x'"),
    ],
)
def test_ranges_that_cannot_be_met(onnx_model, ranges, message):
    with pytest.raises(ngimport.Error, match=message):
        seeded(onnx_model("uint8[4] x"), ranges=ranges)


def test_a_factor_lets_a_shrinking_loop_end(onnx_model):
    body = """
        limit = Constant<value_float = 12.0>()  size = Constant<value_float = 100.0>()  large = Greater(size, limit)
        last = Loop(, large, size) <body = step (int64 i, bool on, float old) => (bool go, float new) {
            new = Mul(old, factor)  go = Greater(new, limit)
        }>
        y = Mul(last, gain)
    """
    assert seeded(onnx_model("float factor, float gain", body), max_iterations=50) == {"factor": 0.5, "gain": 1}


def test_a_comparison_that_fails_on_made_up_inputs_says_what_they_were(onnx_model):
    path = onnx_model("int64[3] x", "k = Constant<value_int = 99>()  i = Mul(x, k)  y = Gather(table, i)", TABLE)
    with pytest.raises(ngimport.Error, match=r"(?s)out of range.*random inputs from seed 0: 'x' \[3\]"):
        ngimport.compare(path)


@pytest.mark.parametrize(
    ("domain", "shape"),
    [
        (domains.SegmentIds(0), (3,)),
        (domains.SegmentLengths(5), (0,)),
        (domains.SegmentLengths(-1), (3,)),
        (domains.Integers(300, 127), (3,)),
        (domains.OneHot(domains.Integers(1, 1)), (2, 0)),
    ],
    ids=str,
)
def test_values_that_cannot_exist_are_not_made_up(domain, shape):
    with pytest.raises(ngimport.Error, match="no valid random values exist"):
        domain.draw(shape, np.random.default_rng(0))


def test_lengths_are_not_made_up_for_more_rows_than_a_tensor_may_have():
    with pytest.raises(ngimport.Error, match="the limit 'tensor'"):
        domains.SegmentLengths(2**50).draw((3,), np.random.default_rng(0))


@pytest.mark.parametrize("scale", [-1.0, 1e-44, np.nan])
def test_boxes_are_finite_whatever_their_scale(tmp_path, scale):
    pool = caffe2.op("RoIAlign", "x rois", "y", spatial_scale=scale, sampling_ratio=1)
    path = caffe2.write(tmp_path, "predict_net.pb", caffe2.net(pool, outputs="y"))
    options = {"input_shapes": {"x": [1, 1, 4, 4], "rois": [2, 5]}}
    feeds = seeded_feeds(make_runner(read_source(path, options), options, {}), {}, 1)
    assert np.isfinite(feeds["rois"]).all()


def test_im_info_is_the_size_of_the_image(tmp_path):
    predict = caffe2.net(
        caffe2.op("Relu", "data", "features"), caffe2.op("BBoxTransform", "rois deltas sizes", "boxes")
    )
    shapes = {"data": [1, 3, 48, 80], "rois": [2, 4], "deltas": [2, 4], "sizes": [1, 3]}
    feeds = seeded(caffe2.write(tmp_path, "net.pb", predict), input_shapes=shapes)
    assert feeds["sizes"].tolist() == [[48, 80, 1]]


@pytest.mark.parametrize(
    "loss",
    [[caffe2.op("CrossEntropy", "p label", "y")], [caffe2.op("Log", "p", "logs"), caffe2.op("Mul", "logs label", "y")]],
)
def test_labels_that_weigh_the_classes_are_probabilities(tmp_path, loss):
    predict = caffe2.net(caffe2.op("Softmax", "x", "p"), *loss)
    feeds = seeded(caffe2.write(tmp_path, "net.pb", predict), input_shapes={"x": [4, 5], "label": [4, 5]})
    assert feeds["x"].min() < 0 < feeds["label"].min()
    np.testing.assert_allclose(feeds["label"].sum(1), 1, rtol=1e-6)
