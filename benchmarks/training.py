"""Time a training step of two small CNNs beside PyTorch on the CPU.

    training.py TORCH_PYTHON [--threads N] [--max-ratio 1.5]

TORCH_PYTHON is an interpreter that has PyTorch. A step is the forward pass, cross-entropy, all derivatives and SGD with
momentum, on a batch of 64. Both sides start from the same weights, so their losses over the first steps must agree.
They take turns, each in a process of its own. PyTorch's figure is that of the faster of its two memory formats.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

BATCH, CLASSES, RATE, MOMENTUM, CHECKED_STEPS = 64, 10, 0.01, 0.9, 3
Step = Callable[[np.ndarray, np.ndarray], float]


class Network(NamedTuple):
    """For each of `channels`: a padded 3x3 convolution, perhaps a batch norm, ReLU and a 2x2 max pool; a product."""

    inputs: int
    side: int
    channels: tuple[int, ...]
    normalised: bool

    def weights(self) -> list[np.ndarray]:
        """Filters as [out, in, height, width], and then the product's as [class, channel, height, width]."""
        pairs, left = zip(self.channels, (self.inputs, *self.channels), strict=False), self.side >> len(self.channels)
        shapes = [*((*pair, 3, 3) for pair in pairs), (CLASSES, self.channels[-1], left, left)]
        random = np.random.default_rng(0)
        return [(random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32) for shape in shapes]


NETWORKS = {"digits": Network(1, 28, (32, 64), False), "photos": Network(3, 32, (32, 64, 128), True)}


def ngcore_step(network: Network, threads: int) -> Step:
    import ngcore as ng
    from ngcore import nn

    *filters, product = network.weights()
    batch, classes = ng.axis("N", BATCH, ng.Role.BATCH), ng.axis("class", CLASSES)
    image = [ng.axis(role.value, network.side, role) for role in (ng.Role.HEIGHT, ng.Role.WIDTH)]
    layers: list[nn.Layer] = []
    for filter in filters:
        layers.append(nn.Convolution(len(filter), 3, padding="same", init=filter.transpose(2, 3, 1, 0)))
        layers += [nn.BatchNorm(epsilon=1e-5)] * network.normalised + [nn.ReLU(), nn.Pooling(2)]
    model = nn.Sequential(*layers, nn.Affine(classes, init=product.transpose(1, 2, 3, 0)))
    inputs = [
        ng.placeholder([batch, ng.axis("C", network.inputs, ng.Role.CHANNEL), *image]),
        ng.placeholder([batch], "int64"),
    ]
    optimizer = nn.SGD(RATE, momentum=MOMENTUM)
    return nn.Trainer(lambda x, y: nn.softmax_cross_entropy(model(x), y), inputs, optimizer, threads=threads).step


def torch_step(network: Network, threads: int, channels_last: bool) -> Step:
    import torch
    from torch import nn

    torch.set_num_threads(threads)
    *filters, product = network.weights()
    layers: list[nn.Module] = []
    for filter in filters:
        layers.append(nn.Conv2d(filter.shape[1], len(filter), 3, padding=1))
        layers += [nn.BatchNorm2d(len(filter))] * network.normalised + [nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(product[0].size, CLASSES))
    weighted = [layer for layer in model if isinstance(layer, (nn.Conv2d, nn.Linear))]
    for layer, weights in zip(weighted, [*filters, product], strict=True):
        layer.weight.data = torch.from_numpy(weights).reshape(layer.weight.shape)
        layer.bias.data.zero_()
    memory_format = torch.channels_last if channels_last else torch.contiguous_format
    optimizer = torch.optim.SGD(model.to(memory_format=memory_format).parameters(), RATE, MOMENTUM)

    def step(x: np.ndarray, y: np.ndarray) -> float:
        optimizer.zero_grad()
        logits = model(torch.from_numpy(x).contiguous(memory_format=memory_format))
        loss = nn.functional.cross_entropy(logits, torch.from_numpy(y))
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def measure(side: str, network: Network, threads: int) -> None:
    step = ngcore_step(network, threads) if side == "ngcore" else torch_step(network, threads, side == "torch-last")
    random = np.random.default_rng(1)
    losses, times, deadline = [], [], time.perf_counter() + 2
    while len(times) < 20 or time.perf_counter() < deadline:
        x = random.standard_normal((BATCH, network.inputs, network.side, network.side), np.float32)
        y, start = random.integers(CLASSES, size=BATCH), time.perf_counter()
        losses.append(step(x, y))
        times.append(time.perf_counter() - start)
    print(json.dumps([1e3 * statistics.median(times), losses[:CHECKED_STEPS]]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("torch_python")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--max-ratio", type=float, default=float("inf"))
    options = parser.parse_args()
    sides = {"ngcore": sys.executable, "torch-first": options.torch_python, "torch-last": options.torch_python}
    worst = 0.0
    for name in NETWORKS:
        times, losses = {side: [] for side in sides}, {}
        for side, python in [*sides.items()] * options.rounds:
            printed = subprocess.check_output([python, __file__, "--child", side, name, str(options.threads)])
            milliseconds, losses[side] = json.loads(printed)
            times[side].append(milliseconds)
        np.testing.assert_allclose(losses["ngcore"], losses["torch-first"], rtol=1e-3)
        ours, theirs = min(times["ngcore"]), min(times["torch-first"] + times["torch-last"])
        print(f"{name:8} ngcore {ours:.2f} ms | PyTorch {theirs:.2f} ms | ratio {ours / theirs:.2f}")
        worst = max(worst, ours / theirs)
    return int(worst > options.max_ratio)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        measure(sys.argv[2], NETWORKS[sys.argv[3]], int(sys.argv[4]))
    else:
        sys.exit(main())
