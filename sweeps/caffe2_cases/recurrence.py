"""Recurrent nets, as Caffe2's own cells build them and wired by hand."""

import numpy as np
from caffe2.python import gru_cell, model_helper, rnn_cell, workspace
from caffe2.python.attention import AttentionType
from google.protobuf import text_format


def _lengths(case, steps, batch):
    return case.input(np.int32(case.integers(0, steps, batch)))


def _adopt(case, model, outputs, note):
    """Take over a model helper's net, with seeded weights of the shapes that it asks for."""
    for name, array in case.feeds.items():
        workspace.FeedBlob(name, array)
    workspace.RunNetOnce(model.param_init_net)
    for blob in dict.fromkeys(blob for op in model.param_init_net.Proto().op for blob in op.output):
        array = workspace.FetchBlob(blob)
        case.constant(case.normal(array.shape) / 2 if array.dtype == np.float32 else array)
        case.init.op[-1].output[:] = [blob]
    workspace.ResetWorkspace()
    case.predict.op.extend(model.net.Proto().op)
    for argument in (argument for op in case.predict.op for argument in op.arg):
        if argument.name == "step_net" and case.chance(0.3):
            argument.s = text_format.MessageToString(argument.n).encode()
            argument.ClearField("n")
    # Caffe2's helper returns nothing for a stack of one-state cells.
    case.outputs += dict.fromkeys(map(str, outputs or case.predict.op[-1].output[:-1]))
    case.notes.append(note)


def cells(case):
    case.hardship.avoid("empty")  # Caffe2 takes a state without rows, and checks nothing where there are no steps.
    steps, batch, width = case.integers(1, 5, 3)
    kind = case.choice("LSTM", "MILSTM", "LayerNormLSTM", "LayerNormMILSTM", "GRU", "BasicRNN")
    sizes = case.integers(2, 4, case.integer(1, 2))
    settings = case.some(forget_bias=0.7, drop_states=True, forward_only=True)
    own = {"LSTM": case.some(memory_optimization=True), "GRU": case.some(linear_before_reset=True)}
    settings.update({"activation": "tanh"} if kind == "BasicRNN" else own.get(kind, {}))
    if kind == "BasicRNN" and "drop_states" in settings:
        settings["forward_only"] = True  # Caffe2's helper cannot build the gradient
    if len(sizes) > 1:
        settings.update(case.some(return_last_layer_only=False))
    states = [
        case.data(case.choice([1, batch, size], [batch, size], [size]))
        for size in sizes
        for _ in range(1 + ("LSTM" in kind))
    ]
    model, build = model_helper.ModelHelper("cells"), getattr(gru_cell if kind == "GRU" else rnn_cell, kind)
    lengths = _lengths(case, steps, batch) if "LayerNorm" in kind or kind == "MILSTM" or case.chance(0.7) else None
    x = model.net.AddExternalInput(case.data([steps, batch, width]))
    outputs = build(model, x, lengths, states, width, sizes, "rnn", **settings)
    _adopt(case, model, outputs, f"{kind}({sizes}, {settings})")


def attention(case):
    case.hardship.avoid("empty")
    steps, batch, width, size, sources = case.integers(2, 4, 5)
    kind = case.choice(AttentionType.Regular, AttentionType.Recurrent, AttentionType.Dot)
    settings = case.some(forward_only=True, attention_memory_optimization=True)
    model = model_helper.ModelHelper("attention")
    x, *initial, encoded = (
        model.net.AddExternalInput(case.data(shape))
        for shape in ([steps, batch, width], *[[1, batch, size]] * 3, [sources, batch, size])
    )
    known = case.input(np.int32(case.integers(1, sources, batch))) if case.chance() else None
    lengths = _lengths(case, steps, batch)
    outputs = rnn_cell.LSTMWithAttention(
        model, x, lengths, *initial, size, encoded, known, width, size, "decoder", kind, **settings
    )
    _adopt(case, model, outputs, f"LSTMWithAttention({kind}, {settings})")


def windows(case):
    """A state with several rows of history, and a sequence that is read through a window."""
    case.hardship.avoid("empty")
    steps, batch, size, history, reach = *case.integers(1, 4, 3), *case.integers(1, 3, 2)
    offset, back = case.integer(0, 2), case.integer(0, history - 1)
    inputs = [case.data([rows, batch, size]) for rows in (steps, history, steps + offset + reach - 1)]
    with case.subnet() as step:
        parts = [case.step("ReduceFrontSum", [blob])[0] for blob in ("past", "ahead")]
        (time,) = case.step("Cast", ["clock"], to=1)
        (shifted,) = case.step("Add", [*case.step("Sub", parts), time])
        case.step("Tanh", [shifted], ["next"])
    step.external_input.extend(["past", "ahead"])
    offsets = [history, -1, case.integer(-history - 1, history)]
    outputs = case.step(
        "RecurrentNetwork",
        inputs,
        ["all", "last", "some", "workspaces"],
        step_net=step,
        timestep="clock",
        recurrent_states=["state"],
        initial_recurrent_state_ids=[1],
        link_internal=["past", "next", "ahead"],
        link_external=["state", "state", inputs[2]],
        link_offset=[back, history, offset],
        link_window=[case.integer(1, history - back), 1, reach],
        alias_src=["state"] * 3,
        alias_dst=["all", "last", "some"],
        alias_offset=offsets,
    )
    case.outputs += outputs[:3]


def units(case):
    case.hardship.avoid("empty")  # With an empty state, Caffe2 does not look at the gates' batch.
    batch, size = case.integers(1, 4, 2)
    settings = case.some(forget_bias=0.5, drop_states=1, sequence_lengths=0)
    timing = [_lengths(case, 3, batch), case.input(np.int32([case.integer(0, 3)]))]
    timing = timing[1:] if "sequence_lengths" in settings else timing
    h, c = case.data([1, batch, size]), case.data([1, batch, size])
    case.result("LSTMUnit", [h, c, case.data([1, batch, 4 * size]), *timing], 2, **settings)
    case.result("GRUUnit", [h, case.data([1, batch, 3 * size]), *timing], **settings)


FAMILIES = [cells, attention, windows, units]
