"""Axes, and short ways to run a layer on an array."""

import numpy as np

import ngcore as ng
from tests.ngcore.building import normal

N, T = ng.axis("N", role=ng.Role.BATCH), ng.axis("T", role=ng.Role.SEQUENCE)
C, F, K = ng.axis("C", 4, ng.Role.CHANNEL), ng.axis("F", 3), ng.axis("K", 2)
D, H, W = ng.axis("D", 3, ng.Role.DEPTH), ng.axis("H", 5, ng.Role.HEIGHT), ng.axis("W", 6, ng.Role.WIDTH)


def names(x):
    return "".join(axis.name for axis in x.axes)


def applied(layer, axes, array, **feeds):
    """The result's axes as letters, its array, and the layer's weights, which are made random first.

    `feeds` are further arguments, each a placeholder and its array. The frozen graph must give the same result.
    """
    x = ng.placeholder(axes, array.dtype)
    y = layer(x, **{name: tensor for name, (tensor, _) in feeds.items()})
    for seed, variable in enumerate(ng.variables(y)):
        variable.array = normal(*variable.shape, seed=seed) / 2
    inputs, arrays = zip((x, array), *feeds.values(), strict=True)
    result = ng.function(inputs, y, backend="numpy")(*arrays)
    np.testing.assert_allclose(ng.compile(ng.freeze(inputs, y))(*arrays)[0], result, rtol=1e-4, atol=1e-5)
    return names(y), result, [variable.array for variable in ng.variables(y)]
