"""Subtract a mean for each colour channel, by the axis's name and in any layout."""

import numpy as np

import ngcore as ng

N = ng.axis("N", role=ng.Role.BATCH)
C = ng.axis("C", 3, ng.Role.CHANNEL)
H, W = ng.axis("H", role=ng.Role.HEIGHT), ng.axis("W", role=ng.Role.WIDTH)

mean = ng.persistent([104, 117, 123], [C], name="mean")

# Every axis has length 3, so broadcasting by position would take the wrong one without complaint.
pixels = np.full((3, 3, 3, 3), 128)

for axes in ([N, C, H, W], [N, H, W, C], [C, H, W, N]):
    images = ng.placeholder(axes)
    channel_means = ng.function([images], ng.mean(images - mean, keep=C))
    print("".join(axis.name for axis in axes), channel_means(pixels))
