"""Beam search, CTC and edit distances."""

import numpy as np
from drawing import IS_VERSION_2


def logits_and_lengths(draw, shortest=0):
    draw.hardship.avoid("nan", "infinity", "overflow")  # They make ties, or scores with no order.
    shape = steps, batch, _ = draw.integer(shortest + 1, 9), draw.integer(1, 3), draw.integer(2, 5)
    logits = draw.fed(np.float32(draw.array(shape) * draw.choice([0.5, 3])))
    return logits, draw.setting(draw.integers(batch, shortest, steps), "int32"), shape


def ctc_beam_search(draw):
    logits, lengths, _ = logits_and_lengths(draw)
    arguments = {"inputs": logits, "sequence_length": lengths, "merge_repeated": draw.chance()}
    width = draw.choice([1, 2, 3, 5, 100])
    *lists, scores = draw.op(
        "CTCBeamSearchDecoder", **arguments, beam_width=width, top_paths=draw.integer(1, min(width, 3))
    )
    return [*(each for part in lists for each in part), scores]


def sparse_rows(draw, stack, shortest, longest, classes):
    counts = draw.random.randint(shortest, longest + 1, stack)
    indices = np.argwhere(np.arange(longest) < counts[..., None])
    places = draw.fed(indices)
    draw.hardship.mark_setting(places)
    return places, draw.fed(np.int32(draw.random.randint(0, classes, len(indices))))


def ctc_loss(draw):
    draw.hardship.avoid("stray", "empty")
    logits, lengths, (_, batch, classes) = logits_and_lengths(draw, draw.choice([0, 3]))
    indices, values = sparse_rows(draw, [batch], draw.choice([0, 1]), 3, classes - 1)
    flags = ("preprocess_collapse_repeated", "ctc_merge_repeated", "ignore_longer_outputs_than_inputs")
    draw.differentiated = [0]
    return draw.op(
        "CTCLoss",
        inputs=logits,
        labels_indices=indices,
        labels_values=values,
        sequence_length=lengths,
        **{flag: draw.chance() for flag in flags},
    )


def edit_distance(draw):
    draw.hardship.avoid("stray", "misfit", "empty")  # TensorFlow takes the indices on trust.
    stack, arguments = draw.shape(1, 2, 3), {}
    for side in ("hypothesis", "truth"):
        arguments[side + "_indices"], arguments[side + "_values"] = sparse_rows(draw, stack, 0, 5, 3)
        arguments[side + "_shape"] = draw.setting([*stack, 5], "int64")
    return draw.op("EditDistance", **arguments, normalize=draw.chance())


def gather_tree(draw):
    from tensorflow.contrib.seq2seq import gather_tree

    shape = steps, batch, width = draw.integers(3, 1, 5)
    tokens, parents = (draw.fed(np.int32(draw.random.randint(0, count, shape))) for count in (6, width))
    return gather_tree(
        tokens, parents, draw.setting(draw.integers(batch, 0, steps + 1), "int32"), draw.setting(2, "int32")
    )


FAMILIES = [ctc_beam_search, ctc_beam_search, ctc_loss, edit_distance] + [gather_tree] * (not IS_VERSION_2)
