"""The batch and sequence axes, and the forms in which a feed may have them."""

import numpy as np
import pytest

import ngimport
from ngcore.ir.axes import Role
from tests.frontends.cntk.files import ALL_AXES, STEPS, counting


@pytest.fixture
def saved(net):
    """As C# saves a feed-forward network: with a sequence axis."""
    x = net.input([2, 3], dynamic=STEPS)
    total = net.op(
        "ReduceElements", x, name="total", reductionOpName="Sum", axis=ALL_AXES, reductionKeepDimensions=False
    )
    return net.save(net.op("Plus", x, net.constant([[10], [20]]), name="y"), total)


def test_the_axes_have_their_roles(saved):
    model = ngimport.load(saved)
    for spec in (model.inputs["x"], model.outputs["y"]):
        assert [axis.role for axis in spec.axes] == [Role.BATCH, Role.SEQUENCE, Role.NONE, Role.NONE]


@pytest.mark.parametrize("shape", [(2, 2, 2, 3), (4, 1, 2, 3), (4, 2, 3), (4, 6)])
def test_sequences_a_plain_batch_and_flat_rows_are_answered_in_kind(saved, shape):
    results = ngimport.load(saved).run({"x": counting(*shape)})
    expected = counting(4, 2, 3) + np.float32([[10], [20]])
    np.testing.assert_array_equal(results["y"], expected.reshape(shape), strict=True)
    assert results["total"].tolist() == 300


def test_input_shapes_may_leave_the_sequence_axis_out(saved):
    model = ngimport.load(saved, input_shapes={"x": [None, 2, 3]})
    assert model.outputs["y"].shape == (None, 2, 3)
    assert model.run({"x": counting(1, 2, 3)})["y"].tolist() == [[[11, 12, 13], [24, 25, 26]]]


def test_input_shapes_of_another_rank_are_refused(saved):
    with pytest.raises(ngimport.Error, match=r"input 'x' cannot have the shape \[4, 6\]"):
        ngimport.load(saved, input_shapes={"x": [4, 6]})


@pytest.mark.parametrize("shape", [(4, 5), (4, 3, 2), (6,), ()])
def test_a_feed_in_none_of_the_forms_is_refused(saved, shape):
    with pytest.raises(ngimport.Error, match=r"input 'x'.*\[N, T, 2, 3\]"):
        ngimport.load(saved).run({"x": np.zeros(shape)})


def test_a_list_of_samples_is_a_plain_batch(saved):
    assert ngimport.load(saved).run({"x": [counting(2, 3)] * 4})["y"].shape == (4, 2, 3)


def test_an_empty_batch_gives_an_empty_result(saved):
    assert ngimport.load(saved, outputs=["y"]).run({"x": np.zeros((0, 6))})["y"].shape == (0, 6)


@pytest.mark.parametrize(("shape", "message"), [((0, 6), "the batch is empty"), ((2, 0, 2, 3), "have no steps")])
def test_cntk_has_no_sum_of_no_samples(saved, shape, message):
    with pytest.raises(ngimport.Error, match=message):
        ngimport.load(saved).run({"x": np.zeros(shape)})


def test_a_value_for_each_sequence_is_repeated_at_its_steps(net):
    steps = net.input([1], "steps", STEPS)
    y = net.op("Plus", net.op("ReconcileDynamicAxis", net.input([1], "each"), steps), steps, name="y")
    result = net.load(y).run({"each": [[10], [20]], "steps": counting(2, 3, 1)})["y"]
    assert result[..., 0].tolist() == [[11, 12, 13], [24, 25, 26]]


@pytest.mark.parametrize(
    ("shape", "message"),
    [((1, 3, 1), "the batch axis has length 2 in 'a' and 1 in 'b'"), ((2, 1, 1), "3 steps in 'a' and 1")],
)
def test_feeds_must_agree_in_their_dynamic_lengths(net, shape, message):
    model = net.load(net.op("Plus", net.input([1], "a", STEPS), net.input([1], "b", STEPS)))
    with pytest.raises(ngimport.Error, match=message):
        model.run({"a": counting(2, 3, 1), "b": counting(*shape)})


def test_a_batch_and_sequences_do_not_mix_unreconciled(net):
    with pytest.raises(ngimport.Error, match="only some of its inputs have a sequence axis"):
        net.load(net.op("Plus", net.input([1], "a"), net.input([1], "b", STEPS)))


def test_a_constant_is_spread_over_the_axes_of_another(net):
    y = net.op("ReconcileDynamicAxis", net.constant([7, 8]), net.input([1], dynamic=STEPS))
    assert net.load(y)(counting(2, 3, 1)).tolist() == [[[7, 8]] * 3] * 2


def test_the_batch_becomes_a_static_axis_and_back(net):
    unpacked = net.op("UnpackBatch", net.input([2]), name="static")
    model = net.load(unpacked, net.op("Softmax", net.op("ToBatch", unpacked), name="y"))
    assert [model.outputs[name].axes[0].role for name in ("static", "y")] == [Role.NONE, Role.BATCH]
    assert model.run({"x": [[1, 1], [5, 5]]})["y"].tolist() == [[0.5, 0.5]] * 2
