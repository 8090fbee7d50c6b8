"""Branches, loops, sequences and optional values."""

from drawing import require


def _attributes(**given):
    return "".join(f"{name} = {value}, " for name, value in given.items() if value is not None)


def branch(case):
    require(case.opset >= 11)
    case.hardship.avoid("nan")  # ReduceMax sees one only in the first place.
    x = case.data(case.shape(1, 3))
    index = case.setting(case.between(0, 3))
    bodies = [f"Neg({x})", f"ReduceMax<keepdims = 0>({x})", f"Concat<axis = 0>({x}, {x})", f"Gather({x}, {index})"]
    case.program(f"""y = If({case.setting(case.pick(True, False, [True], [False]), "bool")}) <
        then_branch = a () => (p) {{ p = {case.pick(*bodies)} }},
        else_branch = b () => (q) {{ q = {case.pick(*bodies)} }}>""")


def loop(case):
    require(case.opset >= 11)
    shape = case.shape(1, 3)
    x, outer = case.data(shape), case.weight(shape[-1:])
    trips, condition = case.maybe(case.between(-1, 5)), case.maybe(case.pick(True, True, False))
    update = case.pick(
        f"Add(v, {outer})",
        "Mul(v, step)",
        f"Concat<axis = 0>(v, {x})",
        f"""If(go) <then_branch = a () => (p) {{ p = Sub(v, {x}) }}, else_branch = b () => (q) {{ q = Neg(v) }}>""",
        f"""Loop(i, "", v) <body = inner (int64 j, bool d, u) => (d2, u2) {{ d2 = Identity(d) u2 = Add(u, {x}) }}>""",
    )
    # With no trips, onnxruntime knows only those lengths of a scan output that the file states.
    case.program(f"""last, emitted = Loop("{case.setting(trips)}", "{case.setting(condition, "bool")}", {x}) <
        body = g (int64 i, bool c, v) => (go, v2, float{shape[-1:]} e) {{
            go = Less(i, {case.setting(case.between(0, 4))})
            step = Cast<to = 1>(i)
            v2 = {update}
            e = Mul({outer}, step)
        }}>""")


def scan(case):
    case.hardship.avoid("empty", "misfit")  # onnxruntime takes no empty sequence, and no state that changes its shape.
    require(case.opset >= 9)
    item, steps = case.shape(0, 2), case.between(1, 4)
    axes, places = ([case.axis(len(item) + 1) for _ in range(2)] for _ in range(2))
    if case.flag():
        axes = None
    shapes = [[*item[:at], steps, *item[at:]] for at in (axis % (len(item) + 1) for axis in axes or (0, 0))]
    options = _attributes(
        scan_input_axes=axes,
        scan_output_axes=case.maybe(places),
        scan_input_directions=case.maybe(case.integers(2, 0, 1)),
        scan_output_directions=case.maybe(case.integers(2, 0, 1)),
    )
    case.program(f"""last, y, z = Scan({case.data(item)}, {", ".join(map(case.data, shapes))}) <
        num_scan_inputs = 2, {options} body = g (s, a, b) => (s2, p, q) {{
            t = Mul(s, a) s2 = Add(t, b) p = Tanh(s2) q = Add(a, {case.weight(item)})
        }}>""")


def batched_scan(case):
    case.hardship.avoid("empty")
    case.opset = 8
    batch, steps, width = case.integers(3, 1, 4)
    lengths = case.setting(case.maybe(case.integers(batch, 1, steps)))
    case.program(f"""last, y = Scan("{lengths}", {case.data([batch, width])}, {case.data([batch, steps, width])}) <
        num_scan_inputs = 1, {_attributes(directions=case.maybe([case.flag()]))}
        body = g (float[{width}] s, float[{width}] a) => (float[{width}] s2, float[{width}] p) {{
            s2 = Add(s, a) p = Mul(s2, s)
        }}>""")


def sequences(case):
    require(case.opset >= 11)
    shape = case.shape(1, 3)
    x, axis, cut = case.data(shape), case.axis(len(shape)), case.between(0, 3)
    split = case.pick(None, 1, case.between(1, 3), [cut, shape[axis] - cut], [1] * shape[axis])
    keepdims = case.flag()
    if isinstance(split, int) and not keepdims:
        # The specification ignores `keepdims` here. We do for parts longer than 1, where onnxruntime raises.
        case.hardship.avoid("stray")

    def position():
        return case.setting(case.between(-3, 3))

    edits = [
        f'SequenceInsert(s, item, "{case.pick("", position())}")',
        f'SequenceErase(s, "{case.pick("", position())}")',
        "SequenceConstruct(item, item)",
        *["SequenceMap(s, item) <body = g (float[] a, float[] b) => (float[] c) { c = Sub(a, b) }>"]
        * (case.opset > 16),
    ]
    readings = [
        # onnxruntime joins an empty element to others of any shape.
        *[f"ConcatFromSequence<axis = {case.axis(len(shape))}, new_axis = {case.flag()}>(t)"] * (0 < cut < shape[axis]),
        f"ConcatFromSequence<axis = {axis}>(t)",
        f"SequenceAt(t, {position()})",
        "SequenceLength(t)",
    ]
    case.program(f"""s = SplitToSequence<axis = {axis}, keepdims = {keepdims}>({x}, "{case.setting(split)}")
        item = SequenceAt(s, {position()})
        t = {case.pick(*edits)}
        y = {case.pick(*readings)}""")


def optionals(case):
    require(case.opset >= 16)
    x = case.data([3])
    case.program(f"""o = If({case.setting(case.flag(), "bool")}) <
            then_branch = a () => (p) {{ p = Optional({x}) }},
            else_branch = b () => (q) {{ q = Optional<type: type_proto = float[3]>() }}>
        has = OptionalHasElement(o)
        y = If(has) <
            then_branch = c () => (r) {{ r = OptionalGetElement(o) }},
            else_branch = d () => (s) {{ s = Neg({x}) }}>""")


FAMILIES = [branch, loop, scan, batched_scan, sequences, optionals]
