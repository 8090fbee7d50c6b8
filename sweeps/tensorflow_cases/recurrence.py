"""Recurrent cells as single operators, `dynamic_rnn`, and CTC decoding."""

import numpy as np
import tensorflow.compat.v1 as tf


def block_lstm(draw):
    operator = draw.choice("BlockLSTM BlockLSTMV2 LSTMBlockCell")
    time, batch, inputs, units = draw.integers(4, 1, 4)
    steps = draw.integer(0, time)
    arguments = {name: draw.weight([units]) for name in ("wci", "wcf", "wco")}
    arguments.update(w=draw.weight([inputs + units, 4 * units]), b=draw.weight([4 * units]), use_peephole=draw.chance())
    arguments.update(cs_prev=4 * draw.input([batch, units]), h_prev=draw.input([batch, units]))
    if draw.chance():
        arguments["cell_clip"] = draw.choice([-1.0, 0.0, 0.5])
    if draw.chance() and operator != "BlockLSTMV2":
        arguments["forget_bias"] = draw.choice([0.0, 0.3])
    # TensorFlow's gradient is only that of the cell and the output. It overlooks clipping, and V2's order of gates.
    draw.differentiated = [1, 6] if operator != "BlockLSTMV2" and arguments.get("cell_clip", 3) <= 0 else []
    if operator == "LSTMBlockCell":
        return draw.op(operator, x=draw.input([batch, inputs]), **arguments)
    last = draw.setting(steps, "int64")
    results = draw.op(operator, seq_len_max=last, x=draw.input([time, batch, inputs]), **arguments)
    # Beyond the last step, TensorFlow clears only the cell and the output.
    return [result if i in (1, 6) else result[:last] for i, result in enumerate(results)]


def gru_block_cell(draw):
    batch, inputs, units = draw.integers(3, 1, 4)
    weights = {"w_ru": [inputs + units, 2 * units], "w_c": [inputs + units, units], "b_ru": [2 * units], "b_c": [units]}
    x, h = draw.input([batch, inputs]), draw.input([batch, units])
    return draw.op("GRUBlockCell", x=x, h_prev=h, **{name: draw.weight(shape) for name, shape in weights.items()})


class Cell:
    """As much of a recurrent cell as `dynamic_rnn` asks for: TensorFlow's own depend on the version of Keras."""

    def __init__(self, weights):
        self.weights = weights
        self.state_size = self.output_size = int(weights.shape[1])

    def zero_state(self, batch, dtype):
        return tf.zeros([batch, self.state_size], dtype)

    def __call__(self, x, state):
        state = tf.tanh(tf.matmul(tf.concat([x, state], 1), self.weights))
        return 2 * state, state


def dynamic_rnn(draw):
    draw.hardship.avoid("empty")  # TensorFlow cannot tell the shape of no steps.
    time, batch, inputs, units = draw.integers(4, 1, 5)
    time_major = draw.chance()
    x = draw.ranked(draw.array([time, batch, inputs] if time_major else [batch, time, inputs]))
    lengths = draw.ranked(np.int32(draw.integers(batch, 0, time)))
    cells = [Cell(draw.weight([inputs + units, units])) for _ in range(2)]
    options = {"dtype": tf.float32, "time_major": time_major}
    if draw.chance():
        return tf.nn.dynamic_rnn(cells[0], x, lengths if draw.chance() else None, **options)
    outputs, states = tf.nn.bidirectional_dynamic_rnn(*cells, x, lengths, **options)
    return [*outputs, *states]


def ctc_decoding(draw):
    time, batch, classes = draw.integer(1, 8), draw.integer(1, 3), draw.integer(2, 4)
    options = {"blank_index": draw.axis(classes)} if draw.chance(0.3) else {}
    lengths = draw.setting(draw.integers(batch, 0, time), "int32")
    scores = draw.input([time, batch, classes])
    found = draw.op("CTCGreedyDecoder", inputs=scores, sequence_length=lengths, merge_repeated=draw.chance(), **options)
    return [*found, tf.sparse_to_dense(found[0], found[2], found[1], -1)]


FAMILIES = [block_lstm, block_lstm, gru_block_cell, dynamic_rnn, dynamic_rnn, ctc_decoding]
