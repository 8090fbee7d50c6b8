"""The geometry of the page's figures. The templates turn it into SVG."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from ngimport.comparison.differences import Difference
from ngimport.comparison.report_data import ComparedLayer
from ngimport.comparison.sketches import Bin, HeatMap

# The plotting area of the error along the network.
WIDTH, HEIGHT = 1000, 240
# The most decades of the tolerance that it spans, down and up.
_LOWEST, _HIGHEST = -6, 8
_MOST_TICKS = 8
_SHADES, _FAINTEST = 14, 0.125


@dataclass(frozen=True)
class Tick:
    place: float
    label: str


@dataclass(frozen=True)
class Profile:
    """Each layer's errors as multiples of its tolerance, on a scale of powers of ten."""

    accumulated: str  # SVG paths
    own: str
    skipped: str
    culprits: list[tuple[int, float, float]]  # position in the network, x and y
    limit: float  # the y of the tolerance
    x_ticks: list[Tick]
    y_ticks: list[Tick]


def severity(found: Difference) -> float:
    """The error as a multiple of the tolerance. A mismatch that no tolerance covers is infinitely bad."""
    used = found.tolerance_used or 0
    return used if found.passed or used > 1 else math.inf


def profile(layers: Sequence[ComparedLayer]) -> Profile:
    values = [severity(found) for layer in layers for found in (layer.own, layer.accumulated) if found]
    decades = [math.log10(value) for value in values if 0 < value < math.inf]
    low = max(_LOWEST, math.floor(min([-2, *decades])))
    high = min(_HIGHEST, math.ceil(max([1, *decades])))
    # A row below the scale is for exact results, and one above it for those beyond any tolerance.
    bottom, top = low - 1, high + (math.inf in values)

    def x(index: int) -> float:
        return round((index + 0.5) / len(layers) * WIDTH, 2)

    def y(decade: float) -> float:
        return round((top - decade) / (top - bottom) * HEIGHT, 1)

    def level(found: Difference) -> float:
        value = severity(found)
        return y(bottom if value == 0 else top if value == math.inf else min(high, max(low, math.log10(value))))

    line = [f"{x(i)} {level(layer.accumulated)}" for i, layer in enumerate(layers) if layer.accumulated]
    own = [(i, x(i), level(layer.own)) for i, layer in enumerate(layers) if layer.own]
    stride = math.ceil((high - low) / _MOST_TICKS)
    y_ticks = [Tick(y(d), f"{10.0**d:g}" if abs(d) < 4 else f"1e{d}") for d in range(low, high + 1) if d % stride == 0]
    step = _round_step(len(layers))
    return Profile(
        accumulated=f"M{'L'.join(line)}" if line else "",
        own="".join(f"M{across} {down}h0" for _, across, down in own),
        skipped="".join(f"M{x(i)} {HEIGHT + 6}v6" for i, layer in enumerate(layers) if not layer.is_compared),
        culprits=[point for point in own if layers[point[0]].is_culprit],
        limit=y(0),
        x_ticks=[Tick(x(number - 1), f"{number:,}") for number in sorted({1, *range(step, len(layers) + 1, step)})],
        y_ticks=[Tick(y(bottom), "exact"), *y_ticks, *[Tick(y(top), "∞")] * (top > high)],
    )


def _round_step(count: int) -> int:
    steps = (digit * 10**power for power in range(len(str(count)) + 1) for digit in (1, 2, 5))
    return int(next(step for step in steps if count / step <= 1.5 * _MOST_TICKS))


def bar_heights(bins: Sequence[Bin]) -> list[float]:
    """As shares of the tallest, by the logarithm of the count: three wrong values among millions must show."""
    logarithms = [math.log1p(each.within + each.beyond) for each in bins]
    return [value / max(logarithms) for value in logarithms]


def brief(count: int) -> str:
    """A count in the few characters that fit over a bar."""
    size, unit = (1e6, "M") if count >= 999_500 else (1e3, "k") if count >= 1000 else (1, "")
    return f"{count / size:.{2 if unit and count < 99.5 * size else 3}g}{unit}"


@dataclass(frozen=True)
class Shading:
    # Of the finite errors, those that get the faintest and the full colour.
    least: float
    largest: float
    paths: dict[float, str]  # SVG paths over a grid of unit cells, by opacity; infinity is for NaN and infinite errors


def shading(heat_map: HeatMap, is_even: bool) -> Shading:
    """Where every cell is wrong the scale starts at the least, or all would be dark; unless they differ by chance."""
    finite = [cell for row in heat_map.cells for cell in row if cell < math.inf] or [0.0]
    largest = max(finite)
    least = 0 if is_even or min(finite) == largest else min(finite)

    def opacity(cell: float) -> float:
        if cell in (0, math.inf):
            return cell
        # Even the least wrong cell must not look right.
        return _FAINTEST + (1 - _FAINTEST) * round((cell - least) / (largest - least) * _SHADES) / _SHADES

    paths: defaultdict[float, str] = defaultdict(str)
    for y, row in enumerate(heat_map.cells):
        x = 0
        for shade, run in groupby(row, opacity):
            length = len(list(run))
            if shade:
                paths[shade] += f"M{x} {y}h{length}v1h-{length}z"
            x += length
    return Shading(least, largest, dict(paths))
