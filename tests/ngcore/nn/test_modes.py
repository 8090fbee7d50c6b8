"""Batch norm and dropout, which differ between training and inference; seeds and initialisers."""

import numpy as np
import pytest

import ngcore as ng
from ngcore import nn
from ngcore.nn.randomness import random_bits
from tests.ngcore.building import assert_close, normal
from tests.ngcore.nn.trying import C, F, H, K, N, W


def in_training(layer, *inputs, backend="native"):
    with nn.training() as updates:
        outputs = [layer(x) for x in inputs]
    return ng.function(inputs, outputs, updates, backend=backend)


@pytest.mark.parametrize(("along", "pooled"), [(None, (0, 2, 3)), ([W, C], (0, 2))])
def test_batch_norm_learns_its_statistics_in_training_and_uses_them_in_inference(along, pooled):
    layer, x, batch = nn.BatchNorm(along, momentum=0.75, epsilon=0.1), ng.placeholder([N, C, H, W]), normal(3, 4, 5, 6)
    train, infer = in_training(layer, x), ng.function([x], layer(x))
    layer.variables[0].array, layer.variables[1].array = 2, 3
    mean, variance = batch.mean(pooled, keepdims=True), batch.var(pooled, keepdims=True)
    assert_close(train(batch)[0], (batch - mean) / np.sqrt(variance + 0.1) * 2 + 3)
    mean, variance = 0.25 * mean, 0.75 + 0.25 * batch.var(pooled, ddof=1, keepdims=True)
    for _ in range(2):
        assert_close(infer(batch), (batch - mean) / np.sqrt(variance + 0.1) * 2 + 3)
    assert [each.trainable for each in layer.variables] == [True, True, False, False]


def test_batch_norm_used_twice_follows_both_batches_even_of_one_sample():
    layer = nn.BatchNorm(momentum=0.5)
    in_training(layer, ng.placeholder([N, K]), ng.placeholder([N, K]))([[8, 16]], [[2, 2]])
    assert [each.array.tolist() for each in layer.variables[2:]] == [[3, 5], [0.25, 0.25]]


def test_frozen_layers_are_the_ordinary_composites():
    x = ng.placeholder([N, ng.axis("T", role=ng.Role.SEQUENCE), F])
    graph = ng.freeze([x], nn.Sequential(nn.BatchNorm(), nn.Dropout(), nn.LSTM(2))(x))
    composites = [node for node in graph.nodes if node.primitive.expand]
    assert [node.primitive.name for node in composites] == ["batch_norm", "recurrent"]
    assert all(weights.is_static for node in composites for weights in node.inputs[1:])


def test_inference_holds_a_part_of_a_network_in_training():
    x = ng.placeholder([N, F])
    with nn.training() as updates:
        with nn.inference():
            assert nn.Dropout()(x) is x
            nn.BatchNorm()(x)
        assert nn.is_training()
    assert updates == []
    assert not nn.is_training()


@pytest.mark.parametrize(("kind", "name"), [(nn.Dropout, "dropout"), (nn.BatchNorm, "batch_norm")])
def test_a_loss_does_not_use_inference_mode_unasked(kind, name):
    x, network = ng.placeholder([N, F]), nn.Sequential(kind(), nn.Affine(1))
    early = network(x)
    with pytest.raises(ng.Error, match=f"built before it, with 'sequential/{name}' in inference mode"):
        nn.Trainer(lambda x: early, [x], nn.SGD(0.1))
    with nn.inference():
        meant = network(x)
    for loss in (network, lambda x: meant):
        assert nn.Trainer(loss, [x], nn.SGD(0.1)).iteration == 0


def test_the_random_stream_is_splitmix64():
    state = ng.persistent(1234567, dtype="uint64")
    bits, following = random_bits(state, ng.constant(0, [K]))
    draw = ng.function([], bits, [ng.assign(state, following)])
    # The generator's published first numbers for this seed.
    expected = [6457827717110365317, 3203168211198807973, 9817491932198370423, 4593380528125082431]
    assert [*draw().tolist(), *draw().tolist()] == expected


def test_dropout_drops_its_share_afresh_for_each_call_and_each_use():
    nn.seed(0)
    train, ones = in_training(nn.Dropout(0.2), ng.placeholder([N, C]), ng.placeholder([N, C])), np.ones((5000, 4))
    results = np.reshape([*train(ones, ones), *train(ones, ones)], (4, -1))
    assert np.unique(results).tolist() == [0, 1.25]
    np.testing.assert_allclose((results == 0).mean(1), 0.2, atol=0.01)
    np.testing.assert_allclose(np.corrcoef(results), np.eye(4), atol=0.03)


def seeded_network(seed, backend="numpy"):
    nn.seed(seed)
    return in_training(nn.Sequential(nn.Linear(50), nn.Dropout()), ng.placeholder([N, F]), backend=backend)


def test_a_seed_settles_weights_and_masks_on_both_backends():
    def two_steps(*settings):
        step = seeded_network(*settings)
        return np.array([step(normal(2, 3)), step(normal(2, 3))])

    assert np.array_equal(two_steps(1), two_steps(1))
    assert_close(two_steps(1, "native"), two_steps(1))
    assert not np.array_equal(two_steps(1) == 0, two_steps(2) == 0)


def test_the_variables_hold_all_of_the_random_state():
    first, resumed, x = seeded_network(1), seeded_network(2), normal(2, 3)
    first(x)
    for saved, restored in zip(first.variables, resumed.variables, strict=True):
        restored.array = saved.array
    assert np.array_equal(resumed(x), first(x))


@pytest.mark.parametrize(
    ("init", "mean", "variance", "is_bounded"),
    [
        (nn.Constant(3), 3, 0, True),
        (nn.Uniform(1, 4), 2.5, 9 / 12, True),
        (nn.Gaussian(1, 2), 1, 4, False),
        (nn.Glorot(), 0, 2 / (9 * 40 + 9 * 100), True),
        (nn.Glorot("gaussian"), 0, 2 / (9 * 40 + 9 * 100), False),
        (nn.Kaiming(), 0, 2 / (9 * 40), False),
        (nn.Kaiming("uniform"), 0, 2 / (9 * 40), True),
    ],
)
def test_initialisers_for_a_filter(init, mean, variance, is_bounded):
    nn.seed(0)
    layer = nn.Convolution(100, 3, init=init)
    layer(ng.placeholder([N, C.resized(40), H, W]))
    drawn = layer.variables[0].array
    assert drawn.mean() == pytest.approx(mean, abs=0.03 * variance**0.5)
    assert drawn.var() == pytest.approx(variance, rel=0.03)
    assert (np.abs(drawn - mean).max() <= 1.001 * (3 * variance) ** 0.5) == is_bounded


def test_every_input_and_output_of_a_dense_layer_counts_once_in_its_fans():
    nn.seed(0)
    layer = nn.Linear([K, ng.axis("M", 200)])
    layer(ng.placeholder([N, C, H, W]))
    assert layer.variables[0].array.var() == pytest.approx(2 / (120 + 400), rel=0.03)


REFUSED = {
    "below 1, not 1": lambda: nn.Dropout(1),
    "from 0 to 1, not 2": lambda: nn.BatchNorm(momentum=2),
    "a seed is a non-negative integer": lambda: nn.seed(-1),
    "no numbers from 1 up to 0": lambda: nn.Uniform(1, 0),
    "standard deviation cannot be -1": lambda: nn.Gaussian(0, -1),
    "not 'normal'": lambda: nn.Glorot("normal")((2, 2)),
    "axis 'C' has length 4 and length 1": lambda: nn.batch_norm(
        ng.placeholder([N, C]), *[ng.variable(1, [C.resized(1)])] * 4
    ),
    r"the mean has the axes \[H=5\] and the scale \[C=4\]": lambda: nn.batch_norm(
        ng.placeholder([C, H]), *(ng.variable(1, [axis]) for axis in (C, C, H, C))
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message):
    with pytest.raises(ng.Error, match=message):
        REFUSED[message]()
