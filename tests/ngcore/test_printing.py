import numpy as np

import ngcore as ng
from ngcore import positional


def test_a_graph_prints_as_a_program():
    N, C = ng.axis("N", role=ng.Role.BATCH), ng.axis("C", 1, ng.Role.CHANNEL)
    H, W = ng.axis("H", 28, ng.Role.HEIGHT), ng.axis("W", 28, ng.Role.WIDTH)
    image = ng.placeholder([N, H, W, C], name="image")
    pooled = ng.max_pool(image, {H: 3, W: 2}, stride=2, padding={H: (0, 1)}).named("pool1")
    assert str(ng.Graph([image], [ng.mean(pooled * 2, over=[H, W])])).split("\n") == [
        "graph(image: f32[N, H=28, W=28, C=1]):",
        "  pool1: f32[N, H=14, W=14, C=1] = max_pool(image, size=3x2, stride=2, pad=(0, 1)x0, axes=[1, 2])",
        "  %0: f32[N, H=14, W=14, C=1] = multiply(pool1, 2.)",
        "  %1: f32[N, C=1] = mean(%0, axes=[1, 2], keepdims=False)",
        "  return %1",
    ]


def test_names_stay_distinct_and_cannot_drive_a_terminal():
    x = positional.placeholder([2], name="a\x1b[2J")
    y = (x + positional.constant(np.ones(2, np.float32), name="w")).named("w")
    assert str(ng.Graph([x], [y])).split("\n")[:3] == [
        r"graph(a\x1b[2J: f32[2]):",
        "  w: f32[2] = constant",
        r"  w#1: f32[2] = add(a\x1b[2J, w)",
    ]
