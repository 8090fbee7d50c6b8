"""Beam search, CTC and edit distances. Sequences of labels come and go as sparse matrices, with a row for each."""

from __future__ import annotations

from collections.abc import Callable

from frontends.tensorflow.ops.operands import not_negative, sizes
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.segments import ids_to_lengths, pack_segments
from ngcore.ops.transcription import beams, ctc
from ngcore.ops.transcription.edit_distance import edit_distance
from ngcore.ops.transcription.prefix_search import prefix_search
from ngcore.support.dtypes import FLOAT32, INT64
from ngcore.support.errors import ShapeError
from ngcore.support.limits import require_parts


@translator("GatherTree", "Addons>GatherTree")
def gather_tree(tokens: Value, parents: Value, lengths: Value, end_token: Value | None = None) -> Value:
    """Before TensorFlow 1.4 it had a length for each beam, and no end token."""
    tokens, parents = ops.of_one_shape([ops.with_rank(tokens, "the tokens", 3), parents])
    lengths = ops.with_rank(lengths, "the lengths", 2 if end_token is None else 1)
    lengths = ops.with_length(lengths, 0, ops.length(tokens, 1), "there are {} lengths for a batch of {}")
    if end_token is None:
        return beams.trace_beams(tokens, parents, lengths, ops.cast(-1, tokens.dtype))
    end = ops.with_rank(end_token, "the end token", 0)
    return beams.ended_at_first(beams.trace_beams(tokens, parents, lengths[:, None], end), end)


def _checked_lengths(lengths: Value, logits: Value) -> Value:
    """A negative length counts as 0."""
    steps, batch, classes = ops.lengths(ops.with_rank(logits, "the logits", 3))
    lengths = ops.with_length(ops.with_rank(lengths, "the lengths", 1), 0, batch, "{} lengths do not fit a batch of {}")
    longest = ops.cast(ops.max(lengths), INT64)
    fits = ops.check(
        longest <= steps, "a sequence has length {}, and there are {} steps", longest, ops.cast(steps, INT64)
    )
    return ops.after(ops.maximum(lengths, 0), fits, ops.at_least(classes, 1, "it has {} classes, and needs {}"))


def _as_sparse(labels: Value, is_label: Value) -> list[Value]:
    """The indices, values and shape of a matrix that has each row's labels at its start."""
    found, counts = ops.argwhere(is_label), ops.accumulate(ops.cast(is_label, INT64), 1)
    indices = ops.stack([found[:, 0], ops.gather_nd(counts, found) - 1], 1)
    shape = ops.int_vector([ops.length(labels, 0), ops.maximum(ops.max(counts), 0)])
    return [indices, ops.gather_nd(labels, found), shape]


@translator("CTCGreedyDecoder")
def greedy_decoder(
    logits: Value, lengths: Value, *, merge_repeated: bool = False, blank_index: int = -1
) -> list[Value]:
    lengths, classes = _checked_lengths(lengths, logits), ops.length(logits, 2)
    needed = max(blank_index + 1, -blank_index)
    lengths = ops.after(lengths, ops.at_least(classes, needed, "there are {} classes, and the blank's index needs {}"))
    labels, is_label, total = ctc.best_path(logits, lengths, blank_index + classes * (blank_index < 0), merge_repeated)
    return [*_as_sparse(labels, is_label), -total[:, None]]


@translator("CTCBeamSearchDecoder")
def beam_search_decoder(
    logits: Value, lengths: Value, *, beam_width: int, top_paths: int, merge_repeated: bool = True
) -> list[Value]:
    """The indices of every path, then their values, then their shapes."""
    if not 1 <= top_paths <= beam_width:
        raise ShapeError(f"a beam of width {beam_width} cannot give {top_paths} paths")
    require_parts(top_paths)
    labels, totals = prefix_search(logits, _checked_lengths(lengths, logits), beam_width, top_paths, merge_repeated)
    paths = [_as_sparse(labels[:, rank], labels[:, rank] >= 0) for rank in range(top_paths)]
    return [*(path[part] for part in range(3) for path in paths), totals]


def _as_rows(rows: Value, values: Value, count: ops.Size) -> tuple[Value, Value]:
    """Padded rows and their lengths, from the row of each value."""
    rows = ops.in_order(ops.within(rows, count - 1, "{} labels lie in rows that do not exist"))
    lengths = ids_to_lengths(rows, count)
    return pack_segments(ops.with_rank(values, "the labels", 1), lengths), lengths


def _ctc_loss(blank_is_last: bool) -> Callable[..., tuple[Value, Value]]:
    def translate(
        logits: Value,
        indices: Value,
        values: Value,
        lengths: Value,
        *,
        preprocess_collapse_repeated: bool = False,
        ctc_merge_repeated: bool = True,
        ignore_longer_outputs_than_inputs: bool = False,
    ) -> tuple[Value, Value]:
        lengths = ops.cast(_checked_lengths(not_negative(lengths, "a length"), logits), INT64)
        _, batch, classes = ops.lengths(logits)
        rows = ops.with_length(
            ops.with_rank(indices, "the labels' indices", 2), 1, 2, "an index has {} numbers, not {}"
        )[:, 0]
        values = ops.with_length(values, 0, ops.length(rows, 0), "there are {} labels for {} indices")
        given = ids_to_lengths(rows, batch)
        if ignore_longer_outputs_than_inputs:
            lengths = ops.where(given > lengths, 0, lengths)
        if preprocess_collapse_repeated:
            is_new = ops.pad((values[1:] != values[:-1]) | (rows[1:] != rows[:-1]), [1], [0], fill=True)
            rows, values = (ops.compress(x, is_new[: ops.length(rows, 0)]) for x in (rows, values))
        labels, counts = _as_rows(rows, not_negative(values, "a label"), batch)
        if blank_is_last:
            # Blanks may pad the labels.
            is_label = (ops.cast(labels, INT64) < classes - 1) & (ops.indices_along(labels, 1) < counts[:, None])
            counts = ops.sum(ops.cast(is_label, INT64), 1)
            is_padded = ops.check(is_label == (ops.indices_along(labels, 1) < counts[:, None]), "a label is no class")
            counts = ops.after(counts, is_padded)
        fits = ops.check((counts <= lengths) | (lengths == 0), "{} labels do not fit in {} steps", counts, lengths)
        blank = classes - 1 if blank_is_last else 0
        return ctc.loss(logits, ops.after(lengths, fits), labels, counts, blank, ctc_merge_repeated)

    return translate


translator("CTCLoss")(_ctc_loss(blank_is_last=True))
translator("CTCLossV2")(_ctc_loss(blank_is_last=False))


@translator("EditDistance")
def sparse_edit_distance(
    indices: Value,
    values: Value,
    shape: Value,
    true_indices: Value,
    true_values: Value,
    true_shape: Value,
    *,
    normalize: bool = True,
) -> Value:
    """Along the last axis of two sparse tensors. To normalise is to divide by the true length."""
    shape, true_shape = ops.of_one_shape([shape, true_shape], "the shapes")
    if len(stack := sizes(ops.maximum(shape, true_shape))[:-1]) < 1:
        raise ShapeError("the sparse tensors must have rank 2 or more")

    def sequences(places: Value, elements: Value) -> tuple[Value, Value]:
        places = ops.with_length(places, 1, len(stack) + 1, "an index has {} numbers, not {}")
        rows = places[:, 0]
        for axis in range(1, len(stack)):
            rows = rows * stack[axis] + places[:, axis]
        return _as_rows(rows, elements, ops.product(stack))

    truth, true_lengths = sequences(true_indices, true_values)
    distances = ops.cast(edit_distance(*sequences(indices, values), truth, true_lengths), FLOAT32)
    if normalize:
        distances = ops.where(distances == 0, 0, distances / ops.cast(true_lengths, FLOAT32))
    return ops.reshape(distances, stack)
