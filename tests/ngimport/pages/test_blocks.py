"""How layers are joined, and grouped into blocks that fold."""

from graphlib import TopologicalSorter

import numpy as np
import pytest

from frontends.common.nodes import Port, SourceNode
from ngimport.pages.blocks import MOST_PARTS, fold
from ngimport.pages.drawing import DrawnLayer, Measure, drawing
from ngimport.pages.links import Links, links_of

UNIT = ["Conv", "Relu", "Conv", "Add", "Relu"]


def residual(units):
    """The operators and the reads of a stem and so many residual units."""
    operators, reads = ["Pad", "Conv", "Relu"], [[], [0], [1]]
    for _ in range(units):
        x = len(reads) - 1
        operators += UNIT
        reads += [[x], [x + 1], [x + 2], [x, x + 3], [x + 4]]
    return operators, reads


def numbered(count):
    return [f"t{index}" for index in range(count)]


def blocks_in(parts):
    return [block for part in parts if part.parts for block in (part, *blocks_in(part.parts))]


def depth(parts):
    return max((1 + depth(part.parts) for part in parts), default=0)


def assert_readable(parts, reads):
    """Every layer shows once, no block has many parts, and no edges between parts form a cycle."""
    assert sorted(layer for part in parts for layer in part.layers) == list(range(len(reads)))
    assert len(parts) <= 1.5 * MOST_PARTS
    assert all(2 <= len(block.parts) <= MOST_PARTS for block in blocks_in(parts))
    for level in (parts, *(block.parts for block in blocks_in(parts))):
        owners = {layer: part for part in level for layer in part.layers}
        makers = {p: {owners.get(maker, p) for x in p.layers for maker in reads[x]} - {p} for p in level}
        TopologicalSorter(makers).prepare()


def test_2000_layers_without_names_fold_into_their_units():
    operators, reads = residual(400)
    parts = fold(numbered(len(reads)), operators, reads)
    assert_readable(parts, reads)
    assert [(len(part.layers), part.copies) for part in parts] == [(1, 1), (1, 1), (1, 1), (2000, 400)]
    innermost = [block.layers for block in blocks_in(parts) if not block.parts[0].parts]
    assert innermost == [list(range(start, start + 5)) for start in range(3, 2003, 5)]
    assert depth(parts) == 5


@pytest.mark.parametrize("scopes", [0, 3, 40])
@pytest.mark.parametrize("reach", [1, 6, 2000])
def test_a_network_without_any_pattern_stays_readable(reach, scopes):
    rng = np.random.default_rng(reach)
    reads = [[], *(sorted({*rng.integers(max(0, x - reach), x, 2).tolist()}) for x in range(1, 700))]
    names = [f"s{rng.integers(scopes)}/t{x}" if scopes else f"t{x}" for x in range(700)]
    parts = fold(names, [f"Op{code}" for code in rng.integers(9, size=700)], reads)
    assert_readable(parts, reads)
    assert depth(parts) <= 7


def test_what_does_not_repeat_is_cut_where_one_tensor_crosses():
    _, reads = residual(9)
    parts = fold(numbered(48), numbered(48), reads)
    assert_readable(parts, reads)
    # After an Add or its Relu, and never inside the branch.
    assert {(part.layers[0] - 3) % 5 for part in parts[1:]} <= {0, 4}


@pytest.mark.parametrize("mark", "/.")
def test_scopes_are_blocks_but_for_one_around_everything(mark):
    names = [name.replace("/", mark) for name in ["net/a/x", "net/mask", "net/a/y", "net/b/c/x", "net/b/c/y"]]
    parts = fold(names, names, [[], [], [0, 1], [2], [3, 1]])
    assert [(part.scope, part.layers) for part in parts] == [(None, [1]), ("a", [0, 2]), ("b/c", [3, 4])]


def test_a_scope_that_is_left_and_entered_again_is_two_blocks():
    names = ["a/1", "a/2", "b/1", "b/2", "a/3", "a/4"]
    parts = fold(names, names, [[], [0], [1], [2], [3], [4]])
    assert [(part.scope, part.layers) for part in parts] == [("a", [0, 1]), ("b", [2, 3]), ("a", [4, 5])]


def test_layers_that_form_a_cycle_are_all_kept():
    reads = [[(x - 1) % 30] for x in range(30)]
    parts = fold([f"s{x // 10}/t{x}" for x in range(30)], numbered(30), reads)
    assert sorted(layer for part in parts for layer in part.layers) == list(range(30))


def test_an_edge_passes_through_what_is_no_layer():
    x, a, cast, b, c = (SourceNode(name, "Op") for name in ("x", "a", "cast", "b", "c"))
    a.inputs, cast.inputs, b.inputs, c.inputs = [Port(x)], [Port(a)], [Port(cast), None], [Port(b), Port(x)]
    links = links_of([[a], [b, c]], {"image": Port(x)}, {"early": Port(cast), "late": Port(c)})
    assert links == [Links((), ("image",), ("early",)), Links((0,), ("image",), ("late",))]


def test_a_block_is_titled_by_its_names_and_adds_up_what_is_known():
    names = [f"stage{x // 7}_op{x % 7}" for x in range(21)]
    layers = [DrawnLayer(name, f"Op{x % 7}", Links((x - 1,) * bool(x)), "", {}) for x, name in enumerate(names)]
    cost = Measure("cost", [None, *[10] * 20], sum, str, (1, 100), incomplete="≥ ")
    boxes = drawing(layers, [cost], "flag")["boxes"]
    shown = [(boxes[part]["title"], *boxes[part]["readings"][0]) for part in boxes[-1]["parts"]]
    assert shown == [("stage0", "≥ 60", 0.89), ("stage1", "70", 0.92), ("stage2", "70", 0.92)]
