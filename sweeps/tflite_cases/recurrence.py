"""Fused recurrent layers. Each runs twice on the same state, which shows what the first left there."""

import numpy as np
from drawing import NONE, RELU, RELU6, TANH


def only_ordinary(draw):
    """The file fixes the state's shape, and a float that is not finite has no code."""
    draw.hardship.avoid("empty", "misfit", "nan", "infinity", "overflow")


def state(draw, shape, kind="float32", encoding=None):
    return draw.tensor(kind, shape, encoding, isVariable=True)


def twice(draw, op, shape, others, count, options, kind="float32", encoding=None, **fields):
    results, own = [], draw.encoding(kind, 2)
    for _ in range(2):
        x, outputs = draw.feed(draw.values(shape, kind), own), [draw.tensor(kind, (), encoding) for _ in range(count)]
        results += draw.operator(op, [x, *others], outputs, options, **fields)
    return results


class Sizes:
    def __init__(self, draw):
        self.time, self.batch, self.inputs, self.cells = (draw.integer(low, 6) for low in (1, 1, 1, 3))
        self.gates = "fco" if draw.chance(0.25) else "ifco"
        self.peepholes, self.projects = draw.chance(0.3), draw.chance(0.3)
        self.outputs = draw.integer(1, 5) if self.projects else self.cells
        self.time_major = draw.chance()

    @property
    def shape(self):
        return [self.time, self.batch, self.inputs] if self.time_major else [self.batch, self.time, self.inputs]

    def by_gate(self, make, gates="ifco"):
        return [make() if name in self.gates else None for name in gates]


def lstm_weights(draw, sizes, stored, bias, peephole):
    weights = sizes.by_gate(lambda: draw.weights([sizes.cells, sizes.inputs], stored))
    weights += sizes.by_gate(lambda: draw.weights([sizes.cells, sizes.outputs], stored))
    weights += sizes.by_gate(peephole if sizes.peepholes else lambda: None, "ifo")
    weights += sizes.by_gate(lambda: bias(sizes.cells))
    if not sizes.projects:
        return [*weights, None, None]
    return [
        *weights,
        draw.weights([sizes.outputs, sizes.cells], stored),
        bias(sizes.outputs) if draw.chance() else None,
    ]


def lstm_options(draw):
    return {
        "fusedActivationFunction": draw.pick(TANH, TANH, RELU, RELU6),
        "cellClip": draw.pick(0.0, 10.0, 0.4),
        "projClip": draw.pick(0.0, 0.2),
        "asymmetricQuantizeInputs": draw.chance(),
    }


def float_layer(draw, sizes, stored):
    weights = lstm_weights(draw, sizes, stored, draw.bias, lambda: draw.weights([sizes.cells], stored))
    return weights, [state(draw, [sizes.batch, sizes.outputs]), state(draw, [sizes.batch, sizes.cells])]


def lstm(draw):
    only_ordinary(draw)
    sizes, options = Sizes(draw), lstm_options(draw)
    weights, states = float_layer(draw, sizes, draw.kind("int8"))
    others = weights + states + (sizes.by_gate(lambda: draw.bias(sizes.cells)) if draw.chance(0.3) else [None] * 4)
    if draw.chance(0.2):
        return twice(draw, "LSTM", [sizes.batch, sizes.inputs], others, 1, "LSTM", **options)
    options["timeMajor"] = sizes.time_major
    return twice(draw, "UNIDIRECTIONAL_SEQUENCE_LSTM", sizes.shape, others, 1, "UnidirectionalSequenceLSTM", **options)


def bidirectional_lstm(draw):
    only_ordinary(draw)
    sizes, stored, merged = Sizes(draw), draw.kind("int8"), draw.chance()
    # Otherwise the kernel takes an item's state from beyond the tensor.
    sizes.time_major |= merged
    (forward, first), (backward, second) = (float_layer(draw, sizes, stored) for _ in range(2))
    options = lstm_options(draw) | {"timeMajor": sizes.time_major, "mergeOutputs": merged}
    others = forward + backward + first + second + [None] * 9
    return twice(
        draw, "BIDIRECTIONAL_SEQUENCE_LSTM", sizes.shape, others, 2 - merged, "BidirectionalSequenceLSTM", **options
    )


def integer_lstm(draw):
    only_ordinary(draw)
    sizes, own = Sizes(draw), draw.encoding("int8", 1)
    # The kernel takes a peephole's length from the output.
    sizes.peepholes &= not sizes.projects

    def bias(count):
        return draw.constant(draw.random.randint(-3000, 3000, count).astype(np.int32), ([1e-4], [0]))

    def wide():
        return draw.constant(draw.values([sizes.cells], "int16"), ([2**-15 * draw.random.uniform(0.5, 1)], [0]))

    others = lstm_weights(draw, sizes, "int8", bias, wide)
    others += [state(draw, [sizes.batch, sizes.outputs], "int8", own)]
    others += [state(draw, [sizes.batch, sizes.cells], "int16", ([2.0 ** draw.integer(-15, -9)], [0]))]
    others += sizes.by_gate(wide) if draw.chance(0.3) else [None] * 4
    inner = [draw.result("int16") for _ in range(4)]
    inner += [draw.tensor("int8", (), ([1 / 128], [0]) if sizes.projects else own)]
    options = lstm_options(draw) | {
        "fusedActivationFunction": TANH,
        "timeMajor": sizes.time_major,
        "intermediates": inner,
    }
    op, name = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM"
    return twice(draw, op, sizes.shape, others, 1, name, "int8", own, **options)


def rnn(draw):
    only_ordinary(draw)
    sizes, stored = Sizes(draw), draw.kind("int8")
    options = {"fusedActivationFunction": draw.pick(TANH, RELU, NONE), "asymmetricQuantizeInputs": draw.chance()}

    def layer():
        weights = [draw.weights([sizes.cells, inner], stored) for inner in (sizes.inputs, sizes.cells)]
        return [*weights, draw.bias(sizes.cells), state(draw, [sizes.batch, sizes.cells])]

    if draw.chance(0.2):
        return twice(draw, "RNN", [sizes.batch, sizes.inputs], layer(), 1, "RNN", **options)
    options["timeMajor"] = sizes.time_major
    if draw.chance():
        return twice(draw, "UNIDIRECTIONAL_SEQUENCE_RNN", sizes.shape, layer(), 1, "SequenceRNN", **options)
    options["asymmetricQuantizeInputs"] = False
    merged, others = draw.chance(), layer() + layer() + [None] * 3
    op, name = "BIDIRECTIONAL_SEQUENCE_RNN", "BidirectionalSequenceRNN"
    return twice(draw, op, sizes.shape, others, 2 - merged, name, mergeOutputs=merged, **options)


def svdf(draw):
    only_ordinary(draw)
    (batch, inputs, units, rank, memory), kind = draw.shape(5), draw.kind("hybrid", "int8")
    stored, options = (
        "float32" if kind == "float32" else "int8",
        {"rank": rank, "asymmetricQuantizeInputs": draw.chance()},
    )
    others = [draw.weights([units * rank, inputs], stored)]
    if kind != "int8":
        others += [draw.weights([units * rank, memory], stored), draw.bias(units) if draw.chance() else None]
        others += [state(draw, [batch, memory * units * rank])]
        return twice(
            draw, "SVDF", [batch, inputs], others, 1, "SVDF", fusedActivationFunction=draw.activation(), **options
        )
    others += [draw.constant(draw.values([units * rank, memory], "int16") // 64, ([1 / 512], [0]))]
    others += [draw.constant(draw.values([units], "int32") * 10**5)]
    others += [state(draw, [batch, memory * units * rank], "int16", draw.encoding("int16"))]
    options["fusedActivationFunction"] = RELU
    return twice(draw, "SVDF", [batch, inputs], others, 1, "SVDF", "int8", draw.encoding("int8"), **options)


FAMILIES = [lstm, lstm, bidirectional_lstm, integer_lstm, rnn, svdf]
