"""The optimisers and the learning rates. Unless it says otherwise, a figure is PyTorch 2.13's, in float64.

There, the rates are StepLR, MultiStepLR, ExponentialLR and PolynomialLR, and the limits `clip_grad_value_` and
`clip_grad_norm_`. Weight decay is AdamW's own, and for the others `p.mul_(1 - lr * decay)` before each step.
"""

import numpy as np
import pytest

import ngcore as ng
from ngcore import nn

F = ng.axis("F", 3)
SAMPLES = [[1, 2, 3], [-1, 0.5, 2], [0.1, -0.3, 0.2], [2, 1, -1], [0.5, 0.5, -4]]

# The three weights and the bias, after a step on each sample.
TRAINED = [
    (nn.SGD(0.02), [1.22184353, -1.66525273, 0.15099969, 0.58915667]),
    (nn.SGD(0.02, momentum=0.9), [1.49712786, -0.96537073, 0.74207282, 1.08863353]),
    (nn.SGD(0.02, momentum=0.9, nesterov=True), [1.7622257, -0.74678041, -0.251641, 1.32388015]),
    (nn.SGD(nn.step_rate(0.02, 0.5, 2), momentum=0.9), [1.2505326, -1.38125144, 1.17564097, 0.6720379]),
    (nn.SGD(0.02, weight_decay=0.5), [1.16713876, -1.57859336, 0.13292, 0.56719764]),
    (nn.SGD(0.02, momentum=0.9, weight_decay=0.5), [1.43923545, -0.88984582, 0.7117597, 1.06071827]),
    (nn.SGD(0.02, clip_norm=3), [1.04364047, -1.92603121, 0.51366983, 0.32272689]),
    (nn.SGD(0.02, clip_value=2), [1.0795036, -1.8455108, 0.4990072, 0.405036]),
    (nn.SGD(0.02, clip_value=2, clip_norm=3), [1.05838752, -1.88260363, 0.50033483, 0.36692777]),
    (nn.RMSProp(0.02), [1.31199666, -1.65698463, 0.56508397, 0.74296814]),
    (nn.RMSProp(0.02, decay=0.8, epsilon=0.1), [1.06965448, -1.91237803, 0.51423708, 0.37499914]),
    (nn.RMSProp(0.02, weight_decay=0.5, clip_norm=3), [1.16393142, -1.46482862, 0.60663764, 0.6825216]),
    (nn.Adagrad(0.1), [1.14977697, -1.82548525, 0.53820097, 0.51019204]),
    (nn.Adagrad(0.1, epsilon=0.1, weight_decay=0.5, clip_value=2), [0.89429374, -1.3095789, 0.41974862, 0.42561696]),
    (nn.Adam(0.1), [1.21592604, -1.63336835, 0.7822085, 0.66484074]),
    (nn.Adam(0.1, beta1=0.5, beta2=0.8, epsilon=0.1), [1.21386957, -1.68484477, 0.65272618, 0.63499763]),
    (nn.Adam(0.1, weight_decay=0.5, clip_norm=3), [0.89187902, -1.16963362, 0.65361719, 0.57018744]),
]

# At iterations 0 to 6.
RATES = [
    (nn.step_rate(0.5, 0.1, 3), [0.5, 0.5, 0.5, 0.05, 0.05, 0.05, 0.005]),
    (nn.boundary_rate(0.5, 0.1, [5, 2, 5]), [0.5, 0.5, 0.05, 0.05, 0.05, 0.0005, 0.0005]),
    (nn.exponential_rate(0.5, 0.9), [0.5, 0.45, 0.405, 0.3645, 0.32805, 0.295245, 0.2657205]),
    (nn.polynomial_rate(0.5, 5, power=0.5), [0.5, 0.4472136, 0.38729833, 0.31622777, 0.2236068, 0.0, 0.0]),
    # On paper.
    (nn.fixed_rate(0.5), [0.5] * 7),
    (nn.boundary_rate(0.5, 0.1, []), [0.5] * 7),
    (nn.exponential_rate(64, 0.25, every=2), [64, 32, 16, 8, 4, 2, 1]),
    (nn.polynomial_rate(17, 4, power=2, final=1), [17, 10, 5, 2, 1, 1, 1]),
]


@pytest.mark.parametrize(("dtype", "backend", "tolerance"), [("float64", "numpy", 2e-7), ("float32", "native", 3e-6)])
@pytest.mark.parametrize(("optimizer", "expected"), TRAINED)
def test_five_steps(optimizer, expected, dtype, backend, tolerance):
    weights, bias = ng.variable([1, -2, 0.5], [F], dtype), ng.variable(0.25, dtype=dtype)
    inputs = [ng.placeholder([F], dtype)]
    trainer = nn.Trainer(lambda x: (ng.dot(weights, x) + bias - 1) ** 2, inputs, optimizer, backend=backend)
    for sample in SAMPLES:
        trainer.step(sample)
    np.testing.assert_allclose([*weights.array, bias.array], expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(("rate", "expected"), RATES)
def test_rates(rate, expected, backend):
    iteration = ng.placeholder([], "int64")
    at = ng.function([iteration], rate(iteration), backend=backend)
    np.testing.assert_allclose([at(i) for i in range(7)], expected, rtol=0, atol=1e-8)


def after_one_step(optimizer, gradient, dtype="float32"):
    weights = ng.variable(0, [F], dtype)
    nn.Trainer(lambda x: ng.dot(weights, x), [ng.placeholder([F], dtype)], optimizer).step(gradient)
    return weights.array


def test_a_rate_may_be_any_graph_of_the_iteration():
    def warm_up(iteration):
        return ng.minimum(ng.cast(iteration + 1, "float32") / 4, 1)

    assert after_one_step(nn.SGD(warm_up), [4, 8, 0]).tolist() == [-1, -2, 0]


@pytest.mark.parametrize(("gradient", "expected"), [([3e30, 4e30, 0], [-0.6, -0.8, 0]), ([0, 0, 0], [0, 0, 0])])
def test_clipping_takes_any_norm(gradient, expected):
    np.testing.assert_allclose(after_one_step(nn.SGD(1, clip_norm=1), gradient), expected, rtol=1e-6)


def test_half_precision_weights_have_wider_slots():
    # Adam's first step is the rate times the gradient's sign.
    assert after_one_step(nn.Adam(0.5), [1e-4, -1000, 0], "float16").tolist() == [-0.5, 0.5, 0]


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: nn.SGD(-1), "rate must be a number of at least 0, not -1"),
        (lambda: nn.SGD(float("nan")), "rate must be"),
        (lambda: nn.SGD(1, momentum=1), "momentum must be at least 0 and less than 1"),
        (lambda: nn.SGD(1, nesterov=True), "nesterov needs a momentum"),
        (lambda: nn.Adam(1, beta2=1), "beta2 must be"),
        (lambda: nn.Adagrad(1, clip_norm=0), "clip_norm must be a number above 0"),
        (lambda: nn.RMSProp(1, weight_decay="0.1"), "weight_decay must be"),
        (lambda: nn.step_rate(1, 0.5, 0), "every must be an integer of at least 1"),
        (lambda: nn.boundary_rate(1, 0.5, [0.5]), "boundary must be an integer"),
        (lambda: after_one_step(nn.SGD(lambda iteration: 0.1), [0, 0, 0]), "must build a tensor"),
    ],
)
def test_settings_are_checked(make, complaint):
    with pytest.raises(ng.Error, match=complaint):
        make()
