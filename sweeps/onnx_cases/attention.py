"""Attention."""

from drawing import require


def attention(case):
    case.hardship.avoid("misfit")  # The specification stretches or pads a mask where onnxruntime does not.
    require(case.opset >= 23)
    batch, shared, group, queries, keys, width = case.integers(6, 1, 3)
    heads, past, flat = shared * group, case.pick(0, 2), case.flag()
    causal = case.maybe(1)
    if past:
        case.hardship.avoid("empty")  # onnxruntime takes no empty sequence, and we still give the cache back.
    # onnxruntime lets a lone query behind a cache see every new key. The specification does not, so we refuse.
    require(not (causal and past and queries == 1 and keys > 1))

    def operand(count, steps):
        return case.data([batch, steps, count * width] if flat else [batch, count, steps, width])

    mask = [*case.pick([], [batch, 1], [batch, heads]), queries, past + keys]
    case.node(
        "Attention",
        operand(heads, queries),
        operand(shared, keys),
        operand(shared, keys),
        case.data(mask, case.pick("float32", "bool")) if case.flag() else "",
        *(case.data([batch, shared, past, width]) for _ in range(2 if past else 0)),
        outputs=3 if past else 1,
        q_num_heads=heads if flat else None,
        kv_num_heads=shared if flat else None,
        is_causal=causal,
        scale=case.maybe(0.3),
        softcap=case.maybe(2.0),
    )


FAMILIES = [attention]
