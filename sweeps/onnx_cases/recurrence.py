"""Recurrent layers."""

# With how many of alpha and beta each takes.
ACTIVATIONS = {
    "Relu": 0,
    "Tanh": 0,
    "Sigmoid": 0,
    "Softsign": 0,
    "Softplus": 0,
    "LeakyRelu": 1,
    "ThresholdedRelu": 1,
    "Elu": 1,
    "HardSigmoid": 2,
    "Affine": 2,
    "ScaledTanh": 2,
}


def _layer(case, op, gates, functions, states, **attributes):
    case.hardship.avoid("nan", "infinity")  # onnxruntime's clipping of the gates drops a NaN by its place in a vector.
    direction = case.pick(None, "forward", "reverse", "bidirectional")
    passes = 2 if direction == "bidirectional" else 1
    steps, batch, width, units = case.integers(4, 1, 4)
    names = [case.pick(*ACTIVATIONS) for _ in range(functions * passes * case.flag())]
    alphas, betas = ([case.pick(0.1, 0.3, 0.7) for name in names if ACTIVATIONS[name] > i] for i in range(2))
    if case.flag() and not {"Affine", "ScaledTanh"} & {*names}:
        alphas = betas = []

    def weight(*shape):
        return case.setting(case.values([passes, *shape]) / 3, "float32")

    def optional(*shape):
        return weight(*shape) if case.flag() else ""

    case.node(
        op,
        case.data([steps, batch, width]),
        weight(gates * units, width),
        weight(gates * units, units),
        optional(2 * gates * units),
        case.setting(case.maybe(case.integers(batch, 0, steps)), "int32"),
        *(optional(batch, units) for _ in range(states)),
        optional(3 * units) if op == "LSTM" else "",
        outputs=case.between(1, 1 + states),
        hidden_size=units,
        direction=direction,
        activations=names,
        activation_alpha=alphas,
        activation_beta=betas,
        clip=case.pick(None, None, 0.3, 1.0),
        **attributes,
    )


def rnn(case):
    _layer(case, "RNN", 1, 1, 1)


def gru(case):
    _layer(case, "GRU", 3, 2, 1, linear_before_reset=case.maybe(1))


def lstm(case):
    case.hardship.avoid("empty")  # After no steps, onnxruntime leaves the cell unwritten.
    _layer(case, "LSTM", 4, 3, 2, input_forget=case.maybe(1))


FAMILIES = [rnn, gru, lstm]
