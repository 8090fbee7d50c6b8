"""What onnxruntime's optimisers write, and the layers on floats that its quantisers write."""

import numpy as np

ACTIVATIONS = {"Relu": [], "Sigmoid": [], "Tanh": [], "LeakyRelu": [0.2], "HardSigmoid": [0.3, 0.4]}


def fused_conv(case):
    rank, group = case.between(1, 2), case.between(1, 2)
    batch, channels, filters = case.integers(3, 1, 3)
    activation, parameters = case.pick(*ACTIVATIONS.items(), ("Clip", [-0.5, 1.0]))
    sizes = case.integers(rank, 3, 6)
    case.node(
        "com.microsoft.FusedConv",
        case.data([batch, channels * group, *sizes]),
        case.weight([filters * group, channels, *[3] * rank]),
        case.optional_weight([filters * group]),
        case.data([batch, filters * group, *sizes]) if case.flag() else "",
        activation=activation,
        activation_params=parameters,
        group=group,
        pads=[1] * 2 * rank,
    )


def fused_gemm(case):
    rows, inner, columns = case.integers(3, 1, 4)
    others = {"Elu": [0.5], "Softplus": [], "Softsign": [], "ThresholdedRelu": [0.3], "ScaledTanh": [0.5, 2.0]}
    activation, parameters = case.pick(*(ACTIVATIONS | others).items())
    settings = dict(zip(["activation_alpha", "activation_beta"], parameters))
    if case.between(0, 5) == 0:
        activation, settings = "Selu", {"activation_alpha": 1.5, "activation_gamma": 0.9}
    transposed = case.flag()
    operands = case.data([rows, inner]), case.weight([columns, inner] if transposed else [inner, columns])
    settings |= {"alpha": case.maybe(0.5), "beta": case.maybe(2.0), "transB": transposed}
    case.node("com.microsoft.FusedGemm", *operands, case.optional_weight([columns]), activation=activation, **settings)


def fused_matmul(case):
    batch, (rows, inner, columns) = case.shape(0, 2), case.integers(3, 1, 4)
    settings = {f"trans{kind}{side}": case.flag() * bool(batch or not kind) for kind in ("", "Batch") for side in "AB"}

    def operand(side, first, second):
        first, second = (second, first) if settings[f"trans{side}"] else (first, second)
        return case.data([first, *batch, second] if settings[f"transBatch{side}"] else [*batch, first, second])

    operands = operand("A", rows, inner), operand("B", inner, columns)
    case.node("com.microsoft.FusedMatMul", *operands, alpha=case.maybe(0.25), **settings)


def fused_gelu(case):
    shape, op = case.shape(), case.pick("Gelu", "BiasGelu", "FastGelu", "QuickGelu")
    bias = case.weight(shape[-1:]) if op == "BiasGelu" or (op == "FastGelu" and case.flag()) else ""
    case.node(f"com.microsoft.{op}", case.data(shape), bias, alpha=case.maybe(1.0) if op == "QuickGelu" else None)


def fused_norm(case):
    case.hardship.avoid("infinity")  # onnxruntime's running mean of an infinity is NaN.
    shape = [*case.integers(2, 1, 3), case.between(3, 9)]
    x, gamma, epsilon = case.data(shape), case.weight(shape[-1:]), case.pick(1e-5, 1e-2)
    op = case.pick("SkipLayerNormalization", "SkipSimplifiedLayerNormalization", None)
    if op is None:
        return case.node("ai.onnx.SimplifiedLayerNormalization", x, gamma, epsilon=epsilon)
    skip = case.data(case.pick(shape, shape, [1, *shape[1:]], shape[1:]))
    biases = [case.optional_weight(shape[-1:]) for _ in range(1 if "Simplified" in op else 2)]
    return case.node(f"com.microsoft.{op}", x, skip, gamma, *biases, outputs=case.pick(1, 4), epsilon=epsilon)


def _ids(case, shape, count, dtype="int32"):
    return case.feed(case.numbers.integers(0, count, shape).astype(dtype))


def _codes(case, shape, dtype="uint8"):
    return case.setting(case.numbers.integers(0, 64, shape), dtype)


def _scales(case, shape=()):
    return case.setting(case.numbers.uniform(0.01, 0.05, shape), "float32")


def fused_embeddings(case):
    shape, width, segmented = case.integers(2, 1, 4), case.between(4, 8), case.flag()
    ids = _ids(case, shape, 7), _ids(case, shape, 2) if segmented else ""
    mask = _ids(case, shape, 2) if case.flag() else ""
    shapes = [7, width], [5, width], segmented and [2, width], [width], [width]
    if case.flag():
        weights = (case.weight(each) if each else "" for each in shapes)
        positions = _ids(case, case.pick(shape, [1, shape[1]]), 5) if case.flag() else ""
        return case.node("com.microsoft.EmbedLayerNormalization", *ids, *weights, mask, positions, outputs=3)
    codes = [_codes(case, each) if each else "" for each in shapes]
    parameters = [draw(case, ()) if each else "" for draw in (_scales, _codes) for each in shapes]
    return case.node("com.microsoft.QEmbedLayerNormalization", *ids, *codes, mask, *parameters, outputs=2)


def _padding_mask(case, batch, queries, keys, kinds):
    """Every query sees the first key: where all are masked, the result is rounding noise."""
    kind = case.pick(None, *kinds)
    if kind in ("ends", "bounds"):
        ends = case.integers(batch, 1, keys)
        return case.feed(np.int32(ends + [case.between(0, end - 1) for end in ends if kind == "bounds"]))
    flags = case.numbers.integers(0, 2, [batch, queries, keys], "int32")
    flags[..., 0] = 1
    return "" if kind is None else case.feed(flags if kind == "pairs" else flags[:, 0])


def fused_attention(case):
    batch, heads, steps, width, inputs = case.integers(5, 1, 3)
    past, causal = case.pick(0, 0, 2), case.flag()
    kinds = ["ends", "keys", "pairs", *["bounds"] * (not causal)]
    mask = _padding_mask(case, batch, steps, past + steps, kinds)
    cache = case.data([2, batch, heads, past, width]) if past else ""
    settings = {"num_heads": heads, "unidirectional": causal, "scale": case.maybe(0.3), "outputs": 1 + bool(past)}
    widths = [heads * width] * 3
    if case.between(0, 2) == 0:
        each = case.pick([], [sum(widths)])
        dtype = case.pick("uint8", "int8")
        operands = _ids(case, [batch, steps, inputs], 64, "uint8"), _codes(case, [inputs, sum(widths)], dtype)
        operands += case.weight([sum(widths)]), _scales(case), _scales(case, each), mask
        return case.node(
            "com.microsoft.QAttention", *operands, _codes(case, ()), _codes(case, each, dtype), cache, **settings
        )
    if not past and case.flag():
        settings["qkv_hidden_sizes"] = widths = [*widths[:2], heads * case.between(1, 3)]
    bias = case.data([case.pick(1, batch), case.pick(1, heads), steps, steps]) if not past and case.flag() else ""
    operands = case.data([batch, steps, inputs]), case.weight([inputs, sum(widths)]), case.weight([sum(widths)])
    return case.node("com.microsoft.Attention", *operands, mask, cache, bias, **settings)


def multi_head_attention(case):
    batch, heads, queries, keys, width = case.integers(5, 1, 3)
    past, causal = case.pick(0, 2), case.flag()
    keys = queries if causal else keys
    apart = not past and not causal and case.flag()
    case.node(
        "com.microsoft.MultiHeadAttention",
        case.data([batch, queries, heads * width]),
        *(case.data([batch, heads, keys, width] if apart else [batch, keys, heads * width]) for _ in range(2)),
        case.optional_weight([3 * heads * width]),
        _padding_mask(case, batch, queries, past + keys, ["ends", "keys", "pairs"]),
        case.data([case.pick(1, batch), case.pick(1, heads), queries, past + keys]) if case.flag() else "",
        *(case.data([batch, heads, past, width]) for _ in range(2 if past else 0)),
        outputs=3 if past else 1,
        num_heads=heads,
        unidirectional=causal,
        scale=case.maybe(0.3),
    )


def rotary_embedding(case):
    batch, heads, steps, pairs = case.integers(4, 1, 3)
    partial = case.flag()
    width = 2 * pairs + 2 * partial * case.flag()
    case.node(
        "com.microsoft.RotaryEmbedding",
        case.data([batch, heads, steps, width] if case.flag() else [batch, steps, heads * width]),
        _ids(case, case.pick([1], [batch, steps]), 5, "int64"),
        *(case.weight([8, pairs]) for _ in range(2)),
        interleaved=case.flag(),
        num_heads=heads if partial else None,
        rotary_embedding_dim=2 * pairs if partial else None,
        scale=case.maybe(2.0),
    )


def group_query_attention(case):
    case.hardship.avoid("misfit", "empty")
    shared, group, steps = case.integers(3, 1, 3)
    filled, spare, width = case.pick(0, 1, 3), case.pick(0, 0, 5), 16
    # onnxruntime takes several new steps behind a cache for one sequence only.
    batch = 1 if filled and steps > 1 else case.between(1, 3)
    total, heads, rotary, causal = filled + steps, shared * group, case.flag(), case.pick(1, 1, 1, 0)
    ends = [total] + [case.between(steps, total) for _ in range(batch - 1)]
    counts = [heads + 2 * shared] if case.flag() else [heads, shared, shared]
    operands = [case.data([batch, steps, count * width]) for count in counts] + [""] * (3 - len(counts))
    operands += [case.data([batch, shared, filled + spare, width]) for _ in range(2)]
    operands += [case.feed(np.int32(ends) - 1), case.setting(total, "int32")]
    operands += [case.weight([12, 8]) if rotary else "" for _ in range(2)]
    operands += [_ids(case, [batch, steps], 8, "int64") if rotary and case.flag() else ""]
    operands += [case.data([case.pick(1, batch), case.pick(1, heads), steps, total]) if case.flag() else ""]
    operands += [case.optional_weight([heads]), "", ""]
    operands += [case.weight([width]) for _ in range(2 if case.between(0, 3) == 0 else 0)]
    case.node(
        "com.microsoft.GroupQueryAttention",
        *operands,
        outputs=3,
        num_heads=heads,
        kv_num_heads=shared,
        causal=None if causal else 0,
        do_rotary=rotary,
        rotary_interleaved=case.flag(),
        local_window_size=case.maybe(case.between(1, 3)) if causal else None,
        scale=case.maybe(0.3),
        softcap=case.maybe(2.0),
        smooth_softmax=case.maybe(1),
    )


def four_bit_weights(case):
    case.feeds_settings = False
    inner, columns = 16 * case.between(1, 3), case.between(1, 5)
    packed = case.setting(case.numbers.integers(0, 256, [inner * columns // 2]), "uint8")
    operands = case.data([*case.shape(1, 2), inner]), packed, _scales(case, [inner * columns // 16])
    case.node("com.microsoft.MatMulBnb4", *operands, K=inner, N=columns, block_size=16, quant_type=case.flag())


def block_quantized_table(case):
    case.hardship.avoid("stray", "overflow")  # onnxruntime answers a huge index, which we refuse.
    case.feeds_settings = False
    rows, blocks, bits = case.between(1, 5), case.between(1, 3), case.pick(2, 4, 8)
    indices = case.feed(case.numbers.integers(-rows, rows, case.shape(0, 2)))

    def packed(count):
        return case.setting(case.numbers.integers(0, 256, [rows, -(-count * bits // 8)]), "uint8")

    operands = packed(16 * blocks), indices, _scales(case, [rows, blocks]), packed(blocks) if case.flag() else ""
    case.node("com.microsoft.GatherBlockQuantized", *operands, bits=bits, block_size=16)


def dynamic_quantize_lstm(case):
    # onnxruntime leaves some results unwritten or undefined, and takes only a zero point of 0 for signed weights.
    case.hardship.avoid("empty", "nan", "infinity", "overflow", "stray")
    steps, batch, inputs, units = case.integers(4, 1, 4)
    direction, dtype = case.pick("forward", "reverse", "bidirectional"), case.pick("uint8", "int8")
    count = 1 + (direction == "bidirectional")
    each = case.pick([count], [count, 4 * units])
    operands = [
        case.data([steps, batch, inputs]),
        *(_codes(case, [count, n, 4 * units], dtype) for n in (inputs, units)),
    ]
    operands += [case.optional_weight([count, 8 * units]), ""]
    operands += [
        *(case.optional_weight([count, batch, units]) for _ in range(2)),
        case.optional_weight([count, 3 * units]),
    ]
    for _ in range(2):
        operands += [_scales(case, each), case.setting(np.full(each, 32 * (dtype == "uint8")), dtype)]
    case.node("com.microsoft.DynamicQuantizeLSTM", *operands, outputs=3, direction=direction, hidden_size=units)


def distances(case):
    case.hardship.empty_only_first_axes()
    width = case.between(1, 5)
    operands = (case.data([case.between(1, 4), width]) for _ in range(2))
    case.node("com.microsoft.CDist", *operands, metric=case.pick("euclidean", "sqeuclidean"))


def channels_last_pool(case):
    x = _ids(case, [case.between(1, 2), *case.integers(3, 3, 6)], 256, "uint8")
    settings = {
        "kernel_shape": case.integers(2, 2, 3),
        "strides": case.integers(2, 1, 2),
        "pads": case.integers(4, 0, 1),
    }
    case.node("com.microsoft.NhwcMaxPool", x, ceil_mode=case.flag(), **settings)


FAMILIES = [
    fused_conv,
    fused_gemm,
    fused_matmul,
    fused_gelu,
    fused_norm,
    fused_embeddings,
    fused_attention,
    multi_head_attention,
    rotary_embedding,
    group_query_attention,
    four_bit_weights,
    block_quantized_table,
    dynamic_quantize_lstm,
    distances,
    channels_last_pool,
]
