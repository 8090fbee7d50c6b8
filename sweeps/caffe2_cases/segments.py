"""Segments, ragged sequences and row-wise quantised tables."""

import numpy as np


def _lengths(case):
    sizes = case.random.permutation([*case.integers(0, 3, 3), 1])
    return int(sizes.sum()), case.input(np.int32(sizes))


def reductions(case):
    (total, lengths), row = _lengths(case), case.shape(0, 2)
    rows, weights, table = case.data([total, *row]), case.data([total]), case.weight([6, *row])
    indices = case.input(np.array(case.integers(0, 5, total), case.choice("int32", "int64")))
    in_order = case.input(np.arange(total, dtype="int32") // 2)
    shuffled = case.input(np.int32(case.integers(0, 4, total)))
    for kind, segments in (("Lengths", lengths), ("SortedSegment", in_order), ("UnsortedSegment", shuffled)):
        name = case.choice("Sum", "Mean", "WeightedSum")
        scaling, settings = [weights][: "Weighted" in name], case.some(num_segments=7)
        case.result(kind + name, [rows, *scaling, segments], **settings)
        case.result("Sparse" + kind + name, [table, *scaling, indices, segments], **settings)
    if case.hardship.kind != "nan":  # It sees one only in the first place.
        case.result("LengthsMax", [rows, lengths])
    case.result("SortedSegmentRange" + case.choice("Sum", "Mean", "Max", "LogSumExp", "LogMeanExp"), [rows, in_order])
    case.result("SparseLengthsPositionalWeightedSum", [table, case.data([4]), indices, lengths])
    case.result("ReduceFrontWeightedSum", [rows, weights])


def ragged_reductions(case):
    case.hardship.avoid("nan")  # A maximum sees one only in the first place.
    case.hardship.avoid("empty")
    shape, end = case.shape(2), case.choice("Front", "Back")
    count = case.integer(1, len(shape) - 1)
    reduced = int(np.prod(shape[:count] if end == "Front" else shape[-count:]))
    lengths = case.input(np.int32(case.integers(0, reduced, int(np.prod(shape)) // reduced)))
    case.result(f"Reduce{end}{case.choice('Sum', 'Mean', 'Max')}", [case.data(shape), lengths], num_reduce_dim=count)


def lengths_in_other_forms(case):
    (total, lengths), row = _lengths(case), case.shape(0, 2)
    (ids,) = case.result("LengthsToSegmentIds", [lengths])
    case.result(case.choice("SegmentIdsToLengths", "SegmentIdsToRanges"), [ids, case.data([6])][: case.integer(1, 2)])
    case.result(case.choice("LengthsRangeFill", "LengthsToRanges"), [lengths])
    case.result("LengthsToOffsets", [lengths], **case.some(include_last_offset=1))
    case.result("LengthsToWeights", [lengths], **case.some(power=2.0))
    case.result("LengthsTile", [case.data([4, *row]), lengths])
    case.result("LengthsGather", [case.data([total, *row]), lengths, case.input(np.int32(case.integers(0, 3, 3)))])
    case.result("GatherRanges", [case.data([6]), case.input(np.int32(case.random.randint(0, 4, [2, 3, 2])))], 2)


def packing(case):
    total, lengths = _lengths(case)
    rows, width = case.data([total, *case.shape(0, 2)]), case.some(max_length=case.integer(1, 5))
    packed, _ = case.result(
        "PackSegments", [lengths, rows], 2, return_presence_mask=1, **width, **case.some(pad_minf=1)
    )
    case.result("UnpackSegments", [lengths, packed], **width)
    case.result("UnpackRNNSequence", [*case.result("PackRNNSequence", [rows, lengths]), lengths])
    x = case.data([case.integer(3, 5), 4, 2])
    case.result("ReversePackedSegs", [x, lengths])
    case.result("VariableLengthSequencePadding", [*case.step("Copy", [x], ["padded"]), lengths], ["padded"])


def masks(case):
    shape, mode = (
        case.shape(2),
        case.choice("sequence", "sequence", "window", "upper", "lower", "upperdiag", "lowerdiag"),
    )
    settings = case.some(axis=case.axis(len(shape)), fill_val=-2.0, batch=0, radius=1, grad=case.integer(0, 1))
    if mode == "sequence":
        settings.update(case.some(repeat_from_axis=case.axis(len(shape))))
    first, axis = int("batch" in settings), settings.get("axis", 1) % len(shape)
    if not first <= axis <= settings.get("repeat_from_axis", axis) % len(shape):
        raise RuntimeError("the axes are out of order")
    places = case.input(np.int32(case.integers(0, 5, int(np.prod(shape[first:axis])))))
    case.result(
        "SequenceMask", [case.data(shape), places][: 1 + (mode in ("sequence", "window"))], mode=mode, **settings
    )


def quantized_tables(case):
    case.hardship.avoid("nan", "infinity", "overflow")  # A row's scale then depends on the order of the arithmetic.
    (total, lengths), bits = _lengths(case), case.choice(8, 8, 4, 2)
    table, weights = case.data([6, 4 * case.integer(1, 3)]), case.data([total])
    indices, name = case.input(np.int64(case.integers(0, 5, total))), case.choice("Sum", "Mean", "WeightedSum")
    with case.subnet() as encoder:
        (fused,) = case.step(f"FloatToFused{bits}BitRowwiseQuantized", [table])
    fused = case.input(case.evaluate(encoder, fused))
    case.result(
        f"SparseLengths{name}Fused{bits}BitRowwise", [fused, *[weights][: "Weighted" in name], indices, lengths]
    )
    case.result(f"Fused{bits}BitRowwiseQuantizedToFloat", [fused])
    case.result("GatherFused8BitRowwise", [*case.result("FloatToFused8BitRowwiseQuantized", [table]), indices])
    codes, pairs = case.result("FloatToRowwiseQuantized8Bits", [table], 2)
    name = case.choice(name, "WeightedMean")
    case.result(f"SparseLengths{name}8BitsRowwise", [codes, *[weights][: "Weighted" in name], indices, lengths, pairs])
    case.result("Rowwise8BitQuantizedToFloat", [codes, pairs])


FAMILIES = [reductions, ragged_reductions, lengths_in_other_forms, packing, masks, quantized_tables]
