"""Matrix products. A file lists their operands in the reverse of Python's order: the weights come first."""

from __future__ import annotations

from frontends.cntk.dynamic_axes import SUM_OVER_SEQUENCE
from frontends.cntk.ops.registry import translator
from frontends.cntk.variable import Variable, agreeing, paired_vectors, widest
from ngcore import ops
from ngcore.support.errors import ShapeError

# CNTK divides by no less than this.
_LEAST_DIVISOR = 1e-30


def _summed_along_sequences(x: Variable) -> Variable:
    if not x.sequences:
        raise ShapeError("it sums along a sequence axis, which its inputs do not have")
    return Variable.folded(ops.sum(x.padded_with(0).unfolded(), 1), 1)


@translator("Times")
def times(w: Variable, x: Variable, *, outputRank: int = 1, inferInputRankToMap: int = -1) -> Variable:
    """All but the last `outputRank` axes of `w` meet the last axes of `x`, sample by sample."""
    # Its other values only served to infer the shape of `w`, which is stored complete.
    if inferInputRankToMap == SUM_OVER_SEQUENCE:
        return _summed_along_sequences(times(w, x, outputRank=outputRank))
    if not 0 <= outputRank <= w.rank:
        raise ShapeError(f"the output rank {outputRank} does not fit the weights {w}")
    if x.sparse and not w.batched and w.rank == outputRank + 1:
        return x.holding(x.sparse.times(agreeing(w, x)[0].value))
    w, x = agreeing(w, x.with_rank(w.rank - outputRank))
    inner = [("inner", axis) for axis in range(w.rank - outputRank)]
    rows = [("row", axis) for axis in range(x.rank - len(inner))]
    columns = [("column", axis) for axis in range(outputRank)]
    result, sample = widest([x, w]), [("sample", 0)]
    operands = [(x.value, sample * x.batched + rows + inner), (w.value, sample * w.batched + inner + columns)]
    return result.holding(ops.contract(operands, sample * result.batched + rows + columns))


@translator("TransposeTimes")
def transpose_times(w: Variable, x: Variable, *, outputRank: int = 1) -> Variable:
    """`x @ w.T`, where a vector `w` counts as one row."""
    if w.rank > 2:
        raise ShapeError(f"only a vector or a matrix can be transposed, not {w}")
    return times(w.holding(ops.swapaxes(w.with_rank(2).value, -1, -2)), x, outputRank=outputRank)


@translator("CosDistance")
def cosine_distance(a: Variable, b: Variable) -> Variable:
    """Despite the name, the cosine itself. It is 0 where either sample is all zeros."""
    # CNTK's norms do not overflow, so large rows are scaled down first.
    left, right = (rows / ops.maximum(ops.max(abs(rows), 1, keepdims=True), 1) for rows in paired_vectors(a, b))
    left_norm, right_norm = (ops.maximum(ops.norm(rows, 1), _LEAST_DIVISOR) for rows in (left, right))
    cosines, result = ops.sum(left * right, 1) / left_norm / right_norm, widest([a, b])
    return result.holding(cosines if result.batched else ops.reshape(cosines, a.sizes[:-1]))
