"""Connectionist temporal classification: the best path, and the loss. Logits are [time, batch, classes]."""

from __future__ import annotations

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.segments import reverse_sequence
from ngcore.support.dtypes import INT64


def _before(x: Value, fill: ops.Operand, places: int = 1) -> Value:
    """For each element, the one that many places earlier on the last axis."""
    return ops.pad(x, [places], [0], fill=fill, axes=[-1])[..., : ops.length(x, -1)]


def best_path(logits: Value, lengths: Value, blank: ops.Size, merge_repeats: bool) -> tuple[Value, Value, Value]:
    """The best class at each step and whether it is a label, both [batch, time]; and the sum of their logits."""
    is_running = ops.transpose(ops.sequence_mask(lengths, ops.length(logits, 0)))
    classes = ops.transpose(ops.argmax(logits, nan_wins="if_first"))
    is_label = is_running & (classes != blank)
    if merge_repeats:
        is_label &= classes != _before(classes, -1)
    best = ops.take_along_axis(ops.swapaxes(logits, 0, 1), classes[..., None], 2)[..., 0]
    return classes, is_label, ops.sum(ops.where(is_running, best, 0), 1)


def _arriving(emitted: Value, states: Value, blank: ops.Size, merge_repeats: bool) -> Value:
    """The log probability of all paths that reach each state at each step, before they emit there."""
    may_stay = (states == blank) | merge_repeats
    may_skip = (states != blank) & ((states != _before(states, -1, 2)) | (not merge_repeats))

    def step(arriving: Value, own: Value) -> list[Value]:
        here = arriving + own
        stayed, skipped = ops.where(may_stay, here, -np.inf), ops.where(may_skip, _before(here, -np.inf, 2), -np.inf)
        following = ops.logaddexp(ops.logaddexp(stayed, _before(here, -np.inf)), skipped)
        return [ops.reshape(following, ops.lengths(states)), arriving]

    first = ops.where(ops.indices_along(states, 1) < 2, ops.full_like(states, 0, emitted.dtype), -np.inf)
    return ops.scan(step, [first], [emitted])[1]


def loss(
    logits: Value, lengths: Value, labels: Value, label_lengths: Value, blank: ops.Size, merge_repeats: bool
) -> tuple[Value, Value]:
    """The negative log probability of each padded row of `labels`, and its gradient by the logits.

    Where no path spells the labels, the loss is infinite and the gradient is the softmax. With no steps both are 0.
    """
    steps, _, classes = ops.lengths(logits)
    lengths, counts = ops.cast(lengths, INT64), 2 * ops.cast(label_lengths, INT64) + 1
    # A path goes through these states: the labels, with a blank before, between and after them.
    places = ops.arange(0, 2 * ops.length(labels, 1) + 1)
    is_state = places < counts[:, None]
    spread = ops.take(ops.pad(ops.cast(labels, INT64), [0], [1], axes=[1]), places // 2, 1)
    states = ops.where(is_state & (places % 2 == 1), spread, blank)

    scores = ops.log_softmax(logits)
    is_running = ops.sequence_mask(lengths, steps)[..., None]
    chosen = ops.take_along_axis(scores, ops.broadcast_to(states, [steps, *ops.lengths(states)]), 2)
    emitted = ops.where(is_running & is_state, chosen, -np.inf)

    def mirrored(x: Value) -> Value:
        return reverse_sequence(reverse_sequence(x, lengths, 0, 1), counts, 2, 1)

    ahead = _arriving(emitted, states, blank, merge_repeats)
    behind = mirrored(_arriving(mirrored(emitted), reverse_sequence(states, counts, 1, 0), blank, merge_repeats))
    through = ahead + emitted + behind
    total = ops.logsumexp(through[:1], (0, 2))
    shares = ops.exp(through - ops.where(ops.is_inf(total), 0, total)[:, None])
    expected = ops.einsum("tbs,bsc->tbc", shares, ops.one_hot(states, classes, on=ops.cast(1, logits.dtype), off=0))
    gradient = ops.where(is_running, ops.exp(scores) - expected, 0)
    surrogate = ops.sum(ops.stop_gradient(gradient) * logits, (0, 2))
    return ops.with_derivative_of(ops.where(lengths == 0, 0, -total), surrogate), gradient
